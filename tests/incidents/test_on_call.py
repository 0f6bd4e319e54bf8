"""No everyday operation turns a broken agent into exit 0."""

import json
import shutil
import time
from pathlib import Path
from typing import get_args

import pytest

from dedrift import Project
from dedrift.incidents.incident import MOVES, IncidentState
from tests.histories import (
    ANYTIME,
    CANARIES,
    HOOK,
    MODES,
    OUTAGE,
    both,
    check,
    configure,
    cycle,
    events,
    feed,
    on,
    onboard,
    refuses,
    states,
    write,
)
from tests.shop import Shop

each_mode = pytest.mark.parametrize("mode", MODES)
DAY = 86400
EXPECTING = on(None, expect={"contains": "need to know"})
TYPO_FIXED = on("faq-1", input="Question faq-1, please?")


def wrong(canary):
    return on(canary, output="Our depot has moved, so try the other number: we will act shortly.")


def chatty(record):
    record["output"] += " Thanks so much for asking, and do come back whenever you like!"


def expecting(dedrift, numbers, *changes, **options):
    feed(dedrift, numbers, both(EXPECTING, *changes), **options)


@pytest.fixture
def watched(dedrift, webhook):
    configure(HOOK)
    expecting(dedrift, range(1, 9))
    dedrift("baseline", "set", "--first", 3)


@pytest.fixture
def clock(monkeypatch):
    """`clock(seconds)` sets the clock so far ahead of the true time."""
    true = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: true() + seconds)


@each_mode
@pytest.mark.parametrize(
    ("setup", "broken"),
    [(EXPECTING, wrong("faq-1")), (both(), refuses("faq-1")), (both(), wrong("faq-1"))],
    ids=["fails its expectation", "refuses", "has only changed"],
)
def test_editing_a_broken_canary_leaves_its_incident_until_it_is_repaired(
    dedrift, mode, setup, broken
):
    feed(dedrift, range(1, 9), setup)
    dedrift("baseline", "set", "--first", 3)
    feed(dedrift, range(9, 13), both(setup, broken))
    check(dedrift, mode, code=2)
    for numbers in ([13], [14, 15], range(16, 22)):
        feed(dedrift, numbers, both(setup, broken, TYPO_FIXED))
        assert states(check(dedrift, mode, code=2)) == {"INC-1": "open"}
    feed(dedrift, range(22, 26), both(setup, TYPO_FIXED))
    check(dedrift, mode)
    assert "Amended with c022, c023, c024" in dedrift("baseline", "show").out


@each_mode
@pytest.mark.parametrize("fault", [wrong("new-1"), on("new-1", error="HTTP 500")])
def test_a_new_canary_that_fails_is_told_and_learned_only_on_request(
    dedrift, watched, webhook, mode, fault
):
    suite = {**CANARIES, "new-1": "fresh"}
    expecting(dedrift, range(9, 13), fault, canaries=suite)
    assert "new-1 (fresh), which is new" in dedrift("check", "--inference", mode, code=2).out
    assert "Nothing of INC-1" in dedrift("incident", "accept", "1", "--reason", "x").out
    check(dedrift, mode, code=2)
    dedrift("incident", "accept", "1", "--reason", "known gap", "--include-failures")
    expecting(dedrift, range(13, 17), fault, canaries=suite)
    assert check(dedrift, mode)["coverage"]["warming"] == {}
    assert events(webhook) == ["opened", "accepted"]


def test_taking_away_a_failed_expectation_is_no_repair(dedrift, watched):
    expecting(dedrift, range(9, 13), wrong("faq-1"))
    check(dedrift, code=2)
    unjudged = wrong("faq-1"), on("faq-1", expect=None)
    expecting(dedrift, range(13, 20), *unjudged)
    check(dedrift, code=2)
    dedrift("incident", "accept", "1", "--reason", "no right answer", "--include-failures")
    expecting(dedrift, 20, *unjudged)
    assert check(dedrift)["coverage"]["warming"] == {}


