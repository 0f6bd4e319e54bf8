"""What instrumentations really write, in short: failures, pauses, layers, cuts and counts."""

import json

import pytest

from dedrift.times import iso
from tests.histories import sql, write
from tests.importers.test_traces import ANSWER, ARGUMENTS, ASKED, START, current, span

KIND, OPERATION = "openinference.span.kind", "gen_ai.operation.name"
TRACK = {"name": "track", "arguments": {"order": 7}}


@pytest.fixture
def log(dedrift):
    """Imports spans, and gives the records. `said` holds the diagnostics."""

    def log(spans, *options, code=0):
        log.said = dedrift("log", write(spans), *options, code=code).err
        return [] if code else list(map(json.loads, dedrift("export").out.splitlines()))

    return log


def failed(message, **thrown):
    event = {"name": "exception", "attributes": {f"exception.{k}": v for k, v in thrown.items()}}
    return {"status": {"code": 2, "message": message}, "events": [event]}


def message(role, text=None, **part):
    return {"role": role, "parts": [part or {"type": "text", "content": text}]}


def chat(answer=ANSWER, asked=ASKED, **more):
    said = [message("assistant", answer) if isinstance(answer, str) else answer]
    return {
        OPERATION: "chat",
        "gen_ai.input.messages": asked and json.dumps([message("user", asked)]),
        "gen_ai.output.messages": answer and json.dumps(said),
    } | {key.replace("__", "."): value for key, value in more.items()}


def calls(name="track"):
    return message("assistant", type="tool_call", name=name, arguments={"order": 7})


def alone(attributes, number=0, **more):
    return span("chat", None, number, number + 1, attributes, f"t{number}", **more)


def test_a_failed_run_is_kept_without_its_question(log):
    spans = [span("workflow", None, 0, 3, {KIND: "AGENT"})]
    spans += [span("response", "workflow", 1, 2, {KIND: "LLM"}, **failed("HTTP 400"))]
    [record] = log(spans)
    assert (record["canary_id"], record["errors"]) == ("workflow", ["HTTP 400"])
    assert "no whole question for 1 run, filed under 'workflow'" in log.said


def test_the_question_of_a_failed_run_may_be_in_the_agents_transcript(log):
    agent = {OPERATION: "invoke_agent"}
    agent["pydantic_ai.all_messages"] = json.dumps([message("user", ASKED)])
    [record] = log([span("agent", None, 0, 1, agent, **failed("HTTP 400"))])
    assert (record["input"], record["errors"]) == (ASKED, ["HTTP 400"])


@pytest.mark.parametrize("where", ["POST /ask", "shop", "track"])
def test_a_run_that_breaks_off_after_a_tool_call_has_failed(log, where):
    spans = [
        span("POST /ask", None, 0, 5, {}),
        span("workflow", "POST /ask", 0, 5, {KIND: "CHAIN"}),
        span("shop", "workflow", 0, 4, {KIND: "AGENT"}),
        span("chat", "shop", 0, 1, chat(calls())),
        span("track", "shop", 2, 3, {KIND: "TOOL"}),
    ]
    [record] = log([each | failed("boom") if each["name"] == where else each for each in spans])
    assert record["errors"] == ["boom"]


def test_a_request_that_fails_before_any_model_is_a_failed_run(log):
    spans = [span("POST /ask", None, 0, 2, {}), span("chat", "POST /ask", 0, 1, chat())]
    spans += [span("POST /ask", None, 3, 4, {}, "t2", **failed("no database"))]
    spans += [span("GET /health", None, 5, 6, {}, "t3", **failed("unwell"))]
    assert [record.get("errors") for record in log(spans)] == [None, ["no database"]]


def test_an_error_that_the_agent_returns_as_text_is_no_answer(log):
    agent = {KIND: "AGENT", "input.value": ASKED, "output.value": "boom"}
    spans = [span("shop", None, 0, 2, agent, **failed("run status: error"))]
    [record] = log([*spans, span("chat", "shop", 0, 1, chat(None), **failed("HTTP 500"))])
    assert record["errors"] == ["HTTP 500"] and "output" not in record


