"""Months on call, in any order. DEDRIFT_SEQUENCES=300 tries more of them."""

import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.histories import MODES
from tests.shop import FAULTS, Shop

HOUR, DAY = 3600, 86400
FOUND_AFTER = 5  # cycles: a break that has lasted so long counts as found, whatever dedrift says
CLOSING = ("resolved", "accepted")
canaries = st.sampled_from(["a1", "a2", "b1", "new"])
modes = st.sampled_from(MODES)
picks = st.integers(0, 3)


@dataclass
class Break:
    fault: str
    cycles: int = 0
    found: bool = False


class OnCall(RuleBasedStateMachine):
    def __init__(self, dedrift, webhook, monkeypatch):
        super().__init__()
        self.root = tempfile.TemporaryDirectory()
        self.command = lambda *words: dedrift(*words, "--project", self.root.name, code=None)
        self.now, self.offset = 1_800_000_000, 0
        monkeypatch.setattr(time, "time", self.clock)
        self.messages = webhook.messages = []
        self.shop = Shop(self.root.name)
        self.breaks = {}  # by canary
        self.shown = {}  # by canary, its fault in the cycles that the last check could see
        self.acknowledged = {}  # by incident: the canaries with their faults, and when it lapses
        self.accepted = {}  # by incident: the canaries whose failures are now the norm
        self.saved = None

    def clock(self):
        self.now += 0.001
        return self.now + self.offset

    def incidents(self, *states):
        return [i for i in self.command("incident", "list", "--json").json if i["state"] in states]

    def is_taken_on(self, name):
        now, case = self.now + self.offset, (name, self.breaks[name].fault)
        known = any(case in seen and now < until for seen, until in self.acknowledged.values())
        return known or any(name in names for names in self.accepted.values())

    @initialize(name=canaries, fault=st.sampled_from(FAULTS), mode=modes)
    def start_with_a_break(self, name, fault, mode):
        self.break_a_canary(name, fault)
        self.run_and_check(FOUND_AFTER, mode)

    @rule(pick=picks, mode=modes)
    def edit_and_wait(self, pick, mode):
        """Chance alone seldom lets an edit see a whole warm-up."""
        self.edit_a_canary(pick)
        self.run_and_check(4, mode)

    @rule(name=canaries, fault=st.sampled_from(FAULTS), mode=modes)
    def acknowledge_and_break_again(self, name, fault, mode):
        self.acknowledge(0, mode)
        self.break_a_canary(name, fault)
        self.run_and_check(FOUND_AFTER, mode)

    @rule(name=canaries, fault=st.sampled_from(FAULTS))
    def break_a_canary(self, name, fault):
        self.shop.edits.setdefault(name, 0)
        if self.shop.faults.get(name) != fault:
            self.shop.faults[name], self.breaks[name] = fault, Break(fault)

    @precondition(lambda self: self.breaks)
    @rule(pick=picks)
    def repair(self, pick):
        name = sorted(self.breaks)[pick % len(self.breaks)]
        del self.breaks[name], self.shop.faults[name]

    @rule()
    def change_the_tone(self):
        self.shop.chatty = not self.shop.chatty

    @rule(pick=picks)
    def edit_a_canary(self, pick):
        names = [*sorted(self.breaks), "b2"]
        self.shop.edits[names[pick % len(names)]] += 1

    @rule(cycles=st.sampled_from([1, 2, 5]))
    def run(self, cycles):
        for _ in range(cycles):
            self.now += HOUR
            assert self.shop.run() == 1
            for broken in self.breaks.values():
                broken.cycles += 1

    @rule(mode=modes)
    def fail_to_run(self, mode):
        self.shop.revoked = True
        assert self.shop.run() == 0
        self.shop.revoked = False
        assert self.check(mode) != 0

    @rule(days=st.sampled_from([-400, -1, 0, 3, 400]))
    def set_the_clock(self, days):
        self.offset = days * DAY

    @rule(cycles=st.sampled_from([1, 2, 5]), mode=modes)
    def run_and_check(self, cycles, mode):
        self.run(cycles)
        self.check(mode)

    def check(self, mode):
        done = self.command("check", "--inference", mode, "--json")
        assert done.code in (0, 2, 3), done.err
        raised = {f["canary"] for f in done.json["findings"] if f["signature"] == "passed"}
        for name, broken in self.breaks.items():
            seen = name in raised and broken.cycles >= 3 and done.code == 2
            broken.found |= seen or broken.cycles >= FOUND_AFTER
            if broken.cycles:
                self.shown[name] = broken.fault
            assert done.code or not broken.found or self.is_taken_on(name), (name, broken, done.out)
        still = {i["id"] for i in done.json["incidents"] if i["state"] == "acknowledged"}
        for name in set(self.acknowledged) - still:
            del self.acknowledged[name]
        self.open_pages()
        return done.code

    @rule(mode=modes)
    def only_check(self, mode):
        self.check(mode)

    @rule(pick=picks, mode=modes)
    def acknowledge(self, pick, mode):
        if found := self.incidents("open"):
            incident = found[pick % len(found)]
            done = self.command("incident", "ack", incident["id"])
            assert done.code == 0 or "next check closes" in done.err
            seen = {(name, self.shown.get(name)) for name in self.failing_in(incident)}
            self.acknowledged[incident["id"]] = seen, self.now + self.offset + 7 * DAY
            self.check(mode)

    def failing_in(self, incident):
        grave = {"passed", "had_error", "refusal"} & set(incident["signatures"])
        return incident["canaries"] if grave else []

    @rule(pick=picks, failures=st.booleans(), mode=modes)
    def accept(self, pick, failures, mode):
        if found := self.incidents("open", "acknowledged"):
            incident = found[pick % len(found)]
            options = ["--include-failures"] * failures
            done = self.command("incident", "accept", incident["id"], "--reason", "x", *options)
            if failures and done.code == 0:
                self.accepted.setdefault(incident["id"], set()).update(self.failing_in(incident))
            self.check(mode)

    @rule(pick=picks, mode=modes)
    def undo(self, pick, mode):
        if found := self.incidents("accepted", "acknowledged"):
            name = found[pick % len(found)]["id"]
            assert self.command("incident", "undo", name).code == 0
            self.acknowledged.pop(name, None)
            for canary in self.accepted.pop(name, ()):
                if canary in self.breaks and canary not in found[pick % len(found)]["canaries"]:
                    self.breaks[canary] = Break(self.breaks[canary].fault)
            self.check(mode)

    @rule()
    def back_up(self):
        assert self.command("backup", Path(self.root.name, "saved.db")).code == 0
        self.saved = dict(self.acknowledged), {n: set(c) for n, c in self.accepted.items()}

    @precondition(lambda self: self.saved)
    @rule(mode=modes)
    def restore(self, mode):
        assert self.command("restore", Path(self.root.name, "saved.db")).code == 0
        for name, broken in self.breaks.items():
            broken.cycles, broken.found = 0, broken.found and not self.is_taken_on(name)
        self.acknowledged = dict(self.saved[0])
        self.accepted = {name: set(canaries) for name, canaries in self.saved[1].items()}
        self.check(mode)

    def open_pages(self):
        """No page is sent twice, and none is closed unless it is open."""
        assert len({message["id"] for message in self.messages}) == len(self.messages)
        pages = set()
        for message in self.messages:
            title, event = message["title"], message["event"]
            assert (title in pages) == (event in ("widened", *CLOSING)), self.messages
            pages = pages - {title} if event in (*CLOSING, "over") else pages | {title}
        return pages

    def teardown(self):
        """Each page is closed, once the agent is repaired and what is left of it is accepted."""
        with self.root:
            self.shop.faults, self.breaks, self.offset = {}, {}, 0
            for _ in range(4):
                self.run(4)
                if [self.check(mode) for mode in MODES] == [0, 0] and not self.open_pages():
                    return
                for incident in self.incidents("open", "acknowledged"):
                    self.command("incident", "accept", incident["id"], "--reason", "repaired")
            raise AssertionError((self.open_pages(), self.command("check").out))


def test_no_sequence_hides_a_break_or_mishandles_a_page(dedrift, webhook, monkeypatch):
    run_state_machine_as_test(
        lambda: OnCall(dedrift, webhook, monkeypatch),
        settings=settings(
            max_examples=int(os.environ.get("DEDRIFT_SEQUENCES", 3)),
            stateful_step_count=20,
            phases=[Phase.generate],  # shrinking would take hours
            suppress_health_check=list(HealthCheck),
        ),
    )
