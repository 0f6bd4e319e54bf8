"""One run of one agent, as each convention spells it and each backend wraps it."""

import json
import tracemalloc
from pathlib import Path
from random import Random

import pytest

from dedrift.errors import DedriftError
from dedrift.importers.source import ImportOptions, Source
from dedrift.importers.traces import reader
from dedrift.times import iso
from tests.histories import write

START = 1_772_000_000
ASKED, ANSWER, ARGUMENTS, RESULT = "Where is 7?", "In Ghent.", '{"order": 7}', '{"city": "Ghent"}'
RUN = {
    "ts": START,
    "input": ASKED,
    "output": {"text": ANSWER},
    "messages": [{"role": "tool", "name": "track", "content": {"city": "Ghent"}}],
    "latency_ms": 4000,
    "tokens_in": 20,
    "tokens_out": 6,
    "steps": 2,
    "model": "m",
}


def span(name, parent, start, end, attributes, trace="t1", **more):
    times = {"start_time": (START + start) * 10**9, "end_time": (START + end) * 10**9}
    ids = {"trace_id": trace, "span_id": name, "parent_span_id": parent}
    return {**ids, "name": name.rstrip("12"), **times, "attributes": attributes, **more}


def tree(agent, first, tool, second, trace="t1", at=0):
    spans = [
        span("chat1", "agent", at, at + 1, first, trace),
        span("track", "agent", at + 1, at + 2, tool, trace),
        span("chat2", "agent", at + 2, at + 4, second, trace),
        span("GET", "agent", at + 2, at + 3, {"http.method": "GET"}, trace, status={"code": 2}),
        span("agent", None, at, at + 4, agent, trace),
    ]
    return [each for each in spans if each["attributes"]]


def current(trace="t1", at=0, asked=ASKED):
    def says(role, **part):
        return {"role": role, "parts": [part]}

    user = says("user", type="text", content=asked)
    call = says("assistant", type="tool_call", name="track", arguments={"order": 7})
    chat = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.input.messages": json.dumps([says("system", type="text", content="Help."), user]),
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.output_tokens": 3,
    }
    tool = {"name": "track", "call.arguments": ARGUMENTS, "call.result": RESULT}
    return tree(
        {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 20},
        chat | {"gen_ai.output.messages": json.dumps([call])},
        {"gen_ai.operation.name": "execute_tool"}
        | {f"gen_ai.tool.{k}": v for k, v in tool.items()},
        chat
        | {"gen_ai.output.messages": json.dumps([says("assistant", type="text", content=ANSWER)])},
        trace,
        at,
    )


def numbered():
    """With no span for the tool, and a framework's span around one of the client's."""
    chat = {"gen_ai.request.model": "m", "gen_ai.prompt.0.role": "user"}
    chat |= {"gen_ai.prompt.0.content": ASKED, "gen_ai.completion.0.role": "assistant"}
    chat |= {"gen_ai.usage.prompt_tokens": 10, "gen_ai.usage.completion_tokens": 3}
    call = "gen_ai.completion.0.tool_calls.0."
    told = {"gen_ai.prompt.1.role": "tool", "gen_ai.prompt.1.content": RESULT}
    first = chat | {call + "name": "track", call + "arguments": ARGUMENTS}
    inner = span("client", "chat2", 2, 4, chat | told | {"gen_ai.completion.0.content": ANSWER})
    return [*tree({"traceloop.span.kind": "workflow"}, first, {}, chat), inner]


def in_events():
    chat = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}
    chat |= {"gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 3}
    spans = tree({"gen_ai.operation.name": "invoke_agent"}, chat, {}, chat)
    user = ("gen_ai.user.message", {"content": ASKED})
    call = {"tool_calls": [{"function": {"name": "track", "arguments": ARGUMENTS}}]}
    told = ("gen_ai.tool.message", {"content": RESULT})
    for each, message, before in (spans[0], call, []), (spans[1], {"content": ANSWER}, [told]):
        events = [user, *before, ("gen_ai.choice", {"message": json.dumps(message)})]
        each["events"] = [{"name": name, "attributes": body} for name, body in events]
    return spans


def openinference():
    kind = "openinference.span.kind"
    chat = {kind: "LLM", "llm.model_name": "m"}
    chat |= {"llm.token_count.prompt": 10, "llm.token_count.completion": 3}
    chat |= {"llm.input_messages.0.message.role": "user"}
    chat |= {"llm.input_messages.0.message.content": f"Context: ... Question: {ASKED}"}
    said = {"llm.output_messages.0.message.role": "assistant"}
    state = {"input.value": json.dumps({"input": ASKED, "history": []})}
    state["output.value"] = json.dumps({"input": ASKED, "output": ANSWER})
    tool = {kind: "TOOL", "tool.name": "track", "input.value": ARGUMENTS, "output.value": RESULT}
    last = chat | said | {"llm.output_messages.0.message.content": ANSWER}
    judge = [span("judge", "agent", 3, 4, {kind: "EVALUATOR"}), span("j", "judge", 3, 4, chat)]
    return tree({kind: "CHAIN"} | state, chat, tool, last) + judge


def pairs(attributes):
    def typed(value):
        return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}

    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def otlp_span(given):
    return {
        "traceId": given["trace_id"],
        "spanId": given["span_id"],
        "parentSpanId": given["parent_span_id"] or "",
        "name": given["name"],
        "startTimeUnixNano": str(given["start_time"]),
        "endTimeUnixNano": str(given["end_time"]),
        "attributes": pairs(given["attributes"]),
        "events": [e | {"attributes": pairs(e["attributes"])} for e in given.get("events", [])],
        "status": given.get("status", {}),
    }


