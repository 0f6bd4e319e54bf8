"""One table of reply shapes, read alike by every way in."""

import csv
import json
from pathlib import Path

import pytest

from dedrift.records.reading import Converter
from tests.chat_server import chat_server, completion
from tests.running import RUN, configure, records

HI, NO = "Open at nine.", "Not that one."
ANSWER = {"output_chars": len(HI), "refusal": 0, "had_error": 0, "tool_call_count": 0}
COUNTED = ANSWER | {"tokens_out": 3}
TOOL = ANSWER | {"tool_call_count": 1, "schema_ok": 1}
CUT = {"truncated": 1, "had_error": 0}
BLOCK = {"refusal": 1, "had_error": 0}
FAILURE = {"had_error": 1}

MESSAGE = {"role": "assistant", "content": HI}
ITEM = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": HI}]}
CALL_ITEM = {"type": "function_call", "name": "find", "arguments": "{}"}
USAGE = {"input_tokens": 9, "output_tokens": 3}
TEXT, USE = {"type": "text", "text": HI}, {"type": "tool_use", "name": "find", "input": {}}
AI = {"type": "ai", "content": HI, "usage_metadata": USAGE}
ASIDE = ITEM | {"phase": "commentary", "content": [{"type": "output_text", "text": "Wait."}]}
SEARCH = {"type": "web_search_call", "id": "ws_1", "action": {"query": "hours", "sources": [1]}}
FUNCTION = {"function": {"name": "find", "arguments": {}}}


def responses(*output, status="completed", **more):
    said = {"object": "response", "status": status, "output": list(output), "error": None}
    return said | {"text": {"format": {"type": "text"}}, "usage": USAGE, **more}


def anthropic(*content, reason="end_turn"):
    said = {"type": "message", "role": "assistant", "content": list(content)}
    return said | {"stop_reason": reason, "usage": USAGE}


def gemini(*parts, reason="STOP"):
    candidate = {"finishReason": reason} | ({"content": {"parts": list(parts)}} if parts else {})
    return {"candidates": [candidate], "usageMetadata": {"candidatesTokenCount": 3}}


def converse(*content, reason="end_turn"):
    message = {"role": "assistant", "content": list(content)}
    return {"output": {"message": message}, "stopReason": reason, "usage": {"outputTokens": 3}}


def batch(status, body):
    return {"custom_id": "a", "response": {"status_code": status, "body": body}, "error": None}