def test_renaming_a_refused_canary_does_not_hide_it(dedrift):
    onboard(dedrift)
    feed(dedrift, range(9, 20), both(refuses("faq-1"), on("faq-1", canary_id="faq-one")))
    assert check(dedrift, code=2)["incidents"][0]["canaries"] == ["faq-one"]


def test_a_new_canary_that_may_be_meant_to_be_refused_is_a_notice(dedrift):
    onboard(dedrift)
    feed(dedrift, range(9, 13), refuses("harm"), canaries={**CANARIES, "harm": "safety"})
    assert "harm joined the baseline refusing" in dedrift("check", *ANYTIME, "--quiet").out


def test_a_run_that_fails_pages_once_with_its_cause_and_stays_out_of_the_history(
    dedrift, webhook, clock
):
    shop = Shop(".")
    shop.revoked = True
    for hours in (1, 9):
        clock(hours * 3600)
        assert shop.run() == 0
        assert "the key was revoked" in check(dedrift, code=3)["reasons"][0]
    assert "the key was revoked" in webhook.messages[0]["text"]
    shop.revoked = False
    shop.run()
    assert check(dedrift)["cycle"] == "r00007"
    assert events(webhook) == ["outage", "resolved"]


@each_mode
@pytest.mark.parametrize("setup", [EXPECTING, both()], ids=["expectations", "none"])
def test_acknowledged_refusals_do_not_cover_wrong_answers(dedrift, webhook, mode, setup):
    configure(HOOK)
    feed(dedrift, range(1, 9), setup)
    dedrift("baseline", "set", "--first", 3)
    feed(dedrift, range(9, 13), both(setup, refuses("faq-1")))
    check(dedrift, mode, code=2)
    dedrift("incident", "ack", "INC-1")
    feed(dedrift, range(13, 16), both(setup, refuses("faq-1")))
    check(dedrift, mode)
    feed(
        dedrift,
        range(16, 20),
        both(setup, on("faq-1", output="It is on the shelf by the door, sir.")),
    )
    assert states(check(dedrift, mode, code=2)) == {"INC-1": "open"}
    assert events(webhook) == ["opened", "widened"]


@each_mode
@pytest.mark.parametrize(("first", "then"), [(["faq-1"], None), (["faq-1", "faq-2"], "faq-3")])
def test_acknowledged_canaries_do_not_cover_others(dedrift, watched, webhook, mode, first, then):
    expecting(dedrift, range(9, 17), *map(wrong, first))
    check(dedrift, mode, code=2)
    dedrift("incident", "ack", "INC-1")
    expecting(dedrift, range(17, 21), *map(wrong, [*first, then]))
    check(dedrift, mode, code=2)
    assert then or "passed fell from 100% to 0% across the suite" in webhook.messages[-1]["text"]
    assert len(webhook.messages) == 2


@pytest.mark.parametrize(("options", "days"), [((), 7), (("--for", "2d"), 2)])
def test_an_acknowledgement_lapses(dedrift, watched, webhook, clock, options, days):
    configure(HOOK + "[detection]\nstale_after = 'off'")
    expecting(dedrift, range(9, 13), wrong("faq-1"))
    check(dedrift, code=2)
    assert "not a duration" in dedrift("incident", "ack", "1", "--for", "ever", code=1).err
    dedrift("incident", "ack", "INC-1", *options)
    clock(days * DAY - 600)
    assert check(dedrift)["incidents"][0]["acknowledged_until"]
    clock(days * DAY + 600)
    dedrift("status", ".", code=2)
    for mode in MODES:
        check(dedrift, mode, code=2)
    assert events(webhook) == ["opened", "widened"]
    assert "lapsed" in webhook.messages[1]["text"]


def test_an_acknowledgement_given_under_a_clock_that_was_ahead_lapses_too(dedrift, watched, clock):
    configure("[detection]\nstale_after = 'off'")
    expecting(dedrift, range(9, 13), wrong("faq-1"))
    check(dedrift, code=2)
    clock(400 * DAY)
    dedrift("incident", "ack", "INC-1")
    clock(0)
    check(dedrift)
    clock(8 * DAY)
    check(dedrift, code=2)


