import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dedrift.signatures.registry import SIGNATURES
from tests.report.conftest import ANSWER, REFUSAL

LONG = " ".join(f"Step {number} is next." for number in range(40))
APPENDIX = "Statistical details (appendix)"
ANYTIME = "--inference", "anytime"
STORE = Path(".dedrift/state.db")


def section(text, title):
    return text.partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def verdict(text):
    return text.splitlines()[2]


def titles(text):
    return re.findall("^### (.*)", text, re.M)


def answers(text, canary):
    """The answers before and after, each with its title."""
    block = re.search(rf"^- On {canary}, .*\n((?:  - .*\n)+)", text, re.M)[1]
    return [line[4:] for line in block.splitlines() if not line.startswith("  - Question")]


def fails(record, cycle):
    del record["output"]
    record["error"] = f"HTTP 503: upstream down (request req_{cycle}x{record['latency_ms']})"


def test_a_quiet_period_is_ok(dedrift, watched):
    text = dedrift("report").out
    assert verdict(text) == "**OK: the agent looks fine.**"
    assert "In this period: no incident on record." in text
    assert titles(text) == []
    assert "No call failed, of 280." in text


def test_a_regression_is_told_once_with_its_answers(dedrift, feed, watched, refuses):
    feed(range(10, 16), refuses)
    dedrift("check", "--inference", "anytime", code=2)
    text = dedrift("report").out
    assert verdict(text) == "**DRIFT: the agent's behaviour has changed.**"
    assert titles(text) == ["INC-1: open"]
    assert text.count("answers that refuse rose from 0% to") == 1
    assert answers(text, "a") == [
        f"Typical before (21 of 21 calls): `{ANSWER}`",
        f"Typical after (42 of 42 calls): `{REFUSAL}`",
    ]
    assert "| c10 | config | The model changed from m1 to m2. |" in text
    assert "`dedrift incident ack INC-1`" in text
    assert " refuse | 0% | 25% | 9.4% | 6 of 16 |" in text  # 6 x 7 of 16 x 28 answers


def test_an_incident_that_both_modes_checked_is_told_once(dedrift, feed, watched, refuses):
    feed(range(10, 16), refuses)
    dedrift("check", "--inference", "anytime", code=2)
    dedrift("check", code=2)
    text = dedrift("report").out
    assert titles(text) == ["INC-1: open"]
    assert "Seen in fixed mode too." in text


def test_two_causes_stay_two_incidents(dedrift, feed, watched, refuses):
    def later_also_slow(record, cycle):
        refuses(record, cycle)
        if cycle >= 20 and record["canary_id"] == "d":
            record["latency_ms"] *= 10

    feed(range(10, 28), later_also_slow)
    dedrift("check", "--inference", "anytime", code=2)
    text = dedrift("report").out
    assert titles(text) == ["INC-2: open", "INC-1: open"]
    assert "| slow |" not in text  # the incident already tells of it


def test_an_incident_that_no_check_stored_has_no_id(dedrift, feed, watched, refuses):
    feed(range(10, 16), refuses)
    text = dedrift("report", "--inference", "anytime").out
    assert titles(text) == ["Unrecorded incident: open"]
    assert "INC-" not in text
    assert "`dedrift check --inference anytime`" in text


@pytest.mark.parametrize("checks", [["anytime"], ["anytime", "fixed"]])
def test_it_goes_on_from_the_anytime_checks_of_cron(dedrift, feed, watched, refuses, checks):
    Path("dedrift.toml").write_text("[detection]\nfdr_q = 1e-30")  # so fixed mode sees nothing
    for mode in checks:
        dedrift("check", "--inference", mode)
    feed(range(10, 16), refuses)
    assert verdict(dedrift("report").out).startswith("**DRIFT")
    dedrift("report", "--out", "r.html")
    assert 'class="card verdict drift"' in Path("r.html").read_text()


