"""`prune`, and retention under `monitor`. Every cycle of these histories is months old."""

import shutil
import time
from pathlib import Path

import pytest

from dedrift import DedriftError, Project
from tests import running
from tests.histories import (
    ANYTIME,
    CANARIES,
    MODES,
    START,
    check,
    configure,
    cycle,
    feed,
    ledger,
    on,
    onboard,
    refuses,
    sql,
    states,
    write,
)

STORE = Path(".dedrift/state.db")
PRUNE = ("prune", "--older-than", "1d")
FEW = {"faq-1": "faq", "faq-2": "faq", "orders-1": "orders"}


def wordy(record):
    record["output"] += (
        " Thank you kindly for asking, and do come back to us with any other matter."
    )


def answered():
    return [
        name for (name,) in sql("SELECT id FROM cycles JOIN records ON cycle = seq ORDER BY at")
    ]


def names(*ranges):
    return [f"c{number:03d}" for each in ranges for number in each]


def watched(dedrift, cycles, mode="anytime", **options):
    feed(dedrift, range(1, cycles + 1), **options)
    dedrift("baseline", "set", "--first", 3)
    check(dedrift, mode)


def everything_works(dedrift):
    for mode in MODES:
        assert dedrift("check", "--inference", mode, code=None).code in (0, 2, 3)
        assert dedrift("replay", "--inference", mode).out
        dedrift("report", "--inference", mode, "--since", "999d", "--out", "report.html")
    for command in ("signatures",), ("export",), ("baseline", "show"), ("incident", "list"):
        dedrift(*command)
    assert dedrift("status", code=None).code != 1
    dedrift("backup", "backup.db")
    dedrift("restore", "backup.db")


def test_a_short_history_loses_its_answers_and_gives_space_back(dedrift):
    watched(dedrift, 40)
    dedrift("backup", "backup.db")
    before, data, bets = check(dedrift), STORE.read_bytes(), ledger()
    assert "Would delete 1,701 answers of 27 cycles" in dedrift(*PRUNE, "--dry-run").out
    assert STORE.read_bytes() == data
    said = dedrift(*PRUNE).out
    assert "Deleted 1,701 answers of 27 cycles" in said
    assert "3 golden, 10 among the latest" in said
    assert answered() == names(range(1, 4), range(31, 41))
    assert STORE.stat().st_size < len(data)
    assert (check(dedrift), ledger()) == (before, bets)
    assert len(running.records(dedrift)) == 13 * 63
    assert "nothing to prune" in dedrift(*PRUNE).out
    everything_works(dedrift)


def test_only_what_is_old_enough_and_has_been_checked_goes(dedrift):
    feed(dedrift, range(1, 31))
    assert "30 waiting for a baseline" in dedrift(*PRUNE).out
    dedrift("baseline", "set", "--first", 3)
    check(dedrift, "fixed")
    feed(dedrift, range(31, 51))
    age = time.time() - (START + 3600 * 10.5)
    assert Project().prune(f"{age:.0f}s").cycles == 7
    assert Project().prune("1d").kept["not checked yet"] == 20
    assert answered() == names(range(1, 4), range(21, 51))


@pytest.mark.parametrize(
    ("mode", "cycles", "settings"),
    [
        ("fixed", 90, ""),
        ("anytime", 290, ""),
        ("anytime", 90, "[anytime]\nrate_model = 'twosample'\n"),
    ],
)
def test_later_verdicts_are_the_same_even_after_a_rebuild(dedrift, mode, cycles, settings):
    configure(settings)
    watched(dedrift, cycles, mode, canaries=FEW)
    shutil.copytree(".", "whole")
    dedrift(*PRUNE)
    assert (sql("SELECT count(*) FROM frames") < [(cycles,)]) == (not settings)
    path = write(r for n in range(1, 7) for r in cycle(cycles + n, refuses("faq-1"), FEW))
    results = []
    for project in "whole", ".":
        sql("UPDATE epochs SET monitor = NULL", project=project)
        dedrift("log", path, "--project", project)
        result = dedrift("check", "--inference", mode, "--json", "--project", project, code=None)
        results.append((result.json, ledger(project)))
    assert results[0] == results[1]
    assert settings or results[0][0]["verdict"] == "drift"  # the published model is slow by now
    everything_works(dedrift)


def test_an_old_incident_keeps_its_examples_and_can_be_undone(dedrift):
    watched(dedrift, 30, "fixed", canaries=FEW)
    feed(dedrift, range(31, 36), refuses("faq-1"), canaries=FEW)
    check(dedrift, "fixed", code=2)
    dedrift("incident", "accept", "INC-1", "--reason", "policy")
    feed(dedrift, range(36, 130), refuses("faq-1"), canaries=FEW)
    check(dedrift, "fixed")
    assert Project().prune("1d").cycles > 90
    report = Project().report(since="999d")
    assert "I can't help with that request" in report
    assert "dedrift prune" not in report
    dedrift("incident", "undo", "INC-1")
    assert states(check(dedrift, "fixed", code=2)) == {"INC-1": "open"}
    everything_works(dedrift)


