"""A comparison as a short comment for a pull request: what got worse, with an answer each side."""

from collections.abc import Iterator, Sequence

from dedrift.baseline.golden import Baseline
from dedrift.baseline.reference import History
from dedrift.compare import output
from dedrift.compare.comparison import Comparison
from dedrift.records.cycle import Cycle
from dedrift.render.wording import telling_first
from dedrift.report import quotes
from dedrift.report.examples import MOST_AFFECTED, Affected, Showing, examples_of, failure_alone
from dedrift.report.markdown import example, prose, text
from dedrift.report.parts import capitalised

_MOST_LINES = 6
_ANSWER_CHARS = 300


def comment(
    result: Comparison, baseline: Baseline, after: Sequence[Cycle], history: History
) -> str:
    evidence = Showing(baseline, [baseline.table(c.id, history.frame(c)) for c in after])
    findings = result.that_are("worse") or ([] if result.rejected else result.failing)
    affected = list(examples_of(telling_first(findings), lambda _: evidence, history))
    shown = {one.canary for one in affected}
    for newcomer in [one for one in result.rejected if one.canary not in shown][:MOST_AFFECTED]:
        affected += failure_alone(newcomer.finding(after[-1].id), after[-1], history)
    return "\n\n".join(_blocks(result, affected)) + "\n"


def _blocks(result: Comparison, affected: Sequence[Affected]) -> Iterator[str]:
    yield f"### dedrift: {_headline(result)}"
    yield from (prose(str(reason)) for reason in result.reasons[:3])
    shown = "\n".join(example(quotes.example(one, _ANSWER_CHARS)) for one in affected)
    for title, lines in output.sections(result, _MOST_LINES):
        yield f"**{title}**"
        yield "\n".join(f"- {prose(capitalised(line))}." for line in lines)
        if shown:
            yield from ("For example:", shown)
            shown = ""
    yield text(" ".join([f"Compared {output.sides(result)}.", *output.notes(result)]))


def _headline(result: Comparison) -> str:
    if result.verdict == "inconclusive":
        return "inconclusive, so this does not pass"
    if result.rejected or result.that_are("worse"):
        return "failed, because the agent got worse"
    if result.failing:
        return "failed, because the agent's behaviour changed"
    if result.changes:
        return "passed, as nothing was found to be worse"
    return "passed, with no change found"
