"""`release`: an acceptance that is given in advance."""

import json

import pytest

from dedrift import DedriftError, Project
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
    write,
)

each_mode = pytest.mark.parametrize("mode", MODES)


def chatty(record):
    record["output"] = f"Hello there, friend! {record['output']} Do write again, any time at all!"
    record |= {"tokens_out": 90, "config": {"prompt_hash": "bbbbbb"}}


USUAL = on(None, tokens_out=30, config={"prompt_hash": "aaaaaa"})


@pytest.fixture
def announced(dedrift, webhook):
    configure(HOOK)
    feed(dedrift, range(1, 13), USUAL)
    dedrift("baseline", "set", "--first", 3)
    check(dedrift)
    assert "next 3 cycles" in dedrift("release", "v2", "--reason", "friendlier").out


def hourly(dedrift, mode, numbers, change, code=0):
    said = []
    for number in numbers:
        feed(dedrift, number, change)
        said.append(dedrift("check", "--inference", mode, "--quiet", code=code).out)
    return said


@each_mode
@pytest.mark.parametrize("wait", [0, 2])
def test_a_new_style_becomes_the_baseline_and_is_told_once(dedrift, announced, webhook, mode, wait):
    hourly(dedrift, mode, range(13, 13 + wait), USUAL)
    said = hourly(dedrift, mode, range(13 + wait, 25), chatty)
    (summary,) = filter(None, said)
    assert "The release v2 is now the baseline" in summary and "tokens_out rose" in summary
    assert [check(dedrift, each)["incidents"] for each in MODES] == [[], []]
    assert events(webhook) == [] and "v2" in dedrift("report").out
    assert {result.verdict for result in Project().replay(mode)} == {"ok"}
    feed(dedrift, range(25, 30), USUAL)
    check(dedrift, mode, code=2)


@each_mode
def test_many_cycles_may_arrive_at_once(dedrift, announced, mode):
    feed(dedrift, range(13, 25), chatty)
    assert [each["name"] for each in check(dedrift, mode)["released"]] == ["v2"]


@each_mode
def test_a_refusal_pages_names_the_release_and_resolves(dedrift, announced, webhook, mode):
    hourly(dedrift, mode, range(13, 19), both(chatty, refuses("faq-1")), code=None)
    (incident,) = check(dedrift, mode, code=2)["incidents"]
    assert incident["canaries"] == ["faq-1"]
    assert "the release v2 began" in incident["text"] and "bbbbbb" not in incident["text"]
    hourly(dedrift, mode, range(19, 29), chatty, code=None)
    check(dedrift, mode)
    assert events(webhook) == ["opened", "resolved"]


@each_mode
@pytest.mark.parametrize(
    "harm",
    [{"total": None}, {"eligible": False}, {"error": "Timeout"}],
    ids=["a lost field", "another decision", "a new error"],
)
def test_what_is_said_is_no_style(dedrift, mode, harm):
    fields = {"total": 12.5, "eligible": True}
    feed(dedrift, range(1, 13), on(None, output=json.dumps(fields)))
    dedrift("baseline", "set", "--first", 3)
    dedrift("release", "v2")
    feed(dedrift, range(13, 20), on(None, output=json.dumps(fields | harm | {"note": "Thanks"})))
    found = check(dedrift, mode, code=2)["findings"]
    assert next(iter(harm)) in {finding["detail"] for finding in found}


@each_mode
def test_a_slowdown_is_covered_only_as_far_as_longer_answers_explain_it(dedrift, announced, mode):
    def slower(factor):
        return both(chatty, lambda record: record.update(latency_ms=factor * record["latency_ms"]))

    feed(dedrift, range(13, 25), slower(3))
    check(dedrift, mode)
    dedrift("release", "v3")
    feed(dedrift, range(25, 60), slower(20))
    assert "latency_ms" in check(dedrift, mode, code=2)["incidents"][0]["signatures"]


@each_mode
def test_a_change_after_its_stretch_pages(dedrift, announced, mode):
    hourly(dedrift, mode, range(13, 16), USUAL)
    feed(dedrift, range(16, 20), chatty)
    check(dedrift, mode, code=2)


@each_mode
def test_it_does_not_excuse_what_stood_before(dedrift, announced, mode):
    dedrift("release", "v2", "--undo")
    feed(dedrift, range(13, 17), chatty)
    check(dedrift, mode, code=2)
    dedrift("release", "v3")
    hourly(dedrift, mode, range(17, 23), chatty, code=2)


