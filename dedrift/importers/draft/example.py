"""One logged run, as the makings of a canary."""

import json
import re
from dataclasses import dataclass
from typing import Any

from dedrift.importers.questions import decoded, question, spoken, tool_results
from dedrift.records.plain import items
from dedrift.records.record import Record
from dedrift.signatures.answer import answer_text, read_answer
from dedrift.signatures.refusal import Refusals

_MOST_TURNS = 3  # a user's later turns depend more and more on what the agent said
_FACT = re.compile(r"(?<![\w.,])\d[\d.,:]*\d(?!\w)|(?<=[a-z,] )[A-Z][a-z]{2,}")


@dataclass(frozen=True)
class Specimen:
    asked: str | list[dict[str, str]]
    in_turns: bool  # `asked` holds the user's turns alone, which the agent answers one by one
    record: Record

    @property
    def words(self) -> str:
        if isinstance(self.asked, str):
            return self.asked
        return " ".join(turn["content"] for turn in self.asked if turn["role"] == "user")

    @property
    def refused(self) -> bool:
        return bool(Refusals().judge(self.record, read_answer(self.record)))

    @property
    def family(self) -> str:
        """The log's own, or else by what the agent did: one family tends to break in one way."""
        if "family" in self.record:
            return self.record["family"]
        if calls := self.record.get("tool_calls"):
            return calls[0]["name"]
        if self.refused:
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

    def expectations(self) -> dict[str, Any]:
        """What held in this run, and may be worth holding in every run."""
        record = self.record
        if "errors" in record or record.get("passed") is False or self._is_cut:
            return {}
        if self.refused:
            return {"refuses": True}
        expect: dict[str, Any] = {}
        for call in record.get("tool_calls", []):
            arguments = decoded(call.get("arguments"))
            pairs = arguments.items() if isinstance(arguments, dict) else ()
            quoted = {key: value for key, value in pairs if self._quotes(value)}
            expect.setdefault("calls", {}).setdefault(call["name"], quoted)
        text = answer_text(record)
        if isinstance(decoded(text), (dict, list)):
            return expect | {"json": True}
        told = json.dumps(self.results(), ensure_ascii=False)
        facts = [f for f in _FACT.findall(text[:2000]) if f in told and f not in self.words]
        return expect | ({"contains": facts[0]} if facts else {"refuses": False})

    @property
    def _is_cut(self) -> bool:
        return self.in_turns and len(_user_turns(self.record)) > len(self.asked)

    def _quotes(self, argument: Any) -> bool:
        """Only an argument that the user spelled out will be the same in every run."""
        short = argument.__class__ in (str, int, float) and 0 < len(str(argument)) <= 40
        pattern = rf"(?<!\w){re.escape(str(argument))}(?!\w)"
        return short and str(argument).count(" ") < 2 and bool(re.search(pattern, self.words))


def example(record: Record) -> Specimen | None:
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
