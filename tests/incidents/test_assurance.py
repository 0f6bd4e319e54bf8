"""What an ok rules out. tests/benchmarks/fixed.py measures the figure over many runs."""

from random import Random

import pytest

from tests.histories import ANYTIME, CANARIES, MODES, check, configure, feed, on, onboard, refuses


def passing(rate, seed=0):
    rng = Random(seed)
    return lambda record: record.update(passed=rng.random() < rate)


def watch(dedrift, cycles, change):
    feed(dedrift, range(1, cycles + 1), change)
    dedrift("baseline", "set", "--first", 3)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("share", "code"), [(1, 2), (0.25, 0)])
def test_a_fall_of_the_stated_size_is_found_and_a_far_smaller_one_is_not(
    dedrift, tmp_path, monkeypatch, mode, share, code
):
    watch(dedrift, 30, passing(1))
    bound = check(dedrift, mode)["rules_out"]
    assert (bound["signature"], bound["thin"], bound["unjudged"]) == ("passed", [], [])
    assert bound["since"] == f"c{31 - bound['cycles']:03d}"
    assert f"A fall of over {bound['points']:g} points in the pass rate" in bound["text"]
    assert bound["text"] in dedrift("check", "--inference", mode).out
    assert bound["text"] in dedrift("report", "--inference", mode).out

    (tmp_path / "twin").mkdir()
    monkeypatch.chdir(tmp_path / "twin")
    watch(dedrift, 30 - bound["cycles"], passing(1))
    feed(dedrift, range(31 - bound["cycles"], 31), passing(1 - share * bound["points"] / 100, 1))
    assert (check(dedrift, mode, code)["rules_out"] is None) == (code == 2)


def test_it_rules_out_more_with_time_and_nothing_at_first(dedrift):
    watch(dedrift, 4, passing(1))
    assert "cannot yet be said" in dedrift("check", *ANYTIME).out
    feed(dedrift, range(5, 9), passing(1))
    early = check(dedrift)["rules_out"]["points"]
    feed(dedrift, range(9, 30), passing(1))
    assert 2 < check(dedrift)["rules_out"]["points"] < early / 2


def test_it_names_what_it_cannot_speak_for(dedrift):
    def change(record):
        if record["canary_id"] != "faq-1":
            record["passed"] = record["canary_id"] != "faq-2" or record["repetition"] < 1

    watch(dedrift, 8, change)
    said = dedrift("check").out
    assert "Too thinly watched: faq-2 could always fail, and not stand out." in said
    assert "No expectation, so a wrong answer can go unseen: faq-1." in said


def test_without_expectations_it_speaks_of_refusals(dedrift):
    onboard(dedrift)
    bound = check(dedrift)["rules_out"]
    assert (bound["signature"], len(bound["unjudged"])) == ("refusal", len(CANARIES))
    assert bound["text"].startswith("A rise of over")


def test_it_claims_nothing_for_an_acknowledged_canary(dedrift):
    watch(dedrift, 8, on("faq-1", expect={"refuses": False}))
    feed(
        dedrift,
        range(9, 13),
        lambda r: (on("faq-1", expect={"refuses": False})(r), refuses("faq-1")(r)),
    )
    check(dedrift, "fixed", code=2)
    dedrift("incident", "ack", "INC-1")
    assert check(dedrift, "fixed")["rules_out"]["points"] is None


def test_a_published_model_gets_no_figure(dedrift):
    configure('[anytime]\nrate_model = "twosample"')
    watch(dedrift, 12, passing(1))
    assert check(dedrift)["rules_out"]["points"] is None
