"""What an acknowledgement covers: the channels, the directions and the sizes that a person saw.

An engine may take longer to raise one side of a change than another. So a later finding is held
against the cycles in which the change was acknowledged, and not only against the findings of then.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, takewhile

from dedrift.baseline.carriers import shown
from dedrift.baseline.finding import Finding, causes
from dedrift.baseline.levels import change_of, scope_of
from dedrift.baseline.reference import Reference, latest
from dedrift.baseline.table import Table
from dedrift.incidents.incident import Acknowledgement, Incident
from dedrift.records.cycle import Cycle
from dedrift.signatures.registry import entry_of, is_logarithmic, theme_of, unit_of
from dedrift.signatures.signature import TEXT, TOOLS
from dedrift.signatures.traits.trait import TOOL

# A rate or a distance is much worse when it gains this much, by scope, or when it doubles and
# gains more than chance would on the answers of one cycle. Other signatures must double.
_MUCH_WORSE = {"suite": 0.2, "family": 0.4, "canary": 0.4}
_CHANCE = 1.5  # over the root of the answers: three deviations at least
_CYCLES_SEEN = 5
_LASTING_CYCLES = 2
_OUTRIGHT, _MOST, _TRACE = 0.95, 0.5, 0.2  # shares of a change


@dataclass
class Acknowledged:
    """An acknowledged incident, as it stands at a cycle. With no baseline there are only rules."""

    _incident: Incident
    _told: Acknowledgement
    _reference: Reference | None
    _cycle: Cycle

    @classmethod
    def of(
        cls, incident: Incident, reference: Reference | None, cycle: Cycle
    ) -> "Acknowledged | None":
        told = incident.acknowledgement
        return cls(incident, told, reference, cycle) if told else None

    @property
    def cycle(self) -> str:
        return self._told.cycle

    @property
    def _known(self) -> Sequence[Finding]:
        return self._told.findings

    def is_news(self, finding: Finding) -> bool:
        """Whether it is much worse than it was, or on a channel or in a direction that is new."""
        alike = [
            known
            for known in self._known
            if _is_like(known, finding) and (known.critical or not finding.critical)
        ]
        same = [_size(k) for k in alike if k.channel == finding.channel]
        wider = [_size(k) for k in alike if set(finding.canaries) <= set(k.canaries)]
        if finding.aspect != "level" and alike and not same:
            return False
        if not wider and not same:
            return finding.critical or not (
                self._was_there(finding)
                or self._is_side_effect(finding)
                or self._is_passing(finding, lambda share: share > _TRACE)
            )
        if not self._much_worse(finding, max(same, default=0.0)) or self._is_side_effect(finding):
            return False
        known, then = max([*same, *wider]), self._shown(finding) * _size(finding)
        if not same and finding.is_grave and known >= _MOST and then < _TRACE * known:
            known = 0.0  # the wider change was that of other canaries
        known = known if math.isnan(then) else max(known, then)
        worse = partial(self._much_worse, finding, known)
        return worse() and not self._is_passing(finding, worse)

    def _is_side_effect(self, finding: Finding) -> bool:
        """Where some calls go wrong, the averages of a few canaries swing with how many did."""
        entry = entry_of(finding.signature)
        if finding.scope == "suite" or entry.unit == "rate" or entry.theme == TOOLS:
            return False
        return entry.unit != "metric" and set(finding.canaries) <= {
            name
            for known in self._known
            if known.scope != "canary" and unit_of(known.signature) == "rate"
            if entry_of(known.signature).operational == entry.operational
            if known.is_grave or entry.operational
            for name in known.canaries
        }

    def _is_passing(self, finding: Finding, enough: Callable[[float], bool]) -> bool:
        """Some family is always the unluckiest. Short of failing outright, it must be so twice."""
        outright = finding.is_grave and _size(finding) >= _OUTRIGHT
        if self._reference is None or finding.scope == "suite" or outright or not finding.inference:
            return False
        tables = list(map(self._reference.table, self._lately))
        shares = self._reference.baseline.levels.shares(finding, tables).tolist()
        return finding.aspect == "level" and not all(math.isnan(s) or enough(s) for s in shares)

    def claims(self, finding: Finding) -> bool:
        """Whether a finding that seems to have another cause is one more side of this change."""
        signature = finding.signature
        familiar = any(theme_of(k.signature) == theme_of(signature) for k in self._known)
        if not (familiar or self._unheard_of(signature)):
            return False
        return self._was_there(finding) or self._is_side_effect(finding)

    def turned(self) -> list[Finding]:
        """What is still wrong on canaries that no longer fail in the way that was acknowledged.

        A refusal fails an expectation and changes the text. So does the wrong answer that follows.
        """
        reference = self._reference
        if reference is None:
            return []
        lately = self._lately
        if lately[-1].position <= self._until.position:
            return []
        tables = [reference.table(cycle) for cycle in lately]
        standing = [m for m in causes(self._incident.standing) if _of_answers(m)]
        shares = reference.baseline.levels.shares
        return [
            finding
            for gone in self._known
            if _of_answers(gone) and gone.is_grave and _size(gone) >= _MOST
            if (shares(gone, tables) < _TRACE).all()
            for finding in standing
            if self._went_with(finding, gone) and (shares(finding, tables) > _MOST).all()
        ]

    def _went_with(self, finding: Finding, gone: Finding) -> bool:
        canaries = set(gone.canaries)
        if finding.signature == gone.signature or not set(finding.canaries) <= canaries:
            return False
        if gone.is_failure or finding.is_failure:
            return finding.is_failure
        theme = theme_of(finding.signature)
        wider = (known for known in self._known if set(known.canaries) > canaries)
        return all(theme_of(known.signature) != theme for known in wider)

    def _was_there(self, finding: Finding) -> bool:
        """Whether the acknowledged change already showed this, before any check had raised it."""
        canaries = {c for k in self._known if self._stands_for(k, finding) for c in k.canaries}
        if self._reference is None or not canaries:
            return False
        inside = set(finding.canaries) <= canaries
        if finding.aspect != "level":
            return inside
        part = self._shown(finding, canaries)
        earlier = self._reference.history.cycle(finding.onset).position <= self._until.position
        return part >= _MOST or (inside and earlier and not part < _TRACE)

    def _stands_for(self, known: Finding, finding: Finding) -> bool:
        """Whether seeing the one would make a person expect the other. A tone is no failure."""
        if self._unheard_of(finding.signature):
            return True
        seen, unseen = entry_of(known.signature), entry_of(finding.signature)
        if seen.operational != unseen.operational:
            return False
        if known.is_grave or finding.is_grave:
            return known.is_grave
        return unseen.operational or theme_of(unseen.name) in (TEXT, theme_of(seen.name))

    def _unheard_of(self, signature: str) -> bool:
        """It came with a later release, so nobody can have overlooked it."""
        return signature not in self._told.watched and not signature.startswith(TOOL)

    def _much_worse(self, finding: Finding, known: float, share: float = 1.0) -> bool:
        size = share * _size(finding)
        if unit_of(finding.signature) not in ("rate", "distance"):
            return size > (known + math.log(2) if is_logarithmic(finding.signature) else 2 * known)
        if size > known + _MUCH_WORSE[finding.scope]:
            return True
        if size <= 2 * known or self._reference is None or not self._tables:
            return False
        rows = scope_of(finding, self._reference.baseline.layout)[self._tables[0].canary]
        return (size - known) * math.sqrt(rows.sum()) > _CHANCE

    def _shown(self, finding: Finding, canaries: set[str] | None = None) -> float:
        if self._reference is None or finding.aspect != "level":
            return math.nan
        return shown(finding, self._reference.baseline, self._tables, canaries)

    @cached_property
    def _lately(self) -> list[Cycle]:
        """Newest first. A change that all of these show is no blip."""
        assert self._reference
        return list(latest(self._reference.history, self._cycle, _LASTING_CYCLES))

    @cached_property
    def _until(self) -> Cycle:
        assert self._reference
        return self._reference.history.cycle(self.cycle)

    @cached_property
    def _tables(self) -> list[Table]:
        """The last cycles of the change that the person knew of, newest first."""
        assert self._reference
        history = self._reference.history
        start = history.cycle(self._incident.onset_interval[1]).position
        earlier = takewhile(lambda cycle: cycle.position >= start, history.before(self._until))
        return list(map(self._reference.table, islice(chain([self._until], earlier), _CYCLES_SEEN)))


def _is_like(known: Finding, finding: Finding) -> bool:
    """Whether they tell of one change. Words come or go, and an older finding has no trait."""
    if known.signature != finding.signature:
        return False
    if finding.trait and (not known.trait or finding.entry.worse is None):
        return known.topic in ("", finding.topic)
    return (known.direction, known.topic) == (finding.direction, finding.topic)


def _size(finding: Finding) -> float:
    return abs(change_of(finding))


def _of_answers(finding: Finding) -> bool:
    return finding.aspect == "level" and not entry_of(finding.signature).operational
