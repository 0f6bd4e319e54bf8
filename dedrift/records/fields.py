"""One reader for each field of a record. Each gives None for a missing value, or a ValueError."""

import json
import marshal
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from dedrift.records.messages import tool_call
from dedrift.records.plain import name, plain, spelled, whole
from dedrift.records.record import ToolCall
from dedrift.tabular.values import (
    MISSING_WORDS,
    Numbers,
    is_missing,
    parse_boolean,
    parse_embedded,
    parse_time,
    quoted,
)

Reader = Callable[[Any], Any]

_LARGEST = 10**30  # leaves room for sums of squares
_MEASURES = (
    *("latency_ms", "latency_s", "steps", "retries"),
    *("tokens_in", "tokens_out", "tokens_cached", "tokens_apart", "tokens_reasoning"),
)
_NO_FAILURE = MISSING_WORDS | {"false", "no", "0", "0.0", "ok", "success", "[]", "{}"}
_TOOL_NAMES = re.compile(r"[\w.:/-]+(?: *[,;|] *[\w.:/-]+)*").fullmatch
_SENTENCE = re.compile(r"I[ '’].*|\S+ .*[.!]|.*。", re.DOTALL).fullmatch
_DIGITS_OF_A_DATE = re.compile(
    r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[_T-]?(\d\d)(\d\d)(\d\d)|(\d\d)(\d\d))?"
).fullmatch


def readers(numbers: Numbers, date_format: str | None) -> dict[str, Reader]:
    """The fields that a row may give, for one file."""
    measures = {
        field: _measure(numbers.column(field, whole=field.startswith("tokens")))
        for field in _MEASURES
    }
    return {
        "cycle_id": name,
        "canary_id": name,
        "family": name,
        "repetition": _repetition,
        "id": _optional_name,
        "ts": partial(_time, date_format),
        "input": _shared(_input),
        "output": _output,
        "messages": _messages,
        "tool_calls": _tool_calls,
        "error": _errors,
        "errors": _errors,
        **measures,
        "cost": partial(_cost, _measure(numbers.column("cost"))),
        "sources": _sources,
        "finish_reason": _optional_name,
        "passed": parse_boolean,
        "refusal": _refusal,
        "format_valid": parse_boolean,
        "metrics": partial(_metrics, numbers),
        "model": _optional_name,
        "config": _shared(_config),
        "expect": _expect,
        "judgements": _judgements,
        "critical": lambda value: parse_boolean(value) or None,
        "replayed": lambda value: parse_boolean(value) or None,
        "suite_fingerprint": _optional_name,
    }


def _shared(read: Reader) -> Reader:
    """Rows often repeat the row before. One object for both is quicker at every later step."""
    latest: Any = None

    def shared(value: Any) -> Any:
        nonlocal latest
        if value.__class__ is not dict or value is latest or value != latest:
            result = read(value)
            latest = result if result is value else None
            return result
        return latest

    return shared


def _optional_name(value: Any) -> str | None:
    text = name(value)
    return None if text is None or (len(text) < 5 and text.lower() in MISSING_WORDS) else text


def _repetition(value: Any) -> int | str | None:
    if value.__class__ is int and 0 <= value < 10**15:
        return value
    text = _optional_name(value)
    number = re.fullmatch(r"(-?[0-9]{1,15})(?:\.0*)?", text or "")
    return int(number[1]) if number else text


def _time(date_format: str | None, value: Any) -> float | None:
    text = str(value) if value.__class__ is int and 0 < value < 10**14 else value
    undivided = not date_format and isinstance(text, str) and len(text) <= 15
    if undivided and (digits := _DIGITS_OF_A_DATE(text)):
        # Not seconds into 1970: 20260102, 202601021030 or 20260102_103000.
        value = "{}-{}-{}T{}:{}:{}".format(*filter(None, digits.groups()), "00", "00", "00")
    seconds = parse_time(value, date_format)
    if seconds is None or (seconds * 1e6 + 0.5) // 1 / 1e6 == seconds:  # rounding is slow
        return seconds
    return round(seconds, 6)


def _refusal(value: Any) -> bool | None:
    """A verdict, or the sentence with which a provider refused."""
    if isinstance(value, str) and _SENTENCE(value.strip()):
        return True
    return parse_boolean(value)


def _number(numbers: Numbers, value: Any) -> float | None:
    number = numbers.read(value)
    if number is not None and abs(number) > _LARGEST:
        raise ValueError(f"{number:g} is beyond the limit of {_LARGEST:g}")
    return None if number is None else whole(number)


def _measure(numbers: Numbers) -> Reader:
    def measure(value: Any) -> float | None:
        if value.__class__ is int and 0 <= value < 10**15:
            return value
        if isinstance(value, bool):
            raise ValueError(f"{value} is not a number")
        number = _number(numbers, value)
        if number is not None and number < 0:
            raise ValueError(f"{number} is negative. Leave it empty if it is not known")
        return number

    return measure


