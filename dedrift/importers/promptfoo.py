"""promptfoo's JSON result files: a run of one provider and one prompt is a cycle."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from dedrift.errors import DedriftError
from dedrift.importers.results import NOT_FRESH, Outline, ResultRow, Results
from dedrift.importers.shelf import shelved
from dedrift.records.failures import CallError
from dedrift.records.plain import dig, items, members
from dedrift.records.replies import read_reply, tool_call
from dedrift.records.usage import read_counts
from dedrift.suite.canary import digest
from dedrift.tabular.json_stream import JsonStream
from dedrift.tabular.text import Text
from dedrift.text import counted, listed, shortened

_FAILED_ASSERTION = 1  # of `failureReason`: then `error` holds the assertion's message
_NEVER_RAN = "Evaluation exceeded max duration"
_RUNTIME_VARIABLES = ("__", "_conversation", "sessionId")
_LONGEST_ID = 60
_GRADER_FAULT = re.compile(
    r"API (call )?error|Could not extract JSON from|Error parsing output|Moderation API error"
    r"|No output$|llm-rubric produced malformed|Custom function threw error"
    r"|Python code execution failed"
).match
_SIGNED_THINKING = re.compile(
    r"(?:\A|(?<=\n\n))(?:Thinking: (?s:(?!\n\nThinking: ).)*?\nSignature: |Redacted Thinking: )"
    r"\S*(?:\n\n|\Z)"
)
_CALL = re.compile(r'\{.*?"type": ?"(?:(?:server_|mcp_)?tool_use|function_call)"').match
_MUSING = re.compile(
    r"(?i)\b(?:the user|let me (?!know)|I (?:need to|should|must)|we (?:need to|should|must))"
    r"|^(?:wait|hmm|okay|alright)\b"
).search


class PromptfooResults(Results):
    names = ("promptfoo",)
    marks = frozenset(["final"])
    advice: Mapping[str, str] = {"cached": f"{NOT_FRESH} Run `promptfoo eval` with --no-cache"}

    @staticmethod
    def recognises(outline: Outline) -> bool:
        return outline >= {("results", "version"), ("results", "results")}

    def rows(self, stream: io.BufferedReader) -> Iterator[ResultRow]:
        """Tests that share a name are all told apart by a digest, so their order never matters."""
        versions: defaultdict[str, set[str]] = defaultdict(set)
        run: dict[str, Any] = {}  # complete only at the end of the file

        def tests() -> Iterator[tuple[int, dict[str, Any], dict[str, Any]]]:
            document = JsonStream(Text(stream, self.name))
            for line, result in _results(document, run):
                test = _test_fields(result)
                versions[test["canary_id"]].add(digest(test["input"]))
                yield line, result, test
            document.end()

        for line, result, test in shelved(tests()):
            row = _run_fields(run, result) | test | _call_fields(result)
            if len(name := row["canary_id"]) > _LONGEST_ID or len(versions[name]) > 1:
                row["canary_id"] = f"{shortened(name, _LONGEST_ID)} {digest(row['input'])[:6]}"
            yield f"{self.name}, line {line}", row

    def evidence(self, rows: Iterable[ResultRow]) -> Iterator[ResultRow]:
        guessed = ungraded = 0
        for place, row in super().evidence(self._of_one_agent(rows)):
            guessed += row["guessed"]
            ungraded += row["ungraded"]
            yield place, row
        if ungraded:
            self.notes.append(
                f"{self.name}: a grader failed on {counted(ungraded, 'answer')}. Such an answer"
                " neither passes nor fails."
            )
        if guessed:
            self.notes.append(
                f"{self.name}: in {counted(guessed, 'answer')} nothing marks where the model's"
                " thinking ends, so that is a guess. Set `showThinking: false` on the provider."
            )

    def _of_one_agent(self, rows: Iterable[ResultRow]) -> Iterator[ResultRow]:
        agents: dict[str, None] = {}
        for place, row in rows:
            provider, prompt = (shortened(str(row[key]), 80) for key in ("provider", "prompt"))
            agents[f"provider={provider!r} prompt={prompt!r} (promptIdx={row['promptIdx']})"] = None
            if len(agents) == 1:
                yield place, row
        if len(agents) > 1:
            raise DedriftError(
                f"{self.name} holds several providers or prompts, and a project watches one. Choose"
                " with --where provider=NAME, --where prompt=LABEL or --where promptIdx=N, among:"
                f" {listed(agents, 30)}."
            )


def _results(document: JsonStream, run: dict[str, Any]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each result with its line. What the file says of the whole run goes into `run`."""
    for key in document.keys():  # noqa: SIM118
        if key == "results" and document.peek() == "{":
            yield from _results(document, run)
        elif key == "results":
            for _ in document.items():
                result = document.object()
                yield document.line, result
        elif key in ("evalId", "timestamp", "prompts"):
            run[key] = document.value()
        else:
            document.skip()


