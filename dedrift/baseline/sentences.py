"""A finding on a trait, as one plain sentence."""

import unicodedata

from dedrift.baseline.details import harmless
from dedrift.baseline.finding import Direction, Finding
from dedrift.signatures.traits import of_layout
from dedrift.signatures.traits.of_strays import BROKEN
from dedrift.signatures.traits.trait import ITEMS, Trait
from dedrift.text import percent

# By rule, what is said when a trait is gained, and when it is lost. A field is the subject of the
# first table's, and answers are that of the second's.
_OF_FIELDS = {
    "has": ("is now present", "is now missing"),
    "null": ("is now null", "is no longer null"),
    "type": ("is now {}", ""),
    "empty": ("is now empty", "is no longer empty"),
    "usual": ("", "now has another value"),
    "past": ("is now a date before {}", ""),
    "choice": ("is now {}", ""),
    "stuck": ("now has one and the same value", ""),
    "part": ("now holds {}", "no longer holds {}"),
    "order": ("is now {}", "is no longer {}"),
    "copy": ("is now the same as {}", ""),
    "pattern": ("now looks like {}", "no longer looks like {}"),
    "holds": ("now holds {}", "no longer holds {}"),
    "length": ("now has {} words", "no longer has {} words"),
    "decimals": ("now has {}", "no longer has {}"),
    "sign": ("is now {}", "is no longer {}"),
    "size": ("is now {} in size", "is no longer {} in size"),
    "items": ("now has {}", "no longer has {}"),
    "twice": ("now holds an item twice{}", "no longer holds an item twice{}"),
}
_OF_ANSWERS = {
    "wrapped": ("now put their JSON in a code fence", "no longer put their JSON in a code fence"),
    "indented": ("now spread their JSON over lines", "now have their JSON on one line"),
    "mark": ("now hold {}", "no longer hold {}"),
    "line": ("now have a line that begins with {}", "no longer have a line that begins with {}"),
    "start": ("now begin with {}", "no longer begin with {}"),
    "end": ("now end with {}", "no longer end with {}"),
    "unfinished": ("now stop in the middle of a sentence", "now finish their last sentence"),
    "repeats": ("now say something twice", "no longer say something twice"),
    "word": ("now say {}", "no longer say {}"),
    "number": ("", "no longer say {}"),
    "opening": ("now begin {}", ""),
    "verdict": ("now begin {}", "no longer begin {}"),
    "script": ("now hold {}", ""),
    "token": ("now hold the template's token {}", ""),
    "finish": ("now finish for the reason {}", ""),
    "sources": ("", "now cite no sources"),
    "reasoning": ("now show their reasoning", "no longer show their reasoning"),
    "called": ("now call {}", "no longer call {}"),
    "before": ("now call {}", ""),
    "again": ("now call {} more than once", "no longer call {} more than once"),
}
_TYPES = {"string": "text", "boolean": "true or false", "object": "an object"}
_MARKS = {
    of_layout.CAPITAL: "a capital",
    of_layout.SMALL: "a small letter",
    of_layout.LETTER: "a letter",
    of_layout.DIGIT: "a digit",
    of_layout.ACCENT: "an accented letter",
    of_layout.EMOJI: "an emoji",
    "\n": "a line break",
    "\n\n": "an empty line",
    "\r": "a carriage return",
    "\t": "a tab",
    " ": "a space",
    "  ": "a double space",
}


def sentence(finding: Finding, where: str = "") -> str:
    """`total` is now null in 38% of answers, which never happened before."""
    lost = finding.direction == "down"
    old, new = (abs(lost - share) for share in (finding.baseline, finding.current))
    said = clause(Trait.of(finding.trait), finding.direction, f"{percent(new)} of", finding.quote)
    never = "against none before" if "no longer" in said else "which never happened before"
    before = f"against {percent(old)} before" if old >= 0.0005 else never
    return " ".join(filter(None, (said, where))) + f", {before}"


def clause(trait: Trait, direction: Direction, how_many: str, quote: str = "") -> str:
    lost, what = direction == "down", _object(trait, quote)
    if trait.rule not in _OF_FIELDS:
        said = f"{how_many} answers {_OF_ANSWERS[trait.rule][lost].format(what)}"
        return said + (f" (along with '{quote}')" if quote and trait.signature == "layout" else "")
    path, said = trait.path, _OF_FIELDS[trait.rule][lost].format(what)
    if trait.rule == "has" and path.endswith(ITEMS):
        path, said = path.removesuffix(ITEMS), "is now empty" if lost else "is no longer empty"
    if trait.rule == "usual" and quote:
        said = f"is no longer '{quote}'"
    subject = f"`{path}`" if path else "the JSON"
    return f"{subject} {said} in {how_many} {'its calls' if trait.tool else 'answers'}"


def _object(trait: Trait, quote: str) -> str:
    value = trait.value
    match trait.rule:
        case "word" | "number" | "opening" | "verdict":
            return f"'{quote or harmless(value)}'"
        case "mark" | "line" | "start" | "end" | "holds":
            invisible = len(value) == 1 and not (value.isprintable() and value.strip())
            name = f"the character {unicodedata.name(value, ascii(value))}" if invisible else ""
            return _MARKS.get(value) or name or f"'{value}'"
        case "script":
            return value if value == BROKEN else f"the {value}"
        case "called" | "again":
            return f"`{trait.tool}`"
        case "before":
            return f"`{trait.tool}` before `{trait.subject}`"
        case "part" if trait.prefix:
            return "a certain word"
        case "copy":
            return f"`{value}`"
        case "type":
            return _TYPES.get(value, f"a {value}")
        case "length":
            return f"{4 ** int(value):,} to {4 ** (int(value) + 1) - 1:,}"
        case "size":
            return f"between {10.0 ** int(value):,g} and {10.0 ** int(value) * 10:,g}"
        case "decimals":
            return ("no decimals", "one decimal", "two decimals", "three decimals or more")[
                int(value)
            ]
        case "items":
            return (
                "one item",
                "2 or 3 items",
                "4 to 7 items",
                "8 to 15 items",
                "16 items or more",
            )[int(value) - 1]
        case "sign" | "past" | "order" | "twice":
            return value
    return f"'{harmless(value)}'"
