"""One call of a canary: each of its turns, and each tool call answered, up to the final answer."""

import json
import re
import uuid
from collections.abc import Callable
from typing import Any

from dedrift.agents.agent import Prompt
from dedrift.agents.runner import Outcome
from dedrift.agents.setup import Setup
from dedrift.records.failures import CallError
from dedrift.records.messages import tool_call
from dedrift.records.plain import items, members
from dedrift.records.replies import Fields
from dedrift.records.usage import COUNTS, summed
from dedrift.suite.canary import Canary

_REASONING = re.compile("reasoning|thinking|signature|extra_content").search


def chat_messages(question: dict[str, Any]) -> list[Any]:
    """A canary's `messages`, then its `text`. An input with neither is sent as JSON."""
    messages = list(question.get("messages") or [])
    if "text" in question or not messages:
        rest = {key: value for key, value in question.items() if key != "tool_results"}
        text = question.get("text", json.dumps(rest, ensure_ascii=False))
        messages.append({"role": "user", "content": text})
    return messages


def converse(canary: Canary, setup: Setup, ask: Callable[[Prompt], Outcome]) -> Outcome:
    system, max_steps = setup.system_prompt, setup.settings.max_steps
    given = {key: value for key, value in canary.input.items() if key != "turns"}
    if "turns" not in canary.input and "tool_results" not in given:
        return ask(Prompt(given, chat_messages(given), system, canary.expect))
    session, results = str(uuid.uuid4()), members(given, "tool_results")
    turns = [{"text": text} for text in items(canary.input, "turns")] or [given]
    messages: list[Any] = []
    verbatim: dict[int, Any] = {}
    steps: list[Outcome] = []
    for turn in turns:
        messages += chat_messages(turn)
        for _ in range(max_steps):
            question = given | turn | {"messages": messages}
            prompt = Prompt(question, messages, system, canary.expect, session, verbatim)
            steps.append(step := ask(prompt))
            if step.failure:
                return _whole(steps, messages, step.failure)
            if "output" not in step.fields and not step.fields["tool_calls"]:  # it was blocked
                return _whole(steps, [*messages, {"role": "assistant", "refusal": True}], None)
            verbatim[len(messages)] = step.fields.get("verbatim")
            messages.append(said := _message(step.fields, len(messages)))
            if not step.fields["pending"]:
                break
            messages += [_result(call, results) for call in said["tool_calls"]]
        else:
            tool = steps[-1].fields["pending"][0]["name"]
            detail = (
                f"no final answer in {max_steps} steps (agent.max_steps). It still calls {tool}"
            )
            return _whole(steps, messages, CallError("endless tool loop", detail, "agent"))
    return _whole(steps, messages, None)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _message(fields: Fields, place: int) -> dict[str, Any]:
    """The agent's reply as a chat message. If it came as one, its reasoning stays in it."""
    output, pending = fields.get("output", {}), fields["pending"]
    text = output.get("text", _text(output.get("structured", "")))
    own = {k: v for k, v in members(fields, "verbatim", "chat").items() if v not in (None, [])}
    if not pending:
        return {"role": "assistant", "content": text} | {k: own[k] for k in filter(_REASONING, own)}
    calls = items(own, "tool_calls")
    if not calls or not all(members(call).get("id") for call in calls):
        own.pop("function_call", None)
        own["tool_calls"] = [_call(call, place, number) for number, call in enumerate(pending)]
    return {"role": "assistant", "content": text or None} | own


def _call(call: dict[str, Any], place: int, number: int) -> dict[str, Any]:
    return {
        "id": call.get("id") or f"call{place:03}{number:02}",  # Mistral wants nine characters
        "type": "function",
        "function": {"name": call["name"], "arguments": _text(call.get("arguments", {}))},
    }


def _result(call: dict[str, Any], results: dict[str, Any]) -> dict[str, Any]:
    tool = tool_call(call)["name"]
    result = results.get(tool, {"error": f"The tool {tool} is not available."})
    return {"role": "tool", "tool_call_id": call["id"], "content": _text(result)}


def _whole(steps: list[Outcome], messages: list[Any], failure: CallError | None) -> Outcome:
    """The last answer, with the path and the cost of all the steps. A failure keeps those too."""
    every = [step.fields for step in steps]
    fields = dict(every[-1]) if failure is None else {}
    fields |= summed(every, ("latency_ms", *COUNTS))
    fields |= {
        "messages": messages,
        "tool_calls": [call for step in every for call in step.get("tool_calls", ())],
        "steps": sum(step.get("steps", 1) for step in every),
        "notes": [note for step in every for note in step.get("notes", ())],
        "cached": any(step.get("cached") for step in every),
    }
    retries = sum(step.retries for step in steps)
    reply = steps[0].reply if len(steps) == 1 else None
    return Outcome(retries, steps[0].ts, fields, failure, reply)
