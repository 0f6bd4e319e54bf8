"""The one masker. A secret is known by its value, by its shape, or by its name."""

import json
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, cast
from urllib.parse import quote

from dedrift.records.plain import spelled
from dedrift.records.record import Record
from dedrift.records.secret_names import MAYBE, SURE, Rule, is_secret
from dedrift.records.secret_names import secrecy as secrecy
from dedrift.records.secret_places import MASK as MASK
from dedrift.records.secret_places import named
from dedrift.records.secret_shapes import Extent, shaped

# Local servers take keys such as "none" or "ollama", which are ordinary words in an answer.
_SHORTEST_IN_SPEECH = 8
_SHORTEST_IN_ENVIRONMENT = 12
_SPEECH = ("input", "output", "messages", "tool_calls", "judgements")
_MASKED = (*_SPEECH, "config", "model", "expect")
_GRADED = ("input", "output", "messages", "tool_calls", "expect")
_QUOTED = 6  # characters in a row
_REPEATED = ("input", "config", "model", "expect")  # the same in every cycle, as a rule
_REMEMBERED_CHARACTERS = 4_000_000
_PATTERNS_IN_EXPECT = ("regex", "schema", "tool_schemas")
# Before format 3, a mask might take the rest of its word along.
_MASK_IN_A_WORD = re.compile(r"""[*`_]{0,3}\[secret\][^\s"'\\&,;<>(){}\[\]]*""")
_STAND_INS = {"\u2010": "-", "\u2011": "-", "\u00a0": " ", "\u202f": " ", "\uff1a": ":"}
# Digits and the `@` of a login become `0`, what ends a word becomes a space, and all else `a`.
_KINDS = bytes(b"0 a"[0 if n in b"0123456789@" else 1 if n in b' \n"' else 2] for n in range(256))
_HAS_LONG_WORD_WITH_DIGIT = re.compile(rb"0[a0]*(?<=[a0]{8})").search


def _is_plain_speech(text: str) -> bool:
    """Most is, and this is far quicker than the patterns: no word of it could be a credential."""
    kinds = text.encode("ascii", "replace").translate(_KINDS)
    return not (
        b"aaaaaaaaaaaaaaaa" in kinds
        or (b"0" in kinds and _HAS_LONG_WORD_WITH_DIGIT(kinds))
        or ("-" in text and " -" in text)  # a command's option
        or ("[" in text and MASK in text)
        or ("B" in text and "Basic " in text)
    )


def _by_pattern(text: str, rule: Rule) -> str:
    if rule != "settings" and (len(text) < _SHORTEST_IN_SPEECH or _is_plain_speech(text)):
        return text
    seen = text
    if not text.isascii():
        for character, plain in _STAND_INS.items():
            seen = seen.replace(character, plain)
    if extents := sorted(shaped(seen)):
        text, seen = _without(text, extents), _without(seen, extents)
    return _without(text, extents) if (extents := sorted(named(seen, rule))) else text


def _without(text: str, extents: list[Extent]) -> str:
    kept, position = [], 0
    for start, end in extents:
        kept += [text[position:start], MASK] if start >= position else []
        position = max(position, end)
    return "".join([*kept, text[position:]])


