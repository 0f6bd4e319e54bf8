"""Where, in a text, a secret stands beside its name."""

import re
from collections.abc import Iterator
from itertools import chain, repeat

from dedrift.records.secret_names import MAYBE, PASSWORD, SURE, Rule, is_random, is_secret, secrecy
from dedrift.records.secret_shapes import Extent

MASK = "[secret]"

_NAME_HINTS = (
    *("key", "token", "secret", "pass", "pwd", "auth", "cookie", "credential", "sig"),
    *("jwt", "bearer", "pat"),
)
_SPACELESS = r"\u2e80-\uffff"  # scripts in which no space would end the value
_BARE = rf"""[^\s"'\\&,;<>(){{}}\[\]{_SPACELESS}]"""  # a character of a value without quotes
_NAME = r"(?P<name>[\w-]{3,64})"
_Q = r"""\\*["']"""  # a quote, in JSON that may be within JSON
_LINKS = (
    rf"{_Q}(?:,\ ?{_Q}value{_Q}|\ value)?[\ \]]{{0,40}}[:=]>?\s*",  # "name": and name="x" value=
    rf"{_Q},\ ?(?=b?{_Q})",  # ("name", "value")
    r"[*`]{0,3}[\ \t]{0,40}(?:=>|:=|[:=])(?:[*_]{1,3}(?=\s))?[\ \t]{0,40}",  # name= and **name:**
)
_LOOSE_LINKS = (
    r"[*`]{0,3}\ {0,40}\|\ {0,40}",  # | name |
    r"(?:</\w+>\s?<\w+)?>",  # <name> and name</td><td>
    r"[*`]{0,3}\ (?:is|was):?\ ",
    r"\ ",
)
_ATTACHED = re.compile(
    rf"""{_NAME}(?:\ provided)?(?:(?P<link>{"|".join(_LINKS)})|(?P<loose>{"|".join(_LOOSE_LINKS)}))
    (?:b?\\*(?P<quote>["']))?(?:(?i:Bearer|Basic|Token|Api-?Key|Key)\ )?
    (?P<value>\[secret\]|(?(quote)(?:(?!(?P=quote))[^\\\n]|\\[^"'\n\\])+
                                 |(?:[\[{{]|{_BARE}+)))""",
    re.VERBOSE,
)
_REST_OF_A_PASSWORD = re.compile(rf"""(?:[^\s"'\\<{_SPACELESS}]*(?!\.){_BARE})?""")
_INSIDE = re.compile(r"""[\[\]{}]|(?<=["'])[^\s"'\\\[\]{},]+(?=\\*["'](?! ?:))""")
_MARKUP = (
    r"""(?:\\[nrt]|(?<=```)\w+(?=\s|\\n)|</?\w+>|&quot;|%2[02]|%3[AD]|[\s*`"'“‘:=|>()\\—–-])"""
)
_FREE_VALUE = r"(?!//)(?P<value>[\w+/~-][\w+/.~-]{14,}[\w+/~-]=*)"
_FURTHER_ON = re.compile(
    rf"{_NAME}(?P<words>(?: \(?[\w'’-]{{1,15}}\)?){{0,7}}?)(?P<gap>{_MARKUP}{{1,24}}){_FREE_VALUE}"
)
_JUST_BEFORE = re.compile(rf"""{_FREE_VALUE}[*`"']* (?:is|as) (?:your|the|my|an?) (?:\w+ )?$""")
_TABLE = re.compile(r"^(.*)\n[ :|]*-[ :|-]*\r?\n((?:[^|\n]*\|.*\n?)+)", re.MULTILINE)
_IN_A_NAME = bytes(n if re.match(rb"[\w-]", bytes([n])) else 32 for n in range(256)).lower()
_LONGEST_VALUE = 4096


