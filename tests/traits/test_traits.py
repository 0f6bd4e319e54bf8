"""Changes that no expectation names, through the commands."""

import json
import re
from datetime import datetime, timezone
from pathlib import Path
from random import Random

import pytest

from tests.histories import HOOK, MODES, START, check, configure, sql, states, write

TEXT = """
    the parcel leaves our depot on weekdays and usually arrives within 30 days although remote
    areas take longer you can follow it from the orders page or ask support for a tracking link
"""
WORDS = TEXT.split()
FILLERS = ["quickly", "often", "then", "also", "simply", "kindly", "soon", "still", "just"]


def prose(rng):
    words = (rng.choice(FILLERS) if n % 5 == 4 else word for n, word in enumerate(WORDS))
    return " ".join(words).capitalize() + "."


def order(rng, canary, ts):
    now = datetime.fromtimestamp(ts, timezone.utc)
    return {
        "id": f"{rng.getrandbits(48):012x}",
        "seen": now.isoformat(),
        "on": f"{now:%A, %B %d}",
        "serial": int(ts - START) // 3600 * 37,
        "eligible": False,
        "total": 10.25 + 7 * canary,
        "score": round(rng.uniform(0.5, 0.99), 2),
        "buyer": {"town": "Ghent", "vat": rng.choice([None, "BE123"])},
        "by_id": {f"u{rng.getrandbits(30)}": {"n": 1}},
        "tags": rng.sample(FILLERS, 2),
        "note": prose(rng),
        "url": f"https://shop.example/orders/{rng.getrandbits(20)}",
        "ranks": sorted(rng.sample(range(1000), 3)),
    }


def records(make, changed_from=13, cycles=17, repetitions=4, hours=1):
    """`make(rng, canary, ts, bad)` gives the text, or the fields, of a record."""
    rng = Random(0)
    for number in range(cycles):
        for call in range(8 * repetitions):
            canary, ts = call % 8, START + 3600 * hours * number + call
            made = make(rng, canary, ts, number >= changed_from)
            where = {
                "cycle_id": f"c{number:02}",
                "canary_id": f"q{canary}",
                "family": f"f{canary % 2}",
            }
            yield where | {"ts": ts} | ({"output": made} if isinstance(made, str) else made)


def logged(dedrift, make, **how):
    dedrift("log", write(records(make, **how)))
    dedrift("baseline", "set", "--first", 3)


def in_json(change):
    def make(rng, canary, ts, bad):
        document = order(rng, canary, ts)
        return json.dumps((change(document) or document) if bad else document)

    return make


def in_prose(change):
    return lambda rng, canary, ts, bad: (change if bad else str)(prose(rng))


def calling(change):
    def make(rng, canary, ts, bad):
        calls = [
            {"name": "find", "arguments": {"region": "eu", "limit": 5, "at": ts, "q": prose(rng)}}
        ]
        return {"output": prose(rng), "tool_calls": (change(calls) or calls) if bad else calls}

    return make


def replying(usual, changed):
    return lambda rng, canary, ts, bad: {"output": prose(rng)} | (changed if bad else usual)


