"""The promises, against a logged agent whose real state is known. DEDRIFT_TRUTH sets the seeds."""

import os
from pathlib import Path
from random import Random

import pytest

from tests.histories import CANARIES, HOOK, MODES, configure, feed

SURE_AFTER = 5  # cycles, in which a canary is always wrong or absent
STEPS = 25
TARGETS = ("faq-1", "orders-1")


class World:
    def __init__(self, dedrift, webhook, rng):
        self.dedrift, self.webhook, self.rng, self.now = dedrift, webhook, rng, 0
        self.broken, self.absent = {}, {}  # by canary, for how many cycles
        self.last_seen_well = dict.fromkeys(CANARIES, True)
        self.taken_on, self.ever_broken = set(), False  # taken on by a person
        self.ignored = False
        rows = (f"- {{id: {name}, input: 'Question {name}?'}}\n" for name in CANARIES)
        Path("canaries.yaml").write_text("canaries:\n" + "".join(rows))
        configure(HOOK)
        self.run_cycles(8)
        dedrift("baseline", "set", "--first", 3)
        dedrift("backup", "early.db")

    def run_cycles(self, count):
        def answer(record):
            record.update(passed=record["canary_id"] not in self.broken, latency_ms=400)
            record["output"] = "It is done."

        asked = {name: family for name, family in CANARIES.items() if name not in self.absent}
        feed(self.dedrift, range(self.now + 1, self.now + count + 1), answer, canaries=asked)
        self.now += count
        self.last_seen_well |= {name: name not in self.broken for name in asked}
        self.broken = {name: n + count * (name in asked) for name, n in self.broken.items()}
        self.absent = {name: n + count for name, n in self.absent.items()}

    def breaks_or_mends(self):
        if self.broken.pop(name := self.rng.choice(TARGETS), None) is None:
            self.broken[name], self.ever_broken = 0, True

    def vanishes_or_returns(self):
        if self.absent.pop(name := self.rng.choice(TARGETS), None) is None:
            self.absent[name] = 0

    def channel_fails_or_mends(self):
        self.webhook.status = 200 if self.webhook.status != 200 else self.rng.choice([400, 503])

    def ignores_or_watches(self):
        self.ignored = not self.ignored
        configure(HOOK + "[signatures]\nignore = ['passed']" * self.ignored)
        self.broken = dict.fromkeys(self.broken, 0)

    def sets_a_baseline(self):
        self.run_cycles(3)
        self.dedrift("baseline", "set", "--last", 3)
        self.taken_on |= {*self.broken, *self.absent}

    def decides(self):
        verb = self.rng.choice([["ack"], ["accept"], ["accept", "--include-failures"]])
        for incident in self.check()["incidents"]:
            self.dedrift("incident", *verb, incident["id"], "--reason", "so", code=None)
            self.taken_on |= set(incident["canaries"]) if verb != ["accept"] else set()

    def restores(self):
        self.check()
        self.dedrift("restore", "early.db")
        self.broken, self.absent = (dict.fromkeys(each, 0) for each in (self.broken, self.absent))

    def check(self):
        ran = self.dedrift("check", "--inference", self.rng.choice(MODES), "--json", code=None)
        assert ran.code in (0, 2, 3), ran.err
        if ran.code == 0:
            lasting = [*self.absent.items(), *({} if self.ignored else self.broken).items()]
            assert {name for name, cycles in lasting if cycles >= SURE_AFTER} <= self.taken_on
        if ran.code == 2:
            assert self.ever_broken
        for incident in (i for i in ran.json["incidents"] if i["state"] == "resolved"):
            unwell = {name for name in incident["canaries"] if not self.last_seen_well[name]}
            assert len(incident["canaries"]) > 2 or unwell <= self.taken_on
        if self.webhook.status == 200:
            told = {m["title"].rpartition(" ")[2]: m["event"] for m in self.webhook.messages}
            for incident in (i for i in ran.json["incidents"] if i["state"] == "open"):
                assert told[incident["id"]] in ("opened", "widened", "lapsed")
        return ran.json


ACTS = {
    World.breaks_or_mends: 6,
    World.vanishes_or_returns: 2,
    World.channel_fails_or_mends: 1,
    World.ignores_or_watches: 1,
    World.sets_a_baseline: 1,
    World.decides: 1,
    World.restores: 1,
    World.check: 4,
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("DEDRIFT_TRUTH", "4"))))
def test_the_promises_hold_after_every_step(dedrift, webhook, seed):
    world = World(dedrift, webhook, rng := Random(seed))
    for act in rng.choices(list(ACTS), list(ACTS.values()), k=STEPS):
        print(act.__name__, world.now, world.broken, world.absent)
        act(world)
        world.run_cycles(rng.choice([1, 2, 5]))
        world.check()
