"""The one masker. A secret is known by its value, by its format, or by the name that it is under.

In settings and errors, a name such as `password` is enough. In what users and agents say, the value
must also look like a credential, so that `{"token": "the"}` or a line of code stays as it is.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, cast
from urllib.parse import quote

from dedrift.records.cycle import ConfigEvent
from dedrift.records.record import Record

MASK = "[secret]"

# Local servers take keys such as "none" or "ollama", which are ordinary words in an answer.
_SHORTEST_IN_SPEECH = 8
_SHORTEST_IN_ENVIRONMENT = 12
_SPEECH = ("input", "output", "messages", "tool_calls", "judgements")
_MASKED = (*_SPEECH, "config", "model", "expect")
_REPEATED = ("input", "config", "model", "expect")  # the same in every cycle, as a rule
_REMEMBERED_CHARACTERS = 4_000_000
_PATTERNS_IN_EXPECT = ("regex", "schema", "tool_schemas")

_HARMLESS = re.compile(
    r"(^|_)(max|min|num|per|first|last|next|page|[be]os|eot|pad|unk|sep|cls|mask|stop|start|end"
    r"|special|sort|cache|partition|primary|foreign|idempotency|public|input|output)_?(token|key)s?$"
    r"|_(env|name|file|path|type)$|^(old)?pwd$"
)
_SURE = re.compile(
    r"((api|access|secret|private|subscription|signing|account|master|license)_?keys?|secrets?"
    r"|passw(or)?ds?|_pwd|passphrase|authorization|cookies?|credentials?|token"
    r"|(api|auth|access|bearer|refresh)_?tokens)$"
)
_LIKELY = re.compile(
    r"(keys?|tokens|signature|(^|_)(sig|auth|pass|jwt|bearer|pat|key_id))$"
    r"|(^|_)(api_?key|secret|password|(api|auth|access)_token)_"
)
_LOOKS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{8,}|[\w+/=-]{16,}").fullmatch
_SURELY_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{16,}").fullmatch
# The patterns are slow, so they are tried only where one of these words stands.
_NAME_HINTS = (
    *("key", "token", "secret", "pass", "pwd", "auth", "cookie", "credential", "sig"),
    *("jwt", "bearer", "pat"),
)
_FORMAT_HINTS = {  # by a character of the format: one is found much sooner than a word
    "_": ("k_", "_pat_", "hf_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_"),
    "-": ("sk-", "xai-", "xox", "-----"),
    "/": ("/services/", "/webhooks/"),
    "@": ("://",),
    "A": ("AIza", "AKIA", "ASIA"),
    "B": ("Basic ",),
    "J": ("eyJ",),
    " ": ("earer ",),
}
_NOT_IN_A_NAME = re.compile(r"[^\w-]")
_FORMATS = re.compile(
    r"(?<![\w-])(?:(?:sk-|[sr]k_(?:live|test)_|gsk_|xai-|xox[a-z]-|github_pat_|AIza)"
    r"(?:[\w-]{16,}|[\w-]+(?=…))|(?:gh[pousr]|hf)_[A-Za-z0-9]{30,}|A[KS]IA[A-Z0-9]{16}\b"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
    r"|(?<=[Bb]earer )(?:[\w.~+/=-]{16,}|(?=[\w.~+/-]*\d)[\w.~+/=-]{8,})"
    r"|(?<=Basic )(?=[A-Za-z0-9+/]+?[a-z0-9][A-Z0-9=])(?:[A-Za-z0-9+/=]{4}){3,}(?![\w+/=])"
    r"|(?<=://)(?:[^\s/@:\"]{0,200}:(?!\d+\?)[^\s/\"]{1,500}|[\w-]{16,200})(?=@)"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+|(?<=/api/webhooks/)\d+/[\w-]+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=\\]*(?:-----END [A-Z ]*-----)?"
)
# `name=value`, `name: value`, `"name": "value"`, `('name', 'value')`, `--name value`,
# and `"name", "value": "value"`. The value may be a list or an object.
_NAMED = re.compile(
    r"""(?P<name>(?:API )?[\w-]{3,64})(?: provided)?"""
    r"""(?P<link>\\*["'](?:,\ ?\\*["']value\\*["'])?\ ?[:=]\s*"""
    r"""|\ ?[:=]\ ?|\\*["'],\ ?(?=b?\\*["'])|\ )"""
    r"""(?:b?\\*(?P<quote>["']))?(?:(?i:Bearer|Basic|Token|Api-?Key|Key)\ )?"""
    r"""(?P<value>\[secret\]|(?(quote)(?:(?!(?P=quote))[^\\\n]|\\[^"'\n\\])+"""
    r"""|(?:[\[{]|[^\s"'\\&,;<>(){}\[\]]+)))"""
)
_INSIDE = re.compile(r"""[\[\]{}]|(?<=["'])[^\s"'\\\[\]{},]+(?=\\*["'](?! ?:))""")
_LONGEST_VALUE = 4096


