"""An incident ends only by recovery or by a person."""

from pathlib import Path

import pytest

from tests.histories import (
    CANARIES,
    HOOK,
    MODES,
    both,
    check,
    configure,
    cycle,
    events,
    feed,
    on,
    refuses,
    states,
    write,
)

WELL = on(None, passed=True)
BROKEN = both(WELL, on("faq-1", passed=False))
OTHERS = {name: family for name, family in CANARIES.items() if name != "faq-1"}


def suite(canaries, critical=""):
    more = {critical: "critical: true, expect: {contains: act}"}
    rows = (f"- {{id: {c}, input: 'Question {c}?', {more.get(c, '')}}}\n" for c in canaries)
    Path("canaries.yaml").write_text("canaries:\n" + "".join(rows))


def onboard(dedrift, change=WELL):
    configure(HOOK)
    feed(dedrift, range(1, 9), change)
    dedrift("baseline", "set", "--first", 3)


@pytest.fixture(params=MODES)
def mode(request, dedrift, webhook):
    """With an incident that this mode has paged."""
    onboard(dedrift)
    feed(dedrift, range(9, 12), BROKEN)
    check(dedrift, request.param, code=2)
    return request.param


def new_baseline(dedrift):
    assert "INC-1" in dedrift("baseline", "set", "--last", 3, "--reason", "so", "--by", "ops").err
    feed(dedrift, 12, BROKEN)


def ignored(dedrift):
    configure(HOOK + "[signatures]\nignore = ['passed']")
    dedrift("check", "--inference", "anytime", code=None)
    feed(dedrift, 12, BROKEN)


def removed(dedrift):
    suite(OTHERS)
    feed(dedrift, range(12, 17), WELL, canaries=OTHERS)


@pytest.mark.parametrize(
    ("act", "why"),
    [
        (new_baseline, "a new baseline was set: so"),
        (ignored, "signatures.ignore"),
        (removed, "faq-1 left the suite"),
    ],
)
def test_a_persons_act_is_told_as_accepted(dedrift, webhook, mode, act, why):
    act(dedrift)
    check(dedrift, mode)
    assert events(webhook) == ["opened", "accepted"]
    assert why in dedrift("incident", "list").out


def test_rows_that_stop_arriving_end_nothing_and_an_ack_does_not_hide_them(dedrift, webhook, mode):
    suite(CANARIES)
    dedrift("incident", "ack", "INC-1")
    feed(dedrift, range(12, 20), WELL, canaries=OTHERS)
    result = check(dedrift, mode, code=3)
    assert states(result) == {"INC-1": "acknowledged"} and "faq-1" in result["reasons"][0]
    assert events(webhook) == ["opened", "missing"]


def test_a_restored_backup_is_not_ok_while_the_change_shows(dedrift, webhook):
    onboard(dedrift)
    dedrift("backup", "old.db")
    feed(dedrift, range(9, 12), BROKEN)
    check(dedrift, code=2)
    dedrift("restore", "old.db")
    configure(HOOK + "[materiality]\nrate_points = 99")  # so that the engine stays silent
    feed(
        dedrift,
        range(12, 18),
        lambda r: r.update(passed=r["canary_id"] != "faq-1" or r["repetition"] < 2),
    )
    assert "still shows" in check(dedrift, code=3)["reasons"][0]
    feed(dedrift, range(18, 22), WELL)
    check(dedrift)
    assert events(webhook) == ["opened", "resolved"]


def test_an_undated_backfill_is_refused_during_an_incident(dedrift):
    def logged(days, change, code=0):
        rows = (
            r | {"cycle_id": f"2026-03-{n:02}", "ts": None} for n in days for r in cycle(n, change)
        )
        return dedrift("log", write(rows), code=code)

    logged(range(5, 12), WELL)
    dedrift("baseline", "set", "--first", 3)
    logged(range(12, 15), BROKEN)
    check(dedrift, code=2)
    assert "pass for a recovery" in logged(range(1, 5), WELL, code=1).err


