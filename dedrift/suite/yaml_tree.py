"""YAML as mappings, lists and text, within limits.

PyYAML's loaders turn `no` into false and `1.10` into 1.1, let a repeated key win silently, and
expand aliases without bound. So the tree is built from the parser's events, and unquoted text gets
its type later, from where it stands.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

MAX_DEPTH = 64
MAX_VALUES = 500_000
MAX_CHARACTERS = 64 << 20

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
_NUMBER_SIGN = re.compile(r" #\d")  # as in: Where is order #1042?
_SLIPS = {
    "^ *\t": "it is indented with a tab. Use spaces",
    "(^ *-?|:)\xa0": "it has a no-break space. Type a plain space there",
    "^```": "it is a Markdown fence. Remove it",
}
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")


class Unquoted(str):
    """Text that may stand for a number, a boolean or null."""


class Mapping(dict[str, Any]):
    line = 0


class TreeError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def parse_tree(text: str) -> Any:
    """The one document in the text, or None. Raises TreeError."""
    lines = _LINE_BREAK.split(text)
    try:
        return _Builder(yaml.parse(text, _PARSER), lines).document()
    except yaml.MarkedYAMLError as error:
        raise _explained(error, lines) from None
    except yaml.reader.ReaderError as error:
        character = chr(max(int(error.character), 0))
        line = text.partition(character)[0].count("\n") + 1
        raise TreeError(line, f"YAML does not allow the character {character!r}") from None


def _explained(error: yaml.MarkedYAMLError, lines: list[str]) -> TreeError:
    """The parser's own words, unless a known slip stands on the line or just above it."""
    number = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    for at in (number, max(number - 1, 1)):
        for slip, advice in _SLIPS.items():
            if re.search(slip, lines[at - 1]):
                return TreeError(at, f"not valid YAML: {advice}")
    start = error.context_mark
    context = f" {error.context} from line {start.line + 1}" if start else ""
    advice = "Check the indentation, and put quotes around text that has punctuation"
    return TreeError(number, f"not valid YAML: {error.problem}{context}. {advice}")


class _Builder:
    """Counts what the document would hold with every alias written out."""

    def __init__(self, events: Iterator[Any], lines: list[str]) -> None:
        self._lines = lines
        self._events = events
        self._anchors: dict[str, Any] = {}
        self._values = self._characters = 0

    def document(self) -> Any:
        documents = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._node(event, 1)
                if value != "":
                    documents.append(value)
            if len(documents) > 1:
                raise TreeError(_line(event), "a second document starts. Remove its `---`")
        return documents[0] if documents else None

    def _count(self, event: Any, value: Any, depth: int) -> None:
        """Counts a value and all that is in it. The limits end the walk through nested aliases."""
        self._values += 1
        self._characters += len(value) if isinstance(value, str) else 0
        if depth > MAX_DEPTH:
            raise TreeError(_line(event), f"nested past the limit of {MAX_DEPTH} levels")
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            limits = f"{MAX_VALUES:,} values or {MAX_CHARACTERS >> 20} MiB"
            raise TreeError(_line(event), f"over the limit of {limits}, with aliases written out")
        if not isinstance(value, str):
            for part in [*value, *value.values()] if isinstance(value, dict) else value:
                self._count(event, part, depth + 1)

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise TreeError(_line(event), f"*{event.anchor} names no finished anchor above it")
            self._count(event, self._anchors[event.anchor], depth)
            return self._anchors[event.anchor]
        self._count(event, getattr(event, "value", ""), depth)
        value = self._value(event, depth)
        if event.anchor is not None:
            self._anchors[event.anchor] = value
        return value

    def _value(self, event: Any, depth: int) -> Any:
        if event.tag not in (None, *_TEXT_TAGS):
            raise TreeError(_line(event), f"the tag {event.tag} is not supported. Use quotes")
        if isinstance(event, yaml.ScalarEvent):
            return event.value if event.style or event.tag else self._unquoted(event)
        if isinstance(event, yaml.SequenceStartEvent):
            return [self._node(item, depth + 1) for item in self._children()]
        return self._mapping(event, depth)

    def _unquoted(self, event: Any) -> Unquoted:
        end = event.end_mark
        if end.line < len(self._lines) and _NUMBER_SIGN.match(self._lines[end.line], end.column):
            raise TreeError(end.line + 1, "# would start a comment here. Put the text in quotes")
        return Unquoted(event.value)

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, start: Any, depth: int) -> Mapping:
        mapping = Mapping()
        mapping.line = _line(start)
        for event in self._children():
            key = self._node(event, depth + 1)
            if not isinstance(key, str):
                raise TreeError(_line(event), "a key must be text. Put quotes around {{ and [")
            if key in mapping:
                raise TreeError(_line(event), f"the key {key!r} is given twice. Keep one")
            mapping[str(key)] = value = self._node(next(self._events), depth + 1)
            if start.flow_style and isinstance(value, Unquoted) and not value:
                raise TreeError(
                    _line(event), f"{key!r} has no value. Put text with commas in quotes"
                )
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise TreeError(mapping.line, "`<<` must merge a mapping")
            mapping.update({key: defaults[key] for key in defaults if key not in mapping})
        return mapping


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