def named(text: str, rule: Rule) -> Iterator[Extent]:
    starts = _name_starts(text)
    # A text that is nothing but names must not take quadratic time.
    reach = max(128, min(_LONGEST_VALUE, 1_000_000 // (len(starts) or 1)))
    for start, level in starts.items():
        found = _ATTACHED.match(text, start, start + reach)
        attached = list(_attached(found, level, rule)) if found else []
        yield from attached or _nearby(text, start, start + reach, level)
    if starts and "|" in text:
        yield from _in_columns(text)


def _name_starts(text: str) -> dict[int, int]:
    """Where each telling name starts, and its secrecy, which the word before it may raise."""
    words = text.encode("ascii", "replace").translate(_IN_A_NAME).decode() + " "
    starts = {}
    for hint in filter(words.__contains__, _NAME_HINTS):
        end = 0
        while (at := words.find(hint, end)) >= 0:
            end = words.find(" ", at)
            start = max(words.rfind(" ", 0, at) + 1, end - 64)
            if (level := secrecy(text[start:end])) == MAYBE:
                level = max(level, secrecy(text[words.rfind(" ", 0, start - 1) + 1 : end]))
            if level:
                starts[start] = level
    return starts


def _attached(found: re.Match[str], level: int, rule: Rule) -> Iterator[Extent]:
    text, value, (start, end) = found.string, found["value"], found.span("value")
    is_code = found["quote"] or "=" in (found["link"] or "") or value in "[{"
    if level == PASSWORD and not is_code:
        end += len(_REST_OF_A_PASSWORD.findall(text, end, found.endpos)[0])
    if value == MASK:  # the rest of a password must not outlive its beginning
        yield start, end
        return
    level, rule = _terms(found, level, rule)
    if value in "[{" and not found["quote"]:
        depth = 0
        for inner in _INSIDE.finditer(text, start, found.endpos):
            if not (depth := depth + (inner[0] in "[{") - (inner[0] in "]}")):
                return
            if is_secret(inner[0], level, rule):
                yield inner.span()
    elif found["name"].lower() == "cookie" and "=" in value:  # all of the line
        yield start, end + len(re.split(r"""[\n"'\\]""", text[end : found.endpos])[0])
    elif is_secret(text[start:end], level, rule):
        yield start, end


def _terms(found: re.Match[str], level: int, rule: Rule) -> tuple[int, Rule]:
    """How to judge a value, which also depends on how it is attached to its name."""
    name, link, value, quoted = found.group("name", "link", "value", "quote")
    if found["loose"] == " " and name.startswith("--"):
        link = "="
    elif found["loose"] == " " and not quoted and level != PASSWORD:  # "the token 1a2b... expired"
        return int(rule == "settings" and len(value) >= 16 and not value.isalpha()), rule
    elif found["loose"]:  # prose, a tag or a table
        is_prose = found["loose"].endswith(" ") and "|" not in found["loose"] and not quoted
        return min(level, SURE) if is_prose and not re.search(r"\d", value) else level, "speech"
    if link == "=" and found.string.endswith(("?", "&"), 0, found.start()):
        return max(level, SURE), rule
    if quoted or value in "[{":
        sure = rule != "settings" or (len(value) > 2 and link.strip()[-1:] != ",")
        return level if sure else MAYBE, rule
    if link[0] in "\\\"'":  # a JSON number
        return 0, rule
    if rule == "settings":
        header = name.lower().endswith(("authorization", "cookie", "-key", "-token"))
        return level if header or link == "=" else MAYBE, rule
    if re.search(r"[\d-]", value):
        return level, rule
    return min(level, SURE), "speech"  # words may be a variable in a line of code


def _nearby(text: str, start: int, end: int, level: int) -> Iterator[Extent]:
    """As in "the API key for staging is X", and in "use X as your API key"."""
    if (found := _FURTHER_ON.match(text, start, end)) and is_random(found["value"]):
        linked = found["gap"] != " " or found["words"].endswith((" is", " was", " to", " be"))
        if not found["words"] or (linked and level >= SURE):
            yield found.span("value")
    before = max(0, start - 24), start
    if level >= SURE and (text.find(" is ", *before) >= 0 or text.find(" as ", *before) >= 0):
        found = _JUST_BEFORE.search(text, max(0, start - 200), start)
        if found and is_random(found["value"]):
            yield found.span("value")


def _in_columns(text: str) -> Iterator[Extent]:
    """The cells of a Markdown table, under their column's name."""
    for table in _TABLE.finditer(text):
        levels = [secrecy(name.strip()) for name in table[1].split("|")]
        start = table.start(2)
        for row in table[2].split("\n"):
            for level, cell in zip(chain(levels, repeat(0)), row.split("|"), strict=False):
                if is_secret(value := cell.strip(" *`"), level, "speech"):
                    yield start + cell.index(value), start + cell.index(value) + len(value)
                start += len(cell) + 1