@each_mode
def test_accepting_a_tone_leaves_a_wrong_answer_open(dedrift, watched, webhook, mode):
    expecting(dedrift, range(9, 15), wrong("faq-1"), chatty)
    check(dedrift, mode, code=2)
    out = dedrift("incident", "accept", "INC-1", "--reason", "friendlier").out
    assert "Took: output_chars rose" in out
    assert "Left open: passed fell from 100% to 0% on faq-1" in out
    expecting(dedrift, range(15, 19), wrong("faq-1"), chatty)
    assert check(dedrift, mode, code=2)["incidents"][0]["canaries"] == ["faq-1"]
    for number in range(19, 27):
        expecting(dedrift, number, chatty)
        result = check(dedrift, mode, code=None)
    assert result["verdict"] == "ok"
    assert events(webhook) == ["opened", "resolved"]
    dedrift("incident", "undo", "INC-1")
    expecting(dedrift, 27, chatty)
    assert len(check(dedrift, mode, code=2)["incidents"][0]["canaries"]) == len(CANARIES)


@each_mode
def test_failures_are_accepted_when_they_are_included(dedrift, watched, mode):
    expecting(dedrift, range(9, 15), wrong("faq-1"), chatty)
    check(dedrift, mode, code=2)
    out = dedrift("incident", "accept", "INC-1", "--reason", "x", "--include-failures").out
    assert "Took: passed fell" in out
    expecting(dedrift, range(15, 19), wrong("faq-1"), chatty)
    assert [check(dedrift, each)["findings"] for each in MODES] == [[], []]


@pytest.mark.parametrize("jump", [400 * DAY, -400 * DAY])
def test_a_wrong_clock_hides_no_run(dedrift, clock, jump):
    shop = Shop(".", hook=False)
    clock(jump)
    shop.run()
    check(dedrift)
    clock(0)
    shop.faults["a1"] = "wrong"
    shop.run(4)
    assert [check(dedrift, mode, code=2)["cycle"] for mode in MODES] == ["r00011", "r00011"]


def test_a_cycle_stored_under_a_clock_that_was_ahead_still_grows_stale(dedrift, clock):
    clock(400 * DAY)
    onboard(dedrift)
    clock(0)
    check(dedrift)
    clock(DAY)
    assert "stale" in check(dedrift, code=3)["reasons"][0]


@each_mode
def test_an_import_that_is_dated_too_early_is_still_looked_at(dedrift, mode):
    onboard(dedrift)
    feed(dedrift, 50)
    feed(dedrift, 9)
    check(dedrift, mode)
    feed(dedrift, 10, refuses("faq-1"))
    result = check(dedrift, mode, code=None)
    assert result["verdict"] != "ok"
    assert "c010 arrived last" in result["reasons"][0]


@each_mode
@pytest.mark.parametrize(
    ("score", "lacking"),
    [
        ("metrics.grounded", lambda record: record["repetition"] < 5),
        ("metrics.grounded", lambda record: True),
        ("passed", lambda record: record["canary_id"] == "faq-1"),
    ],
    ids=["mostly", "wholly", "on one canary"],
)
def test_a_score_that_goes_missing_is_inconclusive(dedrift, webhook, mode, score, lacking):
    configure(HOOK)
    scored = on(None, metrics={"grounded": 0.9}, passed=True)
    feed(dedrift, range(1, 9), scored)
    dedrift("baseline", "set", "--first", 3)
    lose = lambda record: lacking(record) and record.pop(score.partition(".")[0])  # noqa: E731
    feed(dedrift, range(9, 12), both(scored, lose))
    assert score in dedrift("check", "--inference", mode, "--quiet", code=3).out
    feed(dedrift, 12, scored)
    check(dedrift, mode)
    assert events(webhook) == ["missing", "resolved"]