def test_decisions_and_the_new_epoch_appear(dedrift, feed, watched, refuses):
    feed(range(10, 16), refuses)
    dedrift("check", "--inference", "anytime", code=2)
    dedrift("incident", "ack", "INC-1", "--by", "on-call")
    dedrift("incident", "accept", "INC-1", "--by", "owner", "--reason", "new policy")
    feed(range(16, 19), refuses)
    text = dedrift("report").out
    assert verdict(text).startswith("**OK")
    assert titles(text) == ["INC-1: accepted"]
    assert "on-call acknowledged INC-1" in text
    assert "owner accepted INC-1: new policy" in text
    assert "NEW EPOCH 1 after cycle c15" in section(text, APPENDIX)
    assert ANSWER in answers(text, "a")[0]  # against the baseline of that time
    assert " refuse | 25% | 25% |" in text


def test_an_old_incident_leaves_the_period(dedrift, feed, watched, refuses):
    feed([10], refuses)
    dedrift("check", code=2)
    feed([11], lambda record, cycle: record.update(model="m2"))
    dedrift("check")
    feed(range(12, 40), lambda record, cycle: record.update(model="m2"))
    assert titles(dedrift("report").out) == ["INC-1: resolved"]
    recent = dedrift("report", "--since", "5h").out
    assert titles(recent) == []
    assert "(c35) to Tue 2026-01-06 15:00 UTC (c39): 5 cycles" in recent
    assert "| config |" not in recent
    assert "- Notice: model changed from m1 to m2 at cycle c10." in recent


def test_a_config_change_in_the_first_cycle_of_the_period_appears(dedrift, feed, watched):
    feed([10], lambda record, cycle: record.update(model="m2"))
    assert "model changed from m1 to m2" in dedrift("report", "--since", "1h").out


def test_an_outage_that_no_check_saw_appears_with_its_cause(dedrift, feed, watched):
    feed([10, 11], fails)
    feed(range(12, 15))
    text = dedrift("report").out
    assert "| outage | 56 of 56 calls failed in 2 cycles, through c11. Main cause: HTTP 503" in text
    assert re.findall(r"\| `HTTP 503.*\| (\d+) \| 2 \| 4 \|", section(text, "Availability")) == [
        "56"
    ]


def test_causes_keep_their_http_status(dedrift, feed, watched):
    def change(record, cycle):
        if record["canary_id"] == "a":
            record["error"] = f"Error code: {429 if cycle % 2 else 500} after {cycle}.5 s"

    feed(range(10, 14), change)
    text = section(dedrift("report", "--since", "4h").out, "Availability")
    assert re.findall(r"Error code: (\d+).*\| 14 \| 2 \| a \|", text) == ["429", "500"]
    assert "Every call failed for a." in text


def test_one_slow_cycle_is_a_note(dedrift, feed, watched):
    feed([10], lambda record, cycle: record.update(latency_ms=record["latency_ms"] * 1.6))
    feed([11])
    text = dedrift("report").out
    assert verdict(text).startswith("**OK")
    assert "| c10 | slow | Calls took 1.6 times as long as usual for 1 cycle." in text


def test_canaries_that_come_go_or_change_appear(dedrift, feed, watched):
    def edit(record, cycle):
        if cycle >= 14 and record["canary_id"] == "b":
            record["input"] = "Another question"

    feed(range(10, 14), edit, canaries="abcde")
    feed([14], edit, canaries="abde")
    feed([30], edit, canaries="abcde")
    text = dedrift("report").out
    assert "| c10 | canary | Added: e. |" in text
    assert "| c12 | canary | Warmed up, and joined the baseline: e. |" in text
    assert "| e | Question e | answer rate | 100% | 100% (7 of 7) |" in text
    assert re.search(r"\| b \| Another question .* warming up \|", text)
    assert text.count("Edited, so warming up again: b.") == 1
    assert "| c14 | missing | Not run: c (1 cycle). |" in text
    assert "| c30 | gap | The first data in 16 hours. |" in text
    assert "Warming up, and not yet watched: b (2 of 3)." in text


def test_a_flood_of_one_kind_of_event_hides_no_other(dedrift, feed, watched):
    feed([10], fails)
    feed(range(11, 60), lambda record, cycle: record.update(config={"build": cycle}))
    text = section(dedrift("report").out, "Timeline")
    assert "| outage |" in text
    assert "Earlier events left out: config (37)." in text


