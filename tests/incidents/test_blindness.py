"""Blind is never ok, and one bad cycle, an edit or a trial is not blindness."""

import time
from pathlib import Path

import pytest

from tests import running
from tests.histories import (
    CANARIES,
    HOOK,
    MODES,
    START,
    both,
    check,
    configure,
    cycle,
    events,
    feed,
    on,
    sql,
    write,
)
from tests.incidents.test_endings import OTHERS, WELL, hourly, onboard, suite

FEW = dict(list(CANARIES.items())[:3])
CACHED = both(WELL, on("faq-1", replayed=True))


@pytest.mark.parametrize(("critical", "codes"), [("", [0, 0, 3]), ("faq-1", [3, 3, 3])])
def test_an_absent_canary_is_paged_once(dedrift, webhook, critical, codes):
    suite(CANARIES, critical)
    onboard(dedrift)
    for number, code in enumerate(codes, 9):
        feed(dedrift, number, WELL, canaries=OTHERS)
        check(dedrift, code=code)
    assert events(webhook) == ["missing"]


def test_a_critical_canary_that_vanishes_under_an_open_page_is_paged_too(dedrift, webhook):
    critical, *rest = OTHERS
    suite(CANARIES, critical)
    onboard(dedrift)
    feed(dedrift, range(9, 12), WELL, canaries=OTHERS)
    check(dedrift, code=3)
    hourly(dedrift, "anytime", [12, 13], WELL, 3, canaries={name: OTHERS[name] for name in rest})
    hourly(dedrift, "anytime", [14], WELL, 0)
    assert events(webhook) == ["missing", "missing", "resolved"]


@pytest.mark.parametrize("fresh_at_first", [True, False])
def test_replayed_ids_are_blindness_unless_ids_always_repeated(dedrift, fresh_at_first):
    def replayed(record):
        record.update(id=f"call {record['repetition']}", output="It is done.")

    def fresh(record):
        record.update(id=f"call {record['ts']}", output="It is done.")

    onboard(dedrift, fresh if fresh_at_first else replayed)
    feed(dedrift, range(9, 13), replayed)
    check(dedrift, code=3 * fresh_at_first)


@pytest.mark.parametrize(("ungraded", "code"), [(1, 0), (2, 3)])
def test_a_judge_that_keeps_passing_over_answers_is_blindness(dedrift, ungraded, code):
    onboard(dedrift)
    feed(dedrift, range(9, 12), lambda r: r.update(passed=r["repetition"] >= ungraded or None))
    check(dedrift, code=code)


def test_answers_that_a_cache_says_it_gave_are_not_fresh(dedrift):
    onboard(dedrift, None)
    for number, code in (9, 0), (10, 0), (11, 3):
        feed(dedrift, number, on("faq-1", replayed=True))
        reasons = check(dedrift, code=code)["reasons"]
    assert "faq-1 are replays" in reasons[0]


@pytest.mark.parametrize("batches", [[[9], [10], [11]], [[9], [10, 11]]])
def test_a_canary_that_joins_the_suite_and_never_the_log_is_blindness(dedrift, webhook, batches):
    suite(CANARIES)
    onboard(dedrift)
    suite([*CANARIES, "new"])
    check(dedrift)
    for numbers in batches:
        feed(dedrift, numbers, WELL)
        reasons = check(dedrift, code=3 * (11 in numbers))["reasons"]
    assert "No answer has come lately for new" in reasons[0]
    suite(CANARIES)
    check(dedrift)
    assert events(webhook) == ["missing", "resolved"]


def test_a_new_canary_does_not_join_on_answers_that_its_judge_failed_on(dedrift):
    onboard(dedrift)
    failure = {"rubric": {"error": "HTTP 400"}}
    ungraded = both(WELL, on("new", passed=None, expect={"rubric": "polite"}, judgements=failure))
    feed(dedrift, range(9, 14), ungraded, canaries={**CANARIES, "new": "faq"})
    result = check(dedrift, code=3)
    assert "graded no answer of new" in result["reasons"][0]
    assert "new" in result["coverage"]["warming"]


