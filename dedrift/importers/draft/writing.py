"""Chosen examples as the YAML of a suite."""

import json
import re
import sys
from collections.abc import Sequence
from textwrap import indent
from typing import Any

import yaml

from dedrift.importers.draft.example import Specimen
from dedrift.importers.draft.naming import ids_of
from dedrift.records.plain import plain
from dedrift.signatures.answer import answer_text
from dedrift.tabular.text import MAX_DEPTH
from dedrift.text import printable, shortened

_HEADING = """\
# Drafted by `dedrift suite from`.
#
# The inputs are your users' own words, and the tool results are their data. Secrets of known forms
# are masked, but names and addresses are not: read this file before you commit it.
#
# Each commented `expect` held in every logged run of its question. Uncomment those that must always
# hold. Pages quote the ids, so now is the time to give the canaries better ones.
#
# A canary with `called_tools` made the agent act. An agent that runs its own tools would do so
# again, for real, so it is not asked until [agent] in dedrift.toml has `allow_side_effects = true`.

canaries:
"""
_LONGEST_RESULT = 20_000
_DEEPEST_RESULT = 50  # a suite may nest 64 levels


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, value: str) -> yaml.ScalarNode:
        """Quoted unless it is plainly words, so that no reader takes it for a number."""
        value = value.encode(errors="replace").decode()
        words = value.isprintable() and re.match(r"[^\W\d]", value)
        return self.represent_scalar("tag:yaml.org,2002:str", value, None if words else '"')


_Dumper.add_representer(str, _Dumper.text)


def as_yaml(examples: Sequence[Specimen]) -> str:
    entries = map(_canary, ids_of(examples), examples)
    return _HEADING + "\n".join(indent(entry, "  ") for entry in entries)


def _canary(name: str, example: Specimen) -> str:
    entry: dict[str, Any] = {"id": name, "family": example.family}
    if example.in_turns and isinstance(example.asked, list):
        entry["turns"] = [turn["content"] for turn in example.asked]
    else:
        beside = example.beside
        entry["input"] = {"text": example.asked, **beside} if beside else example.asked
    results = example.results()
    if tools := list(example.called | dict.fromkeys(results)):
        entry["called_tools"] = tools
    if results:
        entry["tool_results"] = {tool: _bounded(result) for tool, result in results.items()}
    text = _dump([entry])
    if expect := example.expectations():
        text += indent(_dump({"expect": expect}), "  # ")
    if answer := " ".join(answer_text(example.record).split()):
        text += f"  ## It answered: {printable(shortened(answer, 160))}\n"
    return text


def _bounded(result: Any) -> Any:
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    try:
        result = plain(result, MAX_DEPTH - _DEEPEST_RESULT)
    except ValueError:
        result = text
    return result if len(text) <= _LONGEST_RESULT else shortened(text, _LONGEST_RESULT)


def _dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)