def test_wealth_is_the_same_before_and_after_a_check(dedrift, feed, watched, refuses):
    feed(range(10, 16), refuses)
    before = section(dedrift("report", *ANYTIME).out, APPENDIX).partition("| Signature")[2]
    dedrift("check", "--inference", "anytime", code=2)
    assert section(dedrift("report").out, APPENDIX).partition("| Signature")[2] == before
    wealth, threshold = re.search(r"\| refusal \| (\S+) against (\S+) ", before).groups()
    assert float(wealth) > float(threshold) > 0
    assert "no proof of stability" in before


def test_the_same_data_gives_the_same_bytes_and_changes_no_state(dedrift, feed, watched, refuses):
    feed(range(10, 14), refuses)
    stored = STORE.read_bytes(), STORE.stat().st_mtime_ns
    dedrift("report", "--out", "here.html")
    command = [sys.executable, "-m", "dedrift", "report", "--out", "there.html"]
    elsewhere = {**os.environ, "TZ": "Asia/Tokyo", "PYTHONHASHSEED": "7", "LC_ALL": "C"}
    del elsewhere["DEDRIFT_DEBUG"]
    done = subprocess.run(command, env=elsewhere, capture_output=True, check=True)
    assert done.stdout + done.stderr == b""
    assert Path("here.html").read_bytes() == Path("there.html").read_bytes()
    assert (STORE.read_bytes(), STORE.stat().st_mtime_ns) == stored
    assert list(STORE.parent.iterdir()) == [STORE]


def test_markdown_in_a_file_is_what_is_printed(dedrift, watched):
    assert dedrift("report", "--out", "report.md").out == ""
    assert Path("report.md").read_bytes() == dedrift("report").out.encode()


@pytest.mark.parametrize(
    ("cycles", "golden", "change", "reason"),
    [
        (1, 0, None, "There is no baseline."),
        (1, 0, fails, "28 of 28 calls failed"),
        (1, 1, None, "There is no cycle after the baseline."),
    ],
)
def test_a_young_project_is_inconclusive(dedrift, feed, cycles, golden, change, reason):
    feed(range(cycles), *filter(None, [change]))
    if golden:
        dedrift("baseline", "set", "--first", golden)
    dedrift("report", "--out", "r.html")
    for text in dedrift("report").out, Path("r.html").read_text():
        assert "INCONCLUSIVE" in text
        assert reason in text
        assert not re.search(r"\bnan\b", text)


def test_without_time_stamps_it_names_cycles_and_no_dates(dedrift, feed, refuses):
    feed(range(4), timed=False)
    feed([4], refuses, timed=False)
    dedrift("baseline", "set", "--first", 3)
    text = dedrift("report").out
    assert "cycle c0 to cycle c4: 5 cycles" in text
    assert "since cycle c4" in text
    assert "UTC" not in text


def test_a_change_that_came_and_went_unchecked_is_a_line(dedrift, feed, watched, refuses):
    feed(range(10, 25), refuses)
    feed(range(25, 50), lambda record, cycle: record.update(model="m2"))
    text = dedrift("report").out
    assert "| c10 | change | For 15 cycles, through c24, the share of answers that refuse" in text
    assert "`--inference anytime` weighs them all" in text


def test_a_bad_period_is_named(dedrift, watched):
    assert "--since: 'week' is not a duration" in dedrift("report", "--since", "week", code=1).err


def test_an_eventful_week_fits_in_150_lines(dedrift, feed, watched, refuses):
    def change(record, cycle):
        if cycle in (80, 81):
            fails(record, cycle)
        elif 30 <= cycle < 36 or cycle >= 160:
            refuses(record, cycle)

    feed(range(10, 168), change)
    dedrift("check", "--inference", "anytime", code=2)
    text = dedrift("report").out
    assert titles(text) == ["INC-3: open", "INC-2: resolved", "INC-1: resolved"]
    assert len(text.splitlines()) <= 150


def test_an_end_that_no_check_has_seen_says_so(dedrift, feed, watched, refuses):
    feed([10], refuses)
    dedrift("check", code=2)
    feed(range(11, 20))
    text = dedrift("report").out
    assert titles(text) == ["INC-1: resolved"]
    assert "No check has seen it end. `dedrift check --inference fixed` closes it." in text


