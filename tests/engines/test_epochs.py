import math
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, settings, strategies
from hypothesis.stateful import RuleBasedStateMachine, rule

from dedrift import Project
from dedrift.store.codec import unpack_json
from tests.histories import (
    ANYTIME,
    CANARIES,
    MODES,
    check,
    configure,
    cycle,
    feed,
    ledger,
    on,
    onboard,
    refuses,
    write,
)


def bets():
    return [(name, epoch) for name, epoch, *_ in ledger()]


def test_the_first_epoch_starts_after_the_last_golden_cycle_and_counts_each_cycle_once(dedrift):
    onboard(dedrift, 5)
    check(dedrift)
    once = ledger()
    check(dedrift)
    assert bets() == [("c004", 0), ("c005", 0)]
    assert ledger() == once


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("[anytime]\nalpha = 0.01", "alpha changed from 0.05 to 0.01"),
        ("[anytime]\nrate_model = 'twosample'", "rate_model changed"),
        ("[anytime]\nwobble = 'none'", "wobble changed"),
        ("[anytime]\nepoch_allocation = 'geometric'", "epoch_allocation changed"),
        ("[signatures]\nrefusal_patterns = ['no can do']", "are measured changed"),
        ("[embeddings]\nmodel = 'none'", "embedder changed"),
    ],
)
def test_a_changed_setting_opens_an_epoch_after_the_newest_cycle(dedrift, setting, cause):
    onboard(dedrift, 4)
    check(dedrift)
    feed(dedrift, 5)
    configure(setting)
    text = dedrift("check", *ANYTIME, code=3).out
    assert f"{'NEW EPOCH 1' if 'rate_model' in setting else 'afresh'} after cycle c005" in text
    assert cause in text
    feed(dedrift, 6)
    assert "c005" not in dedrift("check", *ANYTIME).out
    assert bets() == [("c004", 0), ("c006", 1)]


def test_geometric_allocation_halves_the_budget_in_each_epoch(dedrift):
    onboard(dedrift, 3)
    settings = "[anytime]\nrate_model = 'twosample'\nepoch_allocation = 'geometric'\n"
    for number in (4, 5, 6):
        configure(f"{settings}[signatures]\nrefusal_patterns = ['never said {number}']")
        check(dedrift, code=None)
        feed(dedrift, number)
        check(dedrift)
    processes = 2 * (3 + 1)  # refusal and errors, for three families and pooled
    thresholds = [unpack_json(wealth)[0][-1] for *_, wealth in ledger()]
    assert thresholds == pytest.approx([math.log(processes * 2**e / 0.05) for e in (1, 2, 3)])


def test_settings_that_are_not_in_force_open_no_epoch(dedrift):
    onboard(dedrift, 4)
    check(dedrift)
    configure("[anytime]\ntilts = [4.0]\ngamma_total = 0.01\n[detection]\nfdr_q = 0.1")
    dedrift("baseline", "set", "--first", 3)
    assert check(dedrift)["epoch"] == 0


def test_a_then_b_then_a_is_three_epochs_that_share_no_wealth(dedrift):
    configure("[anytime]\nrate_model = 'twosample'")
    feed(dedrift, range(1, 4))
    for number, first in ((4, 3), (5, 2), (6, 3)):
        dedrift("baseline", "set", "--first", first)
        repeat = [{**r, "cycle_id": f"c00{number}", "ts": r["ts"] + number} for r in cycle(4)]
        dedrift("log", write(repeat))
        check(dedrift)
    assert bets() == [("c004", 0), ("c005", 1), ("c006", 2)]
    assert ledger()[0][3] == ledger()[2][3]


def test_a_changed_extractor_recomputes_stored_signatures(dedrift):
    onboard(dedrift, 4)
    configure("[signatures]\nrefusal_patterns = ['what you need to know']")
    before_a_check = dedrift("signatures", "--json").json
    check(dedrift)
    assert {row["values"]["refusal"] for row in before_a_check} == {1}
    assert dedrift("signatures", "--json").json == before_a_check


@pytest.mark.parametrize("mode", MODES)
def test_a_new_canary_warms_up_for_three_cycles_and_is_then_watched(dedrift, mode):
    onboard(dedrift, 5)
    suite = {**CANARIES, "new-1": "fresh"}
    for number, warming in ((6, {"new-1": 1}), (7, {"new-1": 2}), (8, {})):
        feed(dedrift, number, canaries=suite)
        result = check(dedrift, mode)
        assert result["coverage"]["warming"] == warming
        assert result.get("epoch", 0) == (mode == "anytime" and not warming)
    assert "c006, c007, c008" in dedrift("baseline", "show").out
    feed(dedrift, range(9, 13), refuses("new-1"), canaries=suite)
    assert check(dedrift, mode, code=2)["incidents"][0]["canaries"] == ["new-1"]


