"""A canary is its question: its past follows its id, its family and its expectation."""

import pytest

from dedrift import Project
from tests.histories import CANARIES, MODES, both, check, feed, on, onboard, refuses, states

each_mode = pytest.mark.parametrize("mode", MODES)
EXPECT = on(None, expect={"contains": "need to know"})
RENAMED = on("faq-1", canary_id="returns", family="shop")


def wrong(canary, share=7):
    return lambda r: r["repetition"] < share and on(canary, output="We will act today.")(r)


@pytest.fixture
def watched(dedrift):
    feed(dedrift, range(1, 9), EXPECT)
    dedrift("baseline", "set", "--first", 3)
    check(dedrift)


@each_mode
def test_a_renamed_canary_needs_no_warm_up(dedrift, watched, mode):
    feed(dedrift, 9, both(EXPECT, RENAMED))
    coverage = check(dedrift, mode)["coverage"]
    assert (coverage["missing"], coverage["warming"]) == ([], {})
    assert "returns" in Project().baseline().canaries
    feed(dedrift, 10, EXPECT)
    assert check(dedrift, mode)["coverage"] == coverage
    assert "faq-1" in Project().baseline().canaries


@each_mode
@pytest.mark.parametrize(
    "edit", [RENAMED, on("faq-1", expect={"regex": "need to"}), on("faq-1", family="shop")]
)
def test_an_edit_does_not_make_a_new_loss_golden(dedrift, watched, mode, edit):
    feed(dedrift, range(9, 30), both(EXPECT, wrong("faq-1", 3), edit))
    found = check(dedrift, mode, code=2)["findings"]
    (own,) = (f for f in found if f["signature"] == "passed" and f["canary"])
    assert own["baseline"] == 1


@each_mode
def test_an_incident_goes_on_under_the_new_names(dedrift, watched, mode):
    feed(dedrift, range(9, 13), both(EXPECT, refuses("faq-1")))
    check(dedrift, mode, code=2)
    dedrift("incident", "ack", "INC-1")
    feed(dedrift, range(13, 18), both(EXPECT, refuses("faq-1"), RENAMED))
    result = check(dedrift, mode)
    assert states(result) == {"INC-1": "acknowledged"}
    assert {(f["family"], f["canary"]) for f in result["findings"] if f["canary"]} == {
        ("shop", "returns")
    }
    assert "I'm sorry" in dedrift("report").out
    feed(dedrift, range(18, 24), both(EXPECT, RENAMED))
    assert states(check(dedrift, mode)) == {"INC-1": "resolved"}


def test_an_expectation_that_the_golden_answers_fail_is_a_new_canary(dedrift, watched):
    policy = on("faq-1", expect={"contains": "60 days"}, output="You now have 60 days.")
    feed(dedrift, 9, both(EXPECT, policy))
    assert check(dedrift)["coverage"]["warming"] == {"faq-1": 1}
    feed(dedrift, range(10, 16), both(EXPECT, policy))
    assert check(dedrift)["coverage"]["warming"] == {}


def test_a_first_expectation_is_applied_to_the_golden_answers(dedrift):
    onboard(dedrift)
    feed(dedrift, range(9, 20), both(EXPECT, wrong("faq-1", 3)))
    assert "passed" in {finding["signature"] for finding in check(dedrift, code=2)["findings"]}


@each_mode
@pytest.mark.parametrize("word", ["NOW", "at last"], ids=["golden answers fail it", "they pass"])
def test_an_expectation_that_is_loosened_to_fit_is_told_as_accepted(dedrift, watched, mode, word):
    strict, loose = (on("faq-1", expect={"not_contains": each}) for each in (word, "never"))
    shouts = on("faq-1", critical=True, output="Here is what you need to know: we act at last.")
    feed(dedrift, 9, both(EXPECT, strict, shouts))
    check(dedrift, mode, code=2)
    feed(dedrift, range(10, 16), both(EXPECT, loose))
    assert states(check(dedrift, mode)) == {"INC-1": "accepted"}
    assert "was edited" in dedrift("incident", "list").out


def test_a_question_that_is_asked_twice_is_two_canaries(dedrift, watched):
    def twice(record):
        if record["canary_id"] == "faq-1" and record["repetition"] > 3:
            record["canary_id"] = "copy"

    feed(dedrift, 9, both(EXPECT, twice))
    assert check(dedrift)["coverage"]["warming"] == {"copy": 1}


def renumbered(**ids):
    return both(EXPECT, lambda r: r.update(canary_id=ids.get(r["canary_id"], r["canary_id"])))


@pytest.mark.parametrize(
    "ids", [{"faq-1": "faq-2", "faq-2": "faq-1"}, {"faq-2": "faq-3", "faq-3": "faq-4"}]
)
def test_ids_that_are_swapped_or_shifted_keep_their_history(dedrift, watched, ids):
    for number in range(9, 14):
        feed(dedrift, number, renumbered(**ids))
        coverage = check(dedrift)["coverage"]
        assert (coverage["missing"], coverage["warming"]) == ([], {})


def test_a_canary_that_takes_the_id_of_a_removed_one_warms_up(dedrift, watched):
    rest = {name: family for name, family in CANARIES.items() if name != "faq-2"}
    for number, warming in (9, {"faq-2": 1}), (10, {"faq-2": 2}), (11, {}), (12, {}):
        feed(dedrift, number, renumbered(**{"faq-3": "faq-2"}), canaries=rest)
        assert check(dedrift)["coverage"]["warming"] == warming


@each_mode
def test_a_canary_that_is_edited_to_fit_its_wrong_answers_is_accepted(dedrift, watched, mode):
    feed(dedrift, range(9, 13), both(EXPECT, wrong("faq-1")))
    check(dedrift, mode, code=2)
    fitted = on("faq-1", input="Another question?", expect={"contains": "We will act"})
    feed(dedrift, range(13, 17), both(EXPECT, wrong("faq-1"), fitted))
    check(dedrift, mode, code=None)
    assert "accepted" in (listed := dedrift("incident", "list").out)
    assert "resolved" not in listed
