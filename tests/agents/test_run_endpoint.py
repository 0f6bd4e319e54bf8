"""`canary run` against a chat endpoint on loopback."""

import json
import time
from base64 import b64encode
from email.utils import formatdate
from pathlib import Path

import pytest

from dedrift.agents.agent import MAX_REPLY_BYTES
from tests.chat_server import Response, chat_server, completion
from tests.running import RUN, project, records

KEY = "sk-test/0123456789abcdef"
TOOL = {"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}
CALL = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"n": 1}'}}


@pytest.fixture
def server(dedrift, monkeypatch):
    monkeypatch.setenv("TEST_CREDENTIAL", KEY)
    with chat_server() as server:
        server.configure = lambda **more: project(
            **{"base_url": server.url, "model": "small"} | more
        )
        server.configure()
        yield server


def only_q0(response):
    return lambda r: response if r.body["messages"][-1]["content"] == "q0" else completion()


def error(status, message, code=None, **headers):
    return Response({"error": {"message": message, "code": code}}, status, headers)


def test_the_request_is_as_configured_and_the_stack_is_recorded(dedrift, server):
    parameters = {"max_completion_tokens": 9, "top_k": 4, "extra": {"think": False}}
    Path("prompt.txt").write_text("Be brief.\n")
    server.configure(
        base_url=server.url + "?api-version=1",
        api_key_env="TEST_CREDENTIAL",
        headers={"X-Team": "shop"},
        system_prompt_file="prompt.txt",
        tools=[TOOL],
        parameters=parameters,
        tags={"release": "7"},
        canaries=1,
    )
    assert "1 call, 0 failed, 11 tokens in, 3 tokens out" in dedrift(*RUN).out
    (request,) = server.requests
    assert request.path == "/v1/chat/completions?api-version=1"
    assert (request.headers["authorization"], request.headers["x-team"]) == (
        f"Bearer {KEY}",
        "shop",
    )
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "q0"}]
    assert request.body == {"model": "small", "messages": messages, "tools": [TOOL], **parameters}
    (record,) = records(dedrift)
    assert (record["model"], record["output"]) == ("small", {"text": "Hello."})
    assert (record["tool_calls"], record["finish_reason"]) == ([], "stop")
    config = record["config"]
    assert (config["served_model"], config["system_fingerprint"]) == ("small-2026-01", "fp_1")
    assert (config["parameters"], config["tags"]) == (parameters, {"release": "7"})

    Path("prompt.txt").write_text("Be long.\n")
    dedrift(*RUN)
    later = records(dedrift)[1]["config"]
    assert [key for key in config if config[key] != later[key]] == ["prompt_hash"]


def test_ambient_openai_settings_are_not_sent(dedrift, server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: ambient")
    dedrift(*RUN)
    assert "authorization" not in server.requests[0].headers
    assert "ambient" not in json.dumps(server.requests[0].headers)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            completion(None, "tool_calls", tool_calls=[CALL]),
            {"output": None, "tool_calls": [{"name": "find", "arguments": '{"n": 1}'}]},
        ),
        (completion(None, refusal="No."), {"output": {"text": "No."}, "refusal": True}),
        (completion(None, "content_filter"), {"refusal": True}),
        (completion(None, "length"), {"output": {"text": ""}, "finish_reason": "length"}),
        (completion([{"type": "text", "text": "Hi"}]), {"output": {"text": "Hi"}}),
        (completion() | {"usage": None, "model": 7}, {"tokens_in": None, "refusal": None}),
        (
            completion() | {"usage": {"prompt_tokens": -1, "completion_tokens": 2}},
            {"tokens_out": 2},
        ),
        (error(400, "The response was filtered", "content_filter"), {"refusal": True}),
        (error(400, "flagged as potentially violating our usage policy"), {"refusal": True}),
    ],
)
def test_each_part_of_a_response_is_read_on_its_own(dedrift, server, body, expected):
    server.respond = only_q0(body)
    dedrift(*RUN)
    record = records(dedrift)[0]
    assert "errors" not in record
    assert {field: record.get(field) for field in expected} == expected