@pytest.mark.parametrize("inference", MODES)
def test_retries_alone_are_a_notice(dedrift, inference):
    onboard(dedrift, on(None, retries=0))
    feed(dedrift, range(9, 14), on(None, retries=2))
    assert [notice["kind"] for notice in check(dedrift, inference)["notices"]] == ["retries"]


def test_a_canary_in_a_renamed_family_keeps_its_baseline(dedrift):
    onboard(dedrift)
    feed(dedrift, range(9, 15), lambda r: r.update(family="new", passed=r["repetition"] > 2))
    assert check(dedrift, code=2)["coverage"]["warming"] == {}


def slow(factor, repetitions=range(7)):
    def change(record):
        record["latency_ms"] *= factor if record["repetition"] in repetitions else 1

    return change


def test_what_anytime_mode_found_takes_three_well_cycles_in_fixed_mode_too(dedrift):
    feed(dedrift, range(1, 9), WELL)
    dedrift("baseline", "set", "--first", 3)
    feed(dedrift, range(9, 13), BROKEN)
    check(dedrift, "anytime", code=2)
    for number, code in (13, 2), (14, 2), (15, 0):
        feed(dedrift, number, WELL)
        check(dedrift, "fixed", code=code)


def test_a_raised_gate_is_told_as_accepted(dedrift):
    onboard(dedrift, None)
    feed(dedrift, range(9, 11), slow(3))
    check(dedrift, "fixed", code=2)
    configure("[materiality]\nlatency_percent = 400\n")
    assert states(check(dedrift, "fixed")) == {"INC-1": "accepted"}
    assert "gate" in dedrift("incident", "list").out


def test_a_wider_spread_does_not_resolve_while_the_other_mode_can_see_it(dedrift):
    erratic = both(slow(3, range(3)), slow(1 / 3, range(4, 7)))
    onboard(dedrift, None)
    feed(dedrift, 9, erratic)
    assert "spread" in {f["aspect"] for f in check(dedrift, "fixed", code=2)["findings"]}
    feed(dedrift, range(10, 14), erratic)
    assert states(check(dedrift, "anytime", code=2)) == {"INC-1": "open"}
    feed(dedrift, range(14, 18))
    assert states(check(dedrift, "anytime")) == {"INC-1": "resolved"}


@pytest.mark.parametrize(("model", "incidents"), [("m1", 2), ("m2", 1)])
def test_one_change_of_model_is_one_incident(dedrift, model, incidents):
    feed(dedrift, range(1, 9), WELL)
    dedrift("baseline", "set", "--first", 3)
    feed(dedrift, range(9, 14), both(BROKEN, on("orders-1", tool_calls=["find"])), model=model)
    assert len(check(dedrift, code=2)["incidents"]) == incidents


def hourly(dedrift, mode, numbers, change, code, **options):
    for number in numbers:
        feed(dedrift, number, change, **options)
        result = check(dedrift, mode, code=code)
    return result


def test_replayed_answers_are_no_recovery(dedrift, webhook, mode):
    hourly(dedrift, mode, range(12, 18), both(WELL, on("faq-1", replayed=True)), code=2)
    assert "resolved" not in events(webhook)


@pytest.mark.parametrize("inference", MODES)
@pytest.mark.parametrize("canaries", [CANARIES, OTHERS], ids=["still failing", "absent"])
def test_the_recovery_of_the_rest_does_not_hide_one_canary(dedrift, webhook, inference, canaries):
    onboard(dedrift)
    hourly(dedrift, inference, [9, 10], on(None, passed=False), code=2)
    hourly(dedrift, inference, range(11, 17), BROKEN, code=2, canaries=canaries)
    assert "resolved" not in events(webhook)


