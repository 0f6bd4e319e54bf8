"""Any JSON service, streams, and providers by name. No live service is called."""

import json
import socket
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from dedrift import web
from dedrift.config.agent import OWN_ADDRESS, PROVIDERS
from tests.chat_server import Response, completion, events
from tests.running import RUN, configure, project, records

AWKWARD = 'Say "hi" {{messages}} {x} \\n \\1\n\tcafé \u2028 $HOME'
FIND = {"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}


def test_a_canary_reaches_the_service_unchanged(dedrift, service):
    body = {"query": {"words": "{{text}}"}, "history": "{{messages}}", "say": ["Q: {{ text }}!", 1]}
    agent = {"url": service.url + "/ask/?v=1&v=2", "body": body, "answer": "data.0.reply"}
    configure([{"id": "a", "input": AWKWARD}], agent=agent)
    service.respond = lambda request: {"data": [{"reply": AWKWARD}], "tool_calls": ["find"]}
    dedrift(*RUN)
    (request,) = service.requests
    assert request.path == "/v1/ask/?v=1&v=2"
    assert request.body == {
        "query": {"words": AWKWARD},
        "history": [{"role": "user", "content": AWKWARD}],
        "say": [f"Q: {AWKWARD}!", 1],
    }
    (record,) = records(dedrift)
    assert (record["output"], record["tool_calls"]) == ({"text": AWKWARD}, [{"name": "find"}])


def test_a_wrong_answer_path_is_named_and_its_replies_are_not_paid_for_again(dedrift, service):
    service.respond = lambda request: {"data": {"reply": request.body["text"] + "!"}}
    project(canaries=30, url=service.url, answer="data.text")
    error = dedrift(*RUN, code=1).err
    assert "nothing is at 'data.text'" in error and '{"data": {"reply": "q' in error
    assert not records(dedrift)
    project(canaries=30, url=service.url, answer="data.reply")
    dedrift(*RUN)
    assert [r["output"]["text"] for r in records(dedrift)] == [f"q{n}!" for n in range(30)]
    assert len(service.requests) == 30


@pytest.mark.parametrize(
    ("reply", "answer", "expected"),
    [
        (b"Plain words.", None, {"output": {"text": "Plain words."}}),
        ({"text": "Hi", "steps": 2}, None, {"output": {"text": "Hi"}, "steps": 2}),
        ({"reply": ""}, "reply", {"output": {"text": ""}}),
        (
            completion("Hi"),
            "choices.0.message.content",
            {"output": {"text": "Hi"}, "tokens_out": 3},
        ),
        (completion(None, "content_filter"), "choices.0.message.content", {"refusal": True}),
        ({"reply": "", "error": "index is down"}, "reply", {"output": None, "retries": 1}),
        (Response(b"busy", 503), "reply", {"errors": ["HTTP 503: busy"], "retries": 1}),
        (b"<!DOCTYPE html><p>Log in", None, {"output": None}),
    ],
)
def test_what_a_service_replies(dedrift, service, reply, answer, expected):
    project(canaries=1, url=service.url, retries=1, **({"answer": answer} if answer else {}))
    service.respond = lambda request: completion() | {"reply": "Hi"}
    dedrift(*RUN)  # an unexplained failure is an outage only once the agent has worked
    service.respond = lambda request: reply
    dedrift(*RUN, code=None)
    assert {key: records(dedrift)[1].get(key) for key in expected} == expected


FOUND = {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "find"}}]}
SAID = {"role": "assistant", "content": "Hi", "model": "m-2", "usage": {"input_tokens": 9}}
ABOUT = {"model": "m-2", "usage": {"prompt_tokens": 9}, "toolCalls": ["find"]}


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ({"reply": "Hi", "model": "m-2", "tokens_in": 9, "tool_calls": ["find"]}, "reply"),
        ({"reply": "Hi", "metadata": ABOUT, "cost": "free", "messages": [1]}, "reply"),
        ({"data": [{"reply": "Hi", **ABOUT}], "model": "gateway"}, "data.0.reply"),
        ({"messages": [FOUND, {"role": "user"}, FOUND, SAID]}, "messages.-1.content"),
        (events({"token": "H"}, {"token": "i"}, ABOUT), "token"),
    ],
)
def test_what_a_service_says_beside_its_answer_is_kept(dedrift, service, reply, answer):
    project(canaries=1, url=service.url, answer=answer)
    service.respond = lambda request: reply
    dedrift(*RUN)
    (record,) = records(dedrift)
    assert (record["output"], record["tool_calls"]) == ({"text": "Hi"}, [{"name": "find"}])
    assert (record["config"]["served_model"], record["tokens_in"]) == ("m-2", 9)


def test_a_reply_of_unknown_shape_gets_a_warning_that_names_the_setting(dedrift, service):
    project(url=service.url)
    service.respond = lambda request: {"reply": "Hi", "took": 3}
    assert "agent.answer" in dedrift(*RUN).err


