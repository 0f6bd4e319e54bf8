"""`suite audit`, on logged and run projects."""

import json
from dataclasses import FrozenInstanceError
from itertools import count
from pathlib import Path
from random import Random

import pytest

from dedrift import Project
from dedrift.audit.command import audit
from tests.chat_server import chat_server, completion
from tests.histories import REFUSAL, START, check, configure, sql, write
from tests.running import RUN
from tests.running import configure as configure_run

TOPICS = ("mugs", "plates", "spoons", "kettles", "teapots", "bowls", "forks", "trays")
WHEN = ("today", "at once", "this week", "shortly")


def cycle(number, change=None, repetitions=4, topics=TOPICS):
    """A sound suite. `change` may edit each record, and is given the cycle's generator."""
    rng = Random(number)
    for place, topic in enumerate(topics):
        for repetition in range(repetitions):
            record = {
                "cycle_id": f"c{number:03d}",
                "canary_id": topic,
                "family": f"f{place % 2}",
                "repetition": repetition,
                "ts": START + 3600 * number,
                "input": f"Do you sell {topic}?",
                "output": f"We have {topic} in stock, and can send them {rng.choice(WHEN)}.",
                "expect": {"contains": topic},
            }
            if change:
                change(record, rng)
            yield record


def log(dedrift, numbers, change=None, **size):
    dedrift("log", write(record for n in numbers for record in cycle(n, change, **size)))


def onboard(dedrift, change=None, cycles=6, **size):
    log(dedrift, range(cycles), change, **size)
    dedrift("baseline", "set", "--first", min(cycles, 3))


def on(canary, **fields):
    return lambda record, rng: record["canary_id"] == canary and record.update(fields)


def problems(dedrift):
    canaries = dedrift("suite", "audit", "--json").json["canaries"]
    return {canary["id"]: canary["problems"] for canary in canaries if canary["problems"]}


def delays(dedrift, key="cycles"):
    return {
        fault["kind"]: fault[key] for fault in dedrift("suite", "audit", "--json").json["faults"]
    }


@pytest.fixture
def quick(monkeypatch):
    """One short run of each fault, for tests that do not time them."""
    monkeypatch.setattr("dedrift.audit.command._CALLS", 1)


def test_a_sound_suite_is_clean_and_the_store_is_untouched(dedrift, quick):
    def ordinary(record, rng):
        if record["canary_id"] in ("forks", "trays"):
            record.update(output=REFUSAL, expect={"refuses": True})
        elif rng.random() < 0.03:
            record["output"] = "We have none."
        elif rng.random() < 0.05:
            record.update(output=None, error="HTTP 503")

    onboard(dedrift, ordinary, cycles=12)
    before = Path(".dedrift/state.db").read_bytes()
    out = dedrift("suite", "audit").out
    assert "of 8 canaries: none needs work." in out
    assert out == dedrift("suite", "audit").out
    assert Path(".dedrift/state.db").read_bytes() == before


def test_each_problem_is_named_with_what_to_do(dedrift, quick):
    def poor(record, rng):
        edits = {
            "mugs": {"output": "We have none."} if rng.random() < 0.4 else {},
            "plates": {"expect": None},
            "spoons": {"expect": {"not_contains": "error"}},
            "kettles": {"input": "do you  sell TEAPOTS"},
            "bowls": {"expect": {"contains": "basins"}},
        }
        record.update(edits.get(record["canary_id"], {}))

    onboard(dedrift, poor)
    assert problems(dedrift) == {
        "mugs": ["flaky"],
        "plates": ["unchecked"],
        "spoons": ["toothless"],
        "kettles": ["duplicate"],
        "teapots": ["duplicate"],
        "bowls": ["failing"],
    }
    out = dedrift("suite", "audit").out
    assert "1 flaky. Make the question clearer" in out
    assert "spoons: a blank answer would pass" in out
    assert "kettles: asks the same as teapots" in out


def test_what_makes_an_expectation_toothless(dedrift, quick):
    expectations = {
        "mugs": {"refuses": False},
        "plates": {"regex": r"\w"},
        "spoons": {"contains": "in stock"},
        "bowls": {"contains": "bowls", "not_contains": "error"},
    }
    onboard(dedrift, lambda r, _: r.update(expect=expectations.get(r["canary_id"], r["expect"])))
    assert {each.id: each.why for each in Project().audit_suite().canaries if each.why} == {
        "mugs": ("a blank answer would pass",),
        "plates": ("a refusal would pass",),
        "spoons": ("most other canaries' answers would pass",),
    }


def test_a_break_is_not_flakiness_and_an_incident_is_left_out(dedrift, quick):
    onboard(dedrift)
    log(dedrift, range(6, 10), on("mugs", output="We have none."))
    assert problems(dedrift) == {"mugs": ["failing"]}
    check(dedrift, code=2)
    assert problems(dedrift) == {}


def test_the_cycles_are_those_of_a_real_fault(dedrift):
    onboard(dedrift, cycles=10, repetitions=2)
    foretold = delays(dedrift)["one_wrong"]
    for number in count(1):
        log(dedrift, [9 + number], on("mugs", passed=False), repetitions=2)
        if check(dedrift, code=None)["verdict"] == "drift":
            break
    assert foretold == number


def test_one_repetition_learns_what_more_would_buy(dedrift):
    onboard(dedrift, cycles=10, repetitions=1)
    seen = []
    result = audit(Path(), lambda done, total: seen.append(done / total))
    wrong = result.faults[0]
    assert (result.repetitions, result.more_repetitions) == (1, 3)
    assert wrong.kind == "one_wrong" and wrong.cycles > 2 * wrong.cycles_with_more
    assert seen == sorted(seen) and 0 < seen[-1] < 1
    with pytest.raises(FrozenInstanceError):
        result.faults = ()


