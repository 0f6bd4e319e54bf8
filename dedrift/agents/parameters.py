"""Moving `parameters` from where chat completions take them to where another API does."""

from collections.abc import Callable, Mapping
from typing import Any


def placed(
    request: dict[str, Any], parameters: Mapping[str, Any], place: Callable[[str], str]
) -> dict[str, Any]:
    """The request, with each parameter at the dotted path that `place` gives for its name.

    >>> placed({"text": {"a": 1}}, {"b": 2}, lambda name: f"text.{name}")
    {'text': {'a': 1, 'b': 2}}
    """
    for name, value in parameters.items():
        for key in reversed(place(name).split(".")):
            value = {key: value}
        request = _merged(request, value)
    return request


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}
