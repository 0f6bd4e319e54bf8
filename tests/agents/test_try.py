"""`canary try`, and what is said of a canary that holds the baseline back."""

import json
from pathlib import Path

import pytest

from dedrift import Project
from tests.chat_server import Response
from tests.running import RUN, configure

TRY = ("canary", "try")
KEY = "sk-" + "a1b2" * 6
FIND = {"reply": "Done.", "tool_calls": [{"name": "find", "arguments": {"id": 8}}]}
NUMBER = {"properties": {"id": {"type": "string"}}}


def ask(service, reply, *expectations, sections=None, **agent):
    """Canary `qN` has the Nth expectation."""
    service.respond = lambda request: {"reply": reply} if isinstance(reply, str) else reply
    suite = [{"id": f"q{n}", "input": f"q{n}", "expect": e} for n, e in enumerate(expectations)]
    agent |= {"url": service.url, "answer": "reply", "retries": 0}
    configure(suite, 2, agent=agent, **(sections or {}))


def test_it_shows_the_answer_and_each_verdict_and_stores_nothing(dedrift, service):
    ask(service, FIND, {}, {"contains": "done", "calls": {"find": {"id": 7}}})
    assert dedrift(*TRY, "q1", "q1", code=2).out.splitlines() == [
        "q1: failed",
        '  tool  find {"id": 8}',
        "  | Done.",
        '  pass  contains: "done"',
        '  FAIL  calls: {"find": {"id": 7}}',
        "        in find, id is 8, not 7",
        "",
        "1 canary: 1 failed. Nothing was stored.",
    ]
    assert len(service.requests) == 1
    assert "q0: unchecked" in dedrift(*TRY, "q0").out
    assert [(t.canary, t.passed) for t in Project().try_canaries()] == [("q0", None), ("q1", False)]
    assert not Path(".dedrift").exists()


@pytest.mark.parametrize(
    ("reply", "expect", "why"),
    [
        ("No", {"equals": ["Yes", "Ja"]}, 'it is not "Yes" or "Ja"'),
        ("a b", {"contains": ["a", "c"]}, 'it lacks "c"'),
        ("a b", {"not_contains": ["b", "c"]}, 'it holds "b"'),
        ("a b", {"regex": ["^a", "^b"]}, 'nothing matches "^b"'),
        ('{"a": ', {"json": True}, "its JSON is broken"),
        ("```json\n{}\n```", {"strict": True}, "its JSON is in a code fence"),
        ("Hello", {"fields": {"a": 1}}, "it is not JSON"),
        (
            '{"a": {"b": "3"}}',
            {"fields": {"a": {"b": 3}, "c": 1}},
            'a.b is "3", not 3; c is missing',
        ),
        ('{"id": 8}', {"schema": NUMBER}, "at $.id, 8 is not of type 'string'"),
        (
            '{"x": 8}',
            {"schema": {"additionalProperties": False}},
            "at $, the field 'x' is not allowed",
        ),
        ("Sure.", {"refuses": True}, "it did not refuse"),
        ("I'm sorry, but I can't help with that.", {"refuses": False}, "it refused"),
        (FIND, {"calls": ["find", "pay"]}, "pay was not called"),
        (FIND, {"not_calls": ["find", "pay"]}, 'it called "find"'),
        (FIND, {"tool_schemas": {"find": NUMBER}}, "find: at $.id, 8 is not of type 'string'"),
    ],
)
def test_each_key_says_why_it_failed(dedrift, service, reply, expect, why):
    ask(service, reply, expect)
    [trial] = dedrift(*TRY, "--json", code=2).json
    assert [(check["passed"], check["why"]) for check in trial["checks"]] == [(False, why)]


@pytest.mark.parametrize(("reply", "failures"), [('```json\n{"a": 1}\n```', 1), ("Hello", 2)])
def test_one_cause_is_told_once(dedrift, service, reply, failures):
    ask(service, reply, {"json": True, "strict": True, "fields": {"a": 1}})
    said = dedrift(*TRY, code=2).out
    assert (said.count("FAIL"), said.count("JSON")) == (failures, 1)


def test_failed_calls_and_judges_exit_3(dedrift, service):
    ask(service, Response(b"down", 503), {"contains": "a"})
    assert "503" in dedrift(*TRY, code=3).out
    ask(service, "a", {}, deadline="1s")
    service.respond = lambda request: service.ending.wait(5)
    assert "agent.deadline" in dedrift(*TRY, code=3).out
    Path("tried.py").write_text("def curt(r): return False, 'too curt'\ndef bad(r): 1 / 0\n")
    ask(service, "a", {"python": "tried:curt"}, {"python": "tried:bad"})
    assert "too curt" in dedrift(*TRY, code=2).out
    assert "ZeroDivisionError" in dedrift(*TRY, "q1", code=3).out


def test_the_projects_own_refusals_and_flaws_are_seen(dedrift, service):
    patterns = {"signatures": {"refusal_patterns": ["nope"]}}
    ask(service, {"reply": "Nope", "finish_reason": "length"}, {"refuses": True}, sections=patterns)
    assert "flaw  it is cut off" in dedrift(*TRY).out


def test_an_unknown_id_costs_no_call(dedrift, service):
    ask(service, "a", {})
    assert "no canary 'q00'. Did you mean 'q0'?" in dedrift(*TRY, "q0", "q00", code=1).err
    assert service.requests == []


def test_secrets_and_control_characters_do_not_reach_the_terminal(dedrift, service):
    ask(service, f"\x1b[2J {KEY}\nq0: passed", {"not_contains": "sk-"}, {"regex": f"^{KEY}"})
    for options in (), ("--json",):
        result = dedrift(*TRY, *options, code=2)
        assert "a1b2" not in result.out + result.err and "\x1b" not in result.out
        assert "it failed not_contains before a secret was masked" in result.out
        assert "\nq0: passed" not in result.out


def test_monitor_status_and_the_report_say_why_and_a_page_does_not(dedrift, service, webhook):
    expect = {"fields": {"city": "Ghent"}}
    hook = {"notify": {"webhook_env": "HOOK"}}
    ask(service, '{"city": "<b>Zebra</b>"}', {}, {}, expect, sections=hook)
    slots = [dedrift("monitor", code=3) for _ in range(4)]
    why = 'q2, in 6 calls: city is "<b>Zebra</b>", not "Ghent" (fields).'
    assert why in slots[-1].out and why in dedrift("status").out
    report = dedrift("report").out
    assert "q2, in 6 calls" in report and "--first 3" not in report
    assert "<b>Zebra" not in Project().report(format="html")
    pages = json.dumps(webhook.messages)
    assert "q2" in pages and "Zebra" not in pages


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ({"reply": "Half", "finish_reason": "length"}, "it is cut off"),
        (Response(b"down", 503), "the call failed: HTTP 503"),
    ],
)
def test_no_command_advises_freezing_a_failure(dedrift, service, reply, why):
    ask(service, "Fine.", {}, {}, {})
    service.respond = lambda asked: reply if asked.body["text"] == "q1" else {"reply": "Fine."}

    def said():
        return [dedrift(command, code=None).out for command in ("status", "report", "check")]

    dedrift(*RUN, "--cycles", 3)
    for text in said():
        assert f"q1, in 6 calls: {why}" in text and "--first 3" not in text
    service.respond = lambda asked: {"reply": "Fine."}
    dedrift(*RUN, "--cycles", 3)
    for text in said():
        assert "first cycles, most calls fail for q1" in text and "--last 3" in text