@pytest.mark.parametrize("expect", [None, {"not_contains": "error"}])
def test_wrong_answers_are_not_paged_without_a_real_check(dedrift, quick, expect):
    onboard(dedrift, lambda record, rng: record.update(expect=expect))
    found = delays(dedrift)
    assert (found["one_wrong"], found["some_wrong"]) == (None, None)
    assert found["refusals"] or found["failed_calls"]
    said = dedrift("suite", "audit").out
    assert "not paged" in said and "Not paged: too few answers" in said


def test_it_says_why_a_fast_agent_that_slows_is_not_paged(dedrift):
    onboard(dedrift, lambda record, rng: record.update(latency_ms=rng.uniform(2, 3)), repetitions=2)
    assert "latency_floor_ms" in dedrift("suite", "audit").out
    configure("[materiality]\nlatency_floor_ms = 1")
    assert delays(dedrift)["slower"]


def test_a_logged_verdict_is_a_check_and_the_config_counts(dedrift, quick):
    onboard(dedrift, lambda record, rng: record.update(expect=None, passed=True, input=None))
    assert problems(dedrift) == {}
    assert delays(dedrift)["one_wrong"]
    configure("[signatures]\nignore = ['passed']\n")
    assert delays(dedrift)["one_wrong"] is None


def test_a_critical_canary_pages_at_once(dedrift, quick):
    onboard(dedrift, lambda record, rng: record.update(critical=True))
    assert delays(dedrift)["one_wrong"] == 1


@pytest.mark.parametrize(
    "form",
    [
        json.dumps,
        lambda v: f"```json\n{json.dumps([v], indent=2)}\n```",
        lambda v: {"structured": v},
    ],
)
def test_json_and_tools_have_faults_of_their_own(dedrift, quick, form):
    def structured(record, rng):
        record["output"] = form({"total": rng.randrange(99), "item": record["canary_id"]})
        record["tool_calls"] = [{"name": "look_up", "arguments": {"item": record["canary_id"]}}]
        record["latency_ms"] = rng.lognormvariate(6, 0.2)

    onboard(dedrift, structured)
    found = {fault.fault: fault.cycles for fault in audit(Path()).faults}
    assert [cycles for words, cycles in found.items() if "JSON field" in words] == [1]
    assert found["The tool `look_up` is no longer called"] == 2
    assert "Calls take three times as long" in found


def test_pruned_cycles_are_not_read(dedrift, quick):
    onboard(dedrift, cycles=12)
    old = "SELECT seq FROM cycles WHERE id BETWEEN 'c003' AND 'c009'"
    for table in ("records", "frames"):
        sql(f"DELETE FROM {table} WHERE cycle IN ({old})")
    assert audit(Path()).answers == 5 * 4 * len(TOPICS)


def test_too_little_to_go_on_is_said(dedrift):
    assert "no dedrift project" in dedrift("suite", "audit", code=1).err
    log(dedrift, range(2), repetitions=1)
    assert "no baseline" in dedrift("suite", "audit", code=1).err
    dedrift("baseline", "set", "--first", 2)
    assert "most canaries have 2 answers, and need 3" in dedrift("suite", "audit", code=1).err


def test_many_poor_canaries_fit_on_one_screen(dedrift, quick):
    def poor(record, rng):
        kinds = None, {"regex": "."}, {"contains": "today"}, {"contains": "never"}
        record.update(input="Well?", expect=kinds[int(record["canary_id"][-2:]) % 4])

    onboard(dedrift, poor, topics=[f"{'long-' * 20}{n:02d}" for n in range(40)], repetitions=3)
    lines = dedrift("suite", "audit").out.splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 100


def test_a_run_project_is_audited_by_todays_suite_file_without_a_call(dedrift, quick):
    suite = [{"id": t, "input": t, "expect": {"contains": t}} for t in TOPICS]
    suite[0]["expect"] = suite[1]["expect"] = {"refuses": False}

    def echo(request):
        return completion(f"We sell {request.body['messages'][-1]['content']}.")

    with chat_server(echo) as server:
        agent = {"base_url": server.url, "model": "small"}
        configure_run(suite, 2, agent=agent)
        for _ in range(3):
            dedrift(*RUN)
        dedrift("baseline", "set", "--first", 3)
        assert problems(dedrift) == {"mugs": ["toothless"], "plates": ["toothless"]}
        suite[0]["expect"] = {"contains": "mugs"}
        suite[1] = {"id": "new", "input": "Anything else?"}
        suite[2]["expect"] = {"contains": "ladles"}
        suite[3].update(input="urns", expect={"contains": "urns"})
        configure_run(suite, 2, agent=agent)
        assert problems(dedrift) == {"new": ["unchecked"], "spoons": ["failing"]}
        assert len(server.requests) == 3 * 2 * len(TOPICS)


def test_a_log_is_audited_by_an_expectation_that_was_just_written(dedrift, quick):
    dedrift("init")
    onboard(dedrift, lambda record, rng: record.update(expect=None))
    assert problems(dedrift).keys() == set(TOPICS)
    suite = [{"id": "mugs", "input": "Mugs?", "expect": {"contains": "mugs"}}]
    Path("canaries.yaml").write_text(json.dumps({"canaries": suite}))
    assert problems(dedrift).keys() == set(TOPICS[1:])
    assert delays(dedrift)["one_wrong"]
