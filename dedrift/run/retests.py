"""Asking again within a cycle. Which calls come next depends only on the answers already seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from dedrift.baseline.golden import answering
from dedrift.baseline.reference import History
from dedrift.engines.anytime.tuning import MOST_RETESTS
from dedrift.records.cycle import Cycle
from dedrift.run.vetting import Vetting
from dedrift.verdict.watch_anytime import AnytimeWatch

_VETTING_REPETITIONS = 12

Ask = Callable[[str, Sequence[str], int], Cycle | None]
"""Stores a retest of this name: these canaries, so many times each. Returns it, if it is whole."""


@dataclass
class Retests:
    """The retests of one cycle, of which each is asked whole or not at all."""

    history: History
    cycle: Cycle
    repetitions: int
    cap: int  # on calls, those of the cycle included
    ask: Ask
    sizes: list[int] = field(default_factory=list)  # in calls
    capped: bool = False  # whether the cap forbade one
    _over: bool = False

    def pursue(self, bet: Callable[[], AnytimeWatch | None]) -> None:
        """Until no canary is a suspect. `bet` bets on the cycle afresh, with its retests so far."""
        while (watch := bet()) and watch.bets and watch.bets[-1].cycle.id == self.cycle.id:
            asked = watch.suspects, self.repetitions
            if not (watch.suspects and self._allows(*asked) and self._ask(*asked)):
                break

    def settle(self, vet: Callable[[], Vetting]) -> Vetting:
        """Before there is a baseline: until no canary is in doubt."""
        while doubtful := (found := vet()).doubtful:
            each = max(1, min(_VETTING_REPETITIONS, self._left // (2 * len(doubtful))))
            current = found.cycles[-1].id == self.cycle.id
            if not (current and self._allows(doubtful, each) and self._ask(doubtful, each)):
                break
        return found

    @property
    def _left(self) -> int:
        return self.cap - self.cycle.calls - sum(self.sizes)

    def _allows(self, canaries: Sequence[str], each: int) -> bool:
        if self.cycle.outage or self._over or len(self.sizes) == MOST_RETESTS:
            return False
        self.capped = len(canaries) * each > self._left
        return not self.capped

    def _ask(self, canaries: Sequence[str], each: int) -> bool:
        self.sizes.append(len(canaries) * each)
        asked = self.ask(self.cycle.retest_name(len(self.sizes)), canaries, each)
        self._over = asked is None or self._is_outage(asked, canaries)
        return not self._over

    def _is_outage(self, asked: Cycle, canaries: Sequence[str]) -> bool:
        """One that began as the cycle ended, rather than a canary or a family that is down."""
        answered = answering(self.history.frame(self.cycle)).intersection(canaries)
        return asked.failed == asked.calls and len(answered) > 1
