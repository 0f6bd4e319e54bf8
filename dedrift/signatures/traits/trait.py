"""What a trait is, and the rules that make them.

A trait's name is `rule|tool|subject|value`. Each is counted among the answers that have its
**base**, which is another trait. So a field that goes missing moves `has`, and not its type too.
"""

from functools import lru_cache
from typing import Literal, NamedTuple

Direction = Literal["up", "down"]

TOOL = "tool:"
ANY_TOOL = "tool:*"  # the signature of the tools' traits. In a finding, it takes the tool's name.
ARGUMENT = "@"  # before a rule for JSON, when it reads a tool's arguments
ITEMS = "[]"  # ends the path of a list's items


class Rule(NamedTuple):
    signature: str
    base: str = ""  # a rule, or a type of JSON value; none for what is only ever a base
    topic: str = ""  # the traits of one topic tell of one change
    worse: Direction | None = None
    failure: bool = False
    only: Direction | None = None
    endless: bool = False  # it has no end of values, so a large suite cannot keep them all


def _of_json(signature: str) -> dict[str, Rule]:
    def content(base: str, worse: Direction | None = None, only: Direction | None = None) -> Rule:
        return Rule(signature, base, "content", worse, only=only)

    return {
        "json": Rule(signature),
        "given": Rule(signature),
        "has": Rule(signature, "parent", "shape", "down", failure=True),
        "null": Rule(signature, "has", "shape", "up", failure=True),
        "type": Rule(signature, "given", "shape", "up", failure=True, only="up"),
        "empty": Rule(signature, "string", "shape", "up", failure=True),
        "is": Rule(signature),  # a value, from which the baseline makes `usual`
        "compared": Rule(signature),
        "usual": content("compared", "down", only="down"),
        "choice": content("string", only="up")._replace(endless=True),
        "copy": content("given", "up", only="up"),
        "pattern": content("string")._replace(endless=True),
        "holds": content("string"),
        "length": content("string"),
        "decimals": content("number"),
        "sign": content("number"),
        "size": content("number"),
        "items": content("list"),
        "twice": content("list", "up"),
    }


RULES: dict[str, Rule] = {
    **_of_json("fields"),
    **{ARGUMENT + name: rule for name, rule in _of_json("arguments").items()},
    "wrapped": Rule("fields", "json", "wrapping", "up", failure=True),
    "indented": Rule("fields", "json", "indenting"),
    "prose": Rule("layout"),
    "mark": Rule("layout", "prose", "style"),
    "line": Rule("layout", "prose", "style"),
    "start": Rule("layout", "prose", "style"),
    "end": Rule("layout", "prose", "style"),
    "unfinished": Rule("layout", "prose", "ending", "up"),
    "repeats": Rule("layout", "prose", "repeats", "up"),
    "word": Rule("words", "prose", "wording", endless=True),
    "opening": Rule("words", "prose", "wording", only="up", endless=True),
    "number": Rule("words", "prose", "wording", only="down", endless=True),  # new ones are counters
    "verdict": Rule("words", "text", "wording"),
    "text": Rule("stray_script"),
    "wordings": Rule("stray_script"),  # counts a canary's different texts
    "script": Rule("stray_script", "text", "script", "up", only="up"),
    "tokens": Rule("template_token"),
    "token": Rule("template_token", "tokens", "token", "up", failure=True, only="up"),
    "reply": Rule("reply"),
    "finished": Rule("reply"),
    "finish": Rule("reply", "finished", "finish", only="up"),
    "sources": Rule("reply", "reply", "sources", "down", only="down"),
    "reasoning": Rule("reply", "reply", "reasoning", "up", failure=True),
    "calls": Rule(ANY_TOOL),
    "called": Rule(ANY_TOOL, "calls", "use"),
    "again": Rule(ANY_TOOL, "called", "use"),
}
_TYPES = ("string", "number", "list")


def named(rule: str, tool: str = "", subject: str = "", value: object = "") -> str:
    return f"{rule}|{tool.replace('|', '¦')}|{subject.replace('|', '¦')}|{value}"


def rule_of(name: str) -> Rule:
    return RULES[name.partition("|")[0]]


class Trait(NamedTuple):
    rule: str  # without the mark of an argument
    tool: str
    subject: str  # a path in JSON
    value: str
    prefix: str

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(name: str) -> "Trait":
        rule, tool, subject, value = name.split("|", 3)
        prefix = ARGUMENT if rule.startswith(ARGUMENT) else ""
        return Trait(rule.removeprefix(ARGUMENT), tool, subject, value, prefix)

    @property
    def entry(self) -> Rule:
        return RULES[self.prefix + self.rule]

    @property
    def signature(self) -> str:
        return TOOL + self.tool if self.entry.signature == ANY_TOOL else self.entry.signature

    @property
    def topic(self) -> str:
        return f"{self.entry.topic}|{self.tool}|{self.subject}"

    @property
    def path(self) -> str:
        """With its tool, for an argument."""
        return ".".join(filter(None, (self.tool, self.subject)))

    @property
    def base(self) -> str:
        """The name of the trait among whose answers this one is counted, if it is ever tested."""
        base, kind = self.entry.base, self.prefix + "type"
        if base == "parent" and self.subject:
            parent = "list" if self.subject.endswith(ITEMS) else "object"
            return named(kind, self.tool, self.value, parent)
        if base in _TYPES:
            return named(kind, self.tool, self.subject, base)
        if base == "has":
            return named(self.prefix + base, self.tool, self.subject, self.value)
        if base == "parent":
            return named(self.prefix + "json", self.tool)
        return base and named(self.prefix + base, self.tool * (base != "calls"), self.subject)
