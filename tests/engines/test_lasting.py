"""What pages and what does not: steady canaries, blips, suite edits and retests."""

import numpy as np
import pytest

from dedrift import replay_counts
from dedrift.baseline.table import Golden, Layout, Table
from dedrift.config import AnytimeSettings, MaterialitySettings
from dedrift.engines.anytime import Monitor
from dedrift.engines.anytime.tuning import MOST_RETESTS
from tests.histories import CANARIES, both, check, feed, ledger, on, onboard, refuses

PASSES = np.array([0.998] * 12 + [0.5, 0.6, 0.7, 0.8, 0.9, 0.96])


class Suite:
    """Eighteen canaries in six families. The first twelve are steady."""

    def __init__(self, seed=0, repetitions=7, quiet=30):
        names = tuple(f"k{n:02}" for n in range(18))
        self.layout = Layout(names, tuple("abcdef"), np.arange(18) // 3, ("passed", "had_error"))
        self.rng, self.repetitions, self.cycles = np.random.default_rng(seed), repetitions, 0
        golden = Golden(self.layout, tuple(self.table() for _ in range(3)))
        self.terms = golden, AnytimeSettings(), MaterialitySettings(), 0
        self.monitor = Monitor(*self.terms)
        assert not any(self.step() for _ in range(quiet))

    def table(self, passes=PASSES, asked=range(18), errors=slice(0)):
        self.cycles += 1
        canary = np.tile(np.array(asked), self.repetitions)
        values = np.column_stack([self.rng.random(len(canary)) < passes[canary], 0.0 * canary])
        values[errors] = np.nan, 1
        return Table(f"c{self.cycles}", canary, values)

    def step(self, *arguments, **options):
        return self.monitor.step(self.table(*arguments, **options)).findings

    def slot(self, first, again):
        """A cycle, and a round for as long as there are suspects. Gives its findings and rounds."""
        state, rounds = self.monitor.dump(), []
        while True:
            self.monitor = Monitor(*self.terms, state)
            evidence = self.monitor.step(first, rounds)
            if evidence.findings or not evidence.suspects:
                return evidence.findings, rounds
            rounds.append(again([int(name[1:]) for name in evidence.suspects]))


def failing(*canaries, rate=0.0):
    return np.where(np.isin(np.arange(18), canaries), rate, PASSES)


@pytest.mark.parametrize("seed", range(3))
def test_flaky_canaries_do_not_drown_a_small_loss_and_it_stands_until_repaired(seed):
    suite = Suite(seed, quiet=60)
    found = [suite.step(PASSES * 0.95) for _ in range(40)]
    assert all(found[9:])
    widest = found[-1][0]
    assert (widest.signature, widest.direction) == ("passed", "down")
    assert not [suite.step() for _ in range(30)][-1]


def test_a_loss_that_flaky_canaries_drown_gives_the_steady_ones_own_rates():
    suite = Suite(quiet=100)
    later = np.where(PASSES > 0.99, 0.94, PASSES + 0.04)
    found = [suite.step(later) for _ in range(20)][-1][0]
    assert (found.scope, found.steady) == ("suite", True)
    assert (found.baseline, found.current) == pytest.approx((0.998, 0.94), abs=0.04)


def test_one_broken_canary_is_named_and_is_not_the_suite():
    suite = Suite()
    assert not suite.step(failing(4))
    assert {(f.canary, f.onset) for f in suite.step(failing(4)) if f.canary} == {("k04", "c34")}


def test_blips_never_page_and_do_not_hide_a_break():
    suite = Suite()
    for number in range(120):
        flipped = failing(number % 7) if number % 11 == 0 else PASSES
        assert not suite.step(flipped, errors=slice(40, 40 + 12 * (number % 17 == 5)))
    assert [bool(suite.step(failing(1))) for _ in range(3)][-1]


def test_a_break_in_every_other_cycle_is_lasting():
    suite = Suite()
    assert any(suite.step(errors=slice(40 * (number % 2))) for number in range(8))


@pytest.mark.parametrize("quiet", [0, 30])
@pytest.mark.parametrize("family", [(0, 1, 2), (15, 16, 17)])
def test_a_family_that_fails_outright_pages_at_once(quiet, family):
    found = Suite(quiet=quiet).step(failing(*family))
    assert "abcdef"[family[0] // 3] in [f.family for f in found if f.scope == "family"]


def test_a_dead_canary_with_one_answer_a_cycle_is_found():
    suite = Suite(repetitions=1, quiet=5)
    assert "k03" in [f.canary for _ in range(35) for f in suite.step(failing(3))]


@pytest.mark.parametrize("seed", range(3))
def test_a_canary_that_falls_from_80_to_30_is_found(seed):
    suite = Suite(seed)
    assert "k15" in [f.canary for _ in range(25) for f in suite.step(failing(15, rate=0.3))]


def test_rounds_confirm_a_break_and_clear_a_single_wrong_answer():
    suite = Suite(repetitions=2)
    once = suite.table()
    once.values[2, 0] = 0
    found, rounds = suite.slot(once, lambda asked: suite.table(asked=asked))
    assert not found
    assert 1 <= len(rounds) <= 2
    found, rounds = suite.slot(
        suite.table(failing(7)), lambda asked: suite.table(failing(7), asked)
    )
    assert [finding.canary for finding in found] == ["k07"]
    assert 2 <= len(rounds) <= MOST_RETESTS


def test_a_burst_of_failed_calls_cannot_fill_the_rounds():
    suite, left = Suite(repetitions=2, quiet=100), [8]
    for errors in (slice(10), slice(0), slice(0)):  # another burst, not long before
        suite.step(errors=errors)

    def again(asked):
        table = suite.table(asked=asked, errors=slice(left[0]))
        left[0] = max(left[0] - len(table.canary), 0)
        return table

    assert not suite.slot(suite.table(errors=slice(32, 36)), again)[0]


def test_rare_loops_are_found_once_the_history_has_shown_that_they_were_not_there(dedrift):
    rng = np.random.default_rng(0)
    onboard(dedrift, 20)
    feed(dedrift, range(21, 36), lambda r: rng.random() < 0.04 and r.update(output="again " * 300))
    assert "loop" in [finding["signature"] for finding in check(dedrift, code=2)["findings"]]


def test_a_broken_canary_that_is_no_longer_logged_waits_for_a_new_baseline(dedrift):
    onboard(dedrift)
    feed(dedrift, range(9, 13), refuses("faq-1"))
    check(dedrift, code=2)
    feed(dedrift, range(13, 22), canaries={k: v for k, v in CANARIES.items() if k != "faq-1"})
    assert "faq-1, which is critical or has an incident" in check(dedrift, code=2)["reasons"][0]
    dedrift("baseline", "set", "--last", 3)
    feed(dedrift, 22, canaries={k: v for k, v in CANARIES.items() if k != "faq-1"})
    assert [incident["state"] for incident in check(dedrift)["incidents"]] == ["accepted"]


def test_an_old_break_stands_when_the_evidence_is_gathered_again(dedrift, monkeypatch):
    monkeypatch.setattr("dedrift.verdict.watch_anytime.GATHERED", 24)
    onboard(dedrift, 20)
    feed(dedrift, range(21, 60), sometimes)
    feed(dedrift, range(60, 64), both(sometimes, on("faq-3", input="Another question?")))
    assert check(dedrift, code=2)["epoch"] == 1
    feed(dedrift, 64, both(sometimes, on("faq-3", input="Another question?")))
    found = [f for f in check(dedrift, code=2)["findings"] if f["signature"] == "refusal"]
    assert {finding["onset"] for finding in found} == {"c021"}


def test_canaries_that_only_seemed_steady_do_not_hold_an_alert_after_a_repair():
    rates = np.array([0.07] * 5 + [0.5] * 6 + [0.07] * 40)[:, None, None]
    alerts = replay_counts(
        np.random.default_rng(0).binomial(5, rates, (40, 51, 1, 12)), 5, golden=3
    )
    assert alerts[:, 7].mean() > 0.5
    assert alerts[:, -1].sum() <= 1  # five lucky cycles may understate the old rate for good


def sometimes(record):
    if record["repetition"] == 0 and record["canary_id"] in ("faq-1", "orders-1", "billing-1"):
        refuses(None)(record)


def delay(dedrift, start, change, **options):
    for number in range(start, start + 12):
        feed(dedrift, number, change, **options)
        if any(i["state"] == "open" for i in check(dedrift, code=None)["incidents"]):
            return number - start + 1
    return None


@pytest.mark.parametrize("edit", ["none", "join", "change", "leave", "accept"])
def test_evidence_survives_what_happens_to_other_canaries(dedrift, edit):
    onboard(dedrift, 30)
    suite = dict(CANARIES, **({"new-1": "faq"} if edit == "join" else {}))
    suite.pop("faq-3" if edit == "leave" else "", None)
    other = {
        "change": on("faq-3", input="Another question?", output="Another answer."),
        "accept": on("faq-3", output="Another answer, and in a wholly different manner."),
    }.get(edit, lambda record: None)
    feed(dedrift, range(31, 35), other, canaries=suite)
    if check(dedrift, code=None)["incidents"]:
        dedrift("incident", "accept", "INC-1", "--reason", "as meant")
    assert delay(dedrift, 35, lambda r: [other(r), sometimes(r)], canaries=suite) <= 4
    assert ledger()[-1][1] == (edit in ("join", "change", "accept"))


@pytest.mark.parametrize("stray", ["one early failure", "it passes now and then"])
def test_a_stray_answer_does_not_hide_a_young_canary_that_dies(stray):
    suite, early = Suite(repetitions=1, quiet=0), stray == "one early failure"
    dead = [False, early, False, False, False] + [early or n % 9 != 5 for n in range(30)]
    found = [f for is_dead in dead for f in (suite.step(failing(3)) if is_dead else suite.step())]
    assert "k03" in [finding.canary for finding in found]