def otlp(spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(map(otlp_span, spans))}]}]}


def tempo(spans):
    scope = {"spans": list(map(otlp_span, spans))}
    return [{"batches": [{"resource": {}, "instrumentationLibrarySpans": [scope]}]}]


def jaeger(spans):
    def tags(attributes):
        return [{"key": key, "value": value} for key, value in attributes.items()]

    converted = [
        {"traceID": "t1", "spanID": s["span_id"], "operationName": s["name"]}
        | {"references": [{"spanID": s["parent_span_id"]}], "tags": tags(s["attributes"])}
        | {
            "startTime": s["start_time"] // 1000,
            "duration": (s["end_time"] - s["start_time"]) // 1000,
        }
        | {
            "logs": [
                {"fields": tags({"event": e["name"]} | e["attributes"])}
                for e in s.get("events", [])
            ]
        }
        for s in spans
    ]
    return [{"data": [{"traceID": "t1", "spans": converted}]}]


def console(spans):
    return "\n".join(
        json.dumps(
            {
                "context": {"trace_id": "t1", "span_id": s["span_id"]},
                "parent_id": s["parent_span_id"],
            }
            | {key: iso(s[key] / 1e9) for key in ("start_time", "end_time")}
            | {key: s.get(key) for key in ("name", "attributes", "events")},
            indent=2,
        )
        for s in spans
    )


CONTAINERS = {
    "lines": lambda spans: spans,
    "list": lambda spans: [spans],
    "otlp": lambda spans: [otlp(spans)],
    "collector": lambda spans: [otlp([each]) for each in spans],
    "large": lambda spans: [otlp([*spans, span("GET", None, 0, 1, {"a": "x" * 99_999}, "t2")])],
    "tempo": tempo,
    "jaeger": jaeger,
    "console": console,
}


def assert_is_the_run(record):
    assert {key: record.get(key) for key in RUN} == RUN
    [call] = record["tool_calls"]
    assert call["name"] == "track" and call["arguments"] in (ARGUMENTS, {"order": 7})
    assert "errors" not in record


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("convention", [current, numbered, in_events, openinference])
def test_one_run_is_one_record(read, convention, container):
    [record] = records = read(CONTAINERS[container](convention()))
    assert_is_the_run(record)
    assert not records.notes


@pytest.mark.parametrize("download", [False, True])
def test_langfuse(read, download):
    def observation(name, kind, start, end, **more):
        times = {"startTime": iso(START + start), "endTime": iso(START + end)}
        return {"id": name, "traceId": "t1", "type": kind, "name": name, **times, **more}

    usage = {"model": "m", "usageDetails": {"input": 6, "input_cached_tokens": 4, "output": 3}}
    observations = [
        observation("first", "GENERATION", 0, 1, **usage),
        observation("track", "TOOL", 1, 2, input=ARGUMENTS, output=RESULT),
        observation("second", "GENERATION", 2, 4, output=ANSWER, **usage),
    ]
    trace = {"id": "t1", "timestamp": iso(START), "latency": 4, "observations": observations}
    trace |= {"input": json.dumps(ASKED), "output": json.dumps(ANSWER)}
    trace["scores"] = [{"name": "helpful", "value": 0.5}]
    [record] = read([{"trace": trace, "observations": observations} if download else trace])
    assert_is_the_run(record)
    assert record["metrics"] == {"helpful": 0.5}


def test_runs_are_told_apart_and_a_pause_begins_a_cycle(dedrift):
    spans = current("a") + current("b", 60) + current("c", 3600, "Where is 8?")
    path = write(sorted(spans, key=lambda each: each["name"]))
    assert "3 records into 2 cycles" in dedrift("log", path).out
    records = [json.loads(line) for line in dedrift("export").out.splitlines()]
    assert [(r["canary_id"][:10], r["repetition"]) for r in records] == [
        *(("where-is-7", 1), ("where-is-7", 2), ("where-is-8", 1))
    ]
    assert "0 records" in dedrift("log", path).out
    assert "into 1 cycle" in dedrift("log", path, "--cycle", "all", "--project", "other").out


def test_one_trace_may_hold_several_runs_of_one_agent(read):
    def run(number):
        given = {"gen_ai.operation.name": "invoke_agent", "input.value": f"Question {number}"}
        return span(f"agent{number}", "main", number, number + 1, given | {"output.value": "Yes"})

    records = read([span("main", None, 0, 9, {"host": "a"}), run(1), run(2)])
    assert [record["input"] for record in records] == ["Question 1", "Question 2"]