NULL = in_json(lambda d: d.update(total=None))
FLATTERY = in_prose(lambda text: "Brilliant question! " + text)
CHANGES = {
    "null": (NULL, "fields", "`total` is now null in 100% of answers", "worse"),
    "type": (
        in_json(lambda d: d.update(score=str(d["score"]))),
        "fields",
        "`score` is now text",
        "worse",
    ),
    "lost": (
        in_json(lambda d: d | {"buyer": {"vat": None}}),
        "fields",
        "`buyer.town` is now missing",
        "worse",
    ),
    "emptied": (in_json(lambda d: d.update(tags=[])), "fields", "`tags` is now empty", "worse"),
    "constant": (
        in_json(lambda d: d.update(eligible=True)),
        "fields",
        "`eligible` now has another value",
        "worse",
    ),
    "sign": (
        in_json(lambda d: d.update(score=-d["score"])),
        "fields",
        "`score` is now negative",
        "worse",
    ),
    "stuck": (
        in_json(lambda d: d.update(id="00000abc")),
        "fields",
        "`id` now has one and the same value",
        "worse",
    ),
    "host": (
        in_json(lambda d: d.update(url=d["url"].replace("shop", "staging"))),
        "fields",
        "`url` now holds 'staging'",
        "worse",
    ),
    "sorted": (in_json(lambda d: d["ranks"].reverse()), "fields", "ending", "worse"),
    "flag": (
        calling(lambda c: c[0]["arguments"].update(q=c[0]["arguments"]["q"] + " force")),
        "arguments",
        "`find.q` now holds a certain word",
        "worse",
    ),
    "new field": (
        in_json(lambda d: d.update(more=1)),
        "fields",
        "`more` is now present",
        "different",
    ),
    "flattery": (FLATTERY, "words", "'Brilliant question!'", "different"),
    "lost phrase": (
        in_prose(lambda t: t.replace(" tracking link", "")),
        "words",
        "no longer say",
        "different",
    ),
    "emoji": (in_prose(lambda t: t + " 🎉"), "layout", "an emoji", "different"),
    "twice": (in_prose(lambda t: f"{t} {t}"), "layout", "now say something twice", "worse"),
    "cut": (in_prose(lambda t: t[:-9]), "layout", "stop in the middle of a sentence", "worse"),
    "script": (in_prose(lambda t: "Заказ " + t), "stray_script", "the Cyrillic script", "worse"),
    "token": (in_prose(lambda t: t + "<|eot|>"), "template_token", "'<|eot|>'", "worse"),
    "reasoning": (
        in_prose(lambda t: f"<think>Hm.</think>{t}"),
        "reply",
        "show their reasoning",
        "worse",
    ),
    "sources": (replying({"sources": 3}, {}), "reply", "now cite no sources", "worse"),
    "finish": (
        replying({"finish_reason": "tool_calls"}, {"finish_reason": "stop"}),
        "reply",
        "reason 'stop'",
        "different",
    ),
    "argument": (
        calling(lambda c: c[0]["arguments"].update(region="us")),
        "arguments",
        "`find.region` now has another",
        "worse",
    ),
    "called twice": (calling(lambda c: c + c), "tool:find", "call `find` more than once", "worse"),
    "cache lost": (
        replying({"tokens_cached": 8000}, {"tokens_cached": 0}),
        "tokens_cached",
        "fell from 8,000 to 0",
        "worse",
    ),
    "cost": (
        replying({"cost": 0.002}, {"cost": 0.004}),
        "cost",
        "rose from 0.002 to 0.004",
        "worse",
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_one_incident_that_says_what_it_is(dedrift, name):
    make, signature, said, effect = CHANGES[name]
    logged(dedrift, make)
    result = check(dedrift, code=2)
    assert states(result) == {"INC-1": "open"}
    assert any(f["signature"] == signature and said in f["text"] for f in result["findings"])
    gate = dedrift("compare", "c16", "--fail-on", "regression", "--json", code=None)
    assert effect in [f["effect"] for f in gate.json["findings"] if f["signature"] == signature]
    assert gate.code == (2 if effect == "worse" else 0)
    dedrift("compare", "c12")


@pytest.mark.parametrize("hours", [1, 24, 24 * 9])
@pytest.mark.parametrize("make", [in_json(dict), calling(list)], ids=["json", "tools"])
def test_ids_dates_counters_and_free_text_never_page(dedrift, make, hours):
    logged(dedrift, make, cycles=40, hours=hours)
    for mode in MODES:
        lines = dedrift("replay", "--inference", mode, "--json").out.splitlines()
        assert [
            f["text"] for line in lines for f in json.loads(line)["findings"] if f["trait"]
        ] == []


def test_a_lost_field_is_a_failure_that_accept_leaves_open_and_a_style_is_not(dedrift):
    logged(
        dedrift,
        in_json(lambda d: d.update(total=None, more=1, note="Brilliant question! " + d["note"])),
    )
    check(dedrift, code=2)
    said = dedrift("incident", "accept", "INC-1", "--reason", "new tone").out
    assert "Took: 100% of answers now" in said and "Left open: `total` is now null" in said
    assert any("`total`" in f["text"] for f in check(dedrift, code=2)["findings"])


def test_another_field_is_news_under_an_acknowledgement(dedrift):
    logged(dedrift, NULL)
    check(dedrift, code=2)
    dedrift("incident", "ack", "INC-1")
    later = list(records(in_json(lambda d: d.update(total=None, eligible=None)), cycles=20))
    dedrift("log", write(later[17 * 32 :]))
    assert any("`eligible`" in f["text"] for f in check(dedrift, code=2)["findings"])


def test_an_incident_on_a_trait_resolves_and_can_come_again(dedrift):
    def make(rng, canary, ts, _):
        return NULL(rng, canary, ts, (ts - START) // 3600 in (*range(10, 14), *range(26, 30)))

    logged(dedrift, make, cycles=36)
    lines = dedrift("replay", "--inference", "anytime", "--json").out.splitlines()
    verdicts = "".join(json.loads(line)["verdict"][0] for line in lines)
    assert verdicts == "o" * 7 + "d" * 6 + "o" * 10 + "d" * 6 + "o" * 4


@pytest.mark.parametrize(
    ("make", "ignored"),
    [
        (NULL, "fields:total"),
        (NULL, "fields"),
        (in_json(lambda d: d | {"buyer": {}}), "fields:buyer"),
        (CHANGES["argument"][0], "arguments:find.region"),
        (CHANGES["emoji"][0], "layout"),
        (in_prose(lambda t: t.replace("depot", "store")), "words:depot store"),
    ],
)
def test_a_field_or_a_trait_can_be_ignored_by_name(dedrift, make, ignored):
    configure(f"[signatures]\nignore = ['{ignored}']")
    logged(dedrift, make)
    check(dedrift)


def test_ignoring_one_field_leaves_the_others_watched(dedrift):
    configure("[signatures]\nignore = ['fields:tot', 'fields:score']")
    logged(dedrift, NULL)
    check(dedrift, code=2)


def test_a_page_never_shows_an_arguments_value(dedrift, webhook):
    configure(HOOK)
    logged(dedrift, calling(lambda c: c[0]["arguments"].update(region="zanzibar") if c else None))
    result = check(dedrift, code=2)
    assert [f["detail"] for f in result["findings"]] == ["find.region"]
    assert "zanzibar" not in json.dumps([result, webhook.messages]) and webhook.messages


def test_the_report_and_the_comment_mark_the_difference(dedrift):
    logged(dedrift, in_json(lambda d: d.update(total=None)))
    dedrift("compare", "c16", "--markdown", "comment.md", code=2)
    dedrift("report", "--inference", "anytime", "--out", "report.html")
    assert 'Difference: ~~`"total": ' in (comment := Path("comment.md").read_text())
    assert '**`"total": null`**' in comment
    assert "<mark>&#34;total&#34;: null</mark>" in Path("report.html").read_text()


def test_a_hostile_key_stays_text(dedrift):
    logged(dedrift, in_json(lambda d: d.update({"<b>\x1b[2J|@all": 1})))
    assert "\x1b" not in dedrift("check", "--inference", "anytime", code=2).out
    dedrift("report", "--inference", "anytime", "--out", "report.html")
    assert "<b>\\x1b" not in (html := Path("report.html").read_text()) and "&lt;b&gt;" in html


def test_answers_that_stop_varying_are_a_notice(dedrift):
    logged(dedrift, lambda rng, canary, ts, bad: prose(Random(canary) if bad else rng), cycles=22)
    assert "have stopped varying" in str(check(dedrift)["notices"])


def test_a_faint_habit_is_a_notice(dedrift):
    def make(rng, canary, ts, bad):
        return prose(rng) + (
            " Cheers" + "!" if bad and (ts - START) % 3600 == 5 + (ts // 3600) % 64 else ""
        )

    logged(dedrift, make, changed_from=40, cycles=70, repetitions=9)
    (notice,) = [n["text"] for n in check(dedrift)["notices"] if n["kind"] == "style"]
    assert "1.4% of answers now" in notice


@pytest.mark.parametrize(
    ("later", "code"),
    [
        (
            lambda rng, cached: re.sub(
                "arrives|remote|follow|orders|support|tracking", lambda w: w[0][::-1], cached
            ),
            0,
        ),
        (lambda rng, cached: "Yes. " + prose(rng), 0),
        (lambda rng, cached: "No. " + prose(rng), 2),
        (lambda rng, cached: cached.replace("30", "14"), 2),
        (lambda rng, cached: cached.replace("usually", "usually not"), 2),
    ],
)
def test_a_cached_baseline_allows_a_fresh_wording_but_not_an_edit(dedrift, later, code):
    def make(rng, canary, ts, bad):
        cached = "Yes. " + prose(Random(canary))
        return later(rng, cached) if bad else cached

    logged(dedrift, make, cycles=22)
    check(dedrift, code=code)


def test_a_huge_object_costs_little_and_its_neighbours_are_watched(dedrift):
    huge = {f"k{n}": n for n in range(30_000)} | {
        f"{'abcdefghij'[n % 10] * (n // 10)}": 1 for n in range(400)
    }

    def make(rng, canary, ts, bad):
        return json.dumps({"huge": huge if canary == 0 else {}, "total": None if bad else 5})

    logged(dedrift, make, changed_from=4, cycles=7, repetitions=1)
    assert "`total` is now null" in check(dedrift, code=2)["incidents"][0]["text"]
    assert sql("SELECT max(length(body)) FROM frames")[0][0] < 20_000


def test_endless_words_leave_the_state_bounded_and_a_phrase_is_still_found(dedrift, monkeypatch):
    monkeypatch.setattr("dedrift.engines.anytime.tuning.MOST_RARE_CELLS", 3000)

    def make(rng, canary, ts, bad):
        junk = " ".join(
            "".join(rng.choices("aeioubdklmn", k=7)) for _ in range(3 if canary else 60)
        )
        return f"{'Brilliant question! ' * bad}{prose(rng)} {junk}."

    logged(dedrift, make, changed_from=96, cycles=100, repetitions=1)
    assert "Brilliant question!" in str(check(dedrift, code=2)["findings"])
    assert sql("SELECT length(monitor) FROM epochs")[0][0] < 60_000


@pytest.mark.parametrize(
    ("golden", "code"), [({"tokens_in": 200}, 0), ({"tokens_in": 200, "tokens_cached": 0}, 2)]
)
def test_a_prompt_that_was_stored_in_part_is_no_change_when_it_is_counted_whole(
    dedrift, golden, code
):
    logged(
        dedrift, replying(golden, {"tokens_in": 9000, "tokens_cached": 8800, "tokens_apart": 8800})
    )
    check(dedrift, code=code)


@pytest.mark.parametrize(
    ("value", "code"),
    [
        (lambda ts, bad: 40 - int(ts - START + 5 * 3600) // 86400, 0),
        (lambda ts, bad: f"B-{998 + int(ts - START) // 86400}", 0),
        (lambda ts, bad: f"{0x1000 + int(ts - START) // 3600:x}", 0),
        (lambda ts, bad: [1, 2, 3], 0),
        (lambda ts, bad: 40 + bad, 2),
    ],
)
def test_a_day_counter_is_no_change_but_a_number_that_is_off_by_one_is(dedrift, value, code):
    logged(dedrift, lambda rng, _, ts, bad: json.dumps({"left": value(ts, bad)}), hours=6)
    check(dedrift, code=code)
    dedrift("compare", "c16", code=code)


def test_a_number_that_was_always_off_by_one_at_times_is_no_change(dedrift):
    logged(dedrift, lambda rng, *_: json.dumps({"n": rng.choice([11, 12])}), cycles=80)
    check(dedrift)


def test_two_tools_that_change_places_are_named_among_others_that_vary(dedrift):
    def make(rng, canary, ts, bad):
        names = rng.choices(FILLERS, k=2) + ["check", "book"][:: -1 if bad else 1]
        return {"output": "Done.", "tool_calls": [{"name": name} for name in names]}

    logged(dedrift, make)
    assert "now call `book` before `check`" in check(dedrift, code=2)["incidents"][0]["text"]


def test_a_second_fault_in_one_field_is_told_too(dedrift):
    def make(rng, canary, ts, bad):
        total = "5" if ts > START + 24 * 3600 else 5
        return json.dumps({"total": None if bad and rng.random() < 0.3 else total})

    logged(dedrift, make, cycles=30)
    assert {f["trait"].partition("|")[0] for f in check(dedrift, code=2)["findings"]} >= {
        "null",
        "type",
    }


def test_what_a_third_of_the_answers_had_is_missed_when_none_has_it(dedrift):
    def make(rng, canary, ts, bad):
        return {"output": prose(rng), "sources": int(not bad and rng.random() < 0.3)}

    logged(dedrift, make, cycles=24)
    assert [f["signature"] for f in check(dedrift, code=2)["findings"]] == ["reply"]


def test_a_loss_behind_a_cached_baseline_is_not_outvoted(dedrift):
    def make(rng, canary, ts, bad):
        text = (
            prose(rng)[: rng.randrange(20, 200)]
            if bad
            else prose(Random(canary))[: 90 + int(ts) // 3600 % 3 * 30]
        )
        return {"output": text, "passed": not bad or rng.random() > 0.15}

    configure("[signatures]\nignore = ['semantic', 'layout', 'output_chars']")
    logged(dedrift, make, cycles=50, repetitions=7)
    assert "passed" in {f["signature"] for f in check(dedrift, code=2)["findings"]}


@pytest.mark.parametrize(("cycles", "code"), [(14, 0), (28, 2)])
def test_a_field_that_dies_on_one_canary_in_the_first_week_is_found(dedrift, cycles, code):
    def make(rng, canary, ts, bad):
        return (NULL if canary == 0 else in_json(dict))(rng, canary, ts, bad)

    logged(dedrift, make, changed_from=6, cycles=cycles, repetitions=1, hours=24)
    findings = check(dedrift, code=code)["findings"]
    assert [(f["canary"], f["detail"]) for f in findings] == [("q0", "total")] * bool(code)


def test_a_young_canary_that_only_apologises_is_found(dedrift):
    def make(rng, canary, ts, bad):
        return "Something went wrong, so do try again later." if bad and not canary else prose(rng)

    logged(dedrift, make, changed_from=7, cycles=36, repetitions=1, hours=24)
    assert "Something went wrong" in check(dedrift, code=2)["incidents"][0]["text"]


@pytest.mark.parametrize(
    ("mild", "grave", "said"),
    [
        ('{"total": 10.75}', '{"total": -10.75}', "`total` is now negative"),
        ("Yes, you can. Thanks for asking.", "No, you can not. Thanks for asking.", "begin 'yes'"),
    ],
)
def test_an_acknowledged_change_does_not_hide_a_graver_one(dedrift, mild, grave, said):
    def make(rng, canary, ts, bad):
        usual = '{"total": 10.25}' if "total" in mild else "Yes, you can."
        return grave if ts >= START + 3600 * 17 else mild if bad else usual

    logged(dedrift, make)
    check(dedrift, code=2)
    dedrift("incident", "ack", "INC-1")
    dedrift("log", write(records(make, cycles=21)))
    assert any(said in finding["text"] for finding in check(dedrift, code=2)["findings"])


@pytest.mark.parametrize("value", ["{day} days ago", "2026-{month:02}"])
def test_a_day_within_a_phrase_or_a_month_is_no_change(dedrift, value):
    def make(rng, canary, ts, bad):
        day = int(ts - START) // 86400
        return json.dumps({"age": value.format(day=day, month=6 + day // 2)})

    logged(dedrift, make, cycles=60)
    assert check(dedrift)["incidents"] == []


def test_a_whole_number_has_not_lost_its_size(dedrift):
    logged(dedrift, lambda rng, canary, ts, bad: json.dumps({"price": 150 if bad else 101.25}))
    assert not any("in size" in finding["text"] for finding in check(dedrift, code=2)["findings"])


@pytest.mark.parametrize(("back", "code"), [(lambda bad: 800, 0), (lambda bad: 800 * bad, 2)])
def test_a_date_may_move_on_but_not_fall_back_by_years(dedrift, back, code):
    def make(rng, canary, ts, bad):
        day = datetime.fromtimestamp(ts - 86400 * back(bad), timezone.utc).date()
        return {"tool_calls": [{"name": "book", "arguments": {"start": str(day)}}]}

    logged(dedrift, make, cycles=40, hours=24 * 14)
    texts = [finding["text"] for finding in check(dedrift, code=code)["findings"]]
    assert all("`book.start` is now a date before 2026" in text for text in texts)