def test_failures_alone_are_not_imported_when_the_answers_cannot_be_read(log):
    log([alone(chat(None, None)), alone(chat(None, None), 1, **failed("boom"))], code=1)
    assert "would look like an outage" in log.said


def of_model(alias, number, served=None):
    names = {"gen_ai.request.model": alias, "gen_ai.response.model": served}
    if served:
        return alone(chat() | names, number)
    return alone(chat(None) | names, number, **failed(f"{alias} is down"))


def test_the_alias_of_a_failed_call_is_not_another_model(log):
    records = log([of_model("big", 0), of_model("big", 1, "big-2026")])
    assert [record.get("model") for record in records] == [None, "big-2026"]
    assert "Mixed" not in log.said


def test_choosing_a_model_keeps_its_failures(log):
    spans = [of_model("big", 0), of_model("big-mini", 1), of_model("prod", 2, "big-2026")]
    spans += [of_model("prod", 3), of_model("big-mini", 4, "big-mini-2026")]
    records = log(spans, "--where", "model=big-2026")
    assert [r.get("errors") for r in records] == [["big is down"], None, ["prod is down"]]


@pytest.mark.parametrize(
    "pause",
    [
        failed("GraphInterrupt((Interrupt(value='Approve?'),))"),
        failed("(Interrupt(value='Approve?', id='1'),)"),
        failed("Command(graph='billing')"),
        failed("billing", type="langgraph.errors.ParentCommand"),
        failed("", type="pydantic_ai.exceptions.ApprovalRequired"),
    ],
)
def test_a_pause_or_a_hand_over_is_no_failure(log, pause):
    spans = [span("graph", None, 0, 4, {KIND: "CHAIN"}, **pause)]
    spans += [span("chat", "graph", 0, 1, chat(calls()))]
    [record] = log([*spans, span("track", "graph", 2, 3, {KIND: "TOOL"}, **pause)])
    assert record["tool_calls"] == [TRACK] and not record.keys() & {"errors", "messages"}


@pytest.mark.parametrize("error", ["KeyboardInterrupt()", "InterruptedError", "Command failed"])
def test_other_interruptions_are_failures(log, error):
    assert log([alone(chat(None), **failed(error))])[0]["errors"] == [error]


def test_the_approvals_that_an_agent_waits_for_are_not_its_answer(log):
    waiting = json.dumps({"calls": [], "approvals": [{"tool_call_id": "c1"}]})
    agent = span("agent", None, 0, 2, {OPERATION: "invoke_agent", "final_result": waiting})
    [record] = log([agent, span("chat", "agent", 0, 1, chat(calls()))])
    assert (record["output"], record["tool_calls"]) == ({"text": ""}, [TRACK])


DECLINED = {"role": "assistant", "content": None, "refusal": "I must decline."}


@pytest.mark.parametrize(
    ("attributes", "text"),
    [
        (chat(message("assistant", type="refusal", content="I must decline.")), "I must decline."),
        (chat(None, gen_ai__response__finish_reasons=["refusal"]), None),
        (chat(None, llm__finish_reason="content_filter"), None),
        (
            chat(None, output__value=json.dumps({"choices": [{"message": DECLINED}]}))
            | {"llm.output_messages.0.message.role": "assistant"},
            "I must decline.",
        ),
    ],
)
def test_a_refusal_is_one_even_if_the_framework_raises_it(log, attributes, text):
    agent = span("agent", None, 0, 2, {KIND: "AGENT"}, **failed("Model refused"))
    [record] = log([agent, span("chat", "agent", 0, 1, attributes)])
    assert record["refusal"] and "errors" not in record
    assert record.get("output", {}).get("text") == text