@lru_cache(maxsize=4096)
def secrecy(name: str) -> int:
    """2 if what is under this name is a secret, 1 if it may be, and else 0.

    >>> [secrecy(name) for name in ("clientSecret", "openai_key", "eos_token", "model")]
    [2, 1, 0, 0]
    """
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name[-100:]).lower().strip("_")
    if _HARMLESS.search(words):
        return 0
    return 2 if _SURE.search(words) else int(bool(_LIKELY.search(words)))


def _is_secret(value: str, level: int, speech: bool) -> bool:
    if not (level and value):
        return False
    if level == 2:
        return not speech or bool(_LOOKS_RANDOM(value))
    return bool((_SURELY_RANDOM if speech else _LOOKS_RANDOM)(value))


def _named(text: str) -> Iterator[re.Match[str]]:
    """What may be a secret's name and its value."""
    lowered = text.encode("ascii", "replace").lower().decode()  # of the same length
    starts = set()
    for hint in filter(lowered.__contains__, _NAME_HINTS):
        at = -1
        while (at := lowered.find(hint, at + 1)) >= 0:
            start = at - len(_NOT_IN_A_NAME.split(text[max(0, at - 64) : at][::-1], 1)[0])
            starts |= {start, start - 4 * text.endswith("API ", 0, start)}
    # A text that is nothing but names must not take quadratic time.
    reach = max(128, min(_LONGEST_VALUE, 1_000_000 // (len(starts) or 1)))
    return filter(None, (_NAMED.match(text, start, start + reach) for start in starts))


def _level(found: re.Match[str], speech: bool) -> int:
    """The secrecy of a name in text, which also depends on how its value is attached."""
    name, link, value, quoted = found.group("name", "link", "value", "quote")
    level = secrecy(name)
    if not level or value == MASK:
        return 0
    if link == "=" and found.string.endswith(("?", "&"), 0, found.start()):
        return 2
    if link == " " and not name.startswith("--"):  # prose, as in "the token 1a2b3c... expired"
        return int(not speech and len(value) >= 16 and not value.isalpha())
    if quoted or value in "[{":
        return level if speech or (len(value) > 2 and link.strip()[-1:] != ",") else 1
    if link[0] in "\\\"'" or (speech and not re.search(r"\d", value)):
        return 0  # a JSON number, or a variable in a line of code
    header = name.lower().endswith(("authorization", "cookie", "-key", "-token"))
    return level if speech or header or link in ("=", " ") else 1


def _spans(found: re.Match[str], speech: bool) -> Iterator[tuple[int, int]]:
    level, text, (start, end) = _level(found, speech), found.string, found.span("value")
    if level and found["value"] in "[{" and not found["quote"]:
        depth = 0
        for inner in _INSIDE.finditer(text, start, found.endpos):
            if not (depth := depth + (inner[0] in "[{") - (inner[0] in "]}")):
                return
            if _is_secret(inner[0], level, speech):
                yield inner.span()
    elif found["name"].lower() == "cookie" and "=" in found["value"]:  # all of the line
        yield start, end + len(re.split(r"""[\n"'\\]""", text[end : found.endpos])[0])
    elif _is_secret(found["value"], level, speech):
        yield start, end


def _has_link(text: str) -> bool:
    """Whether anything but a bare space, which counts for nothing in speech, may attach a value."""
    return (
        ":" in text
        or "=" in text
        or ("-" in text and "--" in text)
        or ('"' in text and '",' in text)
        or ("'" in text and "'," in text)
    )


def _by_pattern(text: str, speech: bool) -> str:
    for character, hints in _FORMAT_HINTS.items():
        if character in text and any(map(text.__contains__, hints)):
            text = _FORMATS.sub(MASK, text)
            break
    if speech and not _has_link(text):
        return text
    kept, position = [], 0
    for start, end in sorted(span for found in _named(text) for span in _spans(found, speech)):
        kept += [text[position:start], MASK] if start >= position else []
        position = max(position, end)
    return "".join([*kept, text[position:]])


class Masker:
    """Also knows the `named` secrets, and the values of variables such as `MY_TOKEN`."""

    def __init__(self, named: Iterable[str] = ()) -> None:
        ambient = (value.strip() for name, value in os.environ.items() if secrecy(name))
        secrets = {
            *filter(None, named),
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

    def _masked(self, text: str, speech: bool) -> str:
        for secret in self._long:
            text = text.replace(secret, MASK)
        return _by_pattern(text, speech)

    def error(self, text: str) -> str:
        """
        >>> Masker().error("401 at https://host/ask?token=abc&n=1, with x-api-key: hunter")
        '401 at https://host/ask?token=[secret]&n=1, with x-api-key: [secret]'
        """
        text = self._text(text, False)
        for secret in self._short:
            text = re.sub(rf"(?<![\w\[]){re.escape(secret)}(?!\w)", MASK, text)
        return text

    def data(self, value: Any, *, speech: bool = False, level: int = 0) -> Any:
        """A masked copy of JSON data. `level` is the secrecy of the name that it is under."""
        if isinstance(value, str):
            return MASK if _is_secret(value, level, speech) else self._text(value, speech)
        if isinstance(value, dict):
            label = value.get("name") or value.get("key")  # {"name": "X-Token", "value": ...}
            named = {"value": secrecy(label)} if isinstance(label, str) else {}
            return {
                self._text(key, speech): self.data(
                    item, speech=speech, level=named.get(key) or secrecy(key) or min(level, 1)
                )
                for key, item in value.items()
            }
        if isinstance(value, list):  # an item may name the next: ["--token", ...]
            return [
                self.data(item, speech=speech, level=level or _names_the_next(before))
                for before, item in zip([None, *value], value, strict=False)
            ]
        pin = level == 2 and not speech and value.__class__ is int and value > 99_999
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
                fields[field] = {"text": self._text(value["text"], True)}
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


def _names_the_next(item: Any) -> int:
    if not isinstance(item, str) or len(item) > 64 or " " in item:
        return 0
    return min(secrecy(item), 2 if item.startswith("--") and "=" not in item else 1)


def _spellings(secret: str) -> set[str]:
    """As it is, and as an echo in JSON or in a URL would have it."""
    in_json = json.dumps(secret)[1:-1]
    return {secret, in_json, in_json.replace("/", r"\/"), quote(secret, "", errors="replace")}


def without_credentials(records: Iterable[tuple[str, Record]]) -> Iterator[tuple[str, Record]]:
    masker = Masker()
    return ((place, masker.record(record)) for place, record in records)


# Stores of format 1 hold secrets that were not masked on arrival. These mask them on the way out.


@lru_cache(maxsize=1024)
def _stack_value(field: str, value: str) -> str:
    *parents, name = field.split(".")
    level = secrecy(name) or int(any(map(secrecy, parents)))
    if value.startswith("[") and value != MASK:  # a list, as JSON
        try:
            return json.dumps(Masker().data(json.loads(value), level=level), sort_keys=True)
        except ValueError:
            if level:
                return MASK
    plain = re.fullmatch(r"true|false|[\d.]{1,5}", value)
    return MASK if _is_secret(value, level, False) and not plain else _by_pattern(value, False)


def mask_stack(stack: Mapping[str, str]) -> dict[str, str]:
    return {field: _stack_value(field, value) for field, value in stack.items()}


def mask_events(events: Iterable[ConfigEvent] | None) -> tuple[ConfigEvent, ...] | None:
    """A rotated secret is no event."""
    if events is None:
        return None
    masked = (
        replace(
            event,
            before=event.before and _stack_value(event.field, event.before),
            after=event.after and _stack_value(event.field, event.after),
        )
        for event in events
    )
    return tuple(event for event in masked if event.before != event.after)


def mask_message(message: dict[str, Any]) -> dict[str, Any]:
    """A queued notification, whose words quote the values of its incident's config events."""
    text = json.dumps(message)
    for event in (message.get("incident") or {}).get("config_events") or ():
        for value in filter(None, (event["before"], event["after"])):
            if (masked := _stack_value(event["field"], value)) != value:
                whole = rf"(?<!\w){re.escape(json.dumps(value)[1:-1])}(?!\w)"
                text = json.dumps(masked)[1:-1].join(re.split(whole, text))
    return cast(dict[str, Any], json.loads(text))