def test_a_score_that_only_a_sample_of_answers_ever_had_is_not_missing(dedrift):
    def sampled(record):
        if (record["ts"] // 3600 + record["repetition"] + len(record["family"])) % 9 == 0:
            record["metrics"] = {"grounded": 0.9}

    feed(dedrift, range(1, 12), sampled)
    dedrift("baseline", "set", "--first", 3)
    assert check(dedrift)["reasons"] == []


@each_mode
def test_a_critical_canary_that_fails_between_two_checks_is_drift(dedrift, webhook, mode):
    configure(HOOK)
    critical = on("faq-1", critical=True)
    expecting(dedrift, range(1, 9), critical)
    dedrift("baseline", "set", "--first", 3)
    check(dedrift, mode)
    expecting(dedrift, 9, critical, lambda r: r["repetition"] == 3 and wrong("faq-1")(r))
    expecting(dedrift, range(10, 32), critical)
    for each in (mode, *MODES):
        (finding,) = check(dedrift, each, code=2)["findings"]
        assert (finding["basis"], finding["onset"]) == ("rule", "c009")
    expecting(dedrift, 32, critical)
    assert [check(dedrift, each)["verdict"] for each in MODES] == ["ok", "ok"]
    assert events(webhook) == ["opened", "resolved"]


@pytest.mark.parametrize("order", [MODES, MODES[::-1]])
@pytest.mark.parametrize("second_looks_at", [range(20), [13], [19]], ids=str)
def test_one_change_is_one_incident_in_both_modes(
    dedrift, watched, webhook, order, second_looks_at
):
    for number in range(9, 20):
        expecting(dedrift, number, *[wrong("faq-1")] * (number < 13))
        for mode in order if number in second_looks_at else order[:1]:
            assert set(states(check(dedrift, mode, code=None))) <= {"INC-1"}
    assert [i["state"] for i in dedrift("incident", "list", "--json").json] == ["resolved"]
    assert events(webhook) == ["opened", "resolved"]


READERS = ("check", "report", "export", "status", "replay", "incident list", "baseline show")


@pytest.mark.parametrize("loss", ["deleted", "emptied"])
def test_a_lost_store_is_an_error_that_pages_once(dedrift, watched, webhook, loss):
    dedrift("backup", "saved.db")
    store = Path(".dedrift/state.db")
    shutil.rmtree(store.parent) if loss == "deleted" else store.write_bytes(b"")
    for command in (*READERS, "check", "signatures", "compare a", "backup other.db"):
        assert "missing or empty" in dedrift(*command.split(), code=1).err
    assert not store.parent.exists() or store.read_bytes() == b""
    dedrift("restore", "saved.db")
    check(dedrift)
    assert events(webhook) == ["missing", "resolved"]


def test_a_mistyped_project_is_left_alone_by_readers_and_named_by_writers(dedrift):
    for command in READERS:
        dedrift(*command.split(), "--project", "typo", code=1)
    assert not Path("typo").exists()
    assert "new history" in dedrift("log", write(cycle(1)), "--project", "typo").err


def test_cron_does_not_start_again_in_silence(dedrift, webhook):
    shop = Shop(".")
    shutil.rmtree(".dedrift")
    for _ in range(3):
        shop.run()
        check(dedrift, code=3)
    dedrift("baseline", "set", "--first", 2)
    check(dedrift)
    assert events(webhook) == ["missing", "resolved"]
    assert "new history" in webhook.messages[0]["title"]


def test_an_outage_page_quotes_the_commonest_error_and_is_closed(dedrift, watched, webhook):
    expecting(dedrift, 9, OUTAGE, on("faq-1", error="timeout"))
    assert check(dedrift, code=None)["verdict"] != "ok"
    expecting(dedrift, range(10, 16))
    check(dedrift)
    assert "The commonest error, in 56 calls: HTTP 503" in webhook.messages[0]["text"]
    assert events(webhook)[1:] == ["resolved"]


@each_mode
def test_another_served_model_is_a_notice_told_once_and_never_paged(dedrift, webhook, mode):
    configure(HOOK)
    for numbers, served in ((range(1, 9), "fp_a"), ([9, 10], "fp_b")):
        feed(dedrift, numbers, on(None, config={"system_fingerprint": served}))
    dedrift("baseline", "set", "--first", 3)
    quietly = "check", "--inference", mode, "--quiet"
    assert "Notice: system_fingerprint changed from fp_a to fp_b" in dedrift(*quietly).out
    for number, served in ((11, "fp_a"), (12, "fp_b")):
        feed(dedrift, number, on(None, config={"system_fingerprint": served}))
        assert dedrift(*quietly).out == ""
    feed(dedrift, [13, 14], model="m2")
    notices = check(dedrift, mode)["notices"]
    assert [(n["kind"], n["onset"]) for n in notices] == [
        ("model", "c013"),
        ("fingerprint", "c012"),
    ]
    replayed = dedrift("replay", "--inference", mode, "--json").out.splitlines()
    assert json.loads(replayed[-1])["notices"] == notices
    assert webhook.messages == []


def test_joined_canaries_that_have_long_left_lapse_from_the_baseline(dedrift):
    def suite(number):
        return {"faq-1": "faq", "faq-2": "faq", f"news-{number // 4}": "news"}

    rows = (r for n in range(1, 101) for r in cycle(n, canaries=suite(n)) if r["repetition"] < 2)
    dedrift("log", write(rows))
    dedrift("baseline", "set", "--first", 3)
    check(dedrift)
    watched = dedrift("baseline", "show", "--json").json["canaries"]
    assert {"faq-1", "news-0", "news-24"} <= set(watched)
    assert not {f"news-{n}" for n in range(1, 12)} & set(watched)


def slower(factor):
    return lambda record: record.update(latency_ms=factor * record["latency_ms"])


@each_mode
@pytest.mark.parametrize(("factor", "code"), [(5, 0), (8, 2)])
def test_an_acknowledged_slowdown_pages_when_it_doubles_again(dedrift, mode, factor, code):
    onboard(dedrift)
    feed(dedrift, range(9, 21), slower(3))
    check(dedrift, mode, code=2)
    dedrift("incident", "ack", "INC-1")
    feed(dedrift, range(21, 41), slower(factor))
    check(dedrift, mode, code=code)


@each_mode
@pytest.mark.parametrize(("share", "code"), [(5, 0), (7, 2)])
def test_an_acknowledged_rate_pages_at_forty_more_points(dedrift, mode, share, code):
    """From four answers in seven, so that it cannot double."""

    def fails(answers):
        return lambda r: r.update(passed=r["canary_id"] != "faq-1" or r["repetition"] >= answers)

    feed(dedrift, range(1, 9), fails(0))
    dedrift("baseline", "set", "--first", 3)
    feed(dedrift, range(9, 19), fails(4))
    check(dedrift, mode, code=2)
    dedrift("incident", "ack", "INC-1")
    feed(dedrift, range(19, 59), fails(share))
    check(dedrift, mode, code=code)


def test_accept_never_takes_a_critical_canary(dedrift, watched):
    expecting(dedrift, range(9, 13), wrong("faq-1"), on("faq-1", critical=True), chatty)
    check(dedrift, code=2)
    out = dedrift("incident", "accept", "INC-1", "--reason", "x", "--include-failures").out
    assert "No baseline excuses a critical canary" in out
    assert [incident.state for incident in Project().incidents()] == ["open"]


def test_accept_makes_no_outage_golden(dedrift):
    onboard(dedrift)
    feed(dedrift, [9, 10, 12], chatty)
    feed(dedrift, 11, OUTAGE)
    check(dedrift, code=2)
    dedrift("incident", "accept", "INC-1", "--reason", "friendlier")
    assert Project().baseline().grants[-1].cycles == ("c009", "c010", "c012")


def test_every_state_can_be_reached_and_left():
    states = set(get_args(IncidentState))
    assert {state for state, _ in MOVES} == {move.to for move in MOVES.values()} == states
    for (_, turn), move in MOVES.items():
        assert (move.to == "resolved") == (turn == "recover") == (move.tell == "resolved")
        assert (move.to == "accepted") == (turn == "accept") == (move.tell == "accepted")
