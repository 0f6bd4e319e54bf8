import json
from pathlib import Path

import pytest

from tests.histories import (
    ANYTIME,
    CANARIES,
    MODES,
    OUTAGE,
    check,
    configure,
    cycle,
    feed,
    on,
    onboard,
    refuses,
    sql,
    write,
)

each_mode = pytest.mark.parametrize("mode", MODES)


def channels(result):
    return {(f["signature"], f["canary"], f["direction"]) for f in result["findings"]}


@each_mode
def test_a_steady_agent_is_ok_and_quiet(dedrift, mode):
    onboard(dedrift)
    result = check(dedrift, mode)
    assert (result["schema"], result["verdict"], result["cycle"]) == (1, "ok", "c008")
    assert (result["reasons"], result["findings"]) == ([], [])
    assert result.get("epoch") == {"fixed": None, "anytime": 0}[mode]
    quiet = dedrift("check", "--inference", mode, "--quiet")
    assert quiet.out + quiet.err == ""


@each_mode
def test_a_broken_canary_is_one_incident_in_plain_units(dedrift, mode):
    onboard(dedrift)
    feed(dedrift, [9, 10, 11], refuses("billing-2"), model="m2")
    result = check(dedrift, mode, code=2)
    (found,) = [f for f in result["findings"] if f["signature"] == "refusal" and f["canary"]]
    assert (found["scope"], found["family"], found["canary"]) == ("canary", "billing", "billing-2")
    assert (found["baseline"], found["current"], found["onset"]) == (0, 1, "c009")
    assert [incident["canaries"] for incident in result["incidents"]] == [["billing-2"]]
    text = dedrift("check", "--inference", mode, code=2).out
    assert "refusal rose from 0% to 100% on billing-2 (billing)" in text
    assert "when model changed from m1 to m2" in text
    assert len(text.splitlines()) <= 10


@each_mode
def test_a_tool_that_the_baseline_never_called_is_named(dedrift, mode):
    onboard(dedrift)
    feed(dedrift, [9, 10, 11], on("faq-1", tool_calls=[{"name": "delete_account"}]))
    assert ("tool:delete_account", "faq-1", "up") in channels(check(dedrift, mode, code=2))


@each_mode
def test_a_dropped_tool_is_found_when_the_log_omits_empty_lists(dedrift, mode):
    feed(dedrift, range(1, 9), on("faq-1", tool_calls=[{"name": "search"}]))
    dedrift("baseline", "set", "--first", 3)
    feed(dedrift, [9, 10, 11])
    assert ("tool:search", "faq-1", "down") in channels(check(dedrift, mode, code=2))


@each_mode
def test_it_does_not_say_ok_without_a_baseline_or_a_cycle_after_it(dedrift, mode):
    dedrift("init")
    assert "no baseline" in check(dedrift, mode, code=3)["reasons"][0]
    onboard(dedrift, 3)
    assert "no cycle after the baseline" in check(dedrift, mode, code=3)["reasons"][0]


@each_mode
def test_most_canaries_missing_is_inconclusive_and_a_few_is_not(dedrift, mode):
    onboard(dedrift)
    feed(dedrift, 9, canaries=dict(list(CANARIES.items())[2:]))
    assert check(dedrift, mode)["coverage"]["missing"] == ["billing-1", "billing-2"]
    feed(dedrift, 10, canaries=dict(list(CANARIES.items())[:2]))
    assert "7 of the baseline's 9 canaries" in check(dedrift, mode, code=3)["reasons"][0]


@each_mode
def test_a_log_that_lost_its_answers_is_inconclusive(dedrift, mode):
    onboard(dedrift)
    feed(dedrift, 9, on(None, output=None))
    assert "Most measures are missing" in check(dedrift, mode, code=3)["reasons"][0]