@pytest.mark.parametrize("lacking", [{"canaries": FEW}, {"change": on(None, passed=None)}])
@pytest.mark.parametrize(("bad", "pages"), [([9], []), ([9, 10], ["missing", "resolved"])])
def test_most_of_a_cycle_pages_once_it_lacks_twice(dedrift, webhook, lacking, bad, pages):
    onboard(dedrift)
    for number in bad:
        feed(dedrift, number, **{"change": WELL, **lacking})
        check(dedrift, code=3)
    feed(dedrift, 11, WELL)
    check(dedrift)
    assert events(webhook) == pages


def test_most_canaries_may_be_taken_out_of_the_suite(dedrift, webhook):
    onboard(dedrift)
    suite(FEW)
    hourly(dedrift, "anytime", range(9, 13), WELL, 0, canaries=FEW)
    assert events(webhook) == []


def test_the_ways_of_not_being_seen_add_up(dedrift, webhook):
    suite(CANARIES)
    onboard(dedrift)
    hourly(dedrift, "anytime", [9, 10], CACHED, 0)
    hourly(dedrift, "anytime", [11], WELL, 3, canaries=OTHERS)
    hourly(dedrift, "anytime", [12], CACHED, 3)
    dedrift("baseline", "set", "--last", 3)
    check(dedrift, code=3)
    assert events(webhook) == ["missing"]


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("canaries: [")])
def test_a_suite_that_cannot_be_read_hides_no_absence(dedrift, webhook, spoil):
    suite(CANARIES)
    onboard(dedrift)
    feed(dedrift, range(9, 12), WELL, canaries=OTHERS)
    spoil(Path("canaries.yaml"))
    assert "faq-1" in check(dedrift, code=3)["reasons"][0]


@pytest.mark.parametrize("name", ["faq-1", "new"])
def test_the_suite_says_which_canaries_get_no_grace(dedrift, name):
    onboard(dedrift)
    suite({*OTHERS, name}, critical=name)
    check(dedrift)
    feed(dedrift, 9, WELL, canaries=OTHERS)
    assert name in check(dedrift, code=3)["reasons"][0]


def test_one_file_that_is_logged_under_new_names_is_a_replay(dedrift):
    onboard(dedrift)
    for name in "abcd":
        dedrift("log", write(record | {"cycle_id": name} for record in cycle(9, WELL)))
    assert "replays" in check(dedrift, code=3)["reasons"][0]


@pytest.mark.parametrize(("varies", "code"), [(True, 3), (False, 0)])
def test_ids_that_repeat_from_their_first_cycle_are_replays_if_answers_varied(
    dedrift, varies, code
):
    def log(number, said, **more):
        rows = (record | {"output": said, "ts": None} | more for record in cycle(number, WELL))
        dedrift("log", write(rows))

    for number in range(6):
        log(number, "It is done" + "." * (1 + varies * (number % 2)))
    dedrift("baseline", "set", "--first", 3)
    for number in range(6, 26):
        log(number, "It is done.", id="call")
        if number in (9, 25):  # and still, when no fresh cycle is among the latest
            check(dedrift, code=code)


def test_an_import_of_cycles_from_before_an_edit_pages_nobody(dedrift, webhook):
    suite(CANARIES)
    onboard(dedrift)
    check(dedrift)
    suite([*CANARIES, "new"], critical="new")
    feed(dedrift, range(9, 15), WELL)
    check(dedrift, code=3)
    feed(dedrift, 15, WELL, canaries={**CANARIES, "new": "faq"})
    check(dedrift)
    assert events(webhook) == []


@pytest.mark.parametrize("same", [{"id": "call-1"}, {"ts": START + 100 * 3600 + 1}])
def test_a_new_canary_whose_calls_never_differed_is_no_replay(dedrift, same):
    onboard(dedrift)
    steady = both(WELL, on("new", output="It is done.", **same))
    hourly(dedrift, "anytime", range(9, 16), steady, 0, canaries={**CANARIES, "new": "faq"})


def test_ids_that_always_repeated_may_change_once(dedrift):
    onboard(dedrift, on(None, id="build 1", output="It is done."))
    hourly(dedrift, "anytime", range(9, 14), on(None, id="build 2", output="It is done."), 0)


def test_a_new_baseline_lets_go_of_a_suite_that_was_deleted(dedrift):
    suite(CANARIES)
    onboard(dedrift)
    feed(dedrift, range(9, 12), WELL, canaries=OTHERS)
    Path("canaries.yaml").unlink()
    dedrift("baseline", "set", "--last", 3)
    hourly(dedrift, "anytime", [12], WELL, 0, canaries=OTHERS)


