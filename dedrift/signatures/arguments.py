"""A tool's argument that was the same in every golden call, and is now different or missing."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from dedrift.signatures.answer import Call
from dedrift.signatures.batch import Batch
from dedrift.signatures.dates import undated
from dedrift.signatures.frame import Frame
from dedrift.signatures.json_text import parse_json
from dedrift.signatures.ruler import GoldenRows, Ruler, TermRuler
from dedrift.signatures.signature import TOOLS, Signature
from dedrift.stats.arrays import Bools

_NAME = "arguments"
_MOST, _DEEPEST = 64, 4  # arguments of a call, and objects within each other
# Names whose value may hold still for a few hours, and then move on.
_PASSING = re.compile(
    r"(?:^|_|(?<=[a-z])(?=[A-Z]))"
    r"(?i:date|time|datetime|timestamp|ts|now|today|(?:week)?day|week|month|quarter|year|hour"
    r"|session|nonce|cursor|token)(?:$|_|(?=[A-Z]))"
)
_WORD = re.compile(r"\w+")
_EPOCH = re.compile(r"(?:1[6-9]|2\d)\d{8}(?:\d{3})?(?:\.\d+)?")  # seconds or milliseconds


def _leaves(path: str, value: Any, depth: int) -> Iterator[str]:
    """`tool\\0name\\0checksum`. No value is kept, since it may be a secret."""
    if isinstance(value, dict) and depth < _DEEPEST:
        for key, inner in value.items():
            if not _PASSING.search(key):
                yield from _leaves(f"{path}{'.' if depth else ''}{key[:40]}", inner, depth + 1)
    elif depth:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        text = str(value) if isinstance(value, str | int) else json.dumps(value, sort_keys=True)
        if not _EPOCH.fullmatch(text):
            plain = undated(text, _WORD.findall(text.casefold())).strip().casefold()
            yield f"{path}\0{zlib.crc32(plain.encode(errors='replace')):x}"


def _terms(call: Call) -> list[str]:
    """Each tool that was called with arguments on record, and each of those with its value."""
    terms: set[str] = set()
    for tool in call.record.get("tool_calls", ()):
        arguments = tool.get("arguments")
        if isinstance(arguments, str):
            arguments = parse_json(arguments.strip() or "{}").value
        if isinstance(arguments, dict):
            name = tool["name"].replace("\0", "")
            terms.update((name,), islice(_leaves(name + "\0", arguments, 0), _MOST))
    return sorted(terms)


def _note(batch: Batch) -> list[tuple[int, list[str]]]:
    return [(row, found) for row, _, call in batch.calls if call.tools and (found := _terms(call))]


class _Arguments(TermRuler):
    def _applies(self, frame: Frame) -> Bools:
        return frame.per_sequence(bool) > 0

    def _odd(self, terms: list[str], golden: Counter[str], left_out: Counter[str]) -> list[str]:
        present, odd = set(terms), []
        for tool in (term for term in terms if "\0" not in term and golden[term] > 1):
            calls = golden[tool] - left_out[tool]
            if not calls:  # a later call could be odd here, so a golden one must count as odd too
                odd.append(tool)
            odd += [
                term.rpartition("\0")[0].replace("\0", ".")
                for term, count in golden.items()
                if count >= calls > 0
                and count - left_out[term] == calls
                and term not in present
                and term.startswith(tool + "\0")
            ]
        return odd


def _ruler(golden: GoldenRows) -> Ruler | None:
    has_any = any(_NAME in frame.notes for frame, _ in golden.cycles)
    return _Arguments(_NAME, golden) if has_any else None


ARGUMENTS = Signature(
    _NAME,
    "rate",
    note=_note,
    ruler=_ruler,
    label="the share of tool calls with a changed argument",
    theme=TOOLS,
    rank=5,
    worse="up",
    only="up",
)