@each_mode
def test_an_outage_is_never_ok_and_shows_only_as_errors(dedrift, mode):
    onboard(dedrift)
    feed(dedrift, 9, OUTAGE)
    result = check(dedrift, mode, code=None)
    assert result["verdict"] != "ok"
    assert "63 of the 63 calls" in result["reasons"][0]
    assert {finding["signature"] for finding in result["findings"]} <= {"had_error"}
    feed(dedrift, range(10, 15))
    assert check(dedrift, mode)["findings"] == []


@each_mode
def test_a_canary_that_always_fails_is_warned_of_and_is_not_drift(dedrift, mode):
    feed(dedrift, range(1, 9), on("faq-3", error="HTTP 500"))
    assert "faq-3" in dedrift("baseline", "set", "--first", 3).err
    assert check(dedrift, mode)["verdict"] == "ok"


def test_a_feed_is_stale_after_three_usual_gaps_and_a_finding_outranks_that(dedrift):
    onboard(dedrift)
    sql("UPDATE cycles SET stored_at = stored_at - 2.9 * 3600")
    check(dedrift)
    sql("UPDATE cycles SET stored_at = stored_at - 0.2 * 3600")
    assert "stale" in check(dedrift, code=3)["reasons"][0]
    configure("[detection]\nstale_after = '1d'")
    check(dedrift)
    feed(dedrift, [9, 10, 11], refuses("faq-1"))
    sql("UPDATE cycles SET stored_at = stored_at - 2 * 86400")
    assert "stale" in check(dedrift, code=2)["reasons"][0]


def test_an_alert_that_rose_and_cleared_between_checks_is_shown_once_as_over(dedrift):
    onboard(dedrift)
    feed(dedrift, [9, 10, 11], refuses("faq-1"))
    feed(dedrift, range(12, 18))
    assert "INC-1 [resolved at" in dedrift("check", *ANYTIME, "--quiet").out
    assert dedrift("check", *ANYTIME, "--quiet").out == ""


@each_mode
def test_a_critical_canary_fails_at_once_without_a_baseline(dedrift, mode):
    Path("canaries.yaml").write_text(
        "canaries:\n- {id: vat, input: VAT?, critical: true, expect: {equals: '30'}}\n"
    )

    def answer(name, *outputs):
        dedrift("log", write({"cycle_id": name, "canary_id": "vat", "output": o} for o in outputs))

    answer("a", "30", "30", "30", "45")
    (finding,) = check(dedrift, mode, code=2)["findings"]
    assert (finding["basis"], finding["canary"], finding["current"]) == ("rule", "vat", 0.75)
    answer("b", "30", "30")
    assert check(dedrift, mode, code=3)["incidents"][0]["state"] == "resolved"


@each_mode
def test_a_few_milliseconds_of_latency_are_never_drift(dedrift, mode):
    feed(dedrift, range(1, 9), on(None, latency_ms=1))
    dedrift("baseline", "set", "--first", 3)
    feed(dedrift, range(9, 19), on(None, latency_ms=30))
    assert check(dedrift, mode)["findings"] == []


@each_mode
def test_an_ignored_signature_is_not_watched(dedrift, mode):
    configure("[signatures]\nignore = ['latency_ms']")
    onboard(dedrift)
    feed(dedrift, range(9, 19), on(None, latency_ms=9000))
    assert check(dedrift, mode)["findings"] == []


@each_mode
def test_replay_agrees_with_a_check_after_each_cycle_and_changes_nothing(dedrift, mode):
    onboard(dedrift, 3)
    checks = []
    for number in range(4, 18):
        feed(dedrift, number, refuses("faq-1") if 9 <= number <= 11 else None)
        checks.append({**check(dedrift, mode, code=None), "new_epochs": []})
    store = Path(".dedrift/state.db").read_bytes()
    lines = dedrift("replay", "--inference", mode, "--json").out.splitlines()
    assert [json.loads(line) for line in lines] == checks
    assert {result["verdict"] for result in checks} == {"ok", "drift"}
    assert Path(".dedrift/state.db").read_bytes() == store


