"""One epoch of one agent: cycles in, findings out."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.table import Golden, Table
from dedrift.config import AnytimeSettings, MaterialitySettings
from dedrift.engines.anytime.changepoint import Changepoint
from dedrift.engines.anytime.landmarks import landmarks
from dedrift.engines.anytime.model import Model, Terms
from dedrift.engines.anytime.published import FrozenCP, TwoSample
from dedrift.engines.anytime.scores import Scorer
from dedrift.errors import DedriftError
from dedrift.signatures.registry import to_plain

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


class Monitor:
    """The pool is frozen from what has golden data. `state`, from `dump`, resumes the epoch."""

    def __init__(
        self,
        golden: Golden,
        settings: AnytimeSettings,
        materiality: MaterialitySettings,
        epoch: int,
        state: bytes | None = None,
    ) -> None:
        self._scorer = scorer = Scorer(golden, settings)
        totals = [scorer.totals(table) for table in golden.tables]
        terms = Terms(golden.layout, totals, scorer.scalars, settings, materiality, epoch)
        self._model = build_model(terms)
        self._names: dict[int, str] = {}  # of cycles, by their number in the epoch
        self._now = -1
        if state is not None:
            self._load(state)

    def step(self, table: Table) -> Evidence:
        """Bet on one cycle."""
        model = self._model
        if not len(model.pool):
            return Evidence((), ())
        self._now += 1
        self._names[self._now] = table.cycle
        standing = np.flatnonzero(model.step(self._now, self._scorer.totals(table))).tolist()
        wealth, threshold = model.log_wealth()[0], model.log_threshold[0]
        margin = wealth - threshold
        nearest = [part.start + int(margin[part].argmax()) for part in model.pool.by_signature]
        return Evidence(
            tuple(self._finding(channel, float(wealth[channel])) for channel in standing),
            tuple(
                Wealth(
                    *model.pool.named(channel)[1], float(wealth[channel]), float(threshold[channel])
                )
                for channel in nearest
            ),
        )

    def _finding(self, channel: int, log_wealth: float) -> Finding:
        scope, (signature, family, canary) = self._model.pool.named(channel)
        change, names = self._model.change(channel), self._names
        baseline, current = to_plain(signature, np.array(change[:2])).tolist()
        interval = change.interval
        return Finding(
            signature,
            scope,
            family,
            canary,
            "up" if current > baseline else "down",
            baseline,
            current,
            onset=names[change.onset],
            onset_interval=(names[interval[0]], names[interval[1]]) if interval else None,
            log_wealth=log_wealth,
        )

    def dump(self) -> bytes:
        """All that is needed to go on. Its size grows with the logarithm of the history at most."""
        needed = np.union1d(self._model.cycles_in_use(), landmarks(max(self._now, 0))).tolist()
        names = [(cycle, self._names[cycle]) for cycle in needed if cycle in self._names]
        buffer = io.BytesIO()
        np.save(buffer, np.frombuffer(json.dumps(names).encode(), np.uint8))
        for array in self._model.state().values():
            np.save(buffer, array)
        return buffer.getvalue()

    def _load(self, state: bytes) -> None:
        try:
            buffer = io.BytesIO(state)
            self._names = dict(json.loads(np.load(buffer).tobytes()))
            for array in self._model.state().values():
                array[...] = np.load(buffer).reshape(array.shape)
        except (ValueError, EOFError) as error:
            raise DedriftError(
                "The stored state of anytime mode is damaged, or does not fit the baseline."
                " Another baseline, or another anytime.alpha, starts a new epoch."
            ) from error
        self._now = max(self._names, default=-1)
