"""One epoch of one agent: cycles in, findings out."""

import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.table import Golden, Table
from dedrift.config import AnytimeSettings, MaterialitySettings
from dedrift.engines.anytime import saved
from dedrift.engines.anytime.changepoint import Changepoint
from dedrift.engines.anytime.landmarks import landmarks
from dedrift.engines.anytime.model import Model, Shift, State, Terms, per_cell
from dedrift.engines.anytime.published import FrozenCP, TwoSample
from dedrift.engines.anytime.scores import Scorer
from dedrift.signatures.registry import to_plain
from dedrift.stats.arrays import Bools, Ints

MODELS: dict[str, Callable[[Terms], Model]] = {
    "changepoint": Changepoint,
    "twosample": TwoSample,
    "frozen_cp": FrozenCP,
}


def build_model(terms: Terms) -> Model:
    return MODELS[terms.settings.rate_model](terms)


class Wealth(NamedTuple):
    signature: str
    family: str | None
    canary: str | None
    log_wealth: float
    log_threshold: float  # the log wealth at which it would be rejected alone


@dataclass(frozen=True)
class Evidence:
    findings: tuple[Finding, ...]  # what stands after this cycle
    wealth: tuple[Wealth, ...]  # for each signature, the process nearest its threshold
    suspects: tuple[str, ...] = ()  # the canaries that are worth asking again at once


class Monitor:
    """The pool is frozen from what has golden data.

    `state`, from `dump`, resumes the evidence, also after canaries have joined or left. That raises
    ValueError if the evidence must be gathered again: the state is damaged or of another version,
    or a canary has other golden cycles. `recent` names the cycles that it is then gathered from.
    """

    def __init__(
        self,
        golden: Golden,
        settings: AnytimeSettings,
        materiality: MaterialitySettings,
        epoch: int,
        state: bytes | None = None,
        *,
        recent: Collection[str] = (),
    ) -> None:
        layout = golden.layout
        self._scorer = scorer = Scorer(golden, settings)
        totals = [scorer.totals(table) for table in golden.tables]
        self._head = {
            key: list(getattr(layout, key)) for key in ("canaries", "families", "signatures")
        }
        # Per cell, a mark of its last golden cycle, and whether that came after the evidence began.
        self._origin: Ints = np.zeros(totals[0].records.size, np.uint32)
        self._late: Bools = np.zeros(len(self._origin), bool)
        for table, (records, _, _) in zip(golden.tables, totals, strict=True):
            self._origin[records[0] > 0] = zlib.crc32(ascii(table.cycle).encode())
            self._late[records[0] > 0] = table.cycle in recent
        late, known = (
            cells.reshape(len(layout.canaries), -1) for cells in (self._late, self._origin > 0)
        )
        late &= 2 * late.sum(axis=0) <= known.sum(axis=0)  # a majority sets the mix itself
        earlier = saved.Saved(state) if state is not None else None
        if earlier:
            origin = self._origin.copy()
            self._late[:] = True
            earlier.restore(self._head, per_cell(layout, origin=origin, late=self._late))
            if (origin != self._origin).any():
                raise ValueError("a canary has other golden cycles")
        terms = Terms(layout, totals, scorer.scalars, settings, materiality, epoch, self._late)
        self._model = build_model(terms)
        self._names: dict[int, str] = {}  # of cycles, by their number
        if earlier:
            earlier.restore(self._head, self._model.state(), self._channels())
            self._names = dict(earlier.head["cycles"])
        self._now = max(self._names, default=-1)

    def _channels(self) -> Ints:
        """A channel goes on only with the very canaries that it had."""
        pool = self._model.pool
        marks = [zlib.crc32(ascii(name).encode()) for name in pool.layout.canaries]
        members = pool.total(np.repeat(marks, len(pool.layout.signatures)))
        return np.stack([pool.signature, pool.group, members]).astype(np.int64)

    def absorb(
        self, table: Table, rounds: Sequence[Table] = (), hours: float | None = None
    ) -> None:
        """Bet on one cycle, without asking what stands."""
        self._now += 1
        self._names[self._now] = table.cycle
        if len(self._model.pool):
            totals, *extra = map(self._scorer.totals, (table, *rounds))
            self._model.step(self._now, totals, extra, hours)

    def step(
        self, table: Table, rounds: Sequence[Table] = (), hours: float | None = None
    ) -> Evidence:
        self.absorb(table, rounds, hours)
        model, pool = self._model, self._model.pool
        if not len(pool):
            return Evidence((), ())
        wealth, threshold = model.log_wealth()[0], model.log_threshold[0]
        margin = wealth - threshold
        nearest = [part.start + int(margin[part].argmax()) for part in pool.by_signature]
        return Evidence(
            tuple(map(self._finding, model.shifts())),
            tuple(
                Wealth(
                    *pool.named(pool.signature[at], pool.group[at])[1],
                    float(wealth[at]),
                    float(threshold[at]),
                )
                for at in nearest
            ),
            tuple(pool.layout.canaries[canary] for canary in model.suspects()),
        )

    def _finding(self, shift: Shift) -> Finding:
        scope, (signature, family, canary) = self._model.pool.named(shift.signature, shift.group)
        baseline, current = to_plain(signature, np.array([shift.baseline, shift.current])).tolist()
        interval, names = shift.interval, self._names
        return Finding(
            signature,
            scope,
            family,
            canary,
            "up" if current > baseline else "down",
            baseline,
            current,
            onset=names[shift.onset],
            onset_interval=(names[interval[0]], names[interval[1]]) if interval else None,
            log_wealth=shift.log_wealth,
            steady=shift.steady,
        )

    def dump(self) -> bytes:
        """All that is needed to go on. Its size grows with the logarithm of the history at most."""
        needed = np.append(self._model.cycles_in_use(), landmarks(max(self._now, 0)))
        names = [(n, self._names[n]) for n in sorted(self._names.keys() & set(needed.tolist()))]
        state: State = per_cell(self._model.pool.layout, origin=self._origin, late=self._late)
        state |= {"channels": (self._channels(), ())} | self._model.state()
        return saved.dump({**self._head, "cycles": names}, state)
