"""A comparison as a short comment for a pull request: what got worse, with an answer each side."""

from collections.abc import Iterator, Sequence

from dedrift.compare import output as comparison
from dedrift.compare.comparison import Comparison
from dedrift.report import quotes
from dedrift.report.examples import Affected
from dedrift.report.markdown import example, text
from dedrift.report.parts import capitalised

_MOST_LINES = 6
_ANSWER_CHARS = 300


def comment(result: Comparison, affected: Sequence[Affected]) -> str:
    return "\n\n".join(_blocks(result, affected)) + "\n"


def _blocks(result: Comparison, affected: Sequence[Affected]) -> Iterator[str]:
    yield f"### dedrift: {_headline(result)}"
    yield from (f"{text(reason.message)} {reason.next_step}" for reason in result.reasons[:3])
    shown = "\n".join(example(quotes.example(one, _ANSWER_CHARS)) for one in affected)
    for title, lines in comparison.sections(result, _MOST_LINES):
        yield f"**{title}**"
        yield "\n".join(f"- {text(capitalised(line))}." for line in lines)
        if shown:
            yield from ("For example:", shown)
            shown = ""
    yield text(" ".join([f"Compared {comparison.sides(result)}.", *comparison.notes(result)]))


def _headline(result: Comparison) -> str:
    if result.verdict == "inconclusive":
        return "inconclusive, so this does not pass"
    if result.rejected or result.that_are("worse"):
        return "failed, because the agent got worse"
    if result.failing:
        return "failed, because the agent's behaviour changed"
    return (
        "passed, as nothing was found to be worse"
        if result.changes
        else "passed, with no change found"
    )