def test_an_acknowledged_incident_stays_as_it_is(dedrift):
    watched(dedrift, 20, canaries=FEW)
    feed(dedrift, range(21, 26), refuses("faq-1"), canaries=FEW)
    check(dedrift, code=2)
    dedrift("incident", "ack", "INC-1")
    feed(dedrift, range(26, 70), refuses("faq-1"), canaries=FEW)
    before = check(dedrift)
    assert Project().prune("1d").cycles > 30
    assert check(dedrift)["incidents"] == before["incidents"]
    dedrift("incident", "accept", "INC-1", "--reason", "policy")
    configure("[embeddings]\nmodel = 'none'\n")
    everything_works(dedrift)


def test_an_old_release_can_be_undone(dedrift):
    watched(dedrift, 10, canaries=FEW)
    dedrift("release", "wordy")
    feed(dedrift, range(11, 50), wordy, canaries=FEW)
    check(dedrift)
    assert Project().prune("1d").cycles > 20
    dedrift("release", "wordy", "--undo")
    feed(dedrift, range(50, 53), wordy, canaries=FEW)
    check(dedrift, code=2)
    everything_works(dedrift)


@pytest.mark.parametrize(
    "settings", ["[signatures]\nrefusal_patterns = ['no can do']", "[embeddings]\nmodel = 'none'"]
)
def test_other_signatures_do_without_the_pruned_cycles(dedrift, settings):
    watched(dedrift, 30, "fixed")
    dedrift(*PRUNE)
    configure(settings)
    dedrift("report", "--since", "999d", "--out", "report.md")
    feed(dedrift, 31)
    for mode in MODES:
        check(dedrift, mode)
    everything_works(dedrift)


def test_an_edited_expectation_does_without_the_pruned_answers(dedrift):
    feed(dedrift, range(1, 31), on("faq-1", expect={"contains": "know"}))
    dedrift("baseline", "set", "--first", 3)
    check(dedrift)
    dedrift(*PRUNE)
    feed(dedrift, 31, on("faq-1", expect={"contains": "need"}))
    assert not check(dedrift)["incidents"]
    everything_works(dedrift)


def test_a_canary_that_is_warming_up_keeps_its_answers(dedrift):
    watched(dedrift, 10)
    feed(dedrift, 11, canaries=CANARIES | {"new": "faq"})
    feed(dedrift, range(12, 30))
    check(dedrift)
    dedrift(*PRUNE)
    assert "c011" in answered()


def test_a_pruned_cycle_is_named_in_an_error_and_never_comes_back(dedrift):
    watched(dedrift, 80, "fixed", canaries=FEW)
    dedrift(*PRUNE)
    for command in (
        ("compare", "baseline", "c005"),
        ("compare", "c005", "c080"),
        ("baseline", "set", "c050"),
        ("baseline", "set", "--first", 5),
    ):
        assert "was pruned, so its answers are gone" in dedrift(*command, code=1).err
    dedrift("compare", "baseline", "c050")  # it has its frame
    kept = answered()
    for options in (), ("--replace",):
        path = write(r for n in range(1, 82) for r in cycle(n, None, FEW))
        result = dedrift("log", path, *options)
        assert "Passed over the cycles that were pruned: c004" in result.out + result.err
    assert answered() == [*kept, "c081"]


@pytest.mark.parametrize("duration", ["", "0d", "-5d", "6m", "90", "soon", "999999999d"])
def test_an_absurd_duration_is_refused(dedrift, duration):
    onboard(dedrift)
    assert "--older-than" in dedrift("prune", f"--older-than={duration}", code=1).err
    with pytest.raises(DedriftError):
        Project().prune(duration)
    configure(f"[monitor]\nkeep = '{duration}'\n")
    assert "monitor.keep" in dedrift("status", code=1).err


def test_monitor_prunes_only_when_told_and_never_fails_for_it(dedrift):
    running.python_agent("def answer(question): return {'text': 'Fine.', 'latency_ms': 5}")
    dedrift("canary", "run", "--cycles", 20)
    dedrift("baseline", "set", "--first", 3)
    dedrift("check", *ANYTIME)
    sql("UPDATE cycles SET at = at - 200 * 86400")
    dedrift("monitor")
    assert len(answered()) == 21
    configure(Path("dedrift.toml").read_text() + "[monitor]\nkeep = '90d'\n")
    sql("CREATE TRIGGER no BEFORE UPDATE OF pruned ON cycles BEGIN SELECT raise(FAIL, 'no'); END")
    assert "Warning: old cycles were not pruned" in dedrift("monitor").err
    assert len(answered()) == 22
    sql("DROP TRIGGER no")
    assert "Pruned 10 old cycles" in dedrift("monitor").err
    assert len(answered()) == 13


def test_the_report_takes_a_pruned_stretch_for_no_gap_and_no_failure(dedrift):
    feed(dedrift, range(1, 101), on("faq-1", output=None, error="HTTP 503"), canaries=FEW)
    dedrift("baseline", "set", "--first", 3)
    check(dedrift, "fixed")
    dedrift(*PRUNE)
    report = Project().report(since="999d")
    assert "HTTP 503" in report and "gap" not in report and "deleted" not in report


def test_the_report_still_tells_when_an_incident_ended(dedrift):
    feed(dedrift, range(1, 9))
    dedrift("baseline", "set", "--first", 3)
    feed(dedrift, range(9, 13), refuses("faq-1"))
    check(dedrift, code=2)
    feed(dedrift, range(13, 330))
    check(dedrift)
    pruned = Project().prune("1d").cycles
    assert f"Pruned: {pruned} more cycles" in dedrift("status").out
    assert "INC-1 was resolved" in dedrift("report", "--since", "9999d").out
