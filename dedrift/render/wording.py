"""Findings and incidents as plain sentences. Each output format escapes them for itself."""

from collections.abc import Sequence

from dedrift.baseline.finding import SCOPES, Finding, causes
from dedrift.baseline.sentences import sentence
from dedrift.incidents.incident import Incident
from dedrift.records.cycle import RELEASE, ConfigEvent
from dedrift.signatures.registry import entry_of, unit_of
from dedrift.text import counted, listed, percent, shortened
from dedrift.times import spell_time

_SUBJECTS = {
    "level": "{}",
    "spread": "the spread of {}",
    "tail": "the 90th percentile of {}",
}
_LONGEST_NAME = 60
_COMMITS = ("prompt_commit", "tools_commit")


def name(text: str) -> str:
    return shortened(text, _LONGEST_NAME)


def value(signature: str, number: float) -> str:
    """A signature's value in its plain unit."""
    unit = unit_of(signature)
    if unit == "rate":
        return percent(number)
    if unit == "distance":
        return f"{number:.2f}"
    text = f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
    return f"{text} ms" if unit == "latency" else text


def place(family: str | None, canary: str | None) -> str:
    if canary is not None:
        return f"on {name(canary)} ({name(family or '')})"
    return "across the suite" if family is None else f"in the family {name(family)}"


def label(signature: str) -> str:
    """`the pass rate`."""
    return shortened(entry_of(signature).label or signature, 2 * _LONGEST_NAME)


def finding(found: Finding, *, plain: bool = False) -> str:
    """`refusal rose from 5% to 86% on refund-1 (billing)`. `plain` puts labels in place of ids."""
    signature, where = found.signature, place(found.family, found.canary)
    before, after = value(signature, found.baseline), value(signature, found.current)
    if found.harm and signature != "off_topic":
        return found.harm
    if found.trait:
        return sentence(found, where)
    if found.basis == "rule" and found.detail:
        what = label(signature) if plain else name(signature)
        return (
            f"{what} is {after} {where}, which is new or edited, and is not learned while it fails"
        )
    if found.basis == "rule":
        return f"a critical expectation failed {where}, where {after} of the answers passed"
    what = name(signature) + (" distance" if unit_of(signature) == "distance" else "")
    subject = _SUBJECTS[found.aspect].format(label(signature) if plain else what)
    if found.detail:
        subject += f" ({shortened(found.detail, 2 * _LONGEST_NAME)})"
    if found.steady and found.canary is None:
        where += ", among its steady canaries"
    verb = "rose" if found.direction == "up" else "fell"
    against = ", against recent cycles" if found.reference == "rolling" else ""
    return f"{subject} {verb} from {before} to {after} {where}{against}"


def _priority(found: Finding) -> tuple[object, ...]:
    # Where most answers are something else altogether, to quote them says more than their words.
    replaced = found.signature == "off_topic" and found.current > 1 / 2
    return (
        (found.basis != "rule", found.aspect != "level"),
        entry_of("words").rank - 1 if replaced else entry_of(found.signature).rank,
        not found.is_failure,
        SCOPES.index(found.scope),
        -abs(found.current - found.baseline),
        (found.signature, found.family or "", found.canary or ""),
    )


def telling_first(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(causes(findings), key=_priority)


def changes(findings: Sequence[Finding], *, plain: bool = False) -> list[str]:
    """A sentence per signature that moved, the most telling first."""
    groups: dict[tuple[str, ...], list[Finding]] = {}
    for found in telling_first(findings):
        groups.setdefault((found.signature, found.direction, found.basis, found.topic), []).append(
            found
        )
    said = (
        finding(first, plain=plain) + _elsewhere(first, rest) for first, *rest in groups.values()
    )
    return list(dict.fromkeys(said))


def _elsewhere(first: Finding, others: Sequence[Finding]) -> str:
    """The canaries inside the first finding's scope, and the places outside it."""
    families = {found.family for found in others if found.scope == "family"}
    inside, outside = [], []
    for found in others:
        if first.scope == "suite" or (first.scope == "family" and found.family == first.family):
            inside += [name(found.canary)] if found.canary is not None else []
        elif found.canary is None:
            outside.append(f"the family {name(found.family or '')}")
        elif found.family not in families:
            outside.append(name(found.canary))
    notably = f" (notably {listed(inside, 3)})" if inside else ""
    return notably + (f", and likewise for {listed(outside, 3)}" if outside else "")


def moment(cycle: str, ts: float | None) -> str:
    return f"cycle {name(cycle)}" if ts is None else f"{spell_time(ts)} ({name(cycle)})"


def config_change(event: ConfigEvent) -> str:
    if event.field == RELEASE:
        return f"the release {name(event.after or '')} began"
    if event.field in _COMMITS:
        return f"the commit '{event.after}' changed the {event.field.partition('_')[0]}"
    if event.before is None:
        return f"{name(event.field)} was set to {event.after}"
    return f"{name(event.field)} changed from {event.before} to {event.after}"


def timing(incident: Incident) -> str:
    """`since ..., when model changed from a to b`: what else happened then, never a cause."""
    since, events = f"since {moment(incident.onset, incident.onset_ts)}", incident.config_events
    if events is None:
        return f"{since}; the records carry no model or config to compare"
    if not events:
        return f"{since}, with no config change near then, which suggests a change at the provider"
    named = (event for event in events if not any(_explains(each, event) for each in events))
    events = tuple(sorted(named, key=lambda event: event.field != RELEASE))
    when = "when" if all(event.cycle == incident.onset for event in events) else "around when"
    return f"{since}, {when} {listed(map(config_change, events), 3)}"


def _explains(named: ConfigEvent, hashed: ConfigEvent) -> bool:
    """A release or a commit says more than the two hashes of a text that changed with it."""
    if not hashed.field.endswith("_hash") or named.field.endswith("_hash"):
        return False
    if named.field in _COMMITS:
        own = hashed.field.replace("_hash", "_commit")
        return (named.field, named.cycle) == (own, hashed.cycle)
    return named.field == RELEASE or ("commit" in named.field and named.cycle == hashed.cycle)


def headline(incident: Incident, *, plain: bool = False) -> str:
    return f"{changes(incident.telling, plain=plain)[0]}, {timing(incident)}"


def standing(incident: Incident) -> str:
    """`open`, `acknowledged`, or how and when it ended."""
    if incident.active or incident.ended is None:
        return incident.state
    why = f", as {incident.waiver.why}" if incident.waiver else ""
    return f"{incident.state} at {moment(incident.ended, incident.ended_ts)}{why}"


def extent(incident: Incident) -> str:
    findings, canaries = len(incident.telling), len(incident.canaries)
    return f"{counted(findings, 'finding')} on {counted(canaries, 'canary')}"