def _cost(measure: Reader, value: Any) -> Any:
    """An amount, perhaps after a currency's sign, or the total of its parts."""
    if isinstance(value, dict):
        value = value.get("total", value.get("total_cost"))
    return measure(value.lstrip("$€£") if isinstance(value, str) else value)


def _sources(value: Any) -> int | None:
    """A count, or the list itself. Other text, such as the name of a data set, counts nothing."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = parse_embedded(value) if value.startswith("[") else float(value)
    value = len(value) if isinstance(value, list | tuple) else plain(value)
    return int(value) if value.__class__ in (int, float) and 1 <= value < _LARGEST else None


def _metrics(numbers: Numbers, value: Any) -> dict[str, float] | None:
    metrics = {}
    for key, score in (as_object(value) or {}).items():
        if isinstance(score, str) and score.strip().lower() in ("true", "false"):
            score = parse_boolean(score)
        try:
            number = _number(numbers.column(f"metrics.{key}"), score)
        except ValueError as error:
            raise ValueError(f"{quoted(key)}: {error}") from None
        if number is not None and (metric := name(key)):
            metrics[metric] = number
    return metrics or None


def _unpacked(value: Any) -> Any:
    """The list or object that a field must be, perhaps held as text."""
    if is_missing(value):
        return None
    return parse_embedded(value) if isinstance(value, str) else value


def as_object(value: Any) -> dict[str, Any] | None:
    if isinstance(value, dict):
        return value
    if (value := plain(_unpacked(value))) is None or isinstance(value, dict):
        return value
    raise ValueError(f"{quoted(value)} is not an object")


def _input(value: Any) -> Any:
    return None if value == "" else plain(value)


def _output(value: Any) -> Any:
    """What it says is read once the whole row is known."""
    text = value.get("text") if value.__class__ is dict else None
    if text.__class__ is str and len(value) == 1 + (value.get("structured", 0) is None):
        return {"text": text}
    value = plain(value)
    return value if value is None or isinstance(value, (str, dict, list)) else json.dumps(value)


def _messages(value: Any) -> list[Any] | None:
    if (value := plain(_unpacked(value))) is None or isinstance(value, list):
        return value or None
    raise ValueError(f"{quoted(value)} is not a list of chat messages")


def _tool_calls(value: Any) -> list[ToolCall] | None:
    if value.__class__ is list and not value:
        return value
    if not isinstance(value, list):
        if isinstance(value, str) and not is_missing(value) and _TOOL_NAMES(value.strip()):
            if value.strip().replace(".", "").isdecimal():
                raise ValueError(f"{quoted(value)} is not a list. Import a count as metrics.NAME")
            value = re.split("[,;|]", value)
        if (value := plain(_unpacked(value))) is None:
            return None
    calls = value if isinstance(value, list) else [value]
    return [tool_call(call if isinstance(call, dict) else plain(call)) for call in calls]


def _errors(value: Any) -> list[str] | None:
    if value.__class__ is list and not value:
        return None
    if isinstance(value, str) and value.startswith("["):
        try:
            value = parse_embedded(value)
        except ValueError:
            return [value]  # "[Errno 104] ..."
    items = value if isinstance(value, (list, tuple)) else [value]
    return list(filter(None, map(_error, items))) or None


def _error(value: Any) -> str | None:
    if isinstance(value, BaseException):
        return f"{type(value).__name__}: {value}"
    value = plain(value)
    if not value or (isinstance(value, dict) and not any(value.values())):
        return None
    text = value if isinstance(value, str) else spelled(value)
    return None if text.strip().lower() in _NO_FAILURE else text


def _config(value: Any) -> dict[str, Any] | None:
    if isinstance(value, str) and not value.lstrip().startswith("{"):
        value = None if is_missing(value) else value.strip()
    else:
        value = plain(_unpacked(value))
    if value is None:
        return None
    return (value or None) if isinstance(value, dict) else {"config": value}


def _judgements(value: Any) -> dict[str, Any] | None:
    judgements = {}
    for kind, given in (plain(as_object(value)) or {}).items():
        found = as_object(given) or {}
        texts = {key: str(found[key]) for key in ("reason", "error", "judge") if found.get(key)}
        verdict = parse_boolean(found.get("passed"))
        judgements[kind] = texts if verdict is None else {"passed": verdict, **texts}
    return judgements or None


def _expect(value: Any) -> dict[str, Any] | None:
    expectation = plain(as_object(value))
    return _validated(marshal.dumps(expectation, 2)) if expectation else None


@lru_cache(maxsize=4096)
def _validated(expectation: bytes) -> dict[str, Any] | None:
    """Once for each distinct expectation. `marshal` makes the quickest exact key of plain data."""
    from dedrift.suite.expectation import validate_expectation

    return validate_expectation(marshal.loads(expectation)) or None
