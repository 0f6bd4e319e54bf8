"""One logged run, as the makings of a canary."""

import re
from typing import Any

from dedrift.importers.draft.suggestions import as_call, guessed, upheld
from dedrift.records.plain import items, members
from dedrift.records.questions import decoded, question, spoken, tool_results, tools_within
from dedrift.records.record import Record
from dedrift.suite.expectation import Expectation

_NO_PART = re.compile(r"system|instruction|^(text|messages)$", re.IGNORECASE).search
_MOST_TURNS = 3  # a user's later turns depend more and more on what the agent said


class Specimen:
    def __init__(self, asked: str | list[dict[str, str]], in_turns: bool, record: Record) -> None:
        self.asked = asked
        self.in_turns = in_turns  # `asked` holds the user's turns alone, to be answered one by one
        self.record = record
        self.called = dict.fromkeys(call["name"] for call in record.get("tool_calls", []))
        """The tools that this question, or the same with another number, made the agent call."""
        if not self.called:
            parts = record.get("input"), record.get("messages"), *record.get("output", {}).values()
            self.called = dict.fromkeys(tool for part in parts for tool in tools_within(part))
        self.beside = _beside(record.get("input"), asked)
        self._upheld: Expectation | None = None

    @property
    def words(self) -> str:
        if isinstance(self.asked, str):
            return " ".join([self.asked, *self.beside.values()])
        return " ".join(turn["content"] for turn in self.asked if turn["role"] == "user")

    @property
    def family(self) -> str:
        """The log's own, or else by what the agent did: one family tends to break in one way."""
        if "family" in self.record:
            return self.record["family"]
        if calls := self.record.get("tool_calls"):
            return calls[0]["name"]
        if as_call(self.record).refused:
            return "declined"
        return "questions" if isinstance(self.asked, str) else "conversations"

    def results(self) -> dict[str, Any]:
        """The first result of each tool. Results that do not name their tool come in call order."""
        given = self.record.get("input")
        if isinstance(given, dict) and isinstance(given.get("tool_results"), dict):
            return dict(given["tool_results"])
        names = [call["name"] for call in self.record.get("tool_calls", [])]
        found = tool_results(self.record.get("messages"))
        results: dict[str, Any] = {}
        for number, (name, result) in enumerate(found):
            if name := name or (names[number] if len(found) == len(names) else None):
                results.setdefault(name, decoded(result))
        return results

    def expectations(self) -> Expectation:
        """What held in every run of this question that was answered."""
        if self._upheld is not None:
            return self._upheld
        if "errors" in self.record or self.record.get("passed") is False or self._is_cut:
            return {}
        return guessed(as_call(self.record), self.words, self.results())

    def compare_with(self, other: "Specimen") -> None:
        """Take in another run of the same question. A failed call is no evidence."""
        if "errors" in other.record:
            return
        if "errors" in self.record:
            self.record = other.record
        elif expect := self.expectations():
            self._upheld = upheld(expect, as_call(other.record))

    @property
    def _is_cut(self) -> bool:
        return self.in_turns and len(_user_turns(self.record)) > len(self.asked)


def _beside(given: Any, asked: object) -> dict[str, str]:
    """The other prose of an input, such as the document that a question is about."""
    texts = members(given).items() if isinstance(asked, str) else ()
    return {
        key: text
        for key, text in texts
        if isinstance(text, str) and text != asked and text.count(" ") > 1 and not _NO_PART(key)
    }


def example_of(record: Record) -> Specimen | None:
    if not items(record.get("input"), "turns") and (asked := question(record.get("input"))):
        return Specimen(asked, False, record)
    turns = [{"role": "user", "content": text} for text in _user_turns(record)[:_MOST_TURNS]]
    if len(turns) > 1:
        return Specimen(turns, True, record)
    return Specimen(turns[0]["content"], False, record) if turns else None


def _user_turns(record: Record) -> list[str]:
    said = (text for role, text in map(spoken, record.get("messages", [])) if role == "user")
    turns = items(record.get("input"), "turns") or said
    return [text for text in turns if isinstance(text, str) and text.strip()]