def _run_fields(run: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
    provider, label = members(result, "provider"), dig(result, "prompt", "label")
    # An HTTP provider's id is its URL, which may hold a key.
    provider_id = re.sub(r"(?<=://)[^/]*@|\?.*", "", str(provider.get("id") or ""))
    prompts, index = items(run, "prompts"), result.get("promptIdx")
    known = isinstance(index, int) and 0 <= index < len(prompts)
    return {
        "cycle_id": run.get("evalId") or run.get("timestamp"),
        "ts": run.get("timestamp"),
        "model": provider_id,
        "config": {"prompt": dig(prompts[result["promptIdx"]], "raw") if known else label},
        "provider": provider.get("label") or provider_id,
        "provider.id": provider_id,
        "provider.label": provider.get("label"),
        "prompt": label,
        "prompt.label": label,
        "promptIdx": index,
    }


def _test_fields(result: dict[str, Any]) -> dict[str, Any]:
    """A test is known by its description or its variables, never by its position."""
    test = members(result, "testCase")
    variables = {
        name: value
        for name, value in (members(test, "vars") or members(result, "vars")).items()
        if not name.startswith(_RUNTIME_VARIABLES)
    }
    assertions = [(dig(each, "type"), dig(each, "value")) for each in items(test, "assert")]
    words = test.get("description") or ", ".join(map(str, variables.values())) or "test"
    return {
        "canary_id": " ".join(str(words).split()),
        "family": dig(test, "metadata", "family"),
        # The prompt is part of the agent, so the input is only what was put into it.
        "input": {"vars": variables, "assertions": digest(assertions)},
        "vars": variables,
        **{key: test.get(key) for key in ("description", "metadata")},
    }


def _call_fields(result: dict[str, Any]) -> dict[str, Any]:
    response = members(result, "response")
    # Older files have no `failureReason`, but only an answered call has a grading.
    reason = result.get("failureReason", _FAILED_ASSERTION if result.get("gradingResult") else None)
    error = None if reason == _FAILED_ASSERTION else result.get("error") or response.get("error")
    cancelled = str(error).startswith(_NEVER_RAN)
    # An error that came after the provider had answered is that of an assertion.
    threw = bool(error) and not response.get("error") and response.get("output") is not None
    error = None if threw else error
    grades = list(_grades(members(result, "gradingResult")))
    failed = [grade for grade in grades if _grader_failed(grade)]
    graded = not (error or threw) and bool(items(result, "gradingResult", "componentResults"))
    metrics = members(result, "namedScores") if graded else {}
    if failed:
        sound = {_metric(grade) for grade in grades} - {_metric(grade) for grade in failed}
        metrics = {name: score for name, score in metrics.items() if name in sound}
    output, guessed = _reply(response)
    return {
        "output": output,
        "error": error,
        "latency_ms": result.get("latencyMs"),
        **_counts(response),
        "cost": result.get("cost") or response.get("cost"),  # the result has 0 for no price
        "finish_reason": response.get("finishReason"),
        "passed": result.get("success") if graded and not failed else None,
        "refusal": response.get("isRefusal") or None,  # false only means that nothing was signalled
        "metrics": metrics,
        "score": None if failed or threw else result.get("score"),
        "response": result.get("response"),
        "left_out": "cancelled" if cancelled else "cached" if response.get("cached") else "",
        "guessed": guessed,
        "ungraded": threw or bool(failed),
    }


def _counts(response: dict[str, Any]) -> dict[str, Any]:
    usage = members(response, "tokenUsage")
    details = members(usage, "completionDetails")
    named = {
        "prompt_tokens": usage.get("prompt"),
        "completion_tokens": usage.get("completion"),
        "total_tokens": usage.get("total"),
        "cache_read_input_tokens": details.get("cacheReadInputTokens"),
        "cache_creation_input_tokens": details.get("cacheCreationInputTokens"),
        "cached_tokens": usage.get("cached"),
        "reasoning_tokens": details.get("reasoning"),
    }
    reported = named if usage.get("total") else {}  # a provider that reports nothing gets zeros
    return read_counts([reported, {"citations": dig(response, "metadata", "citations")}])


def _grades(grading: dict[str, Any]) -> Iterator[dict[str, Any]]:
    waiting = [grading]
    while waiting:
        yield (grade := waiting.pop())
        waiting += map(members, items(grade, "componentResults"))


def _metric(grade: dict[str, Any]) -> str:
    return str(dig(grade, "assertion", "metric"))


def _grader_failed(grade: dict[str, Any]) -> bool:
    """Older versions have no flag, and say it only in the reason."""
    flagged = grade.get("graderError") or dig(grade, "metadata", "graderError")
    return bool(flagged or (not grade.get("pass") and _GRADER_FAULT(str(grade.get("reason")))))


def _reply(response: dict[str, Any]) -> tuple[Any, bool]:
    """As a chat message, and whether the end of the model's thinking is a guess."""
    match output := response.get("output"):
        case [{"function": dict()}, *_] | {"name": str(), "arguments": str()}:
            return {"role": "assistant", "tool_calls": output}, False
        case {"type": "tool_use"}:
            return [output], False
        case str():
            text, guessed = _without_thinking(output, members(response, "raw"))
            return _with_calls(text), guessed
    return output, False


def _without_thinking(output: str, raw: dict[str, Any]) -> tuple[str, bool]:
    """promptfoo puts the thinking before the answer, in a way of its own for each provider."""
    if not output.startswith(("Thinking: ", "Redacted Thinking: ", "Reasoning: ")):
        return output, False
    if (text := _SIGNED_THINKING.sub("", output)) != output:  # Anthropic
        return text, False
    with suppress(CallError, ValueError):
        if raw and (reply := read_reply(raw)):
            calls = [line for line in output.splitlines() if _CALL(line)]
            return "\n".join([dig(reply, "output", "text") or "", *calls]), False
    if output.startswith("Reasoning: ["):  # the Responses API's summary, as JSON
        with suppress(ValueError, RecursionError):
            summary, end = json.JSONDecoder().raw_decode(output, len("Reasoning: "))
            if all(isinstance(part, dict) for part in summary):
                return output[end:].lstrip("\n"), False
    paragraphs = output.split("\n\n")
    if output.startswith("Reasoning: ") or len(paragraphs) == 1:  # the agent's own words
        return output, False
    if len(paragraphs) == 2:
        return paragraphs[1].lstrip("\n"), False
    end = _end_of_thinking(paragraphs)
    thinking, answer = "\n\n".join(paragraphs[:end]), "\n\n".join(paragraphs[end:])
    return f"<think>{thinking}</think>{answer}", True


def _end_of_thinking(paragraphs: list[str]) -> int:
    """Thinking often ends in a line break of its own. Else it ends with its last musing."""
    for number, text in enumerate(paragraphs):
        if text.startswith("\n"):
            return number
    return max((n for n, text in enumerate(paragraphs[:-1], 1) if _MUSING(text)), default=1)


def _with_calls(output: str) -> Any:
    """Anthropic's tool calls, and those of the Responses API, are lines of JSON in the text."""
    lines, calls = [], []
    for line in output.split("\n"):
        with suppress(ValueError, RecursionError):
            if _CALL(line):
                calls.append(tool_call(json.loads(line)))
                continue
        lines.append(line)
    text = "\n".join(lines).strip() if calls else output
    return {"role": "assistant", "content": text, "tool_calls": calls}
