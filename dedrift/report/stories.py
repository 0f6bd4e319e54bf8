"""Each inference mode keeps its own incidents. A reader wants each cause told once."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from dedrift.baseline.reference import History
from dedrift.config import Inference
from dedrift.incidents.incident import Action, Incident, Mark
from dedrift.incidents.marks import footprint
from dedrift.records.cycle import Cycle, Position
from dedrift.signatures.registry import entry_of

_NEVER: Position = (math.inf, 0)


@dataclass(frozen=True)
class Account:
    """One mode's incident, as it stands after the newest cycle."""

    incident: Incident
    stored: bool  # until a check stores it, its number may go to another
    end_unstored: bool  # it is over, but the store still has it as active
    start: Position  # its earliest plausible onset
    latest_onset: Position
    end: Position  # the first cycle without it
    actions: tuple[Action, ...]


@dataclass(frozen=True)
class Story:
    """One cause: the account that tells it best, and the other mode's accounts of it."""

    lead: Account
    others: list[Account] = field(default_factory=list)

    @property
    def accounts(self) -> list[Account]:
        return [self.lead, *self.others]

    @property
    def extra_marks(self) -> list[Mark]:
        """The signatures that only the other mode saw move."""
        lead = self.lead.incident
        told = {(mark.finding.signature, mark.finding.basis) for mark in lead.telling}
        return [
            mark
            for other in self.others
            if other.incident.active == lead.active
            for mark in other.incident.telling
            if not mark.echo and (mark.finding.signature, mark.finding.basis) not in told
        ]

    def tells_of(self, mark: Mark, cycle: Cycle) -> bool:
        """Whether something odd in this cycle may be this story's doing."""
        operational = entry_of(mark.finding.signature).operational
        return any(
            account.start <= cycle.position < account.end
            and (own.finding.canary or operational == entry_of(own.finding.signature).operational)
            and not set(own.canaries).isdisjoint(mark.canaries)
            for account in self.accounts
            for own in account.incident.marks
        )

    def explains(self, signature: str, cycle: Cycle) -> bool:
        return any(
            account.start <= cycle.position < account.end and mark.finding.signature == signature
            for account in self.accounts
            for mark in account.incident.marks
        )


def accounts_of(
    stored: Sequence[Incident],
    evaluated: Iterable[Incident],
    actions: Sequence[Action],
    history: History,
) -> list[Account]:
    """The stored incidents, brought up to date by those that were just evaluated."""
    known = {(incident.inference, incident.number): incident for incident in stored}
    current = {(i.inference, i.number): i for i in (*stored, *evaluated)}
    accounts = []
    for key, incident in current.items():
        start, latest = (history.cycle(name).position for name in incident.onset_interval)
        end = history.cycle(incident.ended).position if incident.ended else _NEVER
        done = tuple(a for a in actions if key in known and a.incident == incident.number)
        end_unstored = key in known and known[key].active and not incident.active
        accounts.append(Account(incident, key in known, end_unstored, start, latest, end, done))
    return accounts


def stories_of(accounts: Iterable[Account], chosen: Inference, since: Position) -> list[Story]:
    """Those not over before `since`: open, then acknowledged, then over; each newest first."""

    def claim_to_lead(account: Account) -> tuple[float, ...]:
        incident = account.incident
        decisive = incident.state in ("open", "accepted")
        on_record = account.stored, not account.end_unstored
        earlier = -account.latest_onset[0]  # fixed mode cannot date an onset far back
        return incident.active, *on_record, decisive, earlier, incident.inference == chosen

    def urgency(story: Story) -> tuple[bool, bool, Position]:
        return story.lead.incident.state == "open", story.lead.incident.active, story.lead.start

    stories: list[Story] = []
    for account in sorted(accounts, key=claim_to_lead, reverse=True):
        if account.end < since:
            continue
        home = next((story for story in stories if _same_cause(story.lead, account)), None)
        if home:
            home.others.append(account)
        else:
            stories.append(Story(account))
    return sorted(stories, key=urgency, reverse=True)


def _same_cause(one: Account, other: Account) -> bool:
    """Two modes see one cause if they see the same thing at once, or a shared onset and canary."""
    if one.incident.inference == other.incident.inference:
        return False
    if one.end < other.start or other.end < one.start:
        return False
    if one.incident.active != other.incident.active and not _same_onset(one, other):
        return False  # what came and went during a longer incident is news of its own
    ours, theirs = footprint(one.incident.marks), footprint(other.incident.marks)
    shared_canary = {canary for _, canary in ours} & {canary for _, canary in theirs}
    return bool(ours & theirs or (shared_canary and _same_onset(one, other)))


def _same_onset(one: Account, other: Account) -> bool:
    return one.start <= other.latest_onset and other.start <= one.latest_onset
