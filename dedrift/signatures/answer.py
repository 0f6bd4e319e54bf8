"""What the agent said to its user: the text without reasoning, and the JSON in it."""

import json
import re
from typing import Any, NamedTuple

from dedrift.records.record import Record, ToolCall
from dedrift.signatures.json_text import Json, find_json, parse_json
from dedrift.suite.expectation import Expectation

_NAMES = "think|thinking|thought|reasoning|seed:think"
# Not after a backtick. A pattern is found sooner if its first character comes before that test.
_TAG = re.compile(rf"<(?<!`<)(/?)(?i:{_NAMES})>|\[(?<!`\[)(/?)(?i:THINK)\]")
_ID = re.compile(r"(?=.{1,60}\Z)(?=\S+(?: \S+){0,2}\Z)\D*\d").match  # or a quantity: "3 days ago"
_FINAL_CHANNEL = "<|channel|>final<|message|>"  # the harmony format, where a server leaves it raw
_dump = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode


class Answer(NamedTuple):
    text: str
    json: Json  # the structured output where there is one, else what the text holds

    @property
    def is_data(self) -> bool:
        """Whether it sets out to be a JSON object or array. A plain `30` does not."""
        return self.json.form == "broken" or isinstance(self.json.value, (dict, list))

    @property
    def is_only_json(self) -> bool:
        alone = self.text[:1] in ("{", "[", "`") and self.text[-1:] in ("}", "]", "`")
        return alone and self.json.valid

    @property
    def wording(self) -> str:
        """What is embedded. JSON alone counts by its content, not its layout or its fence."""
        return _dump(_worded(self.json.value)) if self.is_only_json else self.text


def _worded(value: Any) -> Any:
    """Without the fields that hold a number, an id or null: their traits watch those."""
    if not isinstance(value, dict):
        return value
    return {
        key: _worded(member)
        for key, member in value.items()
        if (not _ID(member) if isinstance(member, str) else isinstance(member, (dict, list, bool)))
    }


def read_answer(record: Record) -> Answer | None:
    """None for a record that holds no answer. Tool calls alone are an answer with no text."""
    output = record.get("output", {})
    if not output and not record.get("tool_calls"):
        return None
    text, structured = answer_text(record), output.get("structured")
    found = find_json(text)
    if structured is not None:
        found = Json("fenced" if found.form == "fenced" else "bare", structured)
    return Answer(text, found)


def answer_text(record: Record) -> str:
    output = record.get("output", {})
    text = without_reasoning(output.get("text", "")).strip()
    return text if text or output.get("structured") is None else _dump(output["structured"])


def without_reasoning(text: str) -> str:
    """A lone closing tag ends reasoning that the prompt opened; a lone opening tag was cut off."""
    if ("<" not in text and "THINK]" not in text) or parse_json(text).valid:
        return text
    if _FINAL_CHANNEL in text:
        return text.rpartition(_FINAL_CHANNEL)[2].partition("<|")[0]
    kept: list[str] = []
    position, opened = 0, None
    for tag in _TAG.finditer(text):
        if not (tag[1] or tag[2]):
            opened = tag.start() if opened is None else opened
            continue
        if opened is None:
            kept.clear()
        else:
            kept.append(text[position:opened])
        position, opened = tag.end(), None
    cut_off = opened is not None and not text[position:opened].rpartition("\n")[2].strip()
    return "".join([*kept, text[position : opened if cut_off else None]])


def tools_of(record: Record) -> tuple[str, ...]:
    """The names of the tools that it called, in order."""
    return tuple([tool["name"] for tool in record.get("tool_calls", ())])


def arguments_of(tool: ToolCall) -> Any:
    arguments = tool.get("arguments")
    if isinstance(arguments, str):
        return parse_json(arguments.strip() or "{}").value  # a tool may take no arguments
    return arguments


class Call(NamedTuple):
    """A call that did not fail, with what was read from it once for all signatures."""

    record: Record
    expect: Expectation
    answer: Answer | None
    tools: tuple[str, ...]
    refused: bool | None
