"""The attributes in which each convention keeps each thing. The first that a span has counts.

A tool's span has `arguments` and a `result`, and any other an `input` and an `output`. `model` is
the one that answered, and `alias` the one that was asked for. Counts go by a provider's own names.
"""

_LANGFUSE = {  # first, since its downloads repeat the others' attributes in a shortened form
    "kind": ["langfuse.observation.type"],
    "input": ["langfuse.observation.input", "langfuse.trace.input"],
    "output": ["langfuse.observation.output", "langfuse.trace.output"],
    "arguments": ["langfuse.observation.input"],
    "result": ["langfuse.observation.output"],
    "model": ["langfuse.observation.model.name"],
    "usage": ["langfuse.observation.usage_details"],
    "costs": ["langfuse.observation.cost_details"],
    "metadata": ["langfuse.observation.metadata", "langfuse.trace.metadata"],
}
_PYDANTIC_AI = {
    "output": ["final_result"],
    "transcript": ["pydantic_ai.all_messages", "all_messages_events"],
    "arguments": ["tool_arguments"],
    "result": ["tool_response"],
    "prompt_tokens": ["gen_ai.aggregated_usage.input_tokens"],
    "completion_tokens": ["gen_ai.aggregated_usage.output_tokens"],
    "cache_read_input_tokens": [
        "gen_ai.usage.details.cache_read_tokens",
        "gen_ai.usage.details.cache_read_input_tokens",
    ],
    "reasoning_tokens": ["gen_ai.usage.details.reasoning_tokens"],
    "cost": ["operation.cost"],
}
_OPENTELEMETRY = {
    "kind": ["gen_ai.operation.name"],
    "input": ["gen_ai.input.messages", "gen_ai.prompt"],
    "output": ["gen_ai.output.messages", "gen_ai.completion"],
    "tool": ["gen_ai.tool.name"],
    "arguments": ["gen_ai.tool.call.arguments"],
    "result": ["gen_ai.tool.call.result"],
    "model": ["gen_ai.response.model"],
    "alias": ["gen_ai.request.model"],
    "response_id": ["gen_ai.response.id"],
    "finish_reason": ["gen_ai.response.finish_reasons"],
    "prompt_tokens": ["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"],
    "completion_tokens": ["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"],
    "cache_read_input_tokens": ["gen_ai.usage.cache_read.input_tokens"],
    "cache_creation_input_tokens": [
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
    ],
    "reasoning_tokens": ["gen_ai.usage.reasoning.output_tokens"],
    "cost": ["gen_ai.usage.cost"],
}
_GOOGLE_ADK = {
    "input": ["gcp.vertex.agent.llm_request"],
    "output": ["gcp.vertex.agent.llm_response"],
    "arguments": ["gcp.vertex.agent.tool_call_args"],
    "result": ["gcp.vertex.agent.tool_response"],
}
_OPENINFERENCE = {
    "kind": ["openinference.span.kind"],
    "input": ["llm.input_messages", "input.value"],
    "output": ["llm.output_messages", "output.value"],
    "tool": ["tool.name"],
    "arguments": ["input.value"],
    "result": ["output.value"],
    "model": ["llm.model_name"],
    "request": ["llm.invocation_parameters"],
    "finish_reason": ["llm.finish_reason"],
    "prompt_tokens": ["llm.token_count.prompt"],
    "completion_tokens": ["llm.token_count.completion"],
    "total_tokens": ["llm.token_count.total"],
    "cache_read_input_tokens": ["llm.token_count.prompt_details.cache_read"],
    "cache_creation_input_tokens": ["llm.token_count.prompt_details.cache_write"],
    "reasoning_tokens": ["llm.token_count.completion_details.reasoning"],
    "cost": ["llm.cost.total"],
    "metadata": ["metadata"],
}
_OPENLLMETRY = {
    "kind": ["llm.request.type", "traceloop.span.kind"],
    "input": ["traceloop.entity.input"],
    "output": ["traceloop.entity.output"],
    "function": ["traceloop.entity.name"],
    "arguments": ["traceloop.entity.input"],
    "result": ["traceloop.entity.output"],
    "finish_reason": ["llm.response.finish_reason", "llm.response.stop_reason"],
    "total_tokens": ["gen_ai.usage.total_tokens", "llm.usage.total_tokens"],
    "cache_read_input_tokens": ["gen_ai.usage.cache_read_input_tokens"],
    "cache_creation_input_tokens": ["gen_ai.usage.cache_creation_input_tokens"],
    "reasoning_tokens": ["gen_ai.usage.reasoning_tokens", "llm.usage.reasoning_tokens"],
    "metadata": ["traceloop.association.properties"],
}
_VERCEL = {
    "kind": ["ai.operationId"],
    "input": ["ai.prompt.messages", "ai.prompt"],
    "output": ["ai.response.text", "ai.response.object", "ai.response.toolCalls"],
    "tool": ["ai.toolCall.name"],
    "arguments": ["ai.toolCall.args"],
    "result": ["ai.toolCall.result"],
    "model": ["ai.response.model"],
    "alias": ["ai.model.id"],
    "finish_reason": ["ai.response.finishReason"],
    "by_provider": ["ai.response.providerMetadata"],
    "cache_read_input_tokens": ["ai.usage.cachedInputTokens"],
    "cache_creation_input_tokens": ["ai.usage.inputTokenDetails.cacheWriteTokens"],
    "reasoning_tokens": ["ai.usage.reasoningTokens"],
    "metadata": ["ai.telemetry.metadata"],
}
_ANY_AGENT = {
    "output": ["gen_ai.output"],
    "arguments": ["gen_ai.tool.args"],
    "result": ["gen_ai.output"],
    "cost_part": ["gen_ai.usage.input_cost", "gen_ai.usage.output_cost"],
}
_ANTHROPIC = {"finish_reason": ["anthropic.message.stop_reason"]}

_CONVENTIONS = (
    *(_LANGFUSE, _PYDANTIC_AI, _OPENTELEMETRY, _GOOGLE_ADK, _OPENINFERENCE, _OPENLLMETRY),
    *(_VERCEL, _ANY_AGENT, _ANTHROPIC),
)
NAMES = {
    thing: [name for convention in _CONVENTIONS for name in convention.get(thing, ())]
    for thing in set().union(*_CONVENTIONS)
}
