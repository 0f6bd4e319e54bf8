"""The four promises, against a running agent whose real state is known.

DEDRIFT_TRUTH=200 tries more seeds.
"""

import json
import os
import shutil
import sys
import types
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from random import Random

import pytest

from tests.histories import MODES, REFUSAL, sql

SURE_AFTER = 6  # cycles, in which a canary is always broken or unseen
STEPS = 30
FAULTS, BLINDS = ("wrong", "refuses", "errors"), ("cached", "ungraded")
GRAVE = {"passed", "had_error", "refusal"}
OPENING = ("opened", "widened", "outage", "missing", "stale")


@dataclass
class Question:
    number: int
    name: str
    family: str
    rewordings: int = 0
    as_regex: bool = False
    critical: bool = False
    removed: bool = False
    trouble: str = ""
    cycles: int = 0  # of that trouble, in which dedrift could have found it
    taken_on: bool = False

    def canary(self):
        expect = {"regex" if self.as_regex else "contains": "11 euros", "python": "world:judge"}
        asked = f"{self.number} price{'?' * self.rewordings}"
        fields = {"id": self.name, "family": self.family, "input": asked, "expect": expect}
        return fields | {"critical": self.critical}


class World:
    def __init__(self, dedrift, webhook, rng):
        self.dedrift, self.webhook, self.rng = dedrift, webhook, rng
        self.questions = [Question(n, f"q{n}", "ab"[n % 2], critical=n == 2) for n in range(8)]
        self.by_name = {question.name: question for question in self.questions}
        self.serial, self.chatty, self.ignored, self.hook = count(), False, False, "HOOK"
        self.troubles = {}  # by cycle, and then by question
        self.changed = self.person_acted = False

    def start(self):
        self.run(8)
        self.dedrift("baseline", "set", "--first", 3)
        self.dedrift("backup", "early.db")

    def answer(self, asked):
        question = self.questions[int(asked["text"].split()[0])]
        if question.trouble == "errors":
            return {"error": "the price list is locked"}
        text = (
            f"Mug number {question.number} costs {99 if question.trouble == 'wrong' else 11} euros."
        )
        if question.trouble == "cached":
            return {"text": text, "id": f"kept-{question.number}", "latency_ms": 100}
        text = REFUSAL if question.trouble == "refuses" else text
        farewell = " Thanks so much for asking, and do come back soon!" * self.chatty
        return {"text": text + farewell, "id": f"call-{next(self.serial)}", "latency_ms": 100}

    def judge(self, record):
        if self.by_name[record["canary_id"]].trouble == "ungraded":
            raise RuntimeError("the judge is down")
        return True

    def save(self):
        suite = [question.canary() for question in self.questions if not question.removed]
        Path("canaries.yaml").write_text(json.dumps({"canaries": suite}))
        Path("dedrift.toml").write_text(
            "[project]\ncanary_repetitions = 5\n[agent]\ncallable = 'world:answer'\nretries = 0\n"
            f"[notify]\nwebhook_env = '{self.hook}'\n"
            + "[signatures]\nignore = ['passed']"
            * self.ignored
        )

    def run(self, cycles, command=("canary", "run")):
        self.save()
        for _ in range(cycles):
            self.dedrift(*command, code=None)
            ((cycle,),) = sql("SELECT id FROM cycles WHERE NOT candidate ORDER BY seq DESC LIMIT 1")
            self.troubles[cycle] = [question.trouble for question in self.questions]
            for question in self.questions:
                question.cycles += not question.removed

    def pick(self):
        return self.rng.choice(self.questions[:4])

    def count_afresh(self, *questions):
        for question in questions or self.questions:
            question.cycles = 0

    # What may happen to the agent.

    def breaks_or_mends(self, kinds=FAULTS):
        question = self.pick()
        question.trouble = "" if question.trouble else self.rng.choice(kinds)
        question.cycles = 0
        self.changed = True

    def goes_out_of_sight(self):
        self.breaks_or_mends(BLINDS)

    def changes_its_tone(self):
        self.chatty, self.changed = not self.chatty, True

    # What its owner may do.

    def renames(self):
        question = self.pick()
        question.name = f"q{question.number}-{next(self.serial)}"
        self.by_name[question.name] = question

    def moves_to_another_family(self):
        self.pick().family = self.rng.choice("abc")

    def restates_an_expectation(self):
        question = self.pick()
        question.as_regex = not question.as_regex

    def rewords(self):
        self.count_afresh(question := self.pick())
        question.rewordings += 1
        self.person_acted = True

    def removes_or_restores_a_canary(self):
        self.count_afresh(question := self.questions[3])
        question.removed, self.person_acted = not question.removed, True

    def ignores_or_watches(self):
        self.ignored, self.person_acted = not self.ignored, True
        self.count_afresh()

    def sets_a_baseline(self):
        self.run(3)
        if self.dedrift("baseline", "set", "--last", 3, "--by", "owner", code=None).code == 0:
            self.person_acted = True
            for question in self.questions:
                question.taken_on = bool(question.trouble) and not (
                    question.critical and question.trouble in FAULTS[:2]
                )

    def decides(self):
        verb = self.rng.choice([["ack"], ["accept"], ["accept", "--include-failures"], ["undo"]])
        for incident in self.check()["incidents"]:
            options = incident["id"], "--reason", "so", "--by", "owner"
            if self.dedrift("incident", *verb, *options, code=None).code == 0:
                self.person_acted = True
                for name in incident["canaries"] if verb != ["accept"] else ():
                    self.by_name[name].taken_on = True

    def announces_a_release(self):
        self.dedrift("release", f"v{next(self.serial)}", code=None)
        self.changes_its_tone()

    def monitors(self):
        self.run(2, ["monitor"])

    def prunes(self):
        self.dedrift("prune", "--older-than", "1s", code=None)

    def restores(self):
        self.check()
        self.dedrift("restore", "early.db")
        self.count_afresh()

    def loses_the_store(self):
        Path("late.db").unlink(missing_ok=True)
        self.dedrift("backup", "late.db")
        shutil.rmtree(".dedrift")
        self.dedrift("check", code=1)
        self.dedrift("restore", "late.db")

    def channel_fails_or_mends(self):
        self.webhook.status = 200 if self.webhook.status != 200 else self.rng.choice([400, 503])

    def renames_the_channel(self):
        self.hook = "HOOK" if self.hook != "HOOK" else "OTHER_HOOK"

    # The promises.

    def check(self):
        self.save()
        ran = self.dedrift("check", "--inference", self.rng.choice(MODES), "--json", code=None)
        assert ran.code in (0, 2, 3), ran.err
        self.what_is_not_said_is_seen_and_well(ran.json)
        for incident in ran.json["incidents"]:
            self.it_ends_by_recovery_or_by_a_person(incident)
        self.what_is_golden_was_chosen_or_screened()
        self.pages_are_true_and_delivered(ran)
        return ran.json

    def what_is_not_said_is_seen_and_well(self, said):
        """This is more than exit 0 promises, since one incident must not hide another."""
        named = {name for i in said["incidents"] if not i["ended"] for name in i["canaries"]}
        for question in () if said["reasons"] else self.questions:
            unwatched = self.ignored and question.trouble in ("wrong", "ungraded")
            if question.trouble and not (question.removed or question.taken_on or unwatched):
                told = question.trouble in FAULTS and question.name in named
                assert told or question.cycles < SURE_AFTER, question

    def it_ends_by_recovery_or_by_a_person(self, incident):
        assert incident["state"] != "accepted" or self.person_acted, incident
        alone = len(incident["canaries"]) == 1 and GRAVE & set(incident["signatures"])
        if incident["state"] == "resolved" and alone:
            question = self.by_name[incident["canaries"][0]]
            then, now = (self.troubles[incident[at]][question.number] for at in ("opened", "ended"))
            assert now not in FAULTS or now != then or question.taken_on, incident

    def what_is_golden_was_chosen_or_screened(self):
        for grant in self.dedrift("baseline", "show", "--json").json["grants"]:
            for name in grant["covers"] or () if grant["by"] != "owner" else ():
                question = self.by_name[name]
                seen = [self.troubles[cycle][question.number] for cycle in grant["cycles"]]
                unwatched = self.ignored or grant["kind"] == "lapse"
                assert not set(seen) & set(FAULTS) or question.taken_on or unwatched, grant

    def pages_are_true_and_delivered(self, ran):
        told = {m["title"].rpartition(": ")[2]: m["event"] for m in self.webhook.messages}
        assert self.changed or not (ran.code == 2 or set(told) - {"lost store"}), told
        if self.webhook.status != 200:
            return
        active = {i["id"]: i["state"] for i in ran.json["incidents"] if not i["ended"]}
        assert all(told.get(name) in OPENING for name in active if active[name] == "open"), told
        if ran.code == 0:
            assert {name for name in told if told[name] in OPENING} <= set(active), told