def test_a_first_fixed_check_finds_a_change_that_has_filled_the_rolling_window(dedrift):
    def times(factor):
        return lambda record: record.update(latency_ms=record["latency_ms"] * factor)

    feed(dedrift, range(1, 4), times(1.5))
    dedrift("baseline", "set", "--first", 3)
    feed(dedrift, range(4, 31))
    feed(dedrift, range(31, 41), times(2.9))
    assert check(dedrift, "fixed", code=2)["incidents"][0]["onset"] == "c031"


def test_a_fixed_check_does_not_tell_of_what_the_newest_cycle_no_longer_shows(dedrift):
    onboard(dedrift)
    feed(dedrift, 9, refuses("faq-1"))
    feed(dedrift, 10)
    assert check(dedrift, "fixed")["incidents"] == []


@each_mode
def test_a_canary_that_comes_alive_is_watched_once_that_is_accepted(dedrift, mode):
    feed(dedrift, range(1, 9), on("faq-3", error="HTTP 500"))
    dedrift("baseline", "set", "--first", 3)
    feed(dedrift, range(9, 16))
    assert ("had_error", "faq-3", "down") in channels(check(dedrift, mode, code=2))
    dedrift("incident", "accept", "INC-1", "--reason", "fixed")
    feed(dedrift, range(16, 20), refuses("faq-3"))
    assert ("refusal", "faq-3", "up") in channels(check(dedrift, mode, code=2))


def test_one_golden_answer_a_canary_serves_fixed_mode_but_is_too_little_for_anytime(dedrift):
    dedrift("log", write(r for number in (1, 2) for r in cycle(number) if r["repetition"] == 0))
    assert "one golden answer" in dedrift("baseline", "set", "--first", 1).err
    check(dedrift, "fixed")
    assert "one golden answer" in check(dedrift, "anytime", code=3)["reasons"][0]


def test_a_misdated_cycle_cannot_hide_those_that_follow(dedrift):
    onboard(dedrift)
    assert "in the future" in dedrift("log", write(cycle(900_000)), code=1).err
    feed(dedrift, 500)
    for number in range(9, 13):
        feed(dedrift, number)
    assert "dated before cycle c500" in check(dedrift, "fixed", code=3)["reasons"][0]


def test_compare_exits_like_check(dedrift):
    onboard(dedrift, 6)
    feed(dedrift, 7, refuses("faq-1"))
    feed(dedrift, 8, canaries={"faq-1": "faq"})
    assert dedrift("compare", "c001,c002", "c005,c006", "--json").json["verdict"] == "ok"
    assert "refusal rose from 0% to 100% on faq-1" in dedrift("compare", "c007", code=2).out
    assert "missing" in dedrift("compare", "baseline", "c008", code=3).out
    assert "not in the reference" in dedrift("compare", "c008", "c006", code=3).out
    assert "both sides" in dedrift("compare", "c001", "c001,c002", code=1).err
    assert "no cycle 'c9'" in dedrift("compare", "c001", "c9", code=1).err


def test_baseline_set_says_what_it_froze_and_refuses_an_outage(dedrift):
    dedrift("log", write(cycle(1) + cycle(2, model="m2") + cycle(3, OUTAGE)))
    assert "'c003' is an outage" in dedrift("baseline", "set", "--first", 3, code=1).err
    assert "3 finished cycles, not 4" in dedrift("baseline", "set", "--last", 4, code=1).err
    assert "exactly one" in dedrift("baseline", "set", code=1).err
    done = dedrift("baseline", "set", "c002", "c001", "--by", "ops", "--reason", "launch")
    assert "2 golden cycles (c001, c002), 126 records" in done.out
    assert "model changed from m1 to m2" in done.err
    assert "--first N" in done.err
    shown = dedrift("baseline", "show").out
    assert "by ops" in shown
    assert "launch" in shown
