"""Anytime mode on a lifelike agent: subtle changes are found, and their end is not a new one."""

import pytest

from dedrift import Project
from dedrift.study.agent import simulate


@pytest.fixture
def verdicts(tmp_path):
    def replay(cycles, change, seed=0):
        """The verdict after each cycle, by its number. `change(record, number)` edits records."""
        records = []
        for number, cycle in enumerate(simulate(cycles, seed=seed, start=3600 * 6 * seed), 1):
            for record in cycle:
                change(record, number)
            records += cycle
        project = Project(tmp_path / str(seed))
        project.log_records(records)
        project.set_baseline(first=3)
        return dict(enumerate((result.verdict for result in project.replay("anytime")), 4))

    return replay


def test_a_long_outage_clears_within_a_few_cycles(verdicts):
    def down(record, number):
        if 21 <= number <= 60:
            record["errors"] = ["HTTP 503"]

    found = verdicts(75, down)
    assert {found[number] for number in range(22, 61)} == {"drift"}
    assert {found[number] for number in range(66, 76)} == {"ok"}


@pytest.mark.parametrize("seed", range(4))
def test_the_end_of_an_early_slowdown_is_not_a_change(verdicts, seed):
    def slow(record, number):
        if 11 <= number <= 58 and "latency_ms" in record:
            record["latency_ms"] *= 2.5

    found = verdicts(90, slow, seed)
    assert found[58] == "drift"
    assert {found[number] for number in range(63, 91)} == {"ok"}


def test_fixed_answers_do_not_dilute_a_change_in_the_free_ones(verdicts):
    def mostly_fixed(record, number):
        if "output" in record and record["family"] != "billing":
            record["output"] = {"text": "Always the same."}
        elif "output" in record:
            length = 150 + record["latency_ms"] % 60
            record["output"] = {"text": "x" * round(length * (0.8 if number > 30 else 1))}

    found = verdicts(33, mostly_fixed)
    assert (found[30], found[33]) == ("ok", "drift")