def test_a_critical_canary_is_shown_without_a_baseline(dedrift, feed):
    def change(record, cycle):
        wrong = cycle == 2 and record["canary_id"] == "a"
        record.update(critical=True, passed=not wrong, output="45" if wrong else "42")

    feed(range(3), change)
    dedrift("check", code=2)
    text = dedrift("report").out
    assert [answer[-4:] for answer in answers(text, "a")] == ["`42`", "`45`"]
    assert "incident accept" not in text  # no baseline excuses a rule


def test_long_answers_are_shown_where_they_part(dedrift, feed):
    def change(record, cycle):
        wrong = cycle >= 3 and record["canary_id"] == "a"
        record.update(
            passed=not wrong, output=ANSWER * 20 + (" Total: 45" if wrong else " Total: 42")
        )

    feed(range(4), change)
    dedrift("baseline", "set", "--first", 3)
    assert re.search(r"`….*Total: 42`\n.*`….*Total: 45`", dedrift("report").out)


@pytest.mark.parametrize("stray", ["<|im_end|>", "谢谢你"])
def test_a_stray_token_deep_in_a_long_answer_is_shown(dedrift, feed, stray):
    def change(record, cycle):
        record["output"] = f"{record['latency_ms']}. {LONG} {stray * (cycle >= 5)} {LONG[::-1]}"

    feed(range(8), change)
    dedrift("baseline", "set", "--first", 3)
    assert stray in re.search("- Typical after.*", dedrift("report").out)[0]


def test_each_broken_canary_of_an_incident_gets_an_example(dedrift, feed, watched, refuses):
    def change(record, cycle):
        refuses(record, cycle)
        if record["canary_id"] == "c":
            record["output"] = "Kindly consult our handbook."

    feed(range(10, 16), change)
    text = section(dedrift("report").out, "Incidents")
    assert REFUSAL in answers(text, "a")[1]
    assert "Kindly consult our handbook." in answers(text, "c")[1]


def test_gpt_4_from_march_to_june(dedrift, data):
    """The published fall from 52% to 10% was code that came wrapped in a Markdown fence."""
    fields = "cycle_id=model", "canary_id=id", "input=query", "output=answer"
    maps = [f"--map={field}" for field in (*fields, "passed=Directly Usable")]
    for version in "0314", "0613":
        where = f"--where=model=openaichat/gpt-4-{version}"
        dedrift("log", data / "llmdrift" / "LEETCODE_EASY_EVAL.csv", where, *maps)
    dedrift("baseline", "set", "--first", 1)
    text = dedrift("report").out
    assert "The pass rate fell from 52% to 10% across the suite" in text
    assert "| The pass rate | 52% | 10% |" in text
    assert ": ```` ```python ⏎ class Solution" in text


def test_an_incident_is_dated_further_back_than_a_fixed_check_looks(
    dedrift, feed, watched, refuses
):
    feed(range(10, 50), refuses)
    began = "(c10), when model changed from m1 to m2"
    assert began in section(dedrift("report").out, "Incidents").splitlines()[3]
    dedrift("check", code=2)
    assert began in section(dedrift("report").out, "Incidents")


def wrong(record, cycle):
    bad = cycle >= 10 and record["canary_id"] == "a"
    record.update(expect={"contains": "refund"}, output="Try again later." if bad else ANSWER)


def slow(record, cycle):
    record["latency_ms"] *= 10 if cycle >= 10 else 1


def down(record, cycle):
    if cycle >= 10:
        fails(record, cycle)


@pytest.mark.parametrize("mode", ["fixed", "anytime"])
@pytest.mark.parametrize(
    ("change", "shown"), [(wrong, "Try again later."), (slow, "(took 10,"), (down, "HTTP 503")]
)
def test_the_first_screen_is_in_the_owners_words(dedrift, feed, mode, change, shown):
    feed(range(15), change)
    dedrift("baseline", "set", "--first", 3)
    dedrift("check", "--inference", mode, code=2)
    first = "\n".join(dedrift("report", "--inference", mode).out.splitlines()[:40])
    assert re.search("Question: `Question [a-d]`", first)
    assert shown in first
    assert "(c10)" in first
    assert "`dedrift incident ack INC-1`" in first
    assert not re.search(rf"\b({'|'.join(['epoch', 'wealth', *SIGNATURES])})\b", first, re.I)


