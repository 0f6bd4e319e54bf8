"""Anytime mode: one bet per cycle, in epochs."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from dedrift.baseline.carriers import with_carriers
from dedrift.baseline.finding import Finding
from dedrift.baseline.grant import Epoch, Grant
from dedrift.baseline.levels import scope_of
from dedrift.baseline.reference import Reference, latest
from dedrift.baseline.table import Table
from dedrift.config import Config
from dedrift.engines.anytime import Evidence, Monitor, Wealth
from dedrift.incidents.endings import left_the_suite
from dedrift.incidents.tracker import Tracker
from dedrift.records.cycle import Cycle
from dedrift.verdict.coverage import NO_BET, THIN_BASELINE
from dedrift.verdict.result import CheckResult, Coverage, Reason, Verdict
from dedrift.verdict.watch import Watch

# When the default model's evidence is gathered again: so many of the latest cycles, and so many
# around the onset of a standing change.
GATHERED, BEFORE_ONSET, AFTER_ONSET = 256, 128, 32
_CAUSES = {
    "suite": "the suite changed",
    "extractor": "the way that answers are measured changed",
    "embedder": "the embedder changed",
    "ignore": "signatures.ignore changed",
}


@dataclass(frozen=True)
class Bet:
    """A row of the ledger."""

    cycle: Cycle
    epoch: int
    verdict: Verdict
    wealth: tuple[Wealth, ...]


class AnytimeWatch(Watch):
    """Resumes `epoch` from its monitor's `state`, or opens the first epoch.

    `retests` gives the retests of a cycle, in which its suspects were asked again.
    """

    def __init__(
        self,
        config: Config,
        reference: Reference,
        tracker: Tracker,
        signatures: Mapping[str, str],
        epoch: Epoch | None = None,
        state: bytes | None = None,
        retests: Callable[[Cycle], Iterable[Cycle]] = lambda cycle: (),
    ) -> None:
        super().__init__(config, reference, tracker)
        self.opened: list[Epoch] = []
        self.bets: list[Bet] = []
        self.suspects: tuple[str, ...] = ()  # after the last bet
        self._signatures, self._retests = signatures, retests
        self._state, self._moved = state, False
        self._monitor: Monitor | None = None
        self._last: Evidence | None = None
        if epoch is None:
            golden = reference.last_golden
            epoch = Epoch(0, golden.id, "the baseline was set", self._terms(golden.suite))
            self.opened.append(epoch)
        self.epoch = epoch
        self._head = self.history.cycle(epoch.after)
        reference.reach(self._head)

    def resume(self, newest: Cycle, awaiting: Sequence[Cycle]) -> None:
        """Go on from where the last check stopped or, if the terms changed, after the newest."""
        waiting = {cycle.id for cycle in awaiting}
        since = takewhile(
            lambda cycle: cycle.position > self._head.position,
            latest(self.history, newest),
        )
        self._head = next((cycle for cycle in since if cycle.id not in waiting), self._head)
        # Nobody chose an upgrade for what the waiting cycles show, so they need not be passed over.
        self.declare(
            self._head if self._goes_on(self._terms(self.epoch.terms["suite"])) else newest
        )

    def declare(self, after: Cycle, suite: str = "") -> None:
        """Open an epoch after this cycle, if the terms then in force differ from the old ones."""
        self.reference.reach(after)
        old = self.epoch.terms
        terms = self._terms(suite or old["suite"])
        if all(old[key] == value for key, value in terms.items()):
            return
        terms["suite"] = suite or after.suite or old["suite"]
        cause = "; ".join(self._causes(old, terms))
        goes_on = self._goes_on(terms)
        same_signatures = all(old[key] == value for key, value in self._signatures.items())
        accepted = any(grant.kind == "accept" for grant in self._added_since(old))
        keeps_state = goes_on and same_signatures and not accepted
        self._state = (self.state() or self._state) if keeps_state else None
        self._moved = True
        if goes_on:
            terms["since"] = old.get("since", self.epoch.after)
        self.epoch = Epoch(self.epoch.number + 1, after.id, cause, terms)
        self.opened.append(self.epoch)
        self._head, self._monitor = after, None
        self._drop_overruled(after)

    def _goes_on(self, terms: Mapping[str, Any]) -> bool:
        """Whether the evidence outlives the epoch: it does, unless a person chose new terms."""
        old = self.epoch.terms
        return bool(
            self.config.anytime.rate_model == "changepoint"
            and old["baseline"][0] == terms["baseline"][0]
            and all(old[key] == terms[key] for key in ("ignore", "anytime"))
            and all(_as_chosen(old[key]) == _as_chosen(terms[key]) for key in self._signatures)
        )

    def _resumed(self) -> Monitor:
        """From its state or, where that cannot serve, from the cycles that it had seen."""
        golden, config = self.reference.baseline.golden, self.config
        terms = golden, config.anytime, config.materiality, self.epoch.number
        if self._state is not None:
            with suppress(ValueError):
                return Monitor(*terms, self._state)
        monitor = Monitor(*terms)
        for cycle in reversed(self._worth_gathering()):
            monitor.absorb(*self._inputs(cycle))
        return monitor

    def _worth_gathering(self) -> list[Cycle]:
        """Newest first: the latest cycles, and the quiet ones before the oldest standing change."""
        start = self.history.cycle(self.epoch.terms.get("since", self.epoch.after)).position
        back = latest(self.history, self._head)
        seen = list(takewhile(lambda cycle: cycle.position > start, back))
        if self.config.anytime.rate_model != "changepoint":
            return seen
        onsets = {finding.onset for finding in self.tracker.standing}
        oldest = max((age for age, cycle in enumerate(seen) if cycle.id in onsets), default=0)
        around = range(oldest - AFTER_ONSET, oldest + BEFORE_ONSET)
        return [cycle for age, cycle in enumerate(seen) if age < GATHERED or age in around]

    def _inputs(self, cycle: Cycle) -> tuple[Table, list[Table], float | None]:
        """The cycle's table, those of its retests, and its time."""
        table = self.reference.table
        return table(cycle), list(map(table, self._retests(cycle))), cycle.ts

    def _has_left(self, finding: Finding, cycle: Cycle, table: Table) -> bool:
        """The engine holds a finding for as long as it has no data on it, which may be for ever."""
        baseline = self.reference.baseline
        if scope_of(finding, baseline.layout)[table.canary].any():
            return False
        (raised,) = with_carriers([finding], cycle.id, baseline)
        return bool(left_the_suite(raised.canaries, cycle, self.history))

    def advance(self, cycle: Cycle) -> None:
        if cycle.position <= self.history.cycle(self.epoch.after).position:
            return
        in_order = cycle.position > self._head.position
        if not in_order and self.tracker.standing:
            return  # an old cycle must not pass for a recovery
        if in_order and cycle.suite and self.epoch.terms["suite"] not in ("", cycle.suite):
            # The suite was chosen before this cycle ran, so the new epoch may bet on it.
            self.declare(next(self.history.before(cycle)), cycle.suite)
        self._monitor = self._monitor or self._resumed()
        table, retests, ts = self._inputs(cycle)
        held = {finding.key for finding in self._monitor.findings()}
        evidence = self._monitor.step(table, retests, ts)
        self.suspects, self._last = evidence.suspects, evidence
        number = self.epoch.number
        found = [f for f in evidence.findings if not self._has_left(f, cycle, table)]
        self._track(cycle, found, ended=held - {finding.key for finding in evidence.findings})
        if in_order:
            self._head = cycle
        verdict: Verdict = "inconclusive" if self._survey(self._head)[1] else "ok"
        if self.tracker.alerting:
            verdict = "drift"
        self.bets.append(Bet(cycle, number, verdict, evidence.wealth))
        self.declare(self._head)
        self.tracker.end_quiet(self._head)

    def result(self, newest: Cycle, *, bet_on: bool = True) -> CheckResult:
        """`bet_on` says whether the newest cycle is in the ledger, under any epoch."""
        result = super().result(newest)
        reasons = result.reasons or (() if bet_on else (NO_BET,))
        return replace(result, reasons=reasons, epoch=self.epoch.number)

    def _faint(self, newest: Cycle) -> Sequence[Finding] | None:
        return list(map(self.details(newest).named, self._last.faint)) if self._last else None

    def _survey(self, cycle: Cycle) -> tuple[Coverage, list[Reason]]:
        coverage, reasons = super()._survey(cycle)
        return coverage, reasons or ([THIN_BASELINE] if self.reference.baseline.is_thin else [])

    def state(self) -> bytes | None:
        """The monitor's state, if it has moved."""
        return self._monitor.dump() if self._monitor else self._state if self._moved else None

    def _terms(self, suite: str) -> dict[str, Any]:
        return {
            "baseline": [_fingerprint(grant) for grant in self.reference.in_force()],
            "suite": suite,
            "ignore": sorted(self.config.signatures.ignore),
            "anytime": self.config.anytime.in_force(),
            **self._signatures,
        }

    def _added_since(self, terms: Mapping[str, Any]) -> list[Grant]:
        return [g for g in self.reference.in_force() if _fingerprint(g) not in terms["baseline"]]

    def _causes(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
        causes = [text for key, text in _CAUSES.items() if old[key] not in ("", new[key])]
        causes += [
            f"the anytime setting {key} changed from {old['anytime'][key]} to {value}"
            for key, value in new["anytime"].items()
            if old["anytime"].get(key, value) != value
        ]
        if old["baseline"] != new["baseline"]:
            details = "; ".join(grant.reason for grant in self._added_since(old) if grant.reason)
            causes.append("the baseline changed" + (f" ({details})" if details else ""))
        return causes


def _as_chosen(identity: str) -> str:
    """The extractor or the embedder, without the version that comes with a release."""
    return re.sub(r"(^| )v\d[^,]*", "", identity)


def _fingerprint(grant: Grant) -> str:
    covers = {name: list(themes or ()) for name, themes in (grant.covers or {}).items()}
    return hashlib.sha256(ascii((grant.kind, grant.cycles, covers)).encode()).hexdigest()[:16]
