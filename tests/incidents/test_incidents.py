import pytest

from tests.histories import (
    CANARIES,
    MODES,
    OUTAGE,
    both,
    check,
    configure,
    feed,
    on,
    onboard,
    refuses,
    states,
)

pytestmark = pytest.mark.parametrize("mode", MODES)
BROKEN = refuses("faq-1")


@pytest.fixture
def opened(dedrift, mode):
    onboard(dedrift)
    feed(dedrift, [9, 10, 11], BROKEN)
    assert states(check(dedrift, mode, code=2)) == {"INC-1": "open"}


def run(dedrift, mode, numbers, change=None):
    """Checks after each cycle, as cron does. Returns the results."""
    return [feed(dedrift, n, change) and check(dedrift, mode, code=None) for n in numbers]


def test_an_incident_keeps_its_id_until_it_resolves(dedrift, mode, opened):
    for result in run(dedrift, mode, range(12, 50), BROKEN):
        assert states(result) == {"INC-1": "open"}
    assert run(dedrift, mode, range(50, 55))[-1]["verdict"] == "ok"
    (listed,) = dedrift("incident", "list", "--json").json
    assert (listed["state"], listed["onset"], listed["canaries"]) == ("resolved", "c009", ["faq-1"])
    assert "suggests a change at the provider" in listed["text"]


def test_ack_stops_the_paging_until_something_new_appears(dedrift, mode, opened):
    dedrift("incident", "ack", "INC-1")
    for result in run(dedrift, mode, range(12, 20), BROKEN):
        assert (result["verdict"], states(result)) == ("ok", {"INC-1": "acknowledged"})
    assert "INC-1 [acknowledged]" in dedrift("check", "--inference", mode).out
    result = run(dedrift, mode, range(20, 23), both(BROKEN, refuses("orders-2")))[-1]
    assert (result["verdict"], states(result)) == (
        "drift",
        {"INC-1": "acknowledged", "INC-2": "open"},
    )
    result = run(dedrift, mode, range(23, 29), refuses("orders-2"))[-1]
    assert states(result) == {"INC-2": "open"}


@pytest.mark.parametrize("seen_by_both", [True, False])
def test_an_ack_and_its_undoing_hold_in_both_modes(dedrift, mode, opened, seen_by_both):
    for other in MODES * seen_by_both:
        check(dedrift, other, code=2)
    dedrift("incident", "ack", "INC-1")
    assert [check(dedrift, other)["verdict"] for other in MODES] == ["ok", "ok"]
    dedrift("incident", "undo", "INC-1")
    assert [check(dedrift, other, code=2)["verdict"] for other in MODES] == ["drift", "drift"]


def test_an_acknowledged_change_that_gets_much_worse_pages_again(dedrift, mode):
    def slower(factor):
        return lambda record: record.update(latency_ms=record["latency_ms"] * factor)

    onboard(dedrift, 20)
    assert run(dedrift, mode, range(21, 29), slower(3))[-1]["verdict"] == "drift"
    dedrift("incident", "ack", "1")
    assert run(dedrift, mode, [29], slower(3))[-1]["verdict"] == "ok"
    assert run(dedrift, mode, range(30, 38), slower(40))[-1]["verdict"] == "drift"


def test_accept_takes_effect_at_once_in_both_modes_and_only_for_what_it_touches(
    dedrift, mode, opened
):
    for other in MODES:
        check(dedrift, other, code=2)
    dedrift("incident", "accept", "INC-1", "--reason", "new policy")
    assert check(dedrift, "anytime")["epoch"] == 1
    check(dedrift, "fixed")
    for other in MODES:
        assert {r["verdict"] for r in run(dedrift, other, range(12, 18), BROKEN)} == {"ok"}
    result = run(dedrift, mode, range(18, 22))[-1]
    assert ("refusal", "faq-1", "down") in {
        (found["signature"], found["canary"], found["direction"]) for found in result["findings"]
    }


def test_accept_leaves_another_incident_open(dedrift, mode, opened):
    run(dedrift, mode, range(12, 16), BROKEN)
    wrong = both(BROKEN, on("orders-1", tool_calls=[{"name": "wipe"}]))
    run(dedrift, mode, range(16, 19), wrong)
    dedrift("incident", "accept", "INC-1", "--reason", "new policy")
    for result in [check(dedrift, mode, code=2), *run(dedrift, mode, range(19, 25), wrong)]:
        assert states(result) == {"INC-2": "open"}


