"""Which names tell of a secret, and which values under them are one.

In settings and errors, a name such as `password` is enough. In speech, which is what users and
agents say, the value must also look like a credential: a mask on `"authorization": "approved"`
would hide the day that it turns to `denied`.
"""

import re
from functools import lru_cache
from typing import Literal

Rule = Literal["settings", "speech", "wary speech"]
"""`wary speech` takes even words_like_these for a credential, as stores before format 3 did."""

# A name's secrecy. A person chooses a password, so it may well be words.
MAYBE, SURE, PASSWORD = 1, 2, 3

_HARMLESS = re.compile(
    r"(^|_)(max|min|num|per|first|last|next|page|[be]os|eot|pad|unk|sep|cls|mask|stop|start|end"
    r"|special|sort|cache|partition|primary|foreign|idempotency|public|input|output)_?(token|key)s?$"
    r"|_(env|name|file|path|type)$|^(old)?pwd$"
)
_NAMES = {
    PASSWORD: re.compile(r"(passw(or)?ds?|_pwd|passphrase|_secrets?|secret_?keys?)$"),
    SURE: re.compile(
        r"((api|access|private|subscription|signing|account|master|license)_?keys?|secrets?"
        r"|authorization|cookies?|credentials?|token|(api|auth|access|bearer|refresh)_?tokens)$"
    ),
    MAYBE: re.compile(
        r"(keys?|tokens|signature|(^|_)(sig|auth|pass|jwt|bearer|pat|key_id))$"
        r"|(^|_)(api_?key|secret|password|(api|auth|access)_token)_"
    ),
}

_CREDENTIAL = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{8,}|[*`]*[\w+/=-]{16,}[*`.]*").fullmatch
_LONG_CREDENTIAL = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{16,}|[A-Za-z]{20,}").fullmatch
_WORD = re.compile(
    r"(?!.*[b-df-hj-np-tv-xz]{6})"
    r"(?:(?:[a-z]{1,15}|[A-Z]?[a-z]{2,15})(?:[A-Z][a-z]{2,15}|By|In|Is|Of|On|To)*|[A-Z]{1,15})"
).fullmatch
_SMALL_CODE = re.compile(r"(?:[A-Za-z]{1,8}\d{1,2}|\d{1,2}[A-Za-z]{0,4})?").fullmatch
_PUNCTUATION = "*_`|.,:;!?()“”‘’"


@lru_cache(maxsize=4096)
def secrecy(name: str) -> int:
    """
    >>> [secrecy(name) for name in ("DB_PASSWORD", "API key", "openai_key", "eos_token", "model")]
    [3, 2, 1, 0, 0]
    """
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name[-100:]).lower().strip("_")
    if _HARMLESS.search(words):
        return 0
    return next((level for level, names in _NAMES.items() if names.search(words)), 0)


def is_secret(value: str, level: int, rule: Rule) -> bool:
    """Whether it is one, under a name of this secrecy."""
    if not (level and value):
        return False
    if rule == "settings":
        return level >= SURE or bool(_CREDENTIAL(value))
    if not (_CREDENTIAL if level >= SURE else _LONG_CREDENTIAL)(value):
        return False
    return level == PASSWORD or rule == "wary speech" or not _is_words(value)


def _is_words(value: str) -> bool:
    """
    >>> [_is_words(v) for v in ("approved_by_3ds", "deniedByIssuer", "hunter22", "AXEL-BOTU-KIRA")]
    [True, True, False, False]
    """
    parts = re.split(r"[_./:-]", value.strip(_PUNCTUATION))
    even_groups = len(parts) > 2 and len(set(map(len, parts))) == 1
    known = all(_WORD(part) or _SMALL_CODE(part) for part in parts)
    return known and not even_groups and any(len(part) > 3 and part.isalpha() for part in parts)


def is_random(value: str) -> bool:
    """Enough for a value that merely stands near a name, as a model's name or a date is not."""
    runs = re.findall(r"[A-Za-z0-9]{10,}", value)
    mixed = len(re.findall(r"[a-z][A-Z0-9]|[A-Z0-9]{2}[a-z]", value)) > 3 and not _is_words(value)
    return mixed or (not all(map(_WORD, runs)) and bool(re.search("[A-Za-z]", value)))