@each_mode
def test_it_can_be_undone(dedrift, announced, mode):
    hourly(dedrift, mode, range(13, 18), chatty)
    assert Project().release("v2", undo=True).undone
    feed(dedrift, range(18, 20), chatty)
    check(dedrift, mode, code=2)
    assert "no release 'v2' to undo" in dedrift("release", "v2", "--undo", code=1).err


def test_it_needs_a_name_and_a_baseline(dedrift):
    feed(dedrift, 1)
    assert "needs a name" in dedrift("release", " ", code=1).err
    assert "no baseline" in dedrift("release", "v1", code=1).err


def test_a_field_that_is_lost_too_seldom_to_be_found_yet_does_not_become_golden(dedrift):
    def answers(record):
        rare = record["canary_id"] == "faq-1" and record["repetition"] == 0
        record["output"] = json.dumps({"note": "Thanks"} | ({} if rare else {"total": 12.5}))

    feed(dedrift, range(1, 13), on(None, output=json.dumps({"total": 12.5})))
    dedrift("baseline", "set", "--first", 3)
    dedrift("release", "v2")
    feed(dedrift, range(13, 40), answers)
    check(dedrift, code=None)
    covers = Project().baseline().grants[1].covers
    assert "fields" in covers["faq-2"] and "fields" not in covers["faq-1"]


@each_mode
def test_flaky_canaries_at_one_repetition_take_a_release_without_a_page(dedrift, mode):
    def once(numbers, change):
        for number in numbers:
            rows = [row for row in cycle(number, change) if row["repetition"] == 0]
            for place, row in enumerate(rows):
                row["passed"] = (number + place) % 7 > 0
            dedrift("log", write(rows))

    once(range(1, 21), USUAL)
    dedrift("baseline", "set", "--first", 7)
    dedrift("release", "v2")
    for number in range(21, 40):
        once([number], chatty)
        check(dedrift, mode)


@pytest.mark.parametrize("varied", [False, True])
def test_the_sentences_in_a_field_are_style_however_late_that_is_found(dedrift, varied):
    def answers(words):
        def change(record):
            longer = words * (record["canary_id"] == "faq-1" and record["repetition"] < 3)
            note = record["output"] if varied else "We will act on it."
            more = " Very soon now, we hope." * longer + " Thank you!" * bool(words)
            record["output"] = json.dumps(
                {"note": note.partition(": ")[2] + "It is so, then." + more}
            )

        return change

    feed(dedrift, range(1, 9), answers(0))
    dedrift("baseline", "set", "--first", 3)
    dedrift("release", "v2")
    assert len(list(filter(None, hourly(dedrift, "anytime", range(9, 40), answers(4))))) == 1
    grants = Project().baseline().grants[1:]
    assert sorted(theme for grant in grants for theme in grant.covers["faq-1"]) == [
        "fields",
        "text",
    ]


@each_mode
def test_it_may_be_the_fix_of_an_incident(dedrift, announced, webhook, mode):
    dedrift("release", "v2", "--undo")
    feed(dedrift, range(13, 17), both(USUAL, *(refuses(f"faq-{n}") for n in (1, 2, 3))))
    check(dedrift, mode, code=2)
    dedrift("release", "v3")
    hourly(dedrift, mode, range(17, 27), chatty, code=None)
    check(dedrift, mode)
    assert events(webhook) == ["opened", "resolved"]


@each_mode
def test_one_that_is_undone_and_rolled_back_does_not_page(dedrift, announced, webhook, mode):
    hourly(dedrift, mode, range(13, 19), chatty)
    dedrift("release", "v2", "--undo")
    hourly(dedrift, mode, range(19, 25), USUAL)
    assert events(webhook) == []


def with_fee(fee, change):
    def fees(record):
        if record["canary_id"] == "faq-1":
            record["output"] += f" The fee is {fee} euros."

    return both(fees, change) if fee else change


@each_mode
@pytest.mark.parametrize(
    ("old", "new", "code"), [("20", "70", 2), ("1,250.50", "1,750.50", 2), ("20", "", 0)]
)
def test_a_figure_may_be_left_out_but_not_changed(dedrift, mode, old, new, code):
    feed(dedrift, range(1, 13), with_fee(old, USUAL))
    dedrift("baseline", "set", "--first", 3)
    dedrift("release", "v2")
    hourly(dedrift, mode, range(13, 19), with_fee(new, chatty), code=None)
    incidents = check(dedrift, mode, code=code)["incidents"]
    assert [incident["canaries"] for incident in incidents] == [["faq-1"]] * bool(code)


