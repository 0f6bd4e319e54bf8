"""A user's JSON Schema, which may neither hang a check nor fetch anything.

`jsonschema` is slow to import, so this module is imported only where a schema is used.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from jsonschema import Draft3Validator, Draft202012Validator, validators
from jsonschema.exceptions import SchemaError, ValidationError
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from dedrift.suite.pattern import compile_pattern, search
from dedrift.text import shortened

MAX_REFERENCES = 20_000  # followed for one value: references can branch exponentially

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_Errors = Iterator[ValidationError]


class Schema:
    """Raises ValueError, with the reason, for a schema that cannot be used."""

    def __init__(self, source: str) -> None:
        contents = json.loads(source)
        dialect = _dialect(contents)
        self._followed = 0
        keywords = {
            "pattern": _pattern,
            "patternProperties": _pattern_properties,
            "additionalProperties": _additional_properties,
            "uniqueItems": _unique_items,
        }
        for name in dialect.VALIDATORS.keys() & _REFERENCES:
            keywords[name] = self._counted(dialect.VALIDATORS[name])
        bounded = validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
        self._validator = bounded(_prepared(contents, dialect), registry=Registry())

    def _counted(self, follow: Any) -> Any:
        def keyword(*arguments: Any) -> Any:
            self._followed += 1
            if self._followed > MAX_REFERENCES:
                raise TimeoutError
            return follow(*arguments)

        return keyword

    def accepts(self, value: Any) -> bool:
        """A value that cannot be checked within the limits is not accepted."""
        return self.objection(value) is None

    def objection(self, value: Any) -> str | None:
        """The first thing that is wrong with the value."""
        self._followed = 0
        try:
            error = next(self._validator.iter_errors(value), None)
        except (TimeoutError, RecursionError, OverflowError, Unresolvable, ValueError):
            return "it cannot be checked within the limits"
        return None if error is None else f"at {error.json_path}, {error.message}"


_compiled = lru_cache(maxsize=4096)(Schema)


def compile_schema(contents: Any) -> Schema:
    return _compiled(json.dumps(contents))


def _dialect(contents: Any) -> Any:
    named = isinstance(contents, dict) and isinstance(contents.get("$schema"), str)
    dialect = validators.validator_for(contents if named else {}, default=Draft202012Validator)
    if dialect is Draft3Validator:
        raise ValueError("draft 3 of JSON Schema is not supported. Use draft 4 or later")
    return dialect


def _prepared(contents: Any, dialect: Any) -> Any:
    """Checks every subschema, and drops `$schema`, which would bring the stock keywords back."""
    specification = specification_with(dialect.ID_OF(dialect.META_SCHEMA))
    _check(contents, dialect)
    root = specification.create_resource(contents)
    pending: list[tuple[Resource[Any], Any]] = [(root, Registry().resolver_with_root(root))]
    parts: dict[int, dict[str, Any]] = {}
    while pending:
        resource, resolver = pending.pop()
        part = resource.contents
        if not isinstance(part, dict) or id(part) in parts:
            continue
        parts[id(part)] = part
        part.pop("$schema", None)
        for child in map(specification.create_resource, specification.subresources_of(part)):
            if isinstance(child.contents, dict):
                pending.append((child, resolver.in_subresource(child)))
        for name in part.keys() & _REFERENCES:
            target = _resolve(resolver, part[name])
            if id(target.contents) not in parts:
                _check(target.contents, dialect)
                pending.append((specification.create_resource(target.contents), target.resolver))
    _check_patterns(list(parts.values()))
    return contents


def _check(contents: Any, dialect: Any) -> None:
    try:
        dialect.check_schema(contents, format_checker=None)
    except SchemaError as error:
        reason = shortened(error.message, 200)
        raise ValueError(f"not a valid JSON Schema at {error.json_path}: {reason}") from None
    except RecursionError:
        raise ValueError("the schema is nested too deeply") from None


def _resolve(resolver: Any, reference: Any) -> Any:
    try:
        return resolver.lookup(str(reference))
    except (Unresolvable, ValueError, TypeError, AttributeError):
        raise ValueError(
            f"the reference {reference!r} is not within the schema, and nothing is fetched. "
            "Copy its target under $defs"
        ) from None


def _check_patterns(parts: list[dict[str, Any]]) -> None:
    for part in parts:
        for pattern in (part.get("pattern", ""), *part.get("patternProperties", ())):
            compile_pattern(pattern)
    if {"patternProperties", "unevaluatedProperties"} <= {key for part in parts for key in part}:
        raise ValueError(
            "patternProperties cannot be given a time limit beside unevaluatedProperties. "
            "Use additionalProperties"
        )


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> _Errors:
    if isinstance(value, str) and not search(pattern, value):
        yield ValidationError(f"{value!r} does not match its pattern")


def _pattern_properties(validator: Any, patterns: Any, value: Any, schema: Any) -> _Errors:
    for key in value if isinstance(value, dict) else ():
        for pattern, subschema in patterns.items():
            if search(pattern, key):
                yield from validator.descend(value[key], subschema, path=key)


def _additional_properties(validator: Any, subschema: Any, value: Any, schema: Any) -> _Errors:
    named, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    for key in value if isinstance(value, dict) else ():
        if key not in named and not any(search(pattern, key) for pattern in patterns):
            if subschema is False:
                yield ValidationError(f"the field {key!r} is not allowed")
            yield from validator.descend(value[key], subschema, path=key)


def _unique_items(validator: Any, unique: bool, value: Any, schema: Any) -> _Errors:
    """In linear time. The stock keyword compares every pair of objects."""
    if unique and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError("an item is repeated")


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value