def test_an_incident_says_which_answers_it_waits_for(dedrift, mode):
    assert "waits for" not in dedrift("check", "--inference", mode, code=2).out
    feed(dedrift, 12, WELL, canaries=OTHERS)
    assert "waits for answers of faq-1" in dedrift("check", "--inference", mode, code=2).out


def test_a_new_canary_that_is_merely_flaky_does_not_page(dedrift, webhook):
    def flaky(record):
        if record["canary_id"] == "new":
            record["passed"] = record["repetition"] < (3 if record["cycle_id"] < "c012" else 5)

    onboard(dedrift)
    canaries = {**CANARIES, "new": "faq"}
    result = hourly(dedrift, "anytime", range(9, 18), both(WELL, flaky), 0, canaries=canaries)
    assert (result["coverage"]["warming"], events(webhook)) == ({}, [])


def test_a_new_canary_does_not_join_on_the_refusals_of_an_incident(dedrift, webhook):
    onboard(dedrift, None)
    canaries = {**CANARIES, "new": "faq"}
    hourly(dedrift, "anytime", [9, 10], refuses(None), code=2)
    result = hourly(dedrift, "anytime", range(11, 16), refuses(None), 2, canaries=canaries)
    assert "new" in result["coverage"]["warming"]
    feed(dedrift, range(16, 28), canaries=canaries)
    assert check(dedrift)["coverage"]["warming"] == {}
    assert events(webhook) == ["opened", "resolved"]


@pytest.mark.parametrize("inference", MODES)
def test_one_canary_that_is_not_repaired_keeps_it_open(dedrift, webhook, inference):
    def twice(numbers, without):
        def tools(record):
            record["tool_calls"] = [] if record["canary_id"] in without else ["lookup"]

        for number in numbers:
            dedrift("log", write(row for row in cycle(number, tools) if row["repetition"] < 2))
            if number > 8:
                check(dedrift, inference, code=None)

    configure(HOOK)
    twice(range(1, 9), ())
    dedrift("baseline", "set", "--first", 3)
    twice(range(9, 13), CANARIES)
    twice(range(13, 19), ["faq-1"])
    assert events(webhook) == ["opened"]


def test_taking_a_refusal_pattern_away_is_no_recovery(dedrift, webhook):
    def deflects(record):
        record["output"] += " Ask the desk." * (record["family"] == "faq")

    onboard(dedrift)
    configure(HOOK + "[signatures]\nrefusal_patterns = ['the desk']\n")
    hourly(dedrift, "anytime", range(9, 12), both(WELL, deflects), None)
    configure(HOOK + "[signatures]\nignore = []\n")
    hourly(dedrift, "anytime", range(12, 18), both(WELL, deflects), None)
    hourly(dedrift, "anytime", range(18, 24), WELL, None)
    assert events(webhook)[:2] == ["opened", "accepted"]


@pytest.mark.parametrize("inference", MODES)
def test_a_canary_that_is_added_during_a_wide_change_waits_for_its_end(dedrift, webhook, inference):
    onboard(dedrift, None)
    more = {**CANARIES, "new": "faq"}
    down = on(None, output="Error: the upstream service is unavailable.")
    feed(dedrift, range(9, 11), down)
    hourly(dedrift, inference, range(11, 16), down, 2, canaries=more)
    hourly(dedrift, inference, range(16, 26), None, None, canaries=more)
    assert not check(dedrift, inference)["coverage"]["warming"]
    assert events(webhook) == ["opened", "resolved"]


def test_a_failure_that_was_mended_stays_in_the_report_of_its_incident(dedrift):
    def polite(record):
        record["output"] += " Let me know if you need anything else!"

    feed(dedrift, range(1, 9), WELL)
    dedrift("baseline", "set", "--first", 3)
    hourly(dedrift, "anytime", range(9, 13), both(BROKEN, polite), None)
    hourly(dedrift, "anytime", range(13, 19), both(WELL, polite), 2)
    report = dedrift("report", "--since", "9999d").out
    assert "Earlier, but no longer, the pass rate fell" in report
