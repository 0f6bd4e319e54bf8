"""Names and free-form values, in the form that the store can keep."""

import json
import math
from typing import Any

from dedrift.tabular.text import MAX_DEPTH, TOO_DEEP
from dedrift.tabular.values import quoted

_EXACT = 2**53  # the whole numbers that a float holds exactly
_AS_THEY_ARE = frozenset([str, int, bool, type(None)])


def whole(number: float) -> float:
    """One spelling for 12 and 12.0, so that two imports of a call are equal."""
    return int(number) if number.is_integer() and abs(number) < _EXACT else number


def name(value: object) -> str | None:
    """An id or a name as text: 1, 1.0 and "1" are the same. None if blank."""
    if isinstance(value, str):
        text = value.strip()
        return text or None if text.isascii() else text.encode(errors="backslashreplace").decode()
    value = plain(value)
    if isinstance(value, (bool, dict, list)):
        raise ValueError(f"{quoted(value)} is neither text nor a number")
    return None if value is None else name(str(whole(value) if isinstance(value, float) else value))


def plain(value: Any, depth: int = 0) -> Any:
    """As strict JSON data, within the limit on nesting. NaN and infinity become null."""
    if value.__class__ in _AS_THEY_ARE or (not depth and _is_plain(value, MAX_DEPTH)):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if depth >= MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    depth += 1
    if isinstance(value, dict):
        return {str(plain(key, depth)): plain(item, depth) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item, depth) for item in value]
    return plain(_from_python(value), depth)


def _is_plain(value: Any, room: int) -> bool:
    """Nearly everything is, and looking is faster than copying."""
    if value.__class__ is dict and room:
        for key in value:
            if key.__class__ is not str:
                return False
        value = value.values()
    elif value.__class__ is not list or not room:
        return value.__class__ is float and math.isfinite(value)
    for item in value:
        if item.__class__ not in _AS_THEY_ARE and not _is_plain(item, room - 1):
            return False
    return True


def _from_python(value: Any) -> Any:
    """What an agent may return: models, data classes, dates, enums, numpy's arrays and numbers."""
    from pydantic_core import to_jsonable_python

    if hasattr(value, "tolist"):
        return value.tolist()
    try:
        return to_jsonable_python(value)
    except ValueError:
        raise ValueError(f"a {type(value).__name__} cannot be stored as JSON") from None


def spelled(value: Any) -> str:
    """As JSON, with its letters left as they are."""
    return json.dumps(value, ensure_ascii=False)


def dig(value: Any, *keys: str) -> Any:
    """What lies under exactly these keys, or None if the data has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def members(value: Any, *keys: str) -> dict[str, Any]:
    """The object under these keys, or an empty one."""
    return found if isinstance(found := dig(value, *keys), dict) else {}


def items(value: Any, *keys: str) -> list[Any]:
    """The list under these keys, or an empty one."""
    return found if isinstance(found := dig(value, *keys), list) else []
