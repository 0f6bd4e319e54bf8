"""Choosing the first golden cycles with nobody watching.

Six answers cannot tell a canary that passes half of the time from one that is broken. So each gets
Wald's sequential test between a half and a quarter, and those in doubt are worth asking again. The
evidence carries over from slot to slot, or a broken canary would get in by luck in the end.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from dedrift.baseline.grant import Grant
from dedrift.baseline.reference import History, Reference
from dedrift.incidents.warm_up import Screen
from dedrift.records.cycle import Cycle

FIRST_CYCLES = 3
_PASS, _FAIL = math.log(0.5 / 0.25), math.log(0.5 / 0.75)
_SOUND, _BROKEN = 3.0, -6.0  # log likelihood ratios. The evidence stops at twice these.
_OUTRIGHT_CALLS = 6  # so many failures in whole cycles running are a break, as are three cycles
_MENDED_CALLS = 8


@dataclass(frozen=True)
class Vetting:
    cycles: tuple[Cycle, ...]  # the earliest run that is fit to be golden, or else the latest
    unfit: tuple[str, ...] = ()  # the canaries that stand in its way
    broken: tuple[str, ...] = ()  # those of them that mostly fail, beyond doubt
    doubtful: tuple[str, ...] = ()  # and those for which more answers may settle it

    @property
    def ready(self) -> bool:
        return len(self.cycles) == FIRST_CYCLES and not self.unfit


class _Form:
    """How one canary has done so far."""

    def __init__(self) -> None:
        self._evidence, self._spotless = 0.0, True
        self._lately = np.zeros((FIRST_CYCLES, 2, 2))  # cycles x own and rounds' x calls and failed
        self._streak = np.zeros(2)  # the calls and the cycles since the last right answer
        self._since_break = FIRST_CYCLES

    def add(self, own: tuple[float, float], again: tuple[float, float]) -> None:
        for calls, failed in (own, again):
            evidence = self._evidence + (calls - failed) * _PASS + failed * _FAIL
            self._evidence = min(max(evidence, 2 * _BROKEN), 2 * _SOUND)
            self._spotless &= not failed
        self._lately = np.array([*self._lately[1:], (own, again)])
        self._streak = (self._streak + np.array([own[0], 1])) * (own[0] == own[1] > 0)
        outright = (self._streak >= (_OUTRIGHT_CALLS, FIRST_CYCLES)).any()
        self._since_break = 0 if outright else self._since_break + 1

    @property
    def tally(self) -> tuple[float, float]:
        """Its calls in the latest cycles, and those that failed."""
        calls, failed = self._lately[:, 0].sum(axis=0)
        return calls, failed

    @property
    def _sound(self) -> bool:
        return self._spotless or self._evidence >= _SOUND

    @property
    def fit(self) -> bool:
        """A canary that has just been mended is sound, but its wrong answers are not golden."""
        (calls, failed), (again, failed_again) = self._lately.sum(axis=0)
        mended = failed * 2 > calls and again >= _MENDED_CALLS and not failed_again
        return not calls or (self._sound and self._since_break >= FIRST_CYCLES and not mended)

    @property
    def broken(self) -> bool:
        calls, failed = self._lately.sum(axis=(0, 1))
        return bool(self._evidence <= _BROKEN and failed * 2 > calls)

    @property
    def doubtful(self) -> bool:
        return bool(self._lately[-1, 0, 0]) and not (self._sound or self.broken)


def vet(
    history: History, cycles: Iterable[Cycle], rounds: Callable[[Cycle], Iterable[Cycle]]
) -> Vetting:
    """`cycles` come oldest first, and are read only up to the first run that is fit."""
    forms: defaultdict[str, _Form] = defaultdict(_Form)
    found, screen = Vetting(()), None
    for cycle in (cycle for cycle in cycles if not cycle.outage):
        screen = screen or Screen(
            Reference([Grant("set", (cycle.id,))], history, ()), refusals=False
        )
        extra = list(rounds(cycle))
        for name in {*forms, *(info.id for info in history.frame(cycle).canaries)}:
            forms[name].add(screen.counts(name, [cycle]), screen.counts(name, extra))
        found = _judge((*found.cycles, cycle)[-FIRST_CYCLES:], dict(sorted(forms.items())))
        if found.ready:
            break
    return found


def _judge(cycles: tuple[Cycle, ...], forms: dict[str, _Form]) -> Vetting:
    if len(cycles) < FIRST_CYCLES:
        return Vetting(cycles)
    tallies = {name: form.tally for name, form in forms.items()}
    calls, failed = np.sum(list(tallies.values()), axis=0)
    if failed * 2 > calls:  # the agent as a whole: no canary need be asked again
        failing = tuple(name for name, (calls, failed) in tallies.items() if failed * 2 > calls)
        return Vetting(cycles, failing, failing)
    unfit = tuple(name for name, form in forms.items() if not form.fit)
    broken = tuple(name for name in unfit if forms[name].broken)
    return Vetting(cycles, unfit, broken, tuple(name for name in unfit if forms[name].doubtful))
