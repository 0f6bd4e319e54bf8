"""Inspect AI logs, `.eval` and `.json`: a log is a cycle, and an epoch a repetition."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from dedrift.errors import DedriftError
from dedrift.importers.results import NOT_FRESH, Outline, ResultRow, Results
from dedrift.importers.shelf import shelved
from dedrift.records.plain import dig, items, members
from dedrift.records.usage import read_counts
from dedrift.tabular.json_stream import JsonStream
from dedrift.tabular.text import Text
from dedrift.tabular.values import parse_number

_HEADER = ("status", "eval", "plan")
_SAMPLE = frozenset(
    [
        *("id", "epoch", "input", "target", "messages", "output", "scores", "metadata", "error"),
        *("model_usage", "started_at", "working_time", "total_time", "error_retries"),
        "invalidation",
    ]
)
# Named one by one, since other settings may hold keys.
_SETTINGS = (
    *("system_message", "temperature", "top_p", "top_k", "max_tokens", "seed"),
    *("reasoning_effort", "reasoning_tokens"),
)
_INPUT_TOKENS = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")
_IN_A_SCORER = re.compile(r"inspect_ai[/\\]scorer[/\\]|, in score\n").search
_GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def _lineage(cycle: str) -> str:
    """A retry keeps the task and its id, and has a start of its own."""
    return re.sub(r"-\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d-", "\n", cycle)


class InspectLog(Results):
    names = ("inspect", "inspect-ai")
    marks = frozenset(["final"])
    advice: Mapping[str, str] = {"cached": f"{NOT_FRESH} Run the task without `cache`"}
    lineage = _lineage

    @staticmethod
    def recognises(outline: Outline) -> bool:
        return outline >= {("version",), ("status",), ("eval",)}

    def rows(self, stream: io.BufferedReader) -> Iterator[ResultRow]:
        header: dict[str, Any] = {}
        if stream.peek(1).startswith(b"P"):
            samples = self._archive(stream, header)
        else:  # the header may come after the samples
            samples = shelved(_samples(JsonStream(Text(stream, self.name)), header))
        for sample in samples:
            if not _is_running(header):
                place = f"{self.name}, sample {sample.get('id')}, epoch {sample.get('epoch')}"
                yield place, _run_fields(header, sample) | _sample_fields(sample)
        self.running = _is_running(header)
        if self.running:
            self.notes.append(
                f"{self.name}: the run has not ended, and is left for a later import."
            )
        elif (status := header["status"]) != "success":
            self.marks |= {"partial"}
            self.notes.append(f"{self.name}: the run ended as {status!r}, so its cycle is partial.")

    def _archive(
        self, stream: io.BufferedReader, header: dict[str, Any]
    ) -> Iterator[dict[str, Any]]:
        from dedrift.importers.archive import open_archive, open_member

        with open_archive(stream, self.name) as archive:
            names = sorted(set(archive.namelist()))  # a sample written again replaces the earlier
            if "header.json" in names:
                with open_member(archive, "header.json") as member:
                    header |= JsonStream(Text(member, f"{self.name}, header.json")).pick(_HEADER)
            elif "_journal/start.json" not in names:
                raise DedriftError(
                    f"{self.name} is a zip archive, but not an Inspect AI log. Unpack it, or save a"
                    " spreadsheet as CSV."
                )
            for name in () if _is_running(header) else names:
                if name.startswith("samples/") and name.endswith(".json"):
                    with open_member(archive, name) as member:
                        sample = _read_sample(JsonStream(Text(member, f"{self.name}, {name}")))
                    yield sample


def _is_running(header: dict[str, Any]) -> bool:
    return bool(header.get("status", "started") == "started")


def _samples(document: JsonStream, header: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for key in document.keys():  # noqa: SIM118
        if key in _HEADER:
            header[key] = document.value()
            if header.get("status") == "started":
                return
        elif key == "samples" and document.peek() == "[":
            yield from (_read_sample(document) for _ in document.items())
        else:
            document.skip()
    document.end()


def _read_sample(stream: JsonStream) -> dict[str, Any]:
    """Its events may be huge, so only what they tell is kept."""
    sample: dict[str, Any] = {"events": (events := _Events())}
    for key in stream.keys():  # noqa: SIM118
        if key in _SAMPLE:
            sample[key] = stream.value()
        elif key == "events" and stream.peek() == "[":
            for _ in stream.items():
                events.follow(members(stream.value()))
        else:
            stream.skip()
    return sample


@dataclass
class _Events:
    """What a sample's events tell. A sample's totals and its error cover its graders too."""

    cached: bool | None = None  # the agent's first call of the model
    grading: set[str] = field(default_factory=set)  # the scorers that are running
    graded_last: bool = False  # the agent did nothing after a scorer began
    agent_failed: bool = False
    usage: defaultdict[tuple[str, str], float] = field(default_factory=lambda: defaultdict(int))
    seconds: float = 0.0  # the graders', as is `usage`, by model and count

    def follow(self, event: dict[str, Any]) -> None:
        kind, name = event.get("event"), str(event.get("id") or event.get("name"))
        if kind == "span_end" or event.get("action") == "end":
            self.grading.discard(name)
        elif kind in ("span_begin", "step") and event.get("type") in ("scorer", "scorers"):
            self.grading.add(name)
            self.graded_last = True
        elif kind == "model" and (self.grading or event.get("role") == "grader"):
            fresh = members(event, "output", "usage") if event.get("cache") != "read" else {}
            for key, count in _numbers(fresh).items():
                self.usage[str(event.get("model")), key] += count
            time = event.get("working_time") or dig(event, "output", "time")
            self.seconds += time if isinstance(time, (int, float)) else 0
        elif kind in ("model", "tool") and not self.grading:
            self.graded_last = False
            if kind == "model" and self.cached is None:
                self.cached = event.get("cache") == "read"
        elif kind == "error" and not self.graded_last:
            self.agent_failed = True


def _grader_failed(sample: dict[str, Any]) -> bool:
    events, error = sample["events"], members(sample, "error")
    if not error or events.agent_failed or not _choice(sample):
        return False
    return events.graded_last or bool(_IN_A_SCORER(str(error.get("traceback"))))


def _run_fields(header: dict[str, Any], sample: dict[str, Any]) -> dict[str, Any]:
    spec = members(header, "eval")
    created, task, model = spec.get("created"), spec.get("task"), spec.get("model")
    settings = members(header, "plan", "config")
    templates = [dig(step, "params", "template") for step in items(header, "plan", "steps")]
    config = {key: settings.get(key) for key in _SETTINGS} | {
        "task_version": spec.get("task_version"),
        "templates": [text for text in templates if isinstance(text, str)] or None,
        "served_model": dig(sample, "output", "model") if _choice(sample) else None,
    }
    return {
        "cycle_id": f"{task}-{str(created)[:19]}-{str(spec.get('task_id'))[:6]}",
        "family": dig(sample, "metadata", "family") or task,
        "ts": sample.get("started_at") or created,
        **_counts(sample, str(model)),
        "model": model,
        "config": {key: value for key, value in config.items() if value is not None},
        "task": task,
    }


def _counts(sample: dict[str, Any], model: str) -> dict[str, Any]:
    """The agent's own, without its graders'."""
    usage = {
        key: max(0, round(count - sample["events"].usage[model, key], 12))
        for key, count in _numbers(members(sample, "model_usage", model)).items()
    }
    taken_in = [usage[key] for key in _INPUT_TOKENS if key in usage]
    no_reads = 0 if "input_tokens_cache_write" in usage else None
    whole = {
        "prompt_tokens": sum(taken_in) if taken_in else None,
        "cached_tokens": usage.get("input_tokens_cache_read", no_reads),
    }
    return read_counts([usage | whole])


def _numbers(usage: dict[str, Any]) -> dict[str, float]:
    return {key: count for key, count in usage.items() if isinstance(count, (int, float))}


def _sample_fields(sample: dict[str, Any]) -> dict[str, Any]:
    error = dig(sample, "error", "message") or dig(sample, "output", "error")
    events, ungraded = sample["events"], _grader_failed(sample)
    reasons = {
        "invalidated": sample.get("invalidation"),
        "cancelled": str(error).startswith("CancelledError"),
        "cached": events.cached,
    }
    seconds = sample.get("working_time", sample.get("total_time"))
    if events.seconds and isinstance(seconds, (int, float)):
        seconds = max(0, seconds - events.seconds)
    asked, retries = sample.get("input"), sample.get("error_retries")
    if isinstance(asked, list):  # without the messages' ids, which differ from run to run
        asked = [{"role": dig(turn, "role"), "content": dig(turn, "content")} for turn in asked]
    return {
        "canary_id": sample.get("id"),
        "repetition": sample.get("epoch"),
        "input": asked,
        "output": _choice(sample).get("message"),
        "messages": sample.get("messages"),
        "error": None if ungraded else error or bool(sample.get("error")),
        "latency_s": seconds,
        "retries": len(retries) if isinstance(retries, list) else None,
        "finish_reason": _choice(sample).get("stop_reason"),
        **_judgement(members(sample, "scores"), ungraded),
        **{key: sample.get(key) for key in ("epoch", "target", "metadata", "scores")},
        "left_out": next((reason for reason, holds in reasons.items() if holds), ""),
    }


def _choice(sample: dict[str, Any]) -> dict[str, Any]:
    return members(next(iter(items(sample, "output", "choices")), None))


def _judgement(scores: dict[str, Any], ungraded: bool) -> dict[str, Any]:
    """Grades (C, I, yes, true) make the verdict. A number is a metric, even when it is 0 or 1.

    Where one scorer gave nothing, the others cannot say that the answer passed.
    """
    grades, metrics = {}, {}
    for scorer, score in scores.items():
        value = dig(score, "value")
        parts = {f"{scorer}.{key}": part for key, part in members(value).items()}
        for name, part in (parts or {scorer: value}).items():
            if part is None or part != part or part == "NaN":
                ungraded = True
            elif isinstance(part, (str, bool)) and str(part).lower() in _GRADES:
                grades[name] = _GRADES[str(part).lower()]
            else:
                with suppress(ValueError):  # a label or a list has no size to compare
                    metrics[name] = parse_number(part)
    return {
        "passed": min(grades.values()) == 1 if grades and not ungraded else None,
        "metrics": metrics | grades if len(grades) > 1 or ungraded else metrics,
    }
