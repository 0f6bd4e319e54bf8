"""What each provider's API is sent in a conversation, and which tools are left to the provider."""

import pytest

from tests.chat_server import Response, completion, tool_call
from tests.records.test_replies import (
    AI,
    ASIDE,
    HI,
    ITEM,
    SEARCH,
    TEXT,
    anthropic,
    converse,
    gemini,
    responses,
)
from tests.running import RUN, configure, records

SCHEMA = {"type": "object"}
FIND = {"type": "function", "function": {"name": "find", "parameters": SCHEMA}}
TALK = {"id": "a", "turns": ["When?", "Sure?"], "tool_results": {"find": "9:00", "sql": "1"}}
PARAMETERS = {
    "max_tokens": 50,
    "temperature": 0.7,
    "tool_choice": {"type": "function", "function": {"name": "find"}},
    "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}},
}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"}
ASKED = [
    THOUGHT,
    ASIDE,
    SEARCH,
    {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "find", "arguments": "{}"},
    {"type": "custom_tool_call", "call_id": "c2", "name": "sql", "input": "SELECT 1"},
]


def replay(service, *replies):
    service.respond = lambda request: replies[len(service.requests) - 1]


@pytest.mark.parametrize("way", ["provider", "url"])
def test_the_responses_api_gets_its_own_items_back(dedrift, service, monkeypatch, way):
    monkeypatch.setenv("OPENAI_API_KEY", "k3y")
    body = {"input": "{{messages}}", "tools": "{{tools}}"}
    agent = {
        "provider": {"provider": "openai", "base_url": service.url, "api": "responses"},
        "url": {"url": service.url + "/responses", "body": body},
    }[way]
    tools = [FIND, {"type": "web_search"}]
    configure([TALK], agent=agent | {"model": "m", "tools": tools, "system_prompt": "Be brief."})
    replay(service, responses(*ASKED), responses(THOUGHT, ITEM), responses(ITEM))
    dedrift(*RUN)
    last = service.requests[-1]
    assert last.path == "/v1/responses"
    assert last.body["tools"] == [
        {"type": "function", "name": "find", "parameters": SCHEMA, "strict": False},
        {"type": "web_search"},
    ]
    assert last.body["input"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "When?"},
        *ASKED,
        {"type": "function_call_output", "call_id": "c1", "output": "9:00"},
        {"type": "custom_tool_call_output", "call_id": "c2", "output": "1"},
        THOUGHT,
        ITEM,
        {"role": "user", "content": "Sure?"},
    ]
    (record,) = records(dedrift)
    assert (record["output"], record["steps"], record["tokens_in"]) == ({"text": HI}, 3, 27)
    assert [call["name"] for call in record["tool_calls"]] == ["web_search", "find", "sql"]


def test_the_responses_api_gets_chat_parameters_and_messages_in_its_own_form(dedrift, service):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "This?"}, image]},
        tool_call("find")["choices"][0]["message"],
        {"role": "tool", "tool_call_id": "id-find", "content": "A mug"},
    ]
    parameters = PARAMETERS | {"reasoning_effort": "high", "reasoning": {"summary": "auto"}}
    agent = {"base_url": service.url, "api": "responses", "model": "m", "parameters": parameters}
    configure([{"id": "a", "input": {"messages": messages}}], agent=agent)
    replay(service, responses(ITEM))
    dedrift(*RUN)
    picture = {"type": "input_image", "image_url": image["image_url"]["url"], "detail": "auto"}
    assert service.requests[0].body == {
        "model": "m",
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "This?"}, picture]},
            {"type": "function_call", "call_id": "id-find", "name": "find", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "id-find", "output": "A mug"},
        ],
        "max_output_tokens": 50,
        "temperature": 0.7,
        "tool_choice": {"type": "function", "name": "find"},
        "text": {"format": {"type": "json_schema", "name": "n", "schema": SCHEMA}},
        "reasoning": {"effort": "high", "summary": "auto"},
    }


def test_a_model_that_wants_the_responses_api_gets_the_setting_named(dedrift, service):
    configure([TALK], agent={"base_url": service.url, "model": "m"})
    replay(service, Response({"error": {"message": "To use tools, use /v1/responses."}}, 400))
    assert 'api = "responses"' in dedrift(*RUN, code=1).err


