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
ANY_KEY = "*"  # stands in a path for the keys that are ids


class TraitRule(NamedTuple):
    signature: str
    base: str = ""  # a rule, or a type of JSON value; none for what is only ever a base
    topic: str = ""  # the traits of one topic tell of one change
    worse: Direction | None = None
    failure: bool = False
    only: Direction | None = None
    endless: bool = False  # it has no end of values, so a large suite cannot keep them all


def _of_json(signature: str) -> dict[str, TraitRule]:
    def content(
        base: str, worse: Direction | None = None, only: Direction | None = None
    ) -> TraitRule:
        return TraitRule(signature, base, "content", worse, only=only)

    return {
        "json": TraitRule(signature),
        "given": TraitRule(signature),
        "has": TraitRule(signature, "parent", "lost", "down", failure=True),
        "null": TraitRule(signature, "has", "null", "up", failure=True),
        "type": TraitRule(signature, "given", "type", "up", failure=True, only="up"),
        "empty": TraitRule(signature, "string", "empty", "up", failure=True),
        "is": TraitRule(signature),  # a value, from which the baseline makes `usual`
        "compared": TraitRule(signature),
        "counted": TraitRule(signature),  # the usual number, moved by one for each day since
        "usual": content("compared", "down", only="down"),
        "year": TraitRule(signature),  # of a date, from which the baseline makes `past`
        "past": content("string", "up", only="up"),
        "choice": content("string", only="up")._replace(endless=True),
        "stuck": content("given", "up", only="up")._replace(endless=True),
        "part": content("string")._replace(endless=True),
        "copy": content("given", "up", only="up"),
        "pattern": content("string")._replace(endless=True),
        "holds": content("string"),
        "length": content("string"),
        "decimals": content("number"),
        "sign": TraitRule(signature, "number", "content, sign"),
        "sized": TraitRule(signature),
        "size": TraitRule(signature, "sized", "content, size"),
        "items": content("list"),
        "twice": content("list", "up"),
        "order": content("list"),
    }


RULES: dict[str, TraitRule] = {
    **_of_json("fields"),
    **{ARGUMENT + name: rule for name, rule in _of_json("arguments").items()},
    "wrapped": TraitRule("fields", "json", "wrapping", "up", failure=True),
    "indented": TraitRule("fields", "json", "indenting"),
    "prose": TraitRule("layout"),
    "mark": TraitRule("layout", "prose", "style"),
    "line": TraitRule("layout", "prose", "style"),
    "start": TraitRule("layout", "prose", "style"),
    "end": TraitRule("layout", "prose", "style"),
    "unfinished": TraitRule("layout", "prose", "ending", "up"),
    "repeats": TraitRule("layout", "prose", "repeats", "up"),
    "word": TraitRule("words", "prose", "wording", endless=True),
    "opening": TraitRule("words", "prose", "wording", only="up", endless=True),
    "number": TraitRule("words", "prose", "figures", only="down", endless=True),  # or a counter
    "verdict": TraitRule("words", "text", "verdict"),
    "text": TraitRule("stray_script"),
    "wordings": TraitRule("stray_script"),  # counts a canary's different texts
    "script": TraitRule("stray_script", "text", "script", "up", only="up"),
    "tokens": TraitRule("template_token"),
    "token": TraitRule("template_token", "tokens", "token", "up", failure=True, only="up"),
    "reply": TraitRule("reply"),
    "finished": TraitRule("reply"),
    "finish": TraitRule("reply", "finished", "finish", only="up"),
    "sources": TraitRule("reply", "reply", "sources", "down", only="down"),
    "reasoning": TraitRule("reply", "reply", "reasoning", "up", failure=True),
    "calls": TraitRule(ANY_TOOL),
    "called": TraitRule(ANY_TOOL, "calls", "use"),
    "again": TraitRule(ANY_TOOL, "called", "use"),
    "with": TraitRule(ANY_TOOL),  # its subject is another tool
    "before": TraitRule(ANY_TOOL, "with", "order", only="up"),
}
_TYPES = ("string", "number", "list")


def named(rule: str, tool: str = "", subject: str = "", value: object = "") -> str:
    return f"{rule}|{tool.replace('|', '¦')}|{subject.replace('|', '¦')}|{value}"


class Trait(NamedTuple):
    rule: str  # without the mark of an argument
    tool: str
    subject: str  # a path in JSON, or another tool
    value: str
    prefix: str

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(name: str) -> "Trait":
        rule, tool, subject, value = name.split("|", 3)
        prefix = ARGUMENT if rule.startswith(ARGUMENT) else ""
        return Trait(rule.removeprefix(ARGUMENT), tool, subject, value, prefix)

    @property
    def entry(self) -> TraitRule:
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
    def has_one_value(self) -> bool:
        """Whether its path leads to one place in a document."""
        return ITEMS not in self.subject and ANY_KEY not in self.subject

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


def telling_weight(name: str, lost: bool) -> float:
    """On like evidence, what is new says more than what is gone, but for a yes or a no.

    A number's decimals say least.
    """
    rule = Trait.of(name).rule
    return 0.7 if rule == "decimals" else (1.5 if rule == "verdict" else 0.8) if lost else 1.0
