"""Holding a caller's arguments to their annotations, so that a wrong one is never stored."""

import inspect
import reprlib
from collections.abc import Callable, Sequence
from functools import wraps
from numbers import Integral, Real
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from dedrift.errors import DedriftError

_Class = TypeVar("_Class", bound=type)
_TAKEN_FOR = {int: Integral, float: Real, bool: object}  # numpy's numbers will do, and any flag
_WORDS = {str: "text", int: "a whole number", float: "a number", type(None): "None"}


def checked_arguments(cls: _Class) -> _Class:
    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method):
            setattr(cls, name, _checked(method))
    return cls


def _checked(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def checking(*args: Any, **keywords: Any) -> Any:
        signature = inspect.signature(method)
        for name, given in signature.bind(*args, **keywords).arguments.items():
            parameter = signature.parameters[name]
            for value in given if parameter.kind is parameter.VAR_POSITIONAL else [given]:
                if name != "self" and not _fits(value, hint := parameter.annotation):
                    raise DedriftError(
                        f"{name} must be {_spelled(hint)}, not {reprlib.repr(value)}."
                    )
        return method(*args, **keywords)

    return checking


def _fits(value: object, hint: Any) -> bool:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if kind is Literal:
        return value in parts
    if kind is Sequence and isinstance(value, Sequence):
        return all(_fits(item, parts[0]) for item in value)
    return isinstance(value, _TAKEN_FOR.get(kind, kind))


def _spelled(hint: Any) -> str:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return " or ".join(map(_spelled, parts))
    if kind is Literal:
        return f"one of {', '.join(parts)}"
    if kind is Sequence:
        return f"a list of {_spelled(parts[0])}"
    return _WORDS.get(kind, kind.__name__)