def test_converse_gets_its_reasoning_back_and_no_empty_turn(dedrift, service, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "k3y")
    own = {
        "stop": "END",
        "top_k": 5,
        "inferenceConfig": {"topP": 0.9},
        "serviceTier": {"type": "flex"},
    }
    agent = {"provider": "bedrock", "base_url": service.url, "model": "m", "tools": [FIND]}
    configure([TALK], agent=agent | {"parameters": PARAMETERS | own})
    signed = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "c2ln"}}}
    use = {"toolUse": {"toolUseId": "t1", "name": "find", "input": {}}}
    asking = converse(signed, {"text": "\n"}, use, reason="tool_use")
    replay(service, asking, converse(), converse({"text": HI}))
    dedrift(*RUN)
    result = {"toolResult": {"toolUseId": "t1", "content": [{"text": "9:00"}]}}
    schema = {"jsonSchema": {"name": "n", "schema": '{"type": "object"}'}}
    assert service.requests[-1].body == {
        "messages": [
            {"role": "user", "content": [{"text": "When?"}]},
            {"role": "assistant", "content": [signed, use]},
            {"role": "user", "content": [result, {"text": "Sure?"}]},
        ],
        "toolConfig": {
            "tools": [{"toolSpec": {"name": "find", "inputSchema": {"json": SCHEMA}}}],
            "toolChoice": {"tool": {"name": "find"}},
        },
        "inferenceConfig": {
            "maxTokens": 50,
            "temperature": 0.7,
            "stopSequences": ["END"],
            "topP": 0.9,
        },
        "outputConfig": {"textFormat": {"type": "json_schema", "structure": schema}},
        "additionalModelRequestFields": {"top_k": 5},
        "serviceTier": {"type": "flex"},
    }


def test_chat_completions_get_their_reasoning_back(dedrift, service):
    configure([TALK], agent={"base_url": service.url, "model": "m"})
    call = tool_call("find")["choices"][0]["message"]["tool_calls"][0]
    call["extra_content"] = {"google": {"thought_signature": "c2ln"}}
    details = [{"type": "reasoning.encrypted", "data": "c2ln"}]
    replies = (
        completion("", "tool_calls", reasoning_content="", tool_calls=[call]),
        completion(HI, reasoning_details=details),
    )
    replay(service, *replies, completion(HI, reasoning_content="Hm."))
    dedrift(*RUN)
    sent = [m for m in service.requests[-1].body["messages"] if m["role"] == "assistant"]
    assert sent == [reply["choices"][0]["message"] for reply in replies]
    assert records(dedrift)[0]["output"] == {"text": HI}


def grounded(*parts):
    searched = {"groundingMetadata": {"webSearchQueries": ["hours"]}}
    return {"candidates": [gemini(*parts, {"text": HI})["candidates"][0] | searched]}


QUERY = {"query": "hours"}
HOSTED = [
    (responses(SEARCH, ITEM), "web_search", QUERY),
    (
        responses({"type": "code_interpreter_call", "code": "9"}, ITEM),
        "code_interpreter",
        {"code": "9"},
    ),
    (responses({"type": "mcp_call", "name": "hours", "arguments": "{}"}, ITEM), "hours", "{}"),
    (anthropic({"type": "server_tool_use", "name": "look", "input": QUERY}, TEXT), "look", QUERY),
    (
        converse(
            {"toolUse": {"type": "server_tool_use", "name": "look", "input": QUERY}}, {"text": HI}
        ),
        "look",
        QUERY,
    ),
    (grounded(), "google_search", {"queries": ["hours"]}),
    (
        grounded({"toolCall": {"toolType": "GOOGLE_SEARCH_WEB", "args": QUERY}}),
        "google_search_web",
        QUERY,
    ),
    (gemini({"executableCode": {"code": "9"}}, {"text": HI}), "code_execution", {"code": "9"}),
    (
        AI | {"content": [{"type": "server_tool_call", "name": "look", "args": QUERY}, TEXT]},
        "look",
        QUERY,
    ),
    (completion(HI, executed_tools=[{"type": "search", "arguments": "{}"}]), "search", "{}"),
]


@pytest.mark.parametrize(("reply", "name", "arguments"), HOSTED)
def test_a_tool_that_the_provider_ran_is_a_call_that_needs_no_answer(
    dedrift, service, reply, name, arguments
):
    configure([TALK], agent={"url": service.url})
    service.respond = lambda request: reply
    dedrift(*RUN)
    (record,) = records(dedrift)
    assert (record["output"], len(service.requests)) == ({"text": HI}, 2)
    assert record["tool_calls"] == [{"name": name, "arguments": arguments}] * 2
