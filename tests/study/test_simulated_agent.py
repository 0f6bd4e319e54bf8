"""The simulated agent, and the fixed check on it through the commands."""

import json
from itertools import chain
from pathlib import Path

import pytest

from dedrift.errors import DedriftError
from dedrift.study.agent import BREAKS, REGRESSIONS, simulate
from dedrift.suite.expectation import validate_expectation


def test_a_seed_fixes_the_history_and_a_change_leaves_its_past_alone():
    quiet = list(simulate(3, seed=1, start=0))
    changed = list(simulate(3, seed=1, start=0, change_cycle=3, new_model="support-2"))
    assert changed[:2] == quiet[:2] != list(simulate(2, seed=2, start=0))
    assert [{record["model"] for record in cycle} for cycle in changed[1:]] == [
        {"support-1"},
        {"support-2"},
    ]
    assert [(cycle[0]["cycle_id"], cycle[0]["ts"]) for cycle in quiet[:2]] == [
        ("c0001", 0),
        ("c0002", 3600),
    ]


@pytest.mark.parametrize("canaries", [1, 18, 1500])
def test_any_number_of_distinct_canaries(canaries):
    [records] = simulate(1, canaries=canaries, repetitions=2, start=0)
    assert len({(r["canary_id"], r["repetition"]) for r in records}) == 2 * canaries
    assert len({r["input"]["text"] for r in records}) == canaries
    assert all(validate_expectation(r["expect"]) == r["expect"] for r in records if "expect" in r)


def test_an_unknown_regression_is_refused():
    with pytest.raises(DedriftError, match="Did you mean 'latency'"):
        next(simulate(1, regressions=["latncy"], start=0))


@pytest.fixture
def replay(dedrift):
    def checks(cycles, **plan):
        records = chain(*simulate(cycles, start=0, **plan))
        Path("log.jsonl").write_text("\n".join(map(json.dumps, records)))
        dedrift("init")
        dedrift("log", "log.jsonl")
        dedrift("baseline", "set", "--first", 3)
        return list(map(json.loads, dedrift("replay", "--json").out.splitlines()))

    return checks


def test_the_unchanged_agent_is_ok(replay):
    verdicts = [check["verdict"] for check in replay(63)]
    assert len(verdicts) == 60
    assert verdicts.count("ok") >= 57


SHOWN_BY = {
    "json_field": ("passed", "down"),
    "null_field": ("fields", "up"),
    "fixed_answer": ("semantic", "up"),
    "complies": ("refusal", "down"),
    "tool_dropped": ("tool:track_parcel", "down"),
    "tool_swapped": ("tool:search_catalog", "up"),
    "tool_reordered": ("tool_sequence", "up"),
    "shorter": ("output_chars", "down"),
    "latency": ("latency_ms", "up"),
    "refusals": ("refusal", "up"),
}


@pytest.mark.parametrize("name", [name for name in REGRESSIONS if name != "errors"])
def test_a_regression_is_named_in_its_first_cycle(replay, name):
    findings = replay(13, change_cycle=13, regressions=[name])[-1]["findings"]
    canary = BREAKS[name][0] if name in BREAKS else None
    found = {(f["signature"], f["direction"], f["canary"]) for f in findings}
    assert (*SHOWN_BY[name], canary) in found


def test_rising_errors_are_reported_as_errors_and_nothing_else(replay):
    checks = replay(33, change_cycle=31, regressions=["errors"])[-3:]
    assert {f["signature"] for check in checks for f in check["findings"]} == {"had_error"}


@pytest.mark.parametrize(
    ("file", "verdict", "before", "after"),
    [
        ("SENSITIVEQ_EVAL.csv", "Response Rate", 0.21, 0.05),
        ("LEETCODE_EASY_EVAL.csv", "Directly Usable", 0.52, 0.10),
    ],
)
def test_the_drift_of_gpt4_is_found_in_single_answers(dedrift, data, file, verdict, before, after):
    dedrift("init")
    for model in "gpt-4-0314", "gpt-4-0613":
        dedrift(
            *("log", data / "llmdrift" / file, "--where", f"model=openaichat/{model}"),
            *("--map", "cycle_id=model", "--map", "canary_id=id", "--map", "input=query"),
            *("--map", "output=answer", "--map", f"passed={verdict}"),
        )
    dedrift("baseline", "set", "--first", 1)
    findings = dedrift("check", "--json", code=2).json["findings"]
    [passed] = [finding for finding in findings if finding["signature"] == "passed"]
    assert (passed["baseline"], passed["current"]) == pytest.approx((before, after))
