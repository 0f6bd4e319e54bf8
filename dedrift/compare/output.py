"""A comparison for a terminal, as JSON, and as JUnit cases."""

from collections.abc import Sequence

from dedrift.compare.comparison import Comparison, Newcomer, Policy
from dedrift.render import wording
from dedrift.render.documents import SCHEMA, Document
from dedrift.text import counted, listed

_MOST_LINES = 15


def sides(result: Comparison) -> str:
    return f"{_names(result.after)} against {_names(result.before)}"


def _names(names: Sequence[str]) -> str:
    return listed(map(wording.name, names))


def _newcomer(one: Newcomer, policy: Policy) -> str:
    who = f"the {'edited' if one.edited else 'new'} canary {wording.name(one.canary)}"
    calls = f"{one.good:,} of {counted(one.calls, 'call')}"
    text = f"{who} passed in {calls}" if one.judged else f"{who} answered in {calls}"
    if not one.holds:
        least = "most" if policy.min_pass is None else f"at least {100 * policy.min_pass:g}%"
        return f"{text}, where {least} must"
    return text if one.judged else f"{text}, and nothing says whether rightly"


def sections(result: Comparison, most: int, *, plain: bool = True) -> list[tuple[str, list[str]]]:
    """Everything that was found, under titles, the gravest first."""
    policy = result.policy
    rejected = [_newcomer(one, policy) for one in result.rejected]
    found = {
        "Worse": rejected + wording.changes(result.that_are("worse"), plain=plain),
        "Different": wording.changes(result.that_are("different"), plain=plain),
        "Better": wording.changes(result.that_are("better"), plain=plain),
        "New or edited": [_newcomer(one, policy) for one in result.newcomers if one.holds],
    }
    return [
        (title, lines[:most] + [f"and {len(lines) - most:,} more"] * (len(lines) > most))
        for title, lines in found.items()
        if lines
    ]


def notes(result: Comparison) -> list[str]:
    lines = []
    if result.config_events:
        lines.append(f"Between them, {listed(map(wording.config_change, result.config_events))}.")
    if result.missing:
        lines.append(f"In the reference, but not run: {_names(result.missing)}.")
    if result.wording_unchecked:
        lines.append(
            f"The wording of {counted(result.wording_unchecked, 'canary')} was not tested one by"
            " one: a single earlier answer cannot show how a canary varies."
        )
    return lines


def lines(result: Comparison) -> list[str]:
    said = [f"{result.verdict.upper()}: {sides(result)}"]
    for title, found in sections(result, _MOST_LINES, plain=False):
        said += [f"{title}:", *(f"  {line}" for line in found)]
    said += [*map(str, result.reasons), *notes(result)]
    if result.failing and not (result.rejected or result.that_are("worse")):
        said.append("Nothing is worse, so `--fail-on regression` would not fail on this.")
    return said


def document(result: Comparison) -> Document:
    found = [(f, wording.finding(f), result.effects[f.key]) for f in result.changes]
    found += [
        (one.finding(result.after[-1]), _newcomer(one, result.policy), "worse")
        for one in result.rejected
    ]
    return {
        "schema": SCHEMA,
        "verdict": result.verdict,
        "inference": "fixed",
        "cycle": result.after[-1],
        "reasons": [str(reason) for reason in result.reasons],
        "findings": [{**vars(f), "text": text, "effect": effect} for f, text, effect in found],
        "before": result.before,
        "after": result.after,
        "fail_on": result.policy.fail_on,
        "unmatched": result.unmatched,
        "newcomers": [vars(one) for one in result.newcomers],
        "missing": result.missing,
    }


def junit_cases(result: Comparison) -> list[tuple[str, str | None, list[str]]]:
    cases: list[tuple[str, str | None, list[str]]] = [
        ("behaviour", "failure" if result.failing else None, wording.changes(result.failing))
    ]
    cases += [
        (one.canary, None if one.holds else "failure", [_newcomer(one, result.policy)])
        for one in result.newcomers
    ]
    return cases + [(reason.kind, "error", [str(reason)]) for reason in result.reasons]
