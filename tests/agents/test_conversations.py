"""Turns, and the loop that answers tool calls."""

import json
from pathlib import Path

import pytest

from dedrift.run.cycles import run
from dedrift.run.request import RunRequest
from tests.chat_server import Response, completion, tool_call
from tests.running import RUN, configure, records

TRACK = {
    "id": "where",
    "input": "Where is order 1001?",
    "tool_results": {"verify": True, "track": {"city": "Ghent"}},
    "expect": {"calls": {"verify": None, "track": {"order": "1001"}}, "contains": "Ghent"},
}


def endpoint(service):
    return {"base_url": service.url, "model": "m"}


def shop(steps=("verify", "track"), order="1001"):
    def respond(request):
        results = [m["content"] for m in request.body["messages"] if m["role"] == "tool"]
        if "order" not in request.body["messages"][0]["content"]:
            return completion()
        if len(results) < len(steps):
            return tool_call(steps[len(results)], order=order, verbose=True)
        return completion(f"It is here: {results[-1]}")

    return respond


def test_each_call_is_answered_and_the_whole_path_is_recorded(dedrift, service):
    configure([TRACK], agent=endpoint(service))
    service.respond = shop(("verify", "guess", "track"))
    dedrift(*RUN)
    sent = service.requests[-1].body["messages"]
    assert [(m["tool_call_id"], m["content"]) for m in sent if m["role"] == "tool"] == [
        ("id-verify", "true"),
        ("id-guess", '{"error": "The tool guess is not available."}'),
        ("id-track", '{"city": "Ghent"}'),
    ]
    (record,) = records(dedrift)
    assert [call["name"] for call in record["tool_calls"]] == ["verify", "guess", "track"]
    assert (record["steps"], record["tokens_out"], record["messages"][:-1]) == (4, 12, sent)
    assert dedrift("signatures", "--json").json[0]["values"]["passed"] == 1
    Path("all.jsonl").write_text(dedrift("export").out)
    dedrift("log", "all.jsonl", "--project", "copy")
    assert records(dedrift, "--project", "copy") == [record]


@pytest.mark.parametrize("broken", [shop(steps=("track",)), shop(order="1010")])
def test_a_skipped_step_or_a_wrong_argument_is_named_within_three_cycles(dedrift, service, broken):
    others = [{"id": f"q{n}", "input": f"Hello {n}"} for n in range(2)]
    configure([TRACK, *others], 7, agent=endpoint(service))
    service.respond = shop()
    dedrift(*RUN, "--cycles", 3)
    dedrift("baseline", "set", "--first", 3)
    service.respond = broken
    dedrift(*RUN, "--cycles", 3)
    for mode in ("fixed", "anytime"):
        findings = dedrift("check", "--inference", mode, "--json", code=2).json["findings"]
        assert ("passed", "where") in {(f["signature"], f["canary"]) for f in findings}


def test_a_loop_that_never_ends_is_an_error_that_keeps_what_was_paid_for(dedrift, service):
    configure([TRACK], agent=endpoint(service) | {"max_steps": 4})
    service.respond = lambda request: tool_call("track")
    assert "no final answer in 4 steps" in dedrift(*RUN, code=1).err
    (record,) = records(dedrift)
    assert (len(service.requests), len(record["tool_calls"]), record["tokens_out"]) == (4, 4, 12)


def test_a_retry_repeats_only_the_step_that_failed(dedrift, service):
    configure([TRACK], agent=endpoint(service))
    works = shop()
    service.respond = lambda r: Response(b"", 503) if len(service.requests) == 2 else works(r)
    assert "1 retry" in dedrift(*RUN).out
    assert len(service.requests) == 4


def test_a_service_gets_each_turn_with_its_history_and_one_session(dedrift, service):
    body = {"say": "{{text}}", "before": "{{history}}", "thread": "{{session}}"}
    agent = {"url": service.url, "body": body, "answer": "reply", "concurrency": 1}
    configure([{"id": "a", "turns": ["A mug", "Order 1001"]}], 2, agent=agent)
    service.respond = lambda request: {"reply": request.body["say"] + "?"}
    dedrift(*RUN)
    first, second, third, _ = (request.body for request in service.requests)
    assert [m["content"] for m in second["before"]] == ["A mug", "A mug?"]
    assert first["thread"] == second["thread"] != third["thread"]
    assert records(dedrift)[0]["output"] == {"text": "Order 1001?"}


def test_a_function_is_looped_only_until_it_answers(dedrift):
    def agent(question):
        last = question["messages"][-1]
        if last["role"] == "user":
            return {"tool_calls": [{"name": "verify"}]}
        return {"text": json.dumps(question["tool_results"]), "tool_calls": ["track"]}

    configure([TRACK])
    list(run(Path(), RunRequest(agent=agent)))
    (record,) = records(dedrift)
    assert (record["tool_calls"], record["steps"]) == ([{"name": "verify"}, {"name": "track"}], 2)


@pytest.mark.parametrize(
    ("canary", "message"),
    [
        ({"turns": ["a"], "input": "b"}, "in place of `input`"),
        ({"turns": "a"}, "must list what the user says"),
        ({"input": "a", "tool_results": ["b"]}, "must map tools to results"),
        ({"input": "a", "expect": {"calls": {"find": "7"}}}, "some of their arguments"),
        ({"input": "a", "expect": {"python": "polite"}}, "MODULE:FUNCTION"),
        ({"input": "a", "expect": {"python": "absent:polite"}}, "no module 'absent'"),
        ({"input": "a", "expect": {"rubric": "Polite."}}, "has no judge"),
    ],
)
def test_a_mistake_in_a_canary_is_named_before_any_call(dedrift, service, canary, message):
    configure([{"id": "a", **canary}], agent=endpoint(service))
    assert message in dedrift(*RUN, code=1).err
    assert not service.requests