@pytest.mark.parametrize(
    ("name", "written", "text"),
    [
        ("gen_ai.output.messages", "[]", ""),
        ("langfuse.observation.output", '{"role": "assistant", "content": null}', ""),
        ("ai.response.text", "[]", "[]"),
        ("ai.response.text", '{\n"a":1}', '{\n"a":1}'),
        ("ai.response.text", '{"city": "Gh', '{"city": "Gh'),
        ("output.value", "None", "None"),
    ],
)
def test_the_answer_is_what_the_model_wrote(log, name, written, text):
    assert log([alone(chat(None) | {name: written})])[0]["output"] == {"text": text}


def test_a_step_before_the_model_is_not_the_answer(log):
    search = {KIND: "RETRIEVER", "input.value": ASKED, "output.value": "Ten pages"}
    spans = [span("POST", None, 0, 4, {}), span("search", "POST", 0, 1, search)]
    assert log([*spans, span("chat", "POST", 2, 3, chat())])[0]["output"] == {"text": ANSWER}


USED = {"gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 3}


@pytest.mark.parametrize(("parent", "trace"), [("chat", "t1"), ("POST", "t1"), (None, "t2")])
@pytest.mark.parametrize("end", [{}, failed("HTTP 400")])
def test_a_call_that_two_layers_trace_counts_once(log, parent, trace, end):
    spans = [span("POST", None, 0, 9, {}), span("chat", "POST", 0, 4, chat() | USED, **end)]
    [record] = log([*spans, span("client", parent, 1, 3, {OPERATION: "chat"} | USED, trace, **end)])
    assert (record["steps"], record["tokens_in"], "errors" in record) == (1, 10, bool(end))


@pytest.mark.parametrize(("name", "tokens"), [("chat2", 3), ("summary", 4)])
def test_calls_at_the_same_time_count_each(log, name, tokens):
    other = span(name, "POST", 1, 3, chat() | USED | {"gen_ai.usage.output_tokens": tokens})
    spans = [span("POST", None, 0, 9, {}), span("chat1", "POST", 0, 4, chat() | USED), other]
    assert log(spans)[0]["steps"] == 2


def test_failures_of_other_questions_at_the_same_time_count_each(log):
    spans = [span("plan", None, 0, 4, chat(None), **failed("HTTP 500"))]
    spans += [span("sum", None, 1, 3, chat(None, "Sum it up."), "t2", **failed("HTTP 500"))]
    assert len(log(spans)) == 2


TOLD = {"type": "tool", "content": "Ghent", "tool_call_id": "c1"}


@pytest.mark.parametrize(
    ("name", "given", "gave"),
    [
        ("track", "7", {"type": "tool", "data": TOLD}),
        ("track", {"order": 7}, TOLD),
        (
            "track",
            {"input_str": "{'order': 7}", "inputs": {"order": 7}},
            {"output": {"lc": 1, "kwargs": TOLD}, "kwargs": {}},
        ),
        ("handoff to tracker", "shop", "Ghent"),
    ],
)
def test_a_tool_has_the_name_and_arguments_that_the_model_gave(log, name, given, gave):
    tool = {KIND: "TOOL", "input.value": json.dumps(given), "output.value": json.dumps(gave)}
    spans = [
        span("agent", None, 0, 6, {KIND: "AGENT"}),
        span("chat1", "agent", 0, 1, chat(calls())),
    ]
    [record] = log([*spans, span(name, "agent", 2, 3, tool), span("chat2", "agent", 4, 5, chat())])
    assert record["tool_calls"] == [TRACK]
    assert record["messages"] == [{"role": "tool", "name": "track", "content": "Ghent"}]


@pytest.mark.parametrize(("last", "names"), [("refund", ["refund"]), ("final_result", [])])
def test_a_tool_without_a_span_counts_unless_it_is_the_answer(log, last, names):
    spans = current()
    spans[2]["attributes"]["gen_ai.output.messages"] = json.dumps([calls(last)])
    assert [call["name"] for call in log(spans)[0]["tool_calls"]] == ["track", *names]


@pytest.mark.parametrize(
    ("kind", "output", "asked"),
    [
        ({"ai.operationId": "ai.streamText.doStream"}, "ai.response.toolCalls", "toolName input"),
        ({OPERATION: "call_llm"}, "gen_ai.output", "tool.name tool.args"),
    ],
)
def test_vercel_and_any_agent_list_tool_calls_in_their_own_way(log, kind, output, asked):
    listed = json.dumps([dict(zip(asked.split(), ("track", ARGUMENTS), strict=True))])
    [record] = log([alone(kind | {"input.value": ASKED, output: listed})])
    assert record["tool_calls"] == [{"name": "track", "arguments": ARGUMENTS}]
    assert record["output"] == {"text": ""}


def limited(attributes, most=150):
    return {key: value[:most] if type(value) is str else value for key, value in attributes.items()}


@pytest.mark.parametrize("more", [{}, {"final_result": "word " * 50}])
def test_an_answer_that_the_tracer_cut_is_left_out(log, more):
    [record] = log([alone(limited(chat("word " * 50) | more)), alone(chat(), 1)])
    assert record["output"] == {"text": ANSWER}
    assert "1 of 2 as cut" in log.said and "gen_ai.output.messages" in log.said
    assert "capture" not in log.said


def test_an_answer_that_says_it_was_cut_is_left_out(log):
    log([alone(chat(None, output__value="<truncated due to size exceeding limit>"))], code=1)
    assert "cut short, in output.value" in log.said


def test_cut_questions_do_not_become_one(log):
    spans = [
        alone(limited(chat(asked="Be brief. " * 30 + f"Question {n}", test=n)), n) for n in range(3)
    ]
    log(spans, code=1)
    assert "3 of 3 as cut" in log.said and "gen_ai.input.messages" in log.said
    records = log(spans, "--map", "canary_id=attributes.test")
    assert [(r["canary_id"], r.get("input")) for r in records] == [(n, None) for n in "012"]


def test_what_is_whole_is_read_beside_what_is_cut(log):
    said = [("system", "Be brief. " * 30), ("user", ASKED)]
    attributes = chat(asked=None, input__value=json.dumps({"messages": said}))
    for n, (role, text) in enumerate(said):
        attributes[f"llm.input_messages.{n}.message.role"] = role
        attributes[f"llm.input_messages.{n}.message.content"] = text
    assert log([alone(limited(attributes))])[0]["input"] == ASKED


def test_text_in_an_unknown_attribute_is_pointed_at(log):
    spans = [alone(chat(None, shop__reply=ANSWER))]
    log(spans, code=1)
    assert "If it is in shop.reply" in log.said and "capture" not in log.said
    [record] = log(spans, "--format", "traces", "--map", "output=attributes.shop.reply")
    assert record["output"] == {"text": ANSWER}


def test_hidden_text_is_no_blank_answer(log):
    said = {"llm.output_messages.0.message.role": "assistant"}
    said["llm.output_messages.0.message.content"] = "__REDACTED__"
    log([alone(chat(None) | said)], code=1)
    assert "OPENINFERENCE_HIDE_OUTPUTS" in log.said


def under(prefix, **counts):
    return {prefix + key.replace("__", "."): count for key, count in counts.items()}


WHOLE = {"tokens_in": 100, "tokens_cached": 90, "tokens_out": 30, "tokens_reasoning": 20}
APART = {"tokens_in": 100, "tokens_cached": 90, "tokens_out": 30, "tokens_apart": 94}
ANTHROPIC = {"input_tokens": 6, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 4}


def by_langfuse(usage, cost=0):
    details = {"usage_details": json.dumps(usage), "cost_details": json.dumps({"total": cost})}
    return under("langfuse.observation.", **details)


@pytest.mark.parametrize(
    ("attributes", "counts"),
    [
        (
            under("gen_ai.usage.", input_tokens=100, cache_read__input_tokens=90, output_tokens=30)
            | {"gen_ai.usage.reasoning.output_tokens": "20", "operation.cost": 0.5},
            WHOLE | {"cost": 0.5},
        ),
        (
            under("gen_ai.usage.", input_tokens=9, cache_read_input_tokens=0, input_cost=0.25)
            | {"gen_ai.usage.output_cost": 0.5},
            {"tokens_in": 9, "tokens_cached": 0, "cost": 0.75},
        ),
        (
            under("llm.token_count.", prompt=6, completion=30)
            | under("llm.token_count.prompt_details.", cache_read=90, cache_write=4),
            APART,
        ),
        (
            under("gen_ai.usage.", input_tokens=6, output_tokens=30)
            | {"ai.response.providerMetadata": json.dumps({"anthropic": {"usage": ANTHROPIC}})},
            APART,
        ),
        (
            by_langfuse(
                {"input": 10, "input_cache_read": 90, "output": 10, "output_reasoning": 20}
            ),
            WHOLE,
        ),
        (
            by_langfuse(
                {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 90}}
                | {"completion_tokens": 30, "completion_tokens_details": {"reasoning_tokens": 20}},
                0.5,
            ),
            WHOLE | {"cost": 0.5},
        ),
        (by_langfuse(ANTHROPIC), {"tokens_in": 100, "tokens_cached": 90}),
    ],
)
def test_tokens_and_cost(log, attributes, counts):
    [record] = log([alone(chat() | attributes)])
    assert {key: record[key] for key in record if key.startswith(("tokens", "cost"))} == counts