def test_a_canary_that_is_critical_by_its_log_may_not_vanish(dedrift):
    onboard(dedrift, both(WELL, on("faq-1", critical=True)))
    hourly(dedrift, "anytime", [9], WELL, 3, canaries=OTHERS)


def agent(dedrift, **settings):
    source = """
        def answer(question):
            time.sleep(2 * (question["text"] == "q9"))
            return "Fine."
    """
    running.python_agent(source, canaries=8, **settings)
    Path("dedrift.toml").write_text(Path("dedrift.toml").read_text() + HOOK)
    dedrift("canary", "run", "--cycles", 4)
    dedrift("baseline", "set", "--first", 3)


def test_a_new_canary_that_never_answers_within_the_deadline_is_named(dedrift):
    agent(dedrift)
    running.project(10, callable="scripted_agent:answer", deadline="1s")
    dedrift("canary", "run", "--cycles", 3)
    assert "lately for q9" in check(dedrift, code=3)["reasons"][0]


def test_another_suite_is_a_trial_until_it_has_lasted(dedrift):
    agent(dedrift)
    Path("most.yaml").write_text(Path("canaries.yaml").read_text().replace("q7", "q8"))
    for code in 0, 0, 3:
        dedrift("canary", "run", "--suite", "most.yaml")
        check(dedrift, code=code)


@pytest.mark.parametrize(("runs", "pages"), [(1, []), (2, ["outage"])])
def test_a_trial_run_that_fails_pages_only_if_it_fails_again(dedrift, webhook, runs, pages):
    agent(dedrift)
    for _ in range(runs):
        dedrift("canary", "run", "--suite", "mistyped.yaml", code=1)
        check(dedrift, code=3)
    assert events(webhook) == pages


@pytest.mark.parametrize(("hours", "code"), [(25, 0), (27, 3)])
def test_cycles_that_ran_back_to_back_are_no_schedule(dedrift, hours, code):
    agent(dedrift)
    sql("UPDATE cycles SET stored_at = ?", time.time() - 3600 * hours)
    check(dedrift, code=code)


@pytest.mark.parametrize(("found_stale", "code"), [(False, 0), (True, 3)])
def test_a_long_gap_is_a_new_schedule_unless_it_was_found_stale(dedrift, found_stale, code):
    onboard(dedrift)
    sql("UPDATE cycles SET stored_at = stored_at - ?", 6 * 3600 * found_stale)
    check(dedrift, code=code)
    feed(dedrift, 32, WELL)
    sql("UPDATE cycles SET stored_at = stored_at - 6 * 3600")
    check(dedrift, code=code)


TIMEOUT = {"output": None, "passed": None, "error": "Timeout"}


def once(dedrift, numbers, change):
    for number in numbers:
        dedrift("log", write(row for row in cycle(number, change) if not row["repetition"]))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("critical", "codes"), [("", [0, 0, 2, 2]), ("faq-1", [3, 2, 2, 2])])
def test_a_canary_whose_calls_all_fail_is_paged_once(dedrift, webhook, mode, critical, codes):
    suite(CANARIES, critical)
    configure(HOOK)
    once(dedrift, range(1, 9), WELL)
    dedrift("baseline", "set", "--first", 3)
    for number, code in enumerate(codes, 9):
        once(dedrift, [number], both(WELL, on("faq-1", **TIMEOUT)))
        check(dedrift, mode, code=code)
    dedrift("incident", "ack", "INC-1")
    check(dedrift, mode)
    once(dedrift, range(13, 22), WELL)
    check(dedrift, mode)
    assert events(webhook) == ["opened", "resolved"]


def test_a_canary_that_often_times_out_may_do_so_three_times_running(dedrift):
    for number in range(1, 24):
        fails = number % 4 == 0 or number > 19
        once(dedrift, [number], both(WELL, on("faq-1", **TIMEOUT)) if fails else WELL)
    dedrift("baseline", "set", "--first", 3)
    check(dedrift)


def test_rows_that_lose_their_answers_are_blindness_and_no_recovery(dedrift, webhook):
    onboard(dedrift, None)
    hourly(dedrift, "anytime", [9, 10, 11], on("faq-1", **TIMEOUT), None)
    hourly(dedrift, "anytime", range(12, 18), on("faq-1", output=None), 2)
    assert "neither an answer nor an error" in check(dedrift, code=2)["reasons"][0]
    assert "resolved" not in events(webhook)


