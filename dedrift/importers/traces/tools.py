"""A run's tool calls, from what the model asked for and from the tools' own spans."""

from dataclasses import dataclass
from typing import Any

from dedrift.importers.traces.calls import ModelCall
from dedrift.importers.traces.containers import Span
from dedrift.importers.traces.conventions import first, values
from dedrift.importers.traces.cuts import is_whole
from dedrift.records.plain import items, members
from dedrift.records.questions import decoded, tool_results


@dataclass(eq=False)
class Use:
    time: float
    name: Any
    arguments: Any
    result: Any = None


def uses(spans: list[Span], calls: list[ModelCall], answer: str | None) -> list[Use]:
    """A tool that the provider runs, or that waits for approval, has no span."""
    asked = _asked(calls)
    if not spans:
        return asked
    ran = [_ran(span) for span in spans]
    unasked = [(use, span) for use, span in zip(ran, spans, strict=True) if not _claim(use, asked)]
    for use, span in unasked:  # such as a hand-over, whose span has a title for a name
        turn = max((call.end for call in calls if call.end <= use.time), default=None)
        if request := next((request for request in asked if request.time == turn), None):
            asked.remove(request)
            if not first([span], "tool"):
                use.name, use.arguments = request.name, decoded(request.arguments)
    rest = [use for use in asked if not _is_the_answer(use, answer)]
    return sorted(ran + rest, key=lambda use: use.time)


def _asked(calls: list[ModelCall]) -> list[Use]:
    """The last call's input holds the results of those that were asked for before it."""
    asked = [
        Use(call.end, tool["name"], _whole(tool.get("arguments")))
        for call in calls
        for tool in call.tool_calls
    ]
    if calls and (earlier := asked[: len(asked) - len(calls[-1].tool_calls)]):
        histories = (items(v, "messages") or items(v, "input") or v for v in calls[-1].inputs())
        results = next(filter(None, map(tool_results, histories)), [])
        for use, (_, result) in zip(reversed(earlier), reversed(results), strict=False):
            use.result = _whole(decoded(result))
    return asked


def _ran(span: Span) -> Use:
    name = first([span], "tool", "function") or span.name.removeprefix("execute_tool ")
    given, gave = (
        decoded(next(filter(is_whole, values(span, thing)), None))
        for thing in ("arguments", "result")
    )
    failure = {"error": span.error} if span.error else None
    return Use(span.start, name, _arguments(given), failure if gave is None else _result(gave))


def _claim(use: Use, asked: list[Use]) -> bool:
    """Takes the model's request for this tool, which has what the span lacks."""
    named = [request for request in asked if request.name == use.name]
    if not named:
        return False
    request = next(
        (request for request in named if _has_arguments(request, use.arguments)), named[0]
    )
    asked.remove(request)
    if not isinstance(use.arguments, dict) and request.arguments is not None:
        use.arguments = decoded(request.arguments)
    if use.result is None:
        use.result = request.result
    return True


def _has_arguments(use: Use, given: Any) -> bool:
    """LangChain's tracers write a lone argument without its name."""
    arguments = decoded(use.arguments)
    return bool(arguments == given) or list(map(str, members(arguments).values())) == [given]


def _is_the_answer(use: Use, answer: str | None) -> bool:
    """Frameworks have the model give a structured answer as if it called a tool."""
    same = use.arguments is not None and decoded(use.arguments) == decoded(answer)
    return same or str(use.name).startswith("final_result")


def _arguments(given: Any) -> Any:
    match given:
        case {"args": args, "kwargs": kwargs}:  # those of a Python function
            return kwargs or args
        case {"input_str": text}:  # LangChain's
            return given.get("inputs") or text
    return given


def _result(gave: Any) -> Any:
    """Out of LangChain's message, in each form that it is written."""
    match gave:
        case {"output": inner, "kwargs": dict()}:
            return _result(inner)
        case {"type": "tool", "data": dict(inner)} | {"lc": _, "kwargs": dict(inner)}:
            return _result(inner)
        case {"tool_call_id": _, "content": content}:
            return decoded(content)
    return gave


def _whole(value: Any) -> Any:
    return value if is_whole(value) else None
