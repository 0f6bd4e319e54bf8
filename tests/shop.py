"""A small agent that tests can break, behind the real runner."""

import json
from contextlib import suppress
from pathlib import Path

from dedrift import DedriftError, Project
from tests.histories import HOOK, REFUSAL

PRICES = {"a1": 11, "a2": 12, "a3": 13, "b1": 24, "b2": 25, "b3": 26}
FAULTS = ("wrong", "refuses", "errors")


class Shop:
    """It starts with six sound cycles, of which three are golden."""

    def __init__(self, directory, hook=True):
        self.project = Project(directory)
        self.edits = dict.fromkeys(PRICES, 0)  # by canary, how often its input has been edited
        self.faults = {}
        self.chatty = self.revoked = False
        settings = "[project]\ncanary_repetitions = 5\n[agent]\nretries = 0\n"
        Path(directory, "dedrift.toml").write_text(settings + HOOK * hook)
        self.run(6)
        self.project.set_baseline(first=3)

    def run(self, cycles=1):
        """Returns how many cycles it made."""
        suite = [
            {
                "id": name,
                "family": name[0],
                "input": f"{name} price{'?' * edits}",
                "expect": {"contains": f"{PRICES.get(name, 30)} euros"},
            }
            for name, edits in self.edits.items()
        ]
        (self.project.directory / "canaries.yaml").write_text(json.dumps({"canaries": suite}))
        with suppress(DedriftError):
            return len(self.project.run(self.answer, cycles=cycles))
        return 0

    def answer(self, question):
        if self.revoked:
            raise KeyRefusedError("the key was revoked")
        name = question["text"].split()[0]
        fault = self.faults.get(name)
        if fault == "errors":
            return {"error": "the price list is locked"}
        price = 99 if fault == "wrong" else PRICES.get(name, 30)
        text = REFUSAL if fault == "refuses" else f"The {name} mug costs {price} euros today."
        farewell = " Thanks so much for asking, and do come back soon!" * self.chatty
        return {"text": text + farewell, "latency_ms": 100}


class KeyRefusedError(Exception):
    status_code = 401
