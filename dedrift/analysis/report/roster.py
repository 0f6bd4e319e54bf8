"""Which canaries came, went, were edited, or never answered."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from dedrift.analysis.baseline import Baseline, answering
from dedrift.model.cycle import Cycle
from dedrift.signatures.frame import Frame


@dataclass
class Roster:
    """Takes cycles in order. `added`, `edited` and `missing` hold canaries by cycle id."""

    added: dict[str, list[str]] = field(default_factory=dict)
    edited: dict[str, list[str]] = field(default_factory=dict)
    missing: dict[str, list[str]] = field(default_factory=dict)
    _seen: set[str] = field(default_factory=set)
    _unlike_golden: set[str] = field(default_factory=set)
    _calls: Counter[str] = field(default_factory=Counter)
    _answered: set[str] = field(default_factory=set)

    def recall(self, frames: Iterable[Frame], baseline: Baseline | None) -> None:
        """What was known before the period, and so is not news."""
        self._seen |= set(baseline.canaries if baseline else ())
        for frame in frames:
            self._seen |= {info.id for info in frame.canaries}
            self._edits(frame, baseline)

    def read(self, cycle: Cycle, frame: Frame, baseline: Baseline | None) -> None:
        """`baseline` is the one that the cycle is tested against, if any."""
        names = [info.id for info in frame.canaries]
        present = set(names)
        news = (
            (self.added, present - self._seen if self._seen else set()),
            (self.edited, self._edits(frame, baseline)),
            (self.missing, set(baseline.canaries) - present if baseline else set()),
        )
        for by_cycle, canaries in news:
            if canaries:
                by_cycle[cycle.id] = sorted(canaries)
        self._seen |= present
        if not cycle.outage:
            self._calls.update(names)
            self._answered |= answering(frame)

    def _edits(self, frame: Frame, baseline: Baseline | None) -> set[str]:
        """The canaries that have just stopped being what the baseline knows."""
        if baseline is None:
            return set()
        known = {info.id for info in frame.canaries if baseline.knows(info)}
        unlike = {info.id for info in frame.canaries if info.id in baseline.canaries} - known
        fresh = unlike - self._unlike_golden
        self._unlike_golden = (self._unlike_golden | unlike) - known
        return fresh

    @property
    def never_answered(self) -> list[str]:
        """The canaries whose every call failed, outages aside."""
        return sorted(set(self._calls) - self._answered)