@pytest.mark.parametrize("mode", MODES)
def test_an_edited_canary_is_not_drift_and_does_not_blind_the_others(dedrift, mode):
    onboard(dedrift)
    edit = on("faq-1", input="Another question?", output="A wholly different reply.")
    feed(dedrift, 9, edit)
    assert check(dedrift, mode)["coverage"]["warming"] == {"faq-1": 1}
    feed(dedrift, range(10, 16), lambda record: [edit(record), refuses("orders-1")(record)])
    result = check(dedrift, mode, code=2)
    assert [incident["canaries"] for incident in result["incidents"]] == [["orders-1"]]


def test_a_new_canary_warms_up_only_in_cycles_in_which_it_answers(dedrift):
    onboard(dedrift, 4)
    suite = {**CANARIES, "new-1": "fresh"}
    feed(dedrift, range(5, 10), on("new-1", error="HTTP 500"), canaries=suite)
    assert check(dedrift, code=2)["coverage"]["warming"] == {"new-1": 0}
    feed(dedrift, range(10, 14), canaries=suite)
    assert check(dedrift)["epoch"] == 1
    assert "c010, c011, c012" in dedrift("baseline", "show").out


def test_a_canary_whose_input_always_varies_is_still_watched(dedrift):
    def stamped(record):
        record["input"] += f" (sent in {record['cycle_id']})"

    feed(dedrift, range(1, 9), stamped)
    dedrift("baseline", "set", "--first", 3)
    assert check(dedrift)["coverage"]["warming"] == {}


def test_a_changed_suite_opens_an_epoch_with_its_first_cycle(dedrift):
    feed(dedrift, range(1, 5), on(None, suite_fingerprint="one"))
    dedrift("baseline", "set", "--first", 3)
    feed(dedrift, 5, on(None, suite_fingerprint="two"))
    assert check(dedrift)["new_epochs"][-1]["cause"] == "the suite changed"
    assert bets() == [("c004", 0), ("c005", 1)]


def test_a_late_cycle_is_bet_on_once_at_the_end_of_the_ledger(dedrift):
    onboard(dedrift, 4)
    feed(dedrift, [6, 7])
    check(dedrift)
    before = ledger()
    feed(dedrift, [0, 5])
    assert [check(dedrift)["cycle"] for _ in range(2)] == ["c007", "c007"]
    assert ledger()[:3] == before
    assert bets()[3:] == [("c005", 0)]


class Interleavings(RuleBasedStateMachine):
    """However imports and checks interleave, the wealth is that of one import and one check."""

    def __init__(self):
        super().__init__()
        self.root = tempfile.TemporaryDirectory()
        self.records = [record for number in (1, 2, 3) for record in cycle(number)]
        self.project, self.modes, self.broken = self.start("live"), set(), False

    def start(self, name):
        project = Project(Path(self.root.name, name))
        project.log_records(self.records)
        project.set_baseline(first=3)
        return project

    @rule(broken=strategies.lists(strategies.booleans(), min_size=1, max_size=3))
    def log(self, broken):
        for flag in broken:
            number = int(self.records[-1]["cycle_id"][1:]) + 1
            self.records += cycle(number, refuses("faq-1") if flag else None)
        self.project.log_records(self.records)
        self.broken = broken[-1]

    @rule(mode=strategies.sampled_from(MODES))
    def check(self, mode):
        self.project.check(mode)
        self.modes.add(mode)

    def teardown(self):
        at_once = self.start("at-once")
        live, whole = (project.check("anytime") for project in (self.project, at_once))
        rows = [ledger(project.directory) for project in (self.project, at_once)]
        assert [(name, wealth) for name, *_, wealth in rows[0]] == [
            (name, wealth) for name, *_, wealth in rows[1]
        ]
        if "fixed" not in self.modes:  # which shares the incidents, and may have told and ended one
            assert (live.findings, rows[0]) == (whole.findings, rows[1])
        assert live.verdict == "drift" or not (self.broken and whole.verdict == "drift")
        self.root.cleanup()


TestInterleavings = Interleavings.TestCase
TestInterleavings.settings = settings(
    max_examples=15, stateful_step_count=10, phases=[Phase.generate]
)