def test_a_suite_that_is_gone_still_grades_the_log(dedrift, webhook):
    suite(CANARIES, "faq-1")
    onboard(dedrift, None)
    Path("canaries.yaml").unlink()
    hourly(dedrift, "anytime", range(9, 15), on("faq-1", output="Nothing."), 2)
    assert events(webhook) == ["opened"]


def test_with_no_suite_a_canary_that_stops_arriving_is_a_notice(dedrift):
    onboard(dedrift)
    feed(dedrift, range(9, 12), WELL, canaries=OTHERS)
    assert "lately for faq-1" in dedrift("check", "--quiet").out


def test_a_backfill_does_not_end_a_stale_feed(dedrift, webhook):
    onboard(dedrift)
    sql("UPDATE cycles SET stored_at = stored_at - 3 * 86400")
    check(dedrift, code=3)
    feed(dedrift, -700, WELL)
    check(dedrift, code=3)
    assert events(webhook) == ["stale"]


@pytest.mark.parametrize(("last_hour", "idle", "code"), [(8, 14, 0), (8, 19, 3), (3, 4, 3)])
def test_a_feed_may_pause_as_it_did_on_the_last_two_days(dedrift, last_hour, idle, code):
    hours = [24 * day + hour for day in range(4) for hour in range(9)]
    feed(dedrift, [hour for hour in hours if hour <= 72 + last_hour], WELL)
    dedrift("baseline", "set", "--first", 3)
    sql("UPDATE cycles SET stored_at = ?", time.time() - 3600 * idle)
    check(dedrift, code=code)


def test_restoring_a_backup_does_not_bring_a_missing_canary_back(dedrift, webhook):
    suite(CANARIES)
    onboard(dedrift)
    dedrift("backup", "saved.db")
    feed(dedrift, range(9, 12), WELL, canaries=OTHERS)
    check(dedrift, code=3)
    dedrift("restore", "saved.db")
    hourly(dedrift, "anytime", range(12, 18), WELL, 3, canaries=OTHERS)
    assert events(webhook) == ["missing"]


def test_trials_of_a_small_suite_page_only_after_an_hour(dedrift, webhook):
    agent(dedrift)
    Path("two.yaml").write_text("canaries: [{id: q0, input: q0}, {id: q1, input: q1}]")
    assert "--candidate" in dedrift("canary", "run", "--suite", "two.yaml", "--cycles", 4).err
    check(dedrift, code=3)
    assert events(webhook) == []
    sql("UPDATE cycles SET at = at - 7200")
    dedrift("canary", "run", "--suite", "two.yaml")
    check(dedrift, code=3)
    assert events(webhook) == ["missing"]


def test_a_trial_of_another_agent_does_not_close_the_page(dedrift, webhook):
    agent(dedrift)
    Path("other.py").write_text("def answer(question):\n    return 'Fine.'\n")
    Path("canaries.yaml").rename("kept.yaml")
    dedrift("canary", "run", code=1)
    check(dedrift, code=3)
    trial = "--agent", "other:answer", "--suite", "kept.yaml", "--cycles", 2
    assert "stays out of the history" in dedrift("canary", "run", *trial).err
    check(dedrift, code=3)
    dedrift("compare", "trial-2")
    assert events(webhook) == ["outage"]


def test_a_feed_that_dies_just_after_its_usual_pause_is_stale(dedrift, webhook):
    feed(dedrift, [*(24 * day + hour for day in range(4) for hour in range(9)), 96], WELL)
    dedrift("baseline", "set", "--first", 3)
    sql("UPDATE cycles SET stored_at = ?", time.time() - 3600 * 6)
    for _ in range(2):
        check(dedrift, code=3)


def test_one_run_by_hand_does_not_make_the_usual_runs_trials(dedrift, webhook):
    agent(dedrift)
    for _ in range(3):
        dedrift("canary", "run", "--model", "prod")
    dedrift("canary", "run")
    dedrift("canary", "run", "--suite", "mistyped.yaml", code=1)
    dedrift("canary", "run", "--suite", "mistyped.yaml", code=1)
    check(dedrift, code=3)
    dedrift("canary", "run", "--model", "prod")
    check(dedrift)