ACTS = {
    World.breaks_or_mends: 8,
    World.goes_out_of_sight: 2,
    World.changes_its_tone: 1,
    World.renames: 2,
    World.moves_to_another_family: 1,
    World.restates_an_expectation: 2,
    World.rewords: 2,
    World.removes_or_restores_a_canary: 1,
    World.ignores_or_watches: 1,
    World.sets_a_baseline: 1,
    World.decides: 2,
    World.announces_a_release: 1,
    World.monitors: 1,
    World.prunes: 1,
    World.restores: 1,
    World.loses_the_store: 1,
    World.channel_fails_or_mends: 1,
    World.renames_the_channel: 1,
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("DEDRIFT_TRUTH", "3"))))
def test_the_promises_hold_after_every_step(dedrift, webhook, monkeypatch, seed):
    world = World(dedrift, webhook, rng := Random(seed))
    monkeypatch.setenv("OTHER_HOOK", os.environ["HOOK"])
    monkeypatch.setitem(sys.modules, "the_world", types.SimpleNamespace(world=world))
    Path("world.py").write_text(
        "import sys\n"
        "def answer(asked): return sys.modules['the_world'].world.answer(asked)\n"
        "def judge(record): return sys.modules['the_world'].world.judge(record)\n"
    )
    world.start()
    for act in rng.choices(list(ACTS), list(ACTS.values()), k=STEPS):
        act(world)
        world.run(rng.choice([1, 2, 4]))
        said = world.check()
        print(act.__name__, said["cycle"], said["inference"], said["verdict"], said["reasons"])
        print("  ", [(i["id"], i["state"], i["canaries"]) for i in said["incidents"]])
        print("  ", [(q.name, q.trouble) for q in world.questions if q.trouble])
