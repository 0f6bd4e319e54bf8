"""The faults that are planted: each changes the stored answers of some canaries."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from dedrift.audit.answers import Sampled
from dedrift.audit.problems import REFUSAL
from dedrift.records.record import Record
from dedrift.signatures.answer import answer_text, read_answer
from dedrift.suite.canary import DEFAULT_FAMILY
from dedrift.text import shortened

_LONGEST_NAME = 24


@dataclass(frozen=True)
class Fault:
    kind: str
    words: str
    change: Callable[[Record], Record]
    canaries: Collection[str]  # whose answers it changes; none if the suite has no way to see it
    share: float = 1.0  # of their answers


def faults_for(canaries: Sequence[Sampled], toothless: Collection[str]) -> Iterator[Fault]:
    """Those that can happen to this agent.

    A wrong answer is one that reads like a right one, so only a real check can tell.
    """
    everyone = _ids(canaries)
    checked = [c for c in canaries if any(c.verdicts) and c.canary.id not in toothless]
    which = "well-checked " if 0 < len(checked) < len(canaries) else ""
    yield _one_wrong(checked)
    yield Fault("some_wrong", f"A tenth of {which}answers are wrong", _wrong, _ids(checked), 0.1)
    yield Fault("failed_calls", "A tenth of calls fail", _failed, everyone, 0.1)

    answers = [record for each in canaries for record in each.answers]
    answering = [each for each in canaries if not each.refuses]
    if family := _commonest([each.canary.family for each in answering]):
        members = _ids([each for each in answering if each.canary.family == family])
        where = "" if family == DEFAULT_FAMILY else f" in {_named(family)}"
        yield Fault("refusals", f"A fifth of answers{where} are refusals", _refused, members, 0.2)
    if key := _commonest([key for record in answers for key in _fields(record)]):
        words = f"The JSON field {_named(key)} is lost"
        yield Fault("lost_field", words, partial(_without_field, key), everyone)
    if tool := _commonest([t["name"] for record in answers for t in record.get("tool_calls", ())]):
        words = f"The tool {_named(tool)} is no longer called"
        yield Fault("lost_tool", words, partial(_without_tool, tool), everyone)
    if any(map(answer_text, answers)):
        yield Fault("cut_short", "A tenth of answers stop halfway", _cut_short, everyone, 0.1)
    if any("latency_ms" in record for record in answers):
        yield Fault("slower", "Calls take three times as long", _slower, everyone)


def _one_wrong(checked: Sequence[Sampled]) -> Fault:
    """It strikes the canary with the median pass rate. A critical one would flatter the suite."""
    if not checked:
        return Fault("one_wrong", "One canary is always wrong", _wrong, ())
    ordinary = [each for each in checked if not each.canary.critical] or checked
    name = sorted(ordinary, key=lambda each: fmean(each.verdicts))[len(ordinary) // 2].canary.id
    return Fault("one_wrong", f"One canary, {_named(name)}, is always wrong", _wrong, {name})


def _ids(canaries: Sequence[Sampled]) -> set[str]:
    return {each.canary.id for each in canaries}


def _commonest(names: Sequence[str]) -> str | None:
    return Counter(names).most_common(1)[0][0] if names else None


def _named(name: str) -> str:
    return f"`{shortened(name, _LONGEST_NAME)}`"


def _wrong(record: Record) -> Record:
    return {**record, "passed": False}


def _failed(record: Record) -> Record:
    return {**_without(record, "output", "tool_calls"), "errors": ["HTTP 500"]}


def _refused(record: Record) -> Record:
    """A judge, or whoever logged the verdict, is taken to fail it."""
    refusal = _without(record, "tool_calls", "format_valid")
    refusal |= {"output": {"text": REFUSAL}, "refusal": True}
    return _wrong(refusal) if record.keys() & {"passed", "judgements"} else refusal


def _without(record: Record, *keys: str) -> Record:
    rest = record.copy()
    for key in keys:
        rest.pop(key, None)  # type: ignore[misc]
    return rest


def _fields(record: Record) -> dict[str, object]:
    """Of its JSON object, or of the first in its list."""
    answer = read_answer(record)
    value = answer.json.value if answer else None
    first = value[0] if value and isinstance(value, list) else value
    return first if isinstance(first, dict) else {}


def _without_field(key: str, record: Record) -> Record:
    """The text keeps its fence and, as far as may be, its layout, which would give it away."""
    answer = read_answer(record)
    if answer is None or key not in _fields(record):
        return record

    def dropped(value: object) -> object:
        if isinstance(value, dict):
            return {name: member for name, member in value.items() if name != key}
        return list(map(dropped, value)) if isinstance(value, list) else value

    output, rest, text = record["output"].copy(), dropped(answer.json.value), answer.text
    if output.get("structured") is not None:
        output["structured"] = rest
    opening, closing = "[]" if isinstance(rest, list) else "{}"
    fence = text.find("```") if answer.json.form == "fenced" else 0
    start, end = text.find(opening, fence), text.rfind(closing) + 1
    if "text" in output and 0 <= start < end:
        old = text[start:end]
        indent, separators = 2 if "\n" in old else None, None if '": ' in old else (",", ":")
        new = json.dumps(rest, ensure_ascii=False, indent=indent, separators=separators)
        output["text"] = text[:start] + new + text[end:]
    return {**record, "output": output}


def _without_tool(name: str, record: Record) -> Record:
    if "tool_calls" not in record:
        return record
    kept = [tool for tool in record["tool_calls"] if tool["name"] != name]
    return {**record, "tool_calls": kept, "output": record.get("output") or {"text": ""}}


def _cut_short(record: Record) -> Record:
    """As at a limit on tokens, which a reply that gives its finish reason owns up to."""
    if not (text := answer_text(record)):
        return record
    cut = _without(record, "format_valid")
    cut["output"] = {"text": text[: (len(text) + 1) // 2]}
    if "tokens_out" in record:
        cut["tokens_out"] = record["tokens_out"] / 2
    if "finish_reason" in record:
        cut["finish_reason"] = "length"
    return cut


def _slower(record: Record) -> Record:
    return {**record, "latency_ms": 3 * record["latency_ms"]} if "latency_ms" in record else record
