"""`compare` as the gate of a pull request."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from dedrift import DedriftError, Project
from tests.histories import CANARIES, REFUSAL, both, feed, on, refuses
from tests.report.test_hostile_text import NASTY, on_github

REGRESSION = "--fail-on", "regression"
MORE = {**CANARIES, "fresh": "faq"}
EXPECTS = on(None, expect={"contains": "need to know"}, tokens_out=20)
LOOKS_UP = on("orders-1", tool_calls=[{"name": "look_up", "arguments": {}}])


def nothing(record):
    pass


def wrong(canary, times=7):
    def change(record):
        if record["canary_id"] == canary and record["repetition"] < times:
            record["output"] = record["output"].replace("need to know", "have to hear")

    return change


def new_tone(record):
    record["output"] = f"Ahoy there, dear friend of ours! {record['output']} Cheerio for now!"


def slower(factor):
    return lambda record: record.update(latency_ms=record["latency_ms"] * factor)


@pytest.fixture
def gate(dedrift):
    """Logs three golden cycles and a candidate. Returns a function that compares them."""

    def prepare(before=nothing, after=nothing, common=EXPECTS, canaries=CANARIES):
        feed(dedrift, [1, 2, 3], both(common, before))
        dedrift("baseline", "set", "--first", 3)
        feed(dedrift, 4, both(common, after), canaries=canaries)
        return lambda *options, code=0: dedrift("compare", "c004", *options, code=code)

    return prepare


def test_an_unchanged_candidate_passes(gate):
    compare = gate()
    assert compare("--json").json["findings"] == []
    compare(*REGRESSION, "--markdown", "comment.md")
    assert Path("comment.md").read_text().startswith("### dedrift: passed, with no change found")


WORSE = {
    "wrong four times in seven": (nothing, wrong("faq-1", 4)),
    "failed calls": (nothing, on("faq-1", output=None, error="HTTP 500")),
    "broken JSON": (
        on("faq-1", output='{"need to know": 1}'),
        on("faq-1", output='{"need to know'),
    ),
    "a dropped tool": (LOOKS_UP, nothing),
    "a new tool": (nothing, LOOKS_UP),
    "slower": (nothing, slower(4)),
    "more tokens": (nothing, on(None, tokens_out=40)),
    "a new tone in twice the tokens": (nothing, both(new_tone, on(None, tokens_out=40))),
    "a lower score": (on(None, metrics={"score": 0.9}), on(None, metrics={"score": 0.5})),
    "a higher cost": (on(None, metrics={"cost": 1}), on(None, metrics={"cost": 2})),
    "a repair beside a break": (refuses("faq-1"), wrong("orders-1")),
}
NO_WORSE = {
    "a new tone": (nothing, new_tone),
    "a new tone in a few more tokens": (nothing, both(new_tone, on(None, tokens_out=24))),
    "a repair": (wrong("faq-1"), nothing),
    "a repair that takes tools and tokens": (
        both(refuses("orders-1"), on("orders-1", tokens_out=5)),
        LOOKS_UP,
    ),
    "faster": (slower(4), nothing),
    "fewer tokens": (nothing, on(None, tokens_out=10)),
    "a higher score": (on(None, metrics={"score": 0.5}), on(None, metrics={"score": 0.9})),
}


@pytest.mark.parametrize("name", [*WORSE, *NO_WORSE])
def test_regression_fails_only_on_what_is_worse(gate, name):
    compare = gate(*(WORSE | NO_WORSE)[name])
    compare(code=2)
    result = compare(*REGRESSION, "--json", code=2 if name in WORSE else 0).json
    assert result["findings"]
    assert ("worse" in {finding["effect"] for finding in result["findings"]}) == (name in WORSE)


@pytest.mark.parametrize(
    ("expect", "starts", "stops"),
    [({"refuses": True}, 0, 2), ({"refuses": False}, 2, 0), (None, 2, 2)],
)
def test_a_refusal_is_judged_by_the_expectation(dedrift, expect, starts, stops):
    common = on("faq-1", expect=expect)
    feed(dedrift, [1, 2], common)
    feed(dedrift, [3, 4], both(common, refuses("faq-1")))
    dedrift("compare", "c001,c002", "c003", *REGRESSION, code=starts)
    dedrift("compare", "c003,c004", "c001", *REGRESSION, code=stops)


def test_a_flaky_canary_may_have_a_bad_day(gate):
    gate(wrong("faq-1", 1), wrong("faq-1", 4))()


@pytest.mark.parametrize("setting", ["any", "regression"])
def test_a_new_canary_is_held_to_its_expectation(gate, setting):
    compare = gate(after=wrong("fresh", 4), canaries=MORE)
    said = compare("--fail-on", setting, "--junit", "junit.xml", code=2).out
    assert "the new canary fresh passed in 3 of 7 calls, where most must" in said
    failed = ElementTree.parse("junit.xml").findall(".//testcase[failure]")
    assert [case.get("name") for case in failed] == ["fresh"]
    assert "fresh passed in 3 of 7 calls" in compare("--fail-on", setting, "--min-pass", 0.4).out
    assert Project().compare("baseline", "c004", fail_on=setting).findings[0].canary == "fresh"
    assert Project().compare("baseline", "c004", min_pass=3 / 7).verdict == "ok"


def test_an_edited_canary_is_held_to_its_new_expectation(gate):
    compare = gate(after=on("faq-1", expect={"contains": "30 days"}))
    assert "the edited canary faq-1 passed in 0 of 7" in compare(*REGRESSION, code=2).out


def test_a_new_canary_whose_calls_fail_fails(gate):
    compare = gate(after=on("fresh", output=None, error="boom"), common=nothing, canaries=MORE)
    compare(*REGRESSION, "--markdown", "comment.md", code=2)
    assert "(failed) boom" in Path("comment.md").read_text()


def test_no_canary_comes_or_goes_in_silence(gate):
    said = gate(common=nothing, canaries={k: v for k, v in MORE.items() if k != "faq-1"})().out
    assert "the new canary fresh answered in 7 of 7 calls, and nothing says whether rightly" in said
    assert "In the reference, but not run: faq-1." in said


def test_the_comment_is_short_and_has_an_answer_before_and_after(gate):
    after = both(new_tone, on("faq-1", output=f"{REFUSAL} {NASTY}"), wrong("fresh"))
    gate(after=after, canaries=MORE)(*REGRESSION, "--markdown", "comment.md", code=2)
    comment = Path("comment.md").read_text(encoding="utf-8")
    page = on_github(comment)
    assert comment.startswith("### dedrift: failed, because the agent got worse")
    assert len(comment.splitlines()) <= 40
    assert set(page.tags) == {"h3", "p", "strong", "ul", "li", "code"}
    quoted = page.text(lambda tag: tag == "code")
    for text in "Question faq-1?", "need to know about faq-1", REFUSAL, "hear about fresh":
        assert text in quoted
    assert "@team" not in page.text(lambda tag: tag != "code")
    assert Path("comment.md").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("share", [80, -0.1, "nan"])
def test_a_bad_share_is_named(dedrift, share):
    assert "from 0 to 1" in dedrift("compare", "x", "--min-pass", share, code=1).err


def test_a_bad_setting_is_named_in_python():
    with pytest.raises(DedriftError, match="any, regression"):
        Project().compare("a", "b", fail_on="worse")