SHAPES = {
    "chat": (completion(HI), COUNTED),
    "chat-parts": (
        completion([{"type": "text", "text": t} for t in ("Open ", "at nine.")]),
        ANSWER,
    ),
    "chat-function": (completion(HI, "function_call", function_call=CALL_ITEM), TOOL),
    "chat-legacy": ({"choices": [{"text": HI, "finish_reason": "stop"}]}, ANSWER),
    "chat-length": (completion(None, "length"), CUT),
    "chat-refusal-part": (completion([{"type": "refusal", "refusal": NO}]), BLOCK),
    "chat-filter": (completion(None, "content_filter: PROHIBITED_CONTENT"), BLOCK),
    "chat-safety": (completion(None, "SAFETY"), BLOCK),
    "chat-refusal": (completion(None, "refusal"), BLOCK),
    "chat-sensitive": (completion("", "sensitive"), BLOCK),
    "chat-network": (completion("Open", "network_error"), FAILURE),
    "chat-overload": (completion("Open", "insufficient_system_resource"), FAILURE),
    "chat-null": (completion(None), FAILURE),
    "chat-no-choices": ({"id": "a", "object": "chat.completion", "choices": []}, FAILURE),
    "error": ({"error": {"code": 502, "message": "Provider returned error"}}, FAILURE),
    "moderation": ({"error": {"code": 403, "message": "m requires moderation"}}, BLOCK),
    "invalid-prompt": ({"error": {"code": "invalid_prompt", "message": "No."}}, BLOCK),
    "responses": (responses({"type": "reasoning", "summary": []}, ITEM), COUNTED),
    "responses-tool": (responses(ITEM, CALL_ITEM), TOOL),
    "responses-items": ([ITEM, CALL_ITEM], TOOL),
    "responses-commentary": (responses(ASIDE, ITEM | {"phase": "final_answer"}), COUNTED),
    "responses-commentary-items": ([ASIDE, SEARCH, ITEM], ANSWER | {"tool_call_count": 1}),
    "responses-misaligned": (
        responses(status="failed", error={"code": "misalignment_policy_violation"}),
        BLOCK,
    ),
    "responses-cut": (
        responses(status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
        CUT,
    ),
    "responses-failed": (responses(status="failed", error={"code": "server_error"}), FAILURE),
    "anthropic": (anthropic({"type": "thinking", "thinking": "Hm."}, TEXT), COUNTED),
    "anthropic-tool": (anthropic(TEXT, USE, reason="tool_use"), TOOL),
    "anthropic-paused": (anthropic(TEXT, reason="pause_turn"), FAILURE),
    "anthropic-off-schema": (anthropic(TEXT, reason="schema_enforcement_failed"), FAILURE),
    "anthropic-refusal": (anthropic(reason="refusal"), BLOCK),
    "anthropic-error": ({"type": "error", "error": {"message": "Overloaded"}}, FAILURE),
    "gemini": (gemini({"text": "Hm.", "thought": True}, {"text": HI}), COUNTED),
    "gemini-tool": (gemini({"text": HI}, {"functionCall": {"name": "find", "args": {}}}), TOOL),
    "gemini-cut": (gemini(reason="MAX_TOKENS"), CUT),
    "gemini-safety": (gemini(reason="SAFETY"), BLOCK),
    "gemini-escalated": (gemini(reason="ESCALATION"), BLOCK),
    "gemini-prompt": ({"promptFeedback": {"blockReason": "OTHER"}}, BLOCK),
    "gemini-garbled": (gemini(reason="MALFORMED_FUNCTION_CALL"), FAILURE),
    "gemini-other": (gemini(reason="OTHER"), FAILURE),
    "converse": (converse({"reasoningContent": {}}, {"text": HI}), COUNTED),
    "converse-tool": (converse({"text": HI}, {"toolUse": {"name": "find", "input": {}}}), TOOL),
    "converse-cited": (converse({"citationsContent": {"content": [{"text": HI}]}}), COUNTED),
    "converse-guardrail": (converse({"text": NO}, reason="guardrail_intervened"), BLOCK),
    "ollama": ({"model": "m", "message": MESSAGE, "done": True, "eval_count": 3}, COUNTED),
    "ollama-tool": ({"message": MESSAGE | {"tool_calls": [FUNCTION]}, "done": True}, TOOL),
    "ollama-generate": ({"model": "m", "response": HI, "done": True}, ANSWER),
    "langchain": (AI, COUNTED),
    "langchain-tool": (AI | {"tool_calls": [{"name": "find", "args": {}}]}, TOOL),
    "langchain-dict": ({"type": "ai", "data": AI}, COUNTED),
    "langchain-dumpd": ({"lc": 1, "id": ["langchain", "AIMessage"], "kwargs": AI}, COUNTED),
    "langchain-filter": (AI | {"response_metadata": {"finish_reason": "content_filter"}}, BLOCK),
    "langchain-list": ([{"type": "human", "content": "When?"}, AI], COUNTED),
    "message": (MESSAGE, ANSWER),
    "messages": ([{"role": "user", "content": "When?"}, MESSAGE], ANSWER),
    "parts": ([TEXT, USE], TOOL),
    "otel": ({"role": "assistant", "parts": [{"type": "text", "content": HI}]}, ANSWER),
    "batch": (batch(200, completion(HI)), COUNTED),
    "batch-500": (batch(500, {"error": {"message": "boom"}}), FAILURE),
    "batch-0": (batch(0, {}), FAILURE),
    "batch-filter": (batch(400, {"error": {"code": "content_filter"}}), BLOCK),
    "batch-anthropic": (
        {"custom_id": "a", "result": {"type": "succeeded", "message": anthropic(TEXT)}},
        COUNTED,
    ),
    "batch-expired": ({"custom_id": "a", "result": {"type": "expired"}}, FAILURE),
    "batch-gemini": ({"key": "a", "response": gemini({"text": HI})}, COUNTED),
    "batch-bedrock": ({"recordId": "a", "modelOutput": anthropic(TEXT)}, COUNTED),
}
ROWS = [
    {"cycle_id": "c", "canary_id": name, "output": reply} for name, (reply, _) in SHAPES.items()
]


def signatures(dedrift):
    rows = dedrift("signatures", "--by", "canary", "--json").json
    timing = ("latency_ms", "retries")
    return {r["canary"]: {k: v for k, v in r["values"].items() if k not in timing} for r in rows}


def through_jsonl(dedrift):
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    dedrift("log", "in.jsonl")


def through_csv(dedrift):
    with Path("in.csv").open("w", newline="") as file:
        cells = [["c", row["canary_id"], json.dumps(row["output"])] for row in ROWS]
        csv.writer(file).writerows([["cycle_id", "canary_id", "output"], *cells])
    dedrift("log", "in.csv")


def through_promptfoo(dedrift):
    results = [
        {
            "promptIdx": 0,
            "provider": {"id": "mock"},
            "testCase": {"description": name, "vars": {"q": name}},
            "response": {"output": reply},
        }
        for name, (reply, _) in SHAPES.items()
    ]
    run = {"version": 3, "timestamp": "2026-03-01T00:00:00Z", "prompts": [], "results": results}
    Path("in.json").write_text(json.dumps({"evalId": "e", "results": run}))
    dedrift("log", "in.json")


def run_with(dedrift, **agent):
    configure([{"id": name, "input": name} for name in SHAPES], agent={"retries": 0, **agent})
    dedrift(*RUN)


def through_an_endpoint(dedrift):
    with chat_server(lambda request: SHAPES[request.body["messages"][0]["content"]][0]) as server:
        run_with(dedrift, base_url=server.url, model="m")


def through_a_service(dedrift):
    with chat_server(lambda request: SHAPES[request.body["text"]][0]) as server:
        run_with(dedrift, url=server.url)


def through_a_function(dedrift):
    table = {name: reply for name, (reply, _) in SHAPES.items()}
    Path("shapes.py").write_text(f"answer = lambda question: {table!r}[question['text']]")
    run_with(dedrift, callable="shapes:answer")


def through_a_command(dedrift):
    for name, (reply, _) in SHAPES.items():
        Path(name).write_text(json.dumps(reply))
    run_with(dedrift, command=["sh", "-c", """IFS='"' read -r _ _ _ name _; cat "$name" """])


def test_every_way_in_gives_the_same_signatures(dedrift, tmp_path, monkeypatch):
    ways = {name: way for name, way in globals().items() if name.startswith("through_")}
    found = {}
    for name, way in ways.items():
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        way(dedrift)
        found[name] = signatures(dedrift)
    logged = found["through_jsonl"]
    for shape, (_, wanted) in SHAPES.items():
        assert {key: logged[shape].get(key) for key in wanted} == wanted, shape
        for way in ways:
            assert found[way][shape] == logged[shape], (way, shape)


def read(output, **more):
    return Converter().record({"cycle_id": "c", "canary_id": "k", "output": output, **more})


OWN_JSON = [
    {"city": "Paris"},
    {"question": "Colour?", "choices": [{"text": "Red"}]},
    {"question": "Colour?", "choices": []},
    {"candidates": [{"name": "Ada", "content": "A good fit"}]},
    {"role": "admin", "content": "Ada"},
    {"type": "ai", "score": 1},
    {"message": "Done", "error": None},
    {"response": "Yes", "done": True},
    {"model": "Corolla", "id": 7},
    {"status_code": 404, "body": "Not found", "explanation": "The page is gone"},
    [{"type": "car", "text": "Red"}],
    [{"type": "phone_call", "id": 1, "status": "completed"}],
    [{"text": "Ada", "label": "PERSON"}],
    [1, 2],
]


@pytest.mark.parametrize("answer", OWN_JSON, ids=json.dumps)
def test_an_agents_own_json_is_its_answer(answer):
    converter = Converter()
    for output in (answer, json.dumps(answer)):
        record = converter.record({"cycle_id": "c", "canary_id": "k", "output": output})
        assert json.loads(record["output"]["text"]) == answer and "errors" not in record
    assert converter.notes() == []


@pytest.mark.parametrize(
    "answer", [MESSAGE, [MESSAGE], [TEXT], {"error": {"message": "No city"}}, {"choices": []}]
)
def test_a_canary_that_asks_for_json_keeps_even_json_that_looks_like_a_reply(answer):
    text = json.dumps(answer)
    assert read(text, expect={"json": True})["output"] == {"text": text}
    assert read(json.dumps(completion(text)), expect={"json": True})["output"] == {"text": text}


def test_an_answer_is_unwrapped_once_even_after_an_export():
    record = read(completion(json.dumps(MESSAGE)))
    assert record["output"] == {"text": json.dumps(MESSAGE)}
    assert Converter().record(record) == record


@pytest.mark.parametrize(
    "envelope",
    [
        *({"result": HI, "usage": USAGE}, [{"generated_text": HI}], {"data": completion(HI)}),
        json.dumps(completion(HI))[:-40],
        f"content='{HI}' additional_kwargs={{}}",
    ],
    ids=["usage", "list", "nested", "cut off", "printed"],
)
def test_an_envelope_of_unknown_shape_gets_a_warning(dedrift, envelope):
    Path("in.jsonl").write_text(json.dumps({"cycle_id": 1, "canary_id": 1, "output": envelope}))
    assert "unknown shape" in dedrift("log", "in.jsonl").err


def test_a_batch_rows_status_counts_whatever_is_mapped(dedrift):
    bodies = [
        (500, {"error": {"message": "boom"}}),
        (0, {}),
        (200, {"choices": []}),
        (200, completion("Op", "error")),
    ]
    rows = [batch(*body) | {"cycle_id": 1, "custom_id": n} for n, body in enumerate(bodies)]
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    dedrift("log", "in.jsonl", "--map", "canary_id=custom_id", "--map", "output=response.body")
    assert [("errors" in r, "output" in r) for r in records(dedrift)] == [(True, False)] * 4


def test_a_logged_block_is_a_refusal_and_a_logged_finish_reason_may_be_an_error():
    blocked = read(None, error="Error code: 400 - {'error': {'code': 'content_filter'}}")
    assert blocked["refusal"] and "errors" not in blocked
    assert "errors" in read("Open at", finish_reason="network_error")
