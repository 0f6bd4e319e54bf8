"""Tokens, cost and sources, as each provider reports them and by every way in."""

import json
from pathlib import Path

import pytest

from dedrift.records.usage import COUNTS
from tests.chat_server import chat_server, completion, tool_call
from tests.records.test_replies import AI, HI, ITEM, TEXT, anthropic, converse, gemini, responses
from tests.running import RUN, configure, records

CLAUDE = {"input_tokens": 7, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 50}
IN_PARTS = {"tokens_in": 957, "tokens_cached": 900, "tokens_apart": 950}
WHOLE = {"tokens_in": 957, "tokens_cached": 900}
THOUGHT = {"tokens_out": 30, "tokens_reasoning": 20}
CHAT = {
    "prompt_tokens": 957,
    "prompt_tokens_details": {"cached_tokens": 900},
    "completion_tokens": 30,
    "completion_tokens_details": {"reasoning_tokens": 20},
}
TWO = [{"url": "https://example.org/1"}, {"url": "https://example.org/2"}]
BARE = {"usage": None, "usageMetadata": None}


def chat(**usage):
    return completion(HI) | {"usage": usage}


def grounded(**more):
    return {"candidates": [gemini({"text": HI})["candidates"][0] | more]}


REPLIES = {
    "chat": (chat(**CHAT, total_tokens=987), WHOLE | THOUGHT),
    "openrouter": (chat(cost=0.00042), {"cost": 0.00042}),
    "xai": (chat(**CHAT | {"completion_tokens": 10}, total_tokens=987), WHOLE | THOUGHT),
    "deepseek": (chat(prompt_tokens=957, prompt_cache_hit_tokens=900), WHOLE),
    "gateway": (chat(**CLAUDE | {"input_tokens": None}, prompt_tokens=957), WHOLE),
    "perplexity": (
        chat(cost={"total_cost": 0.006}) | {"citations": ["a", "b"], "search_results": TWO},
        {"cost": 0.006, "sources": 2},
    ),
    "chat-annotations": (completion(HI, annotations=TWO) | BARE, {"sources": 2}),
    "no-annotations": (completion(HI, annotations=[]) | BARE, {}),
    "responses": (
        responses(
            ITEM | {"content": [ITEM["content"][0] | {"annotations": TWO}]},
            usage={
                "input_tokens": 957,
                "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": 30,
                "output_tokens_details": {"reasoning_tokens": 20},
            },
        ),
        {"tokens_in": 957, "tokens_cached": 0, "sources": 2} | THOUGHT,
    ),
    "anthropic": (
        anthropic(TEXT | {"citations": TWO}, TEXT | {"citations": TWO[:1]}) | {"usage": CLAUDE},
        IN_PARTS | {"sources": 3},
    ),
    "anthropic-writes": (
        anthropic(TEXT) | {"usage": {"input_tokens": 70, "cache_creation_input_tokens": 50}},
        {"tokens_in": 120, "tokens_cached": 0, "tokens_apart": 50},
    ),
    "converse": (
        converse({"text": HI}, {"citationsContent": {"content": [], "citations": TWO}})
        | {"usage": {"inputTokens": 7, "cacheReadInputTokens": 900, "cacheWriteInputTokens": 50}},
        IN_PARTS | {"sources": 2},
    ),
    "gemini": (
        grounded(groundingMetadata={"groundingChunks": TWO})
        | {
            "usageMetadata": {
                "promptTokenCount": 957,
                "cachedContentTokenCount": 900,
                "candidatesTokenCount": 10,
                "thoughtsTokenCount": 20,
            }
        },
        WHOLE | THOUGHT | {"sources": 2},
    ),
    "gemini-recites": (grounded(citationMetadata={"citationSources": TWO}), {"sources": 2}),
    "cohere": (
        {
            "message": {"role": "assistant", "content": [TEXT], "citations": TWO},
            "usage": {"tokens": {"input_tokens": 957}, "cached_tokens": 900},
        },
        WHOLE | {"sources": 2},
    ),
    "langchain": (
        AI
        | {
            "response_metadata": {"usage": CLAUDE},
            "usage_metadata": {
                "input_tokens": 957,
                "input_token_details": {"cache_read": 900},
                "output_tokens": 30,
                "output_token_details": {"reasoning": 20},
            },
        },
        WHOLE | THOUGHT,
    ),
    "transcript": (
        [anthropic(TEXT) | {"usage": CLAUDE}] * 2,
        {field: 2 * count for field, count in IN_PARTS.items()},
    ),
    "own": ({"text": HI, "usage": CLAUDE, "source_documents": TWO}, IN_PARTS | {"sources": 2}),
}


def counts(record):
    return {field: record[field] for field in COUNTS if field in record}


def log(dedrift, *rows):
    lines = (json.dumps({"cycle_id": "c", "canary_id": n} | row) for n, row in enumerate(rows))
    Path("in.jsonl").write_text("\n".join(lines))
    dedrift("log", "in.jsonl")


@pytest.mark.parametrize("way", ["log", "service", "function"])
def test_each_providers_counts_are_read(dedrift, way):
    table = {name: reply for name, (reply, _) in REPLIES.items()}
    Path("bot.py").write_text(f"answer = lambda question: {table!r}[question['text']]")
    with chat_server(lambda request: table[request.body["text"]]) as server:
        agent = {"url": server.url} if way == "service" else {"callable": "bot:answer"}
        configure([{"id": name, "input": name} for name in table], agent=agent)
        if way == "log":
            log(dedrift, *({"canary_id": name, "output": table[name]} for name in table))
        else:
            dedrift(*RUN)
    found = {record["canary_id"]: counts(record) for record in records(dedrift)}
    assert found == {name: wanted for name, (_, wanted) in REPLIES.items()}


def test_a_rows_own_counts_outrank_the_replys(dedrift):
    log(
        dedrift,
        {"output": anthropic(TEXT) | {"usage": CLAUDE}, "tokens_in": 1000},
        {"output": HI, "sources": TWO, "cost": "$0.25"},
        {"output": HI, "sources": "the handbook", "cost": {"total": 2}},
    )
    assert list(map(counts, records(dedrift))) == [
        {"tokens_in": 1000, "tokens_cached": 900},
        {"sources": 2, "cost": 0.25},
        {"cost": 2},
    ]


def test_a_tool_loop_is_summed_and_the_forecast_uses_it(dedrift):
    def respond(request):
        reply = tool_call("find") if len(request.body["messages"]) == 1 else completion()
        return reply | {"usage": CHAT | {"cost": 0.0001}}

    with chat_server(respond) as server:
        canary = {"id": "a", "input": "Where?", "tool_results": {"find": "Ghent"}}
        configure([canary], agent={"base_url": server.url, "model": "m"})
        dedrift(*RUN)
    spent = {field: 2 * count for field, count in (WHOLE | THOUGHT).items()} | {"cost": 0.0002}
    assert counts(records(dedrift)[0]) == spent
    assert dedrift("monitor", "--dry-run", "--json").json["expected"]["slot"] == spent | {
        "calls": 1
    }
    with Path("dedrift.toml").open("a") as file:
        file.write("\n[monitor]\nprice_in = 10\nprice_cached = 1\n")
    slot = dedrift("monitor", "--dry-run", "--json").json["expected"]["slot"]
    assert slot["cost"] == pytest.approx((114 * 10 + 1800) / 1e6)