@pytest.mark.parametrize(
    ("response", "cause", "attempts"),
    [
        (error(429, "slow down"), "HTTP 429", 3),
        (error(500, "oops"), "HTTP 500", 3),
        (None, "ConnectionError", 3),
        (b"<html>Bad gateway</html>", "malformed response", 3),
        (b'{"choices": [{"mess', "malformed response", 3),
        (b"[" * 100_000, "malformed response", 3),
        ({"choices": []}, "malformed response", 3),
        ({"error": {"message": "overloaded"}}, "error in the reply", 3),
        (completion(None), "no answer", 1),
        (completion(None, tool_calls=[{"function": {}}]), "bad reply", 1),
        (error(400, "Unknown parameter: 'content_filter'."), "HTTP 400", 1),
        (error(429, "pay up", "insufficient_quota"), "HTTP 429", 1),
        (error(307, "moved", Location="/elsewhere"), "HTTP 307", 1),
        (b" " * (MAX_REPLY_BYTES + 1), "too large", 1),
        (Response(b" " * (MAX_REPLY_BYTES + 1), 500), "too large", 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_is_recorded_with_its_cause(dedrift, server, response, cause, attempts):
    server.configure(retries=2)
    server.respond = only_q0(response)
    assert f"1 x {cause}: " in dedrift(*RUN).out
    failed, answered = records(dedrift)
    assert server.asked == {"q0": attempts, "q1": 1}
    assert (failed["retries"], "output" in failed) == (attempts - 1, False)
    assert "errors" not in answered


def test_a_call_that_hangs_times_out_and_is_tried_again(dedrift, server):
    server.configure(canaries=1, timeout="1s")
    server.respond = lambda request: completion() if request.attempt > 1 else server.ending.wait()
    dedrift(*RUN)
    (record,) = records(dedrift)
    assert (record["retries"], record["output"]["text"]) == (1, "Hello.")


@pytest.mark.parametrize("spell", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_honoured_and_is_not_latency(dedrift, server, spell):
    server.configure(canaries=1)
    server.respond = lambda request: (
        completion() if request.attempt > 1 else error(429, "wait", **{"Retry-After": spell()})
    )
    assert "1 retry" in dedrift(*RUN).out
    first, second = server.requests
    assert second.at - first.at >= 1
    assert records(dedrift)[0]["latency_ms"] < 1000 * (time.monotonic() - second.at + 0.9)


def test_retry_after_beyond_the_deadline_is_not_waited_for(dedrift, server):
    server.respond = only_q0(error(429, "tomorrow", **{"Retry-After": "86400"}))
    assert "1 x HTTP 429" in dedrift(*RUN).out
    assert server.asked["q0"] == 1


def test_the_rate_limit_spaces_the_calls(dedrift, server):
    server.configure(canaries=5, calls_per_minute=600)
    start = time.monotonic()
    dedrift(*RUN)
    assert all(request.at - start >= 0.1 * n for n, request in enumerate(server.requests))


@pytest.mark.parametrize("status", [400, 401, 404])
def test_a_bad_key_or_model_stops_early_and_leaves_no_cycle(dedrift, server, status):
    dedrift(*RUN)
    server.configure(canaries=18, repetitions=7, concurrency=1)
    server.respond = lambda request: error(status, "not for you")
    result = dedrift(*RUN, code=1)
    assert f"HTTP {status}" in result.err and "not recorded" in result.err
    assert len(server.requests) == 2 + 8
    assert len(records(dedrift)) == 2


def test_a_real_outage_is_recorded(dedrift, server):
    server.configure(canaries=10, retries=0)
    dedrift(*RUN, "--cycles", 3)
    dedrift("baseline", "set", "--first", 3)
    server.respond = lambda request: error(503, "down")
    result = dedrift(*RUN, "--cycles", 2, code=1)
    assert "10 x HTTP 503" in result.out and "outage" in result.err
    assert len(records(dedrift)) == 40
    assert dedrift("check", code=None).code in (2, 3)


def test_no_connection_is_an_outage_only_at_a_url_that_has_worked(dedrift, server):
    server.respond = lambda request: None
    assert "setup" in dedrift(*RUN, code=1).err
    server.respond = lambda request: completion()
    dedrift(*RUN)
    server.respond = lambda request: None
    assert "outage" in dedrift(*RUN, code=1).err
    server.configure(base_url=server.url + "/typo")
    assert "setup" in dedrift(*RUN, code=1).err
    assert [record["cycle_id"] for record in records(dedrift)] == ["r00001"] * 2 + ["r00002"] * 2


@pytest.mark.parametrize("status", [200, 401, 500])
@pytest.mark.parametrize("way", ["key", "url", "header"])
def test_secrets_that_the_server_echoes_are_masked(dedrift, server, status, way):
    password = "p@ss-word-1"
    url = server.url.replace("//", "//me:p%40ss-word-1@") + "?token=query-secret"
    settings = {
        "key": {"api_key_env": "TEST_CREDENTIAL"},
        "url": {"base_url": url},
        "header": {"headers_env": {"X-Pass": "TEST_CREDENTIAL"}},
    }
    server.configure(retries=0, **settings[way])

    def echo(request):
        sent = f"{request.headers.get('authorization')} {request.headers.get('x-pass')}"
        text = f"{sent} {request.path} {password * (way == 'url')}"
        return Response(completion(text) if status == 200 else {"error": text}, status)

    server.respond = echo
    result = dedrift(*RUN, code=int(status != 200))
    everything = result.out + result.err + dedrift("export").out
    basic = b64encode(f"me:{password}".encode()).decode()
    assert "[secret]" in everything
    assert not [s for s in (KEY, "ss-word-1", basic, "query-secret") if s in everything]
    assert (server.requests[0].headers.get("authorization") == f"Basic {basic}") == (way == "url")


def test_a_key_that_is_unset_or_unsendable_is_named_before_any_call(dedrift, server, monkeypatch):
    server.configure(api_key_env="TEST_UNSET")
    assert "TEST_UNSET" in dedrift(*RUN, code=1).err
    monkeypatch.setenv("TEST_UNSET", "first-half\nsecond-half")
    message = dedrift(*RUN, code=1).err
    assert "line break" in message and "half" not in message
    assert not server.requests


def test_replayed_ids_warn_of_a_cache(dedrift, server):
    assert "answers replayed" not in dedrift(*RUN, "--cycles", 2).err
    server.respond = lambda request: completion() | {"id": request.body["messages"][0]["content"]}
    assert dedrift(*RUN).err == ""
    assert "2 of 2 answers replayed" in dedrift(*RUN).err
    server.configure(canaries=3, repetitions=2)
    assert "5 of 6 answers replayed" in dedrift(*RUN).err