class Masker:
    """Also masks the `known` secrets, and the values of variables such as `MY_TOKEN`."""

    def __init__(self, known: Iterable[str] = (), speech: Rule = "speech") -> None:
        self._speech = speech
        ambient = (value.strip() for name, value in os.environ.items() if secrecy(name))
        secrets = {
            *filter(None, known),
            *(v for v in ambient if len(v) >= _SHORTEST_IN_ENVIRONMENT),
        }
        forms = {form for secret in secrets for form in _spellings(secret)}
        ranked = sorted(forms, key=len, reverse=True)
        self._long = [form for form in ranked if len(form) >= _SHORTEST_IN_SPEECH]
        self._short = ranked[len(self._long) :]
        self._text = lru_cache(maxsize=256)(self._masked)
        self._latest: dict[str, tuple[Any, Any]] = {}  # rows often share the objects of the last
        self._remembered: dict[tuple[str, str], Any] = {}
        self._remembered_characters = 0

    def _masked(self, text: str, rule: Rule) -> str:
        for secret in self._long:
            text = text.replace(secret, MASK)
        text = _by_pattern(text, rule)
        return _MASK_IN_A_WORD.sub(MASK, text) if rule == "wary speech" else text

    def error(self, text: str) -> str:
        """
        >>> Masker().error("401 at https://host/ask?token=abc&n=1, with x-api-key: hunter")
        '401 at https://host/ask?token=[secret]&n=1, with x-api-key: [secret]'
        """
        text = self._text(text, "settings")
        for secret in self._short:
            text = re.sub(rf"(?<![\w\[]){re.escape(secret)}(?!\w)", MASK, text)
        return text

    def data(self, value: Any, *, speech: bool = False) -> Any:
        """A masked copy of JSON data."""
        return self._data(value, self._speech if speech else "settings", 0)

    def _data(self, value: Any, rule: Rule, level: int) -> Any:
        """`level` is the secrecy of the name that it is under."""
        if isinstance(value, str):
            return MASK if level and is_secret(value, level, rule) else self._text(value, rule)
        if isinstance(value, dict):
            label = value.get("name") or value.get("key")  # {"name": "X-Token", "value": ...}
            labelled = {"value": secrecy(label)} if isinstance(label, str) else {}
            inherited = min(level, MAYBE)
            return {
                self._text(key, rule): self._data(
                    item, rule, labelled.get(key) or secrecy(key) or inherited
                )
                for key, item in value.items()
            }
        if isinstance(value, list):  # an item may name the next: ["--token", ...]
            return [
                self._data(item, rule, level or _names_the_next(before))
                for before, item in zip([None, *value], value, strict=False)
            ]
        pin = level >= SURE and rule == "settings" and value.__class__ is int and value > 99_999
        return MASK if pin else value

    def record(self, record: Record) -> Record:
        """Masks the record in place, and returns it."""
        fields = cast(dict[str, Any], record)
        latest = self._latest
        for field in _MASKED:
            if field not in fields or not (value := fields[field]):
                continue
            if field in _REPEATED:
                if field not in latest or latest[field][0] is not value:
                    latest[field] = value, self._repeated(field, value)
                fields[field] = latest[field][1]
            elif field == "output" and len(value) == 1 and value.get("text").__class__ is str:
                fields[field] = {"text": self._text(value["text"], self._speech)}
            else:
                fields[field] = self.data(value, speech=True)
        if "errors" in record:
            record["errors"] = list(map(self.error, record["errors"]))
        return record

    def _repeated(self, field: str, value: Any) -> Any:
        if (key := (field, repr(value))) in self._remembered:
            return self._remembered[key]
        masked = self.data(value, speech=field not in ("config", "model"))
        if field == "expect":  # masked like the answer, so that the two still compare
            masked |= {name: value[name] for name in _PATTERNS_IN_EXPECT if name in value}
        elif field == "input" and isinstance(value, dict) and "metadata" in value:
            masked["metadata"] = self.data(value["metadata"])
        self._remembered_characters += len(key[1]) + 100
        if self._remembered_characters < _REMEMBERED_CHARACTERS:
            self._remembered[key] = masked
        return masked


def holds_mask(record: Record) -> bool:
    """Whether something was taken out of its question, its answer or its expectation."""
    return any(MASK in repr(record.get(field)) for field in _GRADED)


def without_quotes_of(real: Record, masked: Record, text: str) -> str:
    """Masks the words that repeat any part of what was taken out of a record."""
    whole, kept = spelled(real), spelled(masked)

    def unquoted(word: re.Match[str]) -> str:
        parts = (word[0][n : n + _QUOTED] for n in range(len(word[0]) - _QUOTED + 1))
        return MASK if any(part in whole and part not in kept for part in parts) else word[0]

    return re.sub(r"\S+", unquoted, text)


def _names_the_next(item: Any) -> int:
    if not isinstance(item, str) or len(item) > 64 or " " in item:
        return 0
    return min(secrecy(item), SURE if item.startswith("--") and "=" not in item else MAYBE)


def _spellings(secret: str) -> set[str]:
    """As it is, and as an echo in JSON or in a URL would have it."""
    in_json = json.dumps(secret)[1:-1]
    return {secret, in_json, in_json.replace("/", r"\/"), quote(secret, "", errors="replace")}
