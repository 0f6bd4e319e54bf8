"""One epoch of one agent: cycles in, findings out."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dedrift.baseline.finding import SUITE, Finding
from dedrift.baseline.groups import Groups
from dedrift.baseline.table import Golden, Table
from dedrift.config import AnytimeSettings, MaterialitySettings
from dedrift.engines.anytime import saved
from dedrift.engines.anytime.changepoint import Changepoint
from dedrift.engines.anytime.model import Model, Shift, State, Terms
from dedrift.engines.anytime.published import FrozenCP, TwoSample
from dedrift.engines.anytime.scores import Scorer
from dedrift.engines.anytime.season import Season
from dedrift.signatures.registry import to_plain
from dedrift.stats.arrays import Floats

MODELS: dict[str, Callable[[Terms], Model]] = {
    "changepoint": Changepoint,
    "twosample": TwoSample,
    "frozen_cp": FrozenCP,
}
_LATENCY = "latency_ms"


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
    faint: tuple[Finding, ...] = ()  # true, but not worth a page


class Monitor:
    """`state`, from `dump`, resumes the evidence, also after canaries have joined or left.

    That raises ValueError if the evidence must be gathered again: the state is damaged or of
    another version, or a canary has other golden cycles.
    """

    def __init__(
        self,
        golden: Golden,
        settings: AnytimeSettings,
        materiality: MaterialitySettings,
        epoch: int,
        state: bytes | None = None,
    ) -> None:
        self._layout = layout = golden.layout
        self._groups, self._scorer = Groups(layout), Scorer(golden, settings)
        totals = [self._scorer.totals(table) for table in golden.tables]
        self._model = build_model(
            Terms(layout, totals, self._scorer.scalars, settings, materiality, epoch)
        )
        self._origin = np.zeros((len(layout.canaries), len(layout.signatures)), np.uint32)
        for table, each in zip(golden.tables, totals, strict=True):  # a mark of each cell's last
            self._origin.flat[each.records[0] > 0] = zlib.crc32(ascii(table.cycle).encode())
        percent = materiality.signatures.get(_LATENCY, materiality.latency_percent)
        self._season, self._latency_gate = Season(), 1 + percent / 100
        self._names: dict[int, str] = {}  # of cycles, by their number
        if state is not None:
            self._restore(saved.load(state))
        self._now = max(self._names, default=-1)

    def _restore(self, state: State) -> None:
        layout = self._layout
        canaries, signatures = (saved.places(state[n], getattr(layout, n)) for n in _AXES)
        earlier = state["origin"][canaries >= 0][:, signatures >= 0]
        now = self._origin[canaries[canaries >= 0, None], signatures[signatures >= 0]]
        if (earlier != now).any():
            raise ValueError("a canary has other golden cycles")
        try:
            self._model.restore(state)
        except KeyError as error:
            raise ValueError("the state is of another model") from error
        self._season, self._names = Season(**state["season"]), dict(state["cycles"])

    def absorb(self, table: Table, retests: Sequence[Table] = (), ts: float | None = None) -> None:
        """Bet on one cycle, without asking what stands. Cycles with no time count as hourly."""
        self._now += 1
        self._names[self._now] = table.cycle
        offsets = self._seasonal(table, self._now if ts is None else int(ts // 3600))
        totals, *extra = (self._scorer.totals(each, offsets) for each in (table, *retests))
        self._model.step(self._now, totals, extra)

    def _seasonal(self, table: Table, hour: int) -> Floats:
        offsets = np.zeros(len(self._layout.signatures))
        if _LATENCY in self._layout.signatures:
            column = self._layout.signatures.index(_LATENCY)
            if (level := self._scorer.level(table, column)) is not None:
                alerts = (s for s in self._model.shifts() if s[:2] == (_LATENCY, SUITE))
                alert = next((shift.current - shift.baseline for shift in alerts), 0.0)
                offsets[column] = self._season.take_off(level, hour, self._latency_gate, alert)
        return offsets

    def step(
        self, table: Table, retests: Sequence[Table] = (), ts: float | None = None
    ) -> Evidence:
        self.absorb(table, retests, ts)
        model = self._model
        return Evidence(
            self.findings(),
            tuple(
                Wealth(signature, *self._groups.named(group)[1:], *values)
                for signature, group, *values in model.nearest()
            ),
            tuple(self._layout.canaries[canary] for canary in model.suspects()),
            self.findings(faint=True),
        )

    def findings(self, *, faint: bool = False) -> tuple[Finding, ...]:
        """What stands after the last cycle."""
        return tuple(self._finding(shift) for shift in self._model.shifts() if shift.faint == faint)

    def _finding(self, shift: Shift) -> Finding:
        values = np.array([shift.baseline, shift.current])
        baseline, current = to_plain(shift.signature, values).tolist()
        interval, names = shift.interval, self._names
        return Finding(
            shift.signature,
            *self._groups.named(shift.group),
            "up" if current > baseline else "down",
            baseline,
            current,
            onset=names[shift.onset],
            onset_interval=(names[interval[0]], names[interval[1]]) if interval else None,
            log_wealth=shift.log_wealth,
            steady=shift.steady,
            trait=shift.trait,
        )

    def dump(self) -> bytes:
        """All that is needed to go on. Its size is bounded."""
        needed = {*self._model.cycles_in_use().tolist(), self._now}
        own: State = {name: getattr(self._layout, name) for name in _AXES}
        own |= {"origin": self._origin, "season": vars(self._season)}
        own["cycles"] = [(n, self._names[n]) for n in sorted(self._names.keys() & needed)]
        return saved.dump(own | self._model.state())


_AXES = "canaries", "signatures"