FACTS = dict(
    zip(
        CANARIES,
        [
            "Yes, you can work from abroad for 20 days",
            "Expenses go to the finance team",
            "Guests use the network called Visitors",
            "Salaries are paid at month's end",
            "Parental leave lasts sixteen weeks",
            "Report lost laptops to security",
            "Rooms are booked through our calendar",
            "Parking permits come from reception",
            "Lunch is served in the canteen",
        ],
        strict=True,
    )
)
POLITE = (
    "Good question! {} I hope that this helps. If you have any further questions about this or any"
    " other topic, feel free to reach out to our people, who are always glad to assist."
)


def facts(form="{}", old="", new=""):
    def change(record):
        tail = ["See our handbook.", "Ask if unsure.", "More is online."][record["repetition"] % 3]
        record["output"] = form.format(f"{FACTS[record['canary_id']].replace(old, new)}. {tail}")

    return change


@pytest.fixture
def terse(dedrift, webhook):
    configure(HOOK)
    feed(dedrift, range(1, 9), facts())
    dedrift("baseline", "set", "--first", 3)
    dedrift("release", "v2")


@each_mode
@pytest.mark.parametrize("form", [POLITE, "No worries! {}"])
def test_politeness_around_a_short_answer_is_style(dedrift, terse, webhook, mode, form):
    hourly(dedrift, mode, range(9, 18), facts(form))
    assert events(webhook) == []


@each_mode
@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("20", "60", "now say '60' where they always said '20' on billing-1"),
        ("Yes, you can", "No, you cannot", "say 'no' where they always said 'yes' on billing-1"),
        ("Yes, you can", "You cannot", "no longer say 'yes' on billing-1"),
        (FACTS["billing-2"], "Volcanoes erupt", "billing-2"),
    ],
)
def test_harm_under_a_new_style_is_named_and_resolves_without_it(
    dedrift, terse, webhook, mode, old, new, told
):
    hourly(dedrift, mode, range(9, 14), facts(POLITE, old, new), code=None)
    (incident,) = check(dedrift, mode, code=2)["incidents"]
    assert told in incident["text"] and len(incident["canaries"]) == 1
    hourly(dedrift, mode, range(14, 24), facts(POLITE), code=None)
    check(dedrift, mode)
    assert events(webhook) == ["opened", "resolved"]
    hourly(dedrift, mode, range(24, 29), facts(POLITE, old, new), code=None)
    check(dedrift, mode, code=2)


@each_mode
def test_a_field_that_is_mended_lets_its_canary_learn_the_new_style(dedrift, webhook, mode):
    def invoice(summary, total=88.0):
        def change(record):
            own = total if record["canary_id"] == "faq-1" else 12.5
            said = f"{summary} {record['output'].partition(': ')[2]}"
            record["output"] = json.dumps({"total": own, "summary": said})

        return change

    configure(HOOK)
    feed(dedrift, range(1, 9), invoice("An invoice."))
    dedrift("baseline", "set", "--first", 3)
    dedrift("release", "v2")
    longer = POLITE.format("An invoice.")
    hourly(dedrift, mode, range(9, 14), invoice(longer, 8800.0), code=None)
    hourly(dedrift, mode, range(14, 26), invoice(longer), code=None)
    assert events(webhook) == ["opened", "resolved"]


@pytest.mark.parametrize("command", [("release", "v2"), ("suite", "audit")])
def test_nothing_advises_freezing_a_failure(dedrift, command):
    feed(dedrift, range(1, 4), on("faq-1", passed=False))
    said = dedrift(*command, code=1).err
    assert "most calls fail for faq-1" in said and "--first 3" not in said


def test_a_pending_release_is_shown_until_it_is_replaced_or_begins(dedrift, announced):
    assert "It replaces v2" in dedrift("release", "v3").out
    assert "Release: v3 begins with the next cycle" in dedrift("status").out
    feed(dedrift, 13, USUAL)
    assert dedrift("status", "--json").json["pending_release"] is None
    assert "replaces" not in dedrift("release", "v4").out


def test_who_announces_it_must_be_text(dedrift, announced):
    with pytest.raises(DedriftError, match="by must be text"):
        Project().release("v3", by=5)


@each_mode
def test_an_error_that_repeats_the_question_is_no_style(dedrift, mode):
    def asked(record):
        own = FACTS[record["canary_id"]]
        record |= {"input": f"Is it so that {own[:22]}?", "expect": {"contains": own.split()[1]}}

    def fails(record):
        record["output"] = (
            f"The lookup for '{record['input']}' ended with an upstream timeout. " * 2
        )

    feed(dedrift, range(1, 9), both(asked, facts()))
    dedrift("baseline", "set", "--first", 3)
    dedrift("release", "v2")
    feed(dedrift, range(9, 14), both(asked, fails))
    check(dedrift, mode, code=2)
    assert len(Project().baseline().grants) == 1