def chunk(reason=None, **delta):
    return {"id": "a", "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


def fragment(**function):
    return chunk(tool_calls=[{"index": 0, "function": function}])


def block(kind, index, **more):
    return {"type": f"content_block_{kind}", "index": index, **more}


def candidate(part, **more):
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, **more}]}


ITEM = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "output_text", "text": "Hé llo"}],
}
STARTED = {"output_tokens": 1, "cache_read_input_tokens": 0}
STREAMS = {
    "chat": events(
        *(chunk(content="Hé"), chunk(content=" llo"), fragment(name="find", arguments='{"n"')),
        *(fragment(arguments=": 1}"), chunk("tool_calls")),
        *({"choices": [], "usage": {"completion_tokens": 3}}, "[DONE]"),
    ),
    "anthropic": events(
        {"type": "message_start", "message": {"role": "assistant", "usage": STARTED}},
        block("start", 0, content_block={"type": "text", "text": ""}),
        *(block("delta", 0, delta={"text": text}) for text in ("Hé", " llo")),
        block("delta", 0, delta={"citation": {"cited_text": "Hé"}}),
        block("start", 1, content_block={"type": "tool_use", "name": "find", "input": {}}),
        *(block("delta", 1, delta={"partial_json": text}) for text in ('{"n"', ": 1}")),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use"},
            "usage": {"output_tokens": 3},
        },
        {"type": "message_stop"},
    ),
    "responses": events(
        {"type": "response.output_text.delta", "delta": "Hé"},
        {"type": "response.completed", "response": {"status": "completed", "output": [ITEM]}},
    ),
    "gemini": events(candidate({"text": "Hé"}), candidate({"text": " llo"}, finishReason="STOP")),
    "ollama": Response(
        b'{"model": "m", "response": "H\\u00e9", "done": false}\n'
        b'{"model": "m", "response": " llo", "done": true}\n',
        headers={"Content-Type": "application/x-ndjson"},
    ),
    "words": events("Hé", " llo", "[DONE]"),
    "pieces": events({"token": "Hé"}, {"token": " llo"}, {"done": True}),
    "snapshots": events({"text": "H"}, {"text": "Hé"}, {"text": "Hé llo"}),
}
BROKEN = {
    "cut-off": events(chunk(content="Hé")),
    "failed": events(chunk(content="Hé"), {"error": {"message": "Overloaded"}}, "[DONE]"),
}


def test_streams_are_joined_and_one_that_breaks_is_an_error(dedrift, service):
    replies = STREAMS | BROKEN
    configure([{"id": n, "input": n} for n in replies], agent={"url": service.url, "retries": 1})
    service.respond = lambda request: replies[request.body["text"]]
    dedrift(*RUN)
    found = {record["canary_id"]: record for record in records(dedrift)}
    assert {n: found[n].get("output") for n in STREAMS} == {n: {"text": "Hé llo"} for n in STREAMS}
    assert found["chat"]["tool_calls"] == [{"name": "find", "arguments": '{"n": 1}'}]
    assert found["anthropic"]["tool_calls"] == [{"name": "find", "arguments": {"n": 1}}]
    assert found["chat"]["tokens_out"] == found["anthropic"]["tokens_out"] == 3
    assert (found["anthropic"]["tokens_cached"], found["anthropic"]["sources"]) == (0, 1)
    assert all("errors" in found[name] and found[name]["retries"] == 1 for name in BROKEN)


def test_the_answer_path_picks_each_piece_of_a_stream(dedrift, service):
    project(canaries=1, url=service.url, answer="d.t")
    service.respond = lambda request: events({"d": {"t": "ha"}}, {"ping": 1}, {"d": {"t": "ha"}})
    dedrift(*RUN)
    assert records(dedrift)[0]["output"] == {"text": "haha"}


@pytest.mark.parametrize(
    ("provider", "path", "variable", "header"),
    [
        ("openai", "/v1", "OPENAI_API_KEY", ("authorization", "Bearer k3y")),
        ("azure", "/openai/v1", "AZURE_OPENAI_API_KEY", ("api-key", "k3y")),
        ("anthropic", "/v1", "ANTHROPIC_API_KEY", ("authorization", "Bearer k3y")),
        ("gemini", "/v1beta/openai", "GEMINI_API_KEY", ("authorization", "Bearer k3y")),
        ("openrouter", "/api/v1", "OPENROUTER_API_KEY", ("authorization", "Bearer k3y")),
        ("ollama", "/v1", "UNUSED", ("authorization", None)),
        ("vllm", "/v1", "UNUSED", ("authorization", None)),
    ],
)
def test_a_provider_gets_its_own_route_and_key(
    dedrift, service, monkeypatch, provider, path, variable, header
):
    monkeypatch.setenv(variable, "k3y")
    own = urlsplit(PROVIDERS[provider][0] or OWN_ADDRESS[provider]).path
    base_url = service.url.removesuffix("/v1") + own
    project(canaries=1, provider=provider, model="m", base_url=base_url)
    dedrift(*RUN)
    (request,) = service.requests
    assert (request.path, request.body["model"]) == (f"{path}/chat/completions", "m")
    assert request.headers.get(header[0]) == header[1]