@pytest.mark.parametrize(
    "attributes",
    [
        {"metadata": '{"dedrift.canary_id": "k"}'},
        {"langfuse.trace.metadata.dedrift.canary_id": '"k"'},
        {"traceloop.association.properties.dedrift.canary_id": "k"},
        {"ai.telemetry.metadata.dedrift.canary_id": "k"},
    ],
)
def test_a_frameworks_metadata_may_name_the_canary(log, attributes):
    assert log([alone(chat() | attributes)])[0]["canary_id"] == "k"


def observation(name, parent, kind, second, **more):
    times = {"startTime": iso(START + second), "endTime": iso(START + second + 0.5)}
    ids = {"id": name, "traceId": "t", "parentObservationId": parent}
    return ids | {"type": kind, "name": name} | times | more


@pytest.mark.parametrize("snake_case", [False, True])
def test_langfuse_keeps_what_it_was_sent_in_metadata(log, snake_case):
    asks = {"role": "assistant", "tool_calls": [{"function": TRACK}]}
    sent = {"attributes": {"gen_ai.tool.name": "track", "gen_ai.tool.call.result": "Gh"}}
    named = {"attributes": {"dedrift.canary_id": "k"}, "canary_id": "other"}
    rows = [
        observation("shop", None, "AGENT", 0, input=ASKED, metadata=json.dumps(named)),
        observation("framework", "shop", "GENERATION", 1, output=json.dumps(asks)),
        observation("client", "framework", "GENERATION", 1, output="None"),
        observation("calling: track", "shop", "SPAN", 2, output="Ghent", metadata=sent),
        observation("chat", "shop", "GENERATION", 3, output=ANSWER, costDetails={"total": 0.5}),
    ]
    if snake_case:
        rows = [
            {"".join(c if c.islower() else f"_{c.lower()}" for c in k): v for k, v in row.items()}
            for row in rows
        ]
    [record] = log([{"data": rows}])
    assert (record["canary_id"], record["output"], record["cost"]) == ("k", {"text": ANSWER}, 0.5)
    assert (record["tool_calls"], record["steps"]) == ([TRACK], 2)
    assert record["messages"][0]["content"] == "Ghent"


def test_a_used_run_is_known_by_its_id_however_it_is_read(log):
    log([alone(chat())])
    sql("UPDATE cycles SET state = 'closed'")
    assert len(log([alone(chat() | USED)])) == 1