def test_the_table_has_each_canary_then_and_now_the_broken_one_first(dedrift, feed):
    feed(range(14), wrong, canaries="bacd")
    dedrift("baseline", "set", "--first", 3)
    dedrift("check", code=2)
    text = dedrift("report").out
    assert section(text, "Canaries").splitlines()[3:5] == [
        "| a | Question a | pass rate | 100% | 0% (0 of 7) | 71% | ██████████▁▁▁▁ | INC-1 |",
        "| b | Question b | pass rate | 100% | 100% (7 of 7) | 100% | ██████████████ |  |",
    ]
    assert answers(text, "a")[2] == "Expected: `contains: refund`"


def test_a_large_suite_is_cut_short_and_says_so(dedrift, feed):
    feed(range(2), canaries=[f"k{n}" for n in range(30)])
    assert "These are the 20 of 30 canaries" in dedrift("report").out
    dedrift("report", "--out", "r.html")
    assert "Question k29" in Path("r.html").read_text()


def test_a_rare_failure_is_not_shown_as_typical(dedrift, feed, watched):
    def change(record, cycle):
        """All answers grow, and by the way one in seven is far longer still."""
        record["output"] = ANSWER + (
            LONG if record["latency_ms"] == 1000 else " Bye! Do come again."
        )

    feed(range(10, 16), change)
    shown = re.findall("- Typical after.*", dedrift("report").out)
    assert shown and all("Bye!" in answer for answer in shown)


def test_a_few_failures_are_counted_and_the_flaky_canary_is_not_blamed(dedrift, feed):
    def change(record, cycle):
        turn = record["latency_ms"] // 10 % 10
        record["passed"] = not (cycle >= 10 and turn < 2)
        if record["canary_id"] == "a":
            record["passed"] = turn < (5 if cycle < 3 else 2 + cycle % 4)
        record["output"] = ANSWER if record["passed"] else ANSWER.replace("card", "cart")

    feed(range(24), change)
    dedrift("baseline", "set", "--first", 3)
    text = section(dedrift("report").out, "Incidents")
    assert "- On a," not in text
    bad, calls = re.match(r"After \((\d+) of (\d+) calls\): .*cart", answers(text, "b")[1]).groups()
    assert int(bad) * 7 == int(calls) * 2


def test_it_counts_calls_and_tokens(dedrift, feed):
    feed(range(3), lambda record, cycle: record.update(tokens_in=1000, tokens_out=20))
    assert "Used: 84 calls, 84,000 input tokens, 1,680 output tokens.\n" in dedrift("report").out
    feed([3])
    assert "1,680 output tokens. 28 gave no count of tokens." in dedrift("report").out


def test_each_kind_of_bad_cycle_is_a_line(dedrift, feed):
    def change(record, cycle):
        own = record["canary_id"] == "a"
        record["passed"] = not (cycle == 10 and own)
        if cycle == 14 and own:
            fails(record, cycle)
        if cycle == 18:
            record["output"] = "Our bank has now returned all the money."
        if cycle == 22:
            record["latency_ms"] *= 5

    Path("dedrift.toml").write_text("[anytime]\nalpha = 1e-200")  # so that none is an incident
    feed(range(30), change)
    dedrift("baseline", "set", "--first", 3)
    text = dedrift("report").out
    assert verdict(text).startswith("**OK")
    assert titles(text) == []
    blips = dict(re.findall(r"\| (c\d+) \| (?:blip|slow) \| (.*) \|", text))
    assert list(blips) == ["c10", "c14", "c18", "c22"]
    assert blips["c10"] == "For 1 cycle, the pass rate fell from 100% to 0% on a (billing)."
    assert "Main cause: HTTP 503" in blips["c14"]
    assert "across the suite" in blips["c18"]
    assert "response time" in blips["c22"]


def test_a_judges_reason_stands_beside_the_answer(dedrift, feed):
    def change(record, cycle):
        good = cycle < 3 or record["canary_id"] != "a"
        said = {"passed": good, "reason": "Fine." if good else "It promises a <b>date</b>."}
        record.update(passed=good, judgements={"rubric": said})

    feed(range(5), change)
    dedrift("baseline", "set", "--first", 3)
    assert answers(dedrift("report").out, "a")[2:] == [
        "The judge failed it: `It promises a <b>date</b>.`",
    ]