def test_bedrock_is_spoken_to_in_converse(dedrift, service, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "k3y")
    agent = {"provider": "bedrock", "base_url": service.url.removesuffix("/v1"), "tools": [FIND]}
    agent |= {"model": "amazon.nova-lite-v1:0", "system_prompt": "Be brief."}
    configure([{"id": "a", "input": "Where?", "tool_results": {"find": "Ghent"}}], agent=agent)

    def respond(request):
        if len(service.requests) == 1:
            return Response({"message": "Slow"}, 400, {"x-amzn-ErrorType": "ThrottlingException"})
        use = {"toolUse": {"toolUseId": "t1", "name": "find", "input": {"n": 1}}}
        content = use if len(request.body["messages"]) == 1 else {"text": "In Ghent."}
        return {"output": {"message": {"role": "assistant", "content": [content]}}}

    service.respond = respond
    dedrift(*RUN)
    last = service.requests[-1]
    assert last.path == "/model/amazon.nova-lite-v1%3A0/converse"
    assert last.headers["authorization"] == "Bearer k3y"
    use = {"toolUseId": "t1", "name": "find", "input": {"n": 1}}
    result = {"toolUseId": "t1", "content": [{"text": "Ghent"}]}
    assert last.body == {
        "system": [{"text": "Be brief."}],
        "messages": [
            {"role": "user", "content": [{"text": "Where?"}]},
            {"role": "assistant", "content": [{"toolUse": use}]},
            {"role": "user", "content": [{"toolResult": result}]},
        ],
        "toolConfig": {
            "tools": [{"toolSpec": {"name": "find", "inputSchema": {"json": {"type": "object"}}}}]
        },
    }
    assert records(dedrift)[0]["output"] == {"text": "In Ghent."}


@pytest.mark.parametrize(
    ("header", "warns"),
    [({"cf-aig-cache-status": "HIT"}, True), ({"X-Cache": "Miss from cloudfront"}, False)],
)
def test_a_gateways_cache_header_counts_as_a_replay(dedrift, service, header, warns):
    project(base_url=service.url, model="m")
    service.respond = lambda request: Response(completion(), headers=header)
    assert ("2 of 2 answers replayed" in dedrift(*RUN).err) == warns


def test_a_spent_quota_is_not_retried_and_the_next_check_says_so(dedrift, service):
    project(canaries=10, base_url=service.url, model="m")
    dedrift(*RUN, "--cycles", 4)
    dedrift("baseline", "set", "--first", 3)
    service.respond = lambda request: Response({"error": {"message": "50 requests per day"}}, 429)
    dedrift(*RUN, "--candidate", "new", code=1)
    dedrift("check")
    dedrift(*RUN, code=1)
    assert max(service.asked.values()) <= 6 and len(records(dedrift)) == 40
    assert "50 requests per day" in dedrift("check", code=3).out
    service.respond = lambda request: completion()
    dedrift(*RUN)
    dedrift("check")


@pytest.mark.parametrize("way", ["endpoint", "service"])
def test_init_writes_a_config_that_runs(dedrift, service, way):
    body = json.dumps({"q": "{{text}}", "user": {"id": 1}})
    options = {
        "endpoint": ("--base-url", service.url, "--model", "m"),
        "service": ("--url", service.url, "--body", body, "--answer", "choices.0.message"),
    }
    configure([{"id": "a", "input": "Hi"}])
    Path("dedrift.toml").unlink()
    dedrift("init", *options[way])
    assert "7 calls, 0 failed" in dedrift(*RUN).out
    assert "exists" in dedrift("init", *options[way], code=1).err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "http://127.0.0.1/", "body": {"q": "{{txt}}"}}, "Did you mean 'text'"),
        ({"url": "http://127.0.0.1/", "body": {"q": "{text}"}}, "never holds the canary"),
        ({"callable": "a:b", "answer": "reply"}, "url is not set"),
        ({"provider": "azure", "model": "m"}, "needs base_url"),
        ({"base_url": "http://127.0.0.1/v1/responses"}, 'set api = "responses"'),
        ({"callable": "a:b", "api": "responses"}, "only to an endpoint"),
        ({"provider": "opnai"}, "Did you mean 'openai'"),
    ],
)
def test_a_mistake_in_the_settings_is_named(dedrift, settings, message):
    project(**settings)
    assert message in dedrift(*RUN, code=1).err


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_reply_that_trickles_meets_the_deadline(start):
    done = threading.Event()

    def trickle(listener):
        with suppress(OSError), listener.accept()[0] as peer:
            peer.sendall(start)
            while not done.wait(0.01):
                peer.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(TimeoutError):
        threading.Thread(target=trickle, args=(listener,), daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        web.post(url, {}, 0.2, lambda response: b"".join(response.chunks))
    done.set()