@pytest.mark.parametrize("action", ["ack", "accept"])
def test_both_are_recorded_and_reversible(dedrift, mode, opened, action):
    dedrift("incident", action, "INC-1", "--reason", "we meant it", "--by", "ops")
    check(dedrift, mode)
    dedrift("incident", "undo", "INC-1")
    assert states(check(dedrift, mode, code=2)) == {"INC-1": "open"}
    assert states(run(dedrift, mode, range(12, 18), BROKEN)[-1]) == {"INC-1": "open"}
    first, second = dedrift("incident", "list", "--json").json[0]["actions"]
    assert (first["kind"], first["by"], first["reason"]) == (action, "ops", "we meant it")
    assert second["kind"] == f"undo {action}"


def test_a_new_epoch_does_not_close_an_incident_but_recovery_does(dedrift, mode, opened):
    configure("[anytime]\nalpha = 0.001")
    assert states(check(dedrift, mode, code=2)) == {"INC-1": "open"}
    assert states(run(dedrift, mode, [12], BROKEN)[-1]) == {"INC-1": "open"}
    assert run(dedrift, mode, range(13, 19))[-1]["verdict"] == "ok"


def test_a_new_baseline_of_the_changed_cycles_ends_the_incident(dedrift, mode, opened):
    dedrift("baseline", "set", "--last", 3)
    assert "refusal rose" in dedrift("incident", "list").out
    if mode == "anytime":
        assert (
            "next check closes" in dedrift("incident", "accept", "1", "--reason", "x", code=1).err
        )
    assert check(dedrift, mode, code=3)["findings"] == []
    assert run(dedrift, mode, [12], BROKEN)[-1]["verdict"] == "ok"


def test_an_outage_does_not_resolve_an_incident(dedrift, mode, opened):
    results = run(dedrift, mode, range(12, 15), BROKEN) + run(dedrift, mode, range(15, 20), OUTAGE)
    results += run(dedrift, mode, range(20, 25), BROKEN)
    assert {states(result)["INC-1"] for result in results} == {"open"}
    assert states(results[-1]) == {"INC-1": "open"}


def test_a_canary_that_is_absent_has_not_recovered(dedrift, mode, opened):
    configure("[anytime]\nalpha = 0.01")  # a suite that is edited opens an epoch too
    check(dedrift, mode, code=2)
    others = {name: family for name, family in CANARIES.items() if name != "faq-1"}
    for number in range(12, 17):
        feed(dedrift, number, canaries=others)
        check(dedrift, mode, code=2)


def test_old_healthy_cycles_that_arrive_late_are_no_recovery(dedrift, mode, opened):
    feed(dedrift, range(20, 23), BROKEN)
    check(dedrift, mode, code=2)
    feed(dedrift, range(12, 20))
    assert states(check(dedrift, mode, code=2)) == {"INC-1": "open"}


def test_an_old_ack_in_the_other_mode_does_not_silence_a_relapse(dedrift, mode, opened):
    (other,) = set(MODES) - {mode}
    dedrift("incident", "ack", "INC-1")
    feed(dedrift, range(12, 40))
    check(dedrift, other)
    assert run(dedrift, other, range(40, 43), BROKEN)[-1]["verdict"] == "drift"


def test_an_ack_does_not_cover_a_new_kind_of_wrong_answer(dedrift, mode, opened):
    dedrift("incident", "ack", "INC-1")
    run(dedrift, mode, range(12, 15), BROKEN)
    trace = on("faq-1", output="Traceback: the database is unavailable. " * 30)
    assert run(dedrift, mode, range(15, 19), trace)[-1]["verdict"] == "drift"


def test_mistakes_are_explained(dedrift, mode, opened):
    assert "no incident '7'" in dedrift("incident", "ack", "7", code=1).err
    assert "nothing to undo" in dedrift("incident", "undo", "1", code=1).err
    assert "--reason" in dedrift("incident", "accept", "1", code=1).err