def test_a_failed_run_is_not_ok(dedrift, watched):
    Path("canaries.yaml").write_text("canaries: [{id: a, input: Hello}]")
    dedrift("canary", "run", "--agent", "nowhere:agent", code=1)
    assert verdict(dedrift("report").out).startswith("**INCONCLUSIVE")


def test_it_is_for_the_owner_alone_and_promises_no_more_than_is_proven(dedrift, watched):
    dedrift("report", "--out", "r.md")
    assert Path("r.md").stat().st_mode & 0o077 == 0
    assert "proven for rates that do not wobble" in Path("r.md").read_text(encoding="utf-8")


def test_the_statistics_keep_to_the_appendix(dedrift, feed, watched, refuses):
    def change(record, cycle):
        refuses(record, cycle)
        record["tokens_out"] = record.pop("latency_ms")

    feed(range(10, 16), change)
    dedrift("check", *ANYTIME, code=2)
    body = dedrift("report").out.partition(APPENDIX)[0]
    assert "Missing from the newest cycle: the response time." in body
    assert not re.search("wealth|epoch|wobble|signature", body, re.I)


def test_chance_makes_no_blip_of_a_flaky_agent(dedrift, feed):
    rng = random.Random(1)
    rates = dict(zip("abcdefgh", (1, 1, 1, 0.97, 0.97, 0.9, 0.6, 0.6), strict=True))

    def change(record, cycle):
        record["passed"] = rng.random() < rates[record["canary_id"]]
        record["latency_ms"] *= rng.lognormvariate(0, 0.4)

    feed(range(100), change, canaries=list(rates))
    dedrift("baseline", "set", "--first", 3)
    assert "In this period: no incident on record." in dedrift("report").out


def test_a_release_is_told_from_its_announcement_to_its_undoing(dedrift, feed, watched):
    def chatty(record, cycle):
        record["output"] = f"Hello there, friend! {ANSWER} Do write again, any time at all!"

    dedrift("check", *ANYTIME)
    dedrift("release", "v2", "--reason", "friendlier", "--by", "ann")
    announced = "It was announced by ann on .* UTC: friendlier"
    assert re.search(
        f"- The release v2 begins with the next cycle. {announced}", dedrift("report").out
    )
    feed(range(10, 18), chatty)
    unchecked = section(dedrift("report").out, "Timeline")
    dedrift("check", *ANYTIME)
    text = dedrift("report").out
    assert section(text, "Timeline") == unchecked
    assert "In this period: no incident on record, 1 release." in text
    assert re.search(rf"\| c10 \| release \| The release v2 began. {announced}", text)
    assert (
        "| c12 | baseline | The style of c10, c11, c12 became the baseline of 4 canaries, for the"
        " release v2: friendlier. The length of answers in characters rose from 40 to 94"
    ) in text
    dedrift("release", "v2", "--undo")
    text = dedrift("report").out
    assert "The release v2 began, and has since been undone." in text
    assert "became the baseline" not in text


def test_a_renamed_canary_keeps_its_row(dedrift, feed, watched):
    def renamed(record, cycle):
        record["canary_id"] = record["canary_id"].replace("b", "bee")

    dedrift("check", *ANYTIME)
    feed(range(10, 12), renamed)
    dedrift("check", *ANYTIME)
    feed([12], canaries="acd")
    text = dedrift("report").out
    assert (
        "| bee | Question b | answer rate | 100% | 100% (7 of 7) | 100% | ████████████· |" in text
    )
    assert "| b |" not in text and "Added" not in text


def test_a_fields_name_is_code(dedrift, feed):
    def change(record, cycle):
        record["output"] = json.dumps({"total": None if cycle >= 5 else record["latency_ms"]})

    feed(range(9), change)
    dedrift("baseline", "set", "--first", 3)
    dedrift("report", "--out", "r.html")
    assert "<code>total</code> is now null" in Path("r.html").read_text()
    dedrift("compare", "c7,c8", "--markdown", "comment.md", code=2)
    for text in dedrift("report").out, Path("comment.md").read_text():
        assert "`total` is now null" in text and "``" not in text
