"""promptfoo's JSON result files: a run of one provider and one prompt is a cycle."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from dedrift.errors import DedriftError
from dedrift.importers.results import ResultRow, Results
from dedrift.records.plain import dig, items, members
from dedrift.suite.canary import digest
from dedrift.tabular.json_stream import JsonStream
from dedrift.tabular.text import Text
from dedrift.text import listed, shortened

_FAILED_ASSERTION = 1  # of `failureReason`: then `error` holds the assertion's message
_NEVER_RAN = "Evaluation exceeded max duration"
_RUNTIME_VARIABLES = ("__", "_conversation", "sessionId")
_LONGEST_ID = 60


class PromptfooResults(Results):
    beginning = re.compile(
        rb'\s*\{\s*(?:"evalId"\s*:\s*(?:null|"[^"]*")\s*,\s*)?"results"\s*:\s*\{\s*"version"\s*:'
    )
    cache_advice = "Run `promptfoo eval` with --no-cache"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._tests: dict[str, str] = {}  # each name given out, to the digest of its test

    def rows(self, stream: io.BufferedReader) -> Iterator[ResultRow]:
        document = JsonStream(Text(stream, self.name))
        run: dict[str, Any] = {}
        for key in document.keys():  # noqa: SIM118
            if key == "results":
                yield from self._results(document, run)
            elif key == "evalId":
                run[key] = document.value()
            else:
                document.skip()
        document.end()

    def evidence(self, rows: Iterable[ResultRow]) -> Iterator[ResultRow]:
        return super().evidence(self._of_one_agent(rows))

    def _results(self, document: JsonStream, run: dict[str, Any]) -> Iterator[ResultRow]:
        for key in document.keys():  # noqa: SIM118
            if key in ("timestamp", "prompts"):
                run[key] = document.value()
            elif key == "results":
                for _ in document.items():
                    result = document.object()
                    row = (
                        _run_fields(run, result) | self._test_fields(result) | _call_fields(result)
                    )
                    yield f"{self.name}, line {document.line}", row
            else:
                document.skip()

    def _test_fields(self, result: dict[str, Any]) -> dict[str, Any]:
        """A test is known by its description or its variables, never by its position."""
        test = members(result, "testCase")
        variables = {
            name: value
            for name, value in (members(test, "vars") or members(result, "vars")).items()
            if not name.startswith(_RUNTIME_VARIABLES)
        }
        assertions = [(dig(each, "type"), dig(each, "value")) for each in items(test, "assert")]
        # The prompt is part of the agent, so the input is only what was put into it.
        asked = {"vars": variables, "assertions": digest(assertions)}
        words = test.get("description") or ", ".join(map(str, variables.values())) or "test"
        name, version = " ".join(str(words).split()), digest(asked)
        if len(name) > _LONGEST_ID or self._tests.setdefault(name, version) != version:
            name = f"{shortened(name, _LONGEST_ID)} {version[:6]}"
        return {
            "canary_id": name,
            "family": dig(test, "metadata", "family"),
            "input": asked,
            "vars": variables,
            **{key: test.get(key) for key in ("description", "metadata")},
        }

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


def _call_fields(result: dict[str, Any]) -> dict[str, Any]:
    response = members(result, "response")
    # Older files have no `failureReason`, but only an answered call has a grading.
    reason = result.get("failureReason", _FAILED_ASSERTION if result.get("gradingResult") else None)
    error = None if reason == _FAILED_ASSERTION else result.get("error") or response.get("error")
    graded = not error and bool(items(result, "gradingResult", "componentResults"))
    usage = members(response, "tokenUsage")
    counted = bool(usage.get("total"))  # a provider that reports nothing gets zeros
    cancelled = str(error).startswith(_NEVER_RAN)
    return {
        "output": _reply(response.get("output")),
        "error": error,
        "latency_ms": result.get("latencyMs"),
        "tokens_in": usage.get("prompt") if counted else None,
        "tokens_out": usage.get("completion") if counted else None,
        "finish_reason": response.get("finishReason"),
        "passed": result.get("success") if graded else None,
        "refusal": response.get("isRefusal") or None,  # false only means that nothing was signalled
        "metrics": members(result, "namedScores") if graded else None,
        **{key: result.get(key) for key in ("score", "cost", "response")},
        "left_out": "cancelled" if cancelled else "cached" if response.get("cached") else "",
    }


def _reply(output: Any) -> Any:
    """As a chat message, since promptfoo gives bare tool calls in the place of an answer."""
    match output:
        case [{"function": dict()}, *_] | {"name": str(), "arguments": str()}:
            return {"role": "assistant", "tool_calls": output}
        case str():
            return {"role": "assistant", "content": output}
    return output