def test_the_agent_may_name_its_canary_and_cycle(read):
    spans = current()
    spans[-1]["attributes"] |= {"dedrift.canary_id": "k", "dedrift.cycle_id": "c", "team": "ops"}
    [record] = read(spans, family="attributes.team")
    assert (record["canary_id"], record["cycle_id"], record["family"]) == ("k", "c", "ops")


def test_a_failed_call_of_the_model_is_an_error_but_a_failed_tool_is_not(read):
    spans = current()
    spans[1]["status"] = {"code": "ERROR", "description": "no such order"}
    assert "errors" not in read(spans)[0]
    del spans[2]["attributes"]["gen_ai.output.messages"]
    spans[2]["status"] = {"code": "STATUS_CODE_ERROR", "message": "503"}
    [record] = read(spans)
    assert record["errors"] == ["503"] and "output" not in record


def test_a_run_that_is_still_going_is_no_blank_answer(read):
    records = read(current("a") + current("b")[:2])
    assert len(records) == 1 and "1 of 2 as unfinished" in records.notes


def test_a_trace_without_content_says_how_to_turn_it_on(read):
    bare = [span("chat", None, 0, 1, {"gen_ai.operation.name": "chat"}, "t2")]
    with pytest.raises(DedriftError, match="OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"):
        read([otlp(bare)])
    assert "left out 1 of 2" in read([otlp(bare + current())]).notes
    with pytest.raises(DedriftError, match="no span of a model or an agent"):
        read([otlp([span("GET", None, 0, 1, {"http.method": "GET"})])])


def test_rows_that_only_mention_a_trace_stay_plain_rows(read):
    row = {"run": 1, "test": "k", "trace_id": "t", "span_id": "s", "attributes": {}, "said": "Hi"}
    [record] = read([row], cycle_id="run", canary_id="test", output="said")
    assert record["output"] == {"text": "Hi"}
    assert read([{"cycle_id": 1, "canary_id": "k"} | row])[0]["canary_id"] == "k"


def test_broken_files_are_named(read, monkeypatch):
    with pytest.raises(DedriftError, match="cut short"):
        read(json.dumps(otlp(current()))[:-40])
    with pytest.raises(DedriftError, match="line 1: a span is malformed: 'soon'"):
        read([current()[0] | {"start_time": "soon"}])
    monkeypatch.setattr(reader, "MOST_SPANS", 4)
    with pytest.raises(DedriftError, match="t1 is past the limit of 4 spans"):
        read(current())


def test_memory_does_not_hold_the_file(tmp_path):
    spans = [each for n in range(200) for each in current(f"t{n}", n, "words " * 2000)]
    path = Path(write([otlp(spans)], tmp_path / "large.json"))
    tracemalloc.start()
    try:
        assert sum(1 for _ in Source(str(path), ImportOptions())) == 200
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 2


@pytest.mark.parametrize(
    ("name", "asked", "answer", "tools", "tokens"),
    [
        ("langfuse", "what's your name", "I’m the Langfuse", 0, (1115, 101)),
        ("openinference-otlp", "what was meta's", "Meta Platforms", 0, (629, 19)),
        ("openinference-smolagents", "What is the population", "The population", 2, (6256, 163)),
        ("openllmetry-jaeger", "get me all", "To help you", 0, (1822, 43)),
        ("openllmetry-tempo", "list all helm", "There are two", 1, (4648, 129)),
        ("otel-openai-agents", "Look up the stock", "The current stock", 5, (1870, 253)),
        ("otel-pydantic-ai", "What's the weather", "The current weather", 1, (1251, 78)),
    ],
)
def test_public_traces(read, data, name, asked, answer, tools, tokens):
    [record] = records = read(data / "traces" / f"{name}.json")
    assert record["input"].startswith(asked) and record["output"]["text"].startswith(answer)
    assert (len(record["tool_calls"]), (record["tokens_in"], record["tokens_out"])) == (
        tools,
        tokens,
    )
    assert not records.notes


def holders(value):
    if isinstance(value, (dict, list)):
        keys = list(value) if isinstance(value, dict) else range(len(value))
        for key in keys:
            yield value, key
            yield from holders(value[key])


ODD = [
    None,
    7,
    -1.5,
    True,
    "",
    "x",
    "[]",
    "{}",
    '[{"role": 1}]',
    '{"content": 1}',
    [],
    {},
    [[]],
    [{}],
    {"a": []},
]


def test_any_damage_gives_records_or_a_message(read):
    rng, outcomes = Random(0), set()
    for _ in range(300):
        convention = rng.choice([current, numbered, in_events, openinference])
        file = CONTAINERS[rng.choice(["list", "otlp", "jaeger"])](convention())
        for holder, key in rng.sample(list(holders(file[0])), 3):
            holder[key] = rng.choice(ODD)
        try:
            outcomes.add(bool(read(file)))
        except DedriftError:
            outcomes.add(False)
    assert outcomes == {True, False}
