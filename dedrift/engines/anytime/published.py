"""The two published models, `twosample` and `frozen_cp`, and what they share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from dedrift.baseline.finding import SUITE
from dedrift.engines.anytime.model import Nearest, Shift, State, Terms, Totals
from dedrift.engines.anytime.pool import Pool
from dedrift.stats import frozen_cp, twosample
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.ebh import e_bh
from dedrift.stats.twosample import Counts

RATES = ("refusal", "format_valid", "schema_ok", "had_error")


class PublishedModel(ABC):
    """One process for each family and rate, and for each rate the product of its families."""

    def __init__(self, terms: Terms, level: float) -> None:
        layout = terms.layout
        records = np.stack([totals.records for totals in terms.golden])
        self._usual = records.max(axis=0)
        self._golden = np.stack([sum(t.value for t in terms.golden), records.sum(axis=0)])
        watched = np.tile(np.isin(layout.signatures, RATES), len(layout.canaries))
        self.pool = Pool.of(layout, watched & self._usual.any(axis=0))
        self._suites = np.flatnonzero(self.pool.scope == SUITE)
        self._family = layout.family_of[:, None] * len(layout.signatures)
        self._family = (self._family + np.arange(len(layout.signatures))).ravel()
        live = self.pool.total(self._usual) > 0
        self.processes = np.maximum(live.sum(axis=1, keepdims=True), 1)
        self.log_threshold: Floats = np.where(live, np.log(self.processes / level), np.inf)
        self._earlier = np.zeros_like(self._golden)
        self._wealth = np.zeros(live.shape)
        self._lowest = np.zeros(live.shape)
        self._onset = np.zeros(live.shape, int)
        self._standing = np.zeros(live.shape, bool)
        # Since the onset: successes, trials, and the successes that the golden rates would give.
        self._since = np.zeros((3, *live.shape))

    @abstractmethod
    def log_e_value(self, cycle: Counts, earlier: Counts, golden: Counts) -> Floats:
        """Each channel's bet on this cycle."""

    def step(self, cycle: int, totals: Totals, retests: Sequence[Totals] = ()) -> Bools:
        if not len(self.pool):
            return self.pool.any_of_signature(self._standing)
        used = self._comparable(totals.records)
        counts = np.stack([totals.value, totals.records]) * used
        now, earlier, golden = self.pool.total(
            np.stack([counts, self._earlier, self._golden]) * used
        )
        bets = self.log_e_value(*(Counts(s, n - s) for s, n in (now, earlier, golden)))
        bets[:, self._suites] = 0
        bets[:, self._suites] = np.add.reduceat(bets, self._suites, axis=1)
        self._earlier += counts
        self._wealth += bets
        self._since += [*now, now[1] * golden[0] / np.maximum(golden[1], 1)]
        at_lowest = self._wealth <= self._lowest
        self._lowest[at_lowest] = self._wealth[at_lowest]
        self._onset[at_lowest] = cycle + 1
        self._since *= ~at_lowest
        self._standing = e_bh(self._wealth, self.log_threshold) & ~at_lowest
        return self.pool.any_of_signature(self._standing)

    def _comparable(self, records: Floats) -> Bools:
        """The cells that count in this cycle, and so in what it is compared with.

        A canary sits out when it has under half its usual share of its family's records.
        """
        share = np.where(self._usual > 0, records / np.maximum(self._usual, 1), 0)
        fullest = np.zeros((len(share), self._family.max() + 1))
        np.maximum.at(fullest, (np.arange(len(share))[:, None], self._family), share)
        used: Bools = (share > 0) & (2 * share >= fullest[:, self._family])
        return used

    def suspects(self) -> Ints:
        """The published method has no retests."""
        return np.zeros(0, int)

    def nearest(self) -> Iterator[Nearest]:
        wealth, threshold = self._wealth[0], self.log_threshold[0]
        for part in self.pool.by_signature:
            at = part.start + int((wealth - threshold)[part].argmax())
            yield Nearest(*self.pool.place(at), float(wealth[at]), float(threshold[at]))

    def shifts(self) -> Iterator[Shift]:
        for at in np.flatnonzero(self._standing[0]):
            successes, trials, expected = self._since[:, 0, at].tolist()
            place = self.pool.place(int(at))
            rates = expected / trials, successes / trials
            yield Shift(*place, *rates, int(self._onset[0, at]), None, float(self._wealth[0, at]))

    def cycles_in_use(self) -> Ints:
        return self._onset.ravel()

    def state(self) -> State:
        names = "earlier", "wealth", "lowest", "onset", "since"
        return {name: getattr(self, f"_{name}") for name in names}

    def restore(self, state: State) -> None:
        for name, array in self.state().items():
            np.copyto(array, state[name].reshape(array.shape))


class TwoSample(PublishedModel):
    def __init__(self, terms: Terms) -> None:
        super().__init__(terms, terms.share * terms.settings.alpha)

    def log_e_value(self, cycle: Counts, earlier: Counts, golden: Counts) -> Floats:
        return twosample.log_e_value(cycle, earlier, golden)


class FrozenCP(PublishedModel):
    def __init__(self, terms: Terms) -> None:
        settings = terms.settings
        super().__init__(terms, terms.share * (settings.alpha - settings.gamma_total))
        self._tilts = settings.tilts
        self._gamma = terms.share * settings.gamma_total / self.processes
        self._known: tuple[Counts, tuple[Floats, Floats]] | None = None

    def log_e_value(self, cycle: Counts, earlier: Counts, golden: Counts) -> Floats:
        # The golden counts change only when canaries go missing or come back.
        if self._known is None or not np.array_equal(self._known[0], golden):
            self._known = golden, frozen_cp.clopper_pearson(golden, self._gamma)
        return frozen_cp.log_e_value(cycle, *self._known[1], self._tilts)
