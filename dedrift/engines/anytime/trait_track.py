"""The traits, as the engine remembers them, and the few that are worth a bet in each cycle.

There is no end of them, so only those that an answer has had are counted, in coarser blocks, and
the middle of a long history is dropped. Traits are chosen and weighted by their totals, on which
the test is conditional.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dedrift.baseline.finding import SCOPES
from dedrift.baseline.groups import Groups
from dedrift.engines.anytime import tuning
from dedrift.engines.anytime.evidence import Facts
from dedrift.engines.anytime.lanes import Lane, Lanes
from dedrift.engines.anytime.memory import COARSE, Memory, log_weights
from dedrift.engines.anytime.model import State, Terms, Totals
from dedrift.engines.anytime.rules import Rules
from dedrift.engines.anytime.tracks import Held, gap_of
from dedrift.engines.anytime.windows import View, Windows
from dedrift.engines.trait_cells import SHARES, SIGNATURES, TraitCells
from dedrift.signatures.traits.of_layout import PROSE
from dedrift.signatures.traits.trait import Trait
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.window_test import Split

_SCREENED = (3, 8, 16, 40, 1 << 30)  # traits are chosen by the longest windows within these lengths
_CELL_ARRAYS = "rule", "base", "trait", "canary"


class TraitTrack:
    """`budget` is that of one share."""

    def __init__(self, terms: Terms, groups: Groups, budget: float) -> None:
        self.rules = Rules(terms.materiality, tuning.RATE_WOBBLES[terms.settings.wobble])
        self._terms, self._groups, self._budget = terms, groups, budget
        self._closed = np.zeros((2, groups.canaries), bool)
        self._cells = TraitCells(terms.layout.watches or bool)
        self._memory: Memory | None = None

    @property
    def memory(self) -> Memory:
        """Its sums are blocks x cells."""
        if self._memory is None:
            golden = self._golden(np.ones(self._groups.canaries, bool))
            self._memory = Memory.of(COARSE, golden, len(self._terms.golden), gap_of(self._terms))
        return self._memory

    def _golden(self, canaries: Bools) -> Ints:
        """Each of these canaries' own golden cycles, the newest last."""
        tallies = [totals.traits() for totals in self._terms.golden]
        counts = [self._cells.count(t.only(canaries[t.canary])) for t in tallies]
        sums = np.zeros((COARSE.golden, len(self._cells)), np.uint32)
        place = np.full(len(canaries), COARSE.golden - 1)
        for tally, own in zip(tallies[::-1], counts[::-1], strict=True):
            cells = np.arange(len(own))
            sums[place[self._cells.canary[cells]], cells] += own.astype(np.uint32)
            place = np.maximum(place - (np.bincount(tally.canary, minlength=len(place)) > 0), 0)
        return sums

    def _counts(self, totals: Totals) -> Ints:
        """The memory keeps room for more cells, so that most cycles need not copy it."""
        memory = self.memory
        counts = self._cells.count(totals.traits(), self._closed).astype(np.uint32)
        if (more := len(counts) - memory.sums.shape[1]) > 0:
            memory.sums = np.pad(memory.sums, ((0, 0), (0, more + len(counts) // 8)))
        return np.pad(counts, (0, memory.sums.shape[1] - len(counts)))

    @property
    def _sums(self) -> Ints:
        return self.memory.sums[:, : len(self._cells)]

    def add(self, cycle: int, totals: Totals) -> None:
        counts, memory = self._counts(totals), self.memory
        memory.add(cycle, counts)
        middle = (memory.start >= COARSE.first[-1]) & (memory.end - memory.start > COARSE.largest)
        if cycle % COARSE.largest == 0 or len(self._cells) > 2 * tuning.MOST_RARE_CELLS:
            memory.sums[middle] = 0
            self._prune()

    def _prune(self) -> None:
        """Where rare traits are too many, the canaries with most keep only their common ones."""
        cells, total = self._cells, self._sums.sum(axis=0, dtype=np.uint32)
        answers = np.zeros(self._groups.canaries)
        np.maximum.at(answers, cells.canary, total)
        endless, kept = cells.endless[cells.trait], total > 0
        rare = kept & (4 * total < answers[cells.canary]) & (cells.base[cells.trait] >= 0)
        others, words = (
            np.bincount(cells.canary, rare & each, len(answers)) for each in (~endless, endless)
        )
        order, closing = np.argsort(words, kind="stable"), np.zeros_like(self._closed)
        closing[0] = others > tuning.MOST_RARE_FIELDS
        closing[1, order] = np.cumsum(words[order]) > tuning.MOST_RARE_CELLS
        self._closed |= closing
        kept &= ~(rare & closing[endless.astype(int), cells.canary])
        if not kept.all():
            sums = self._sums.compress(kept, axis=1)
            cells.keep(kept)
            self.memory.sums = sums

    def wordiness(self, retests: Sequence[Totals]) -> Floats:
        """A retest has only some canaries, so its cycle speaks for it."""
        cells, canaries = self._cells, self._groups.canaries
        kinds = cells.trait == cells.number(PROSE), cells.of_topic("wording||")[cells.trait]
        blocks = [*self._sums, *[self._sums[-1]] * len(retests)]
        return np.array(
            [[np.bincount(cells.canary[k], b[k], canaries) for b in blocks] for k in kinds]
        )

    def holds(self, lane: Lane) -> bool:
        return bool(lane.trait)

    def newest(self, lane: Lane, canaries: Ints, falls: bool) -> Floats:
        numbers = map(self._cells.number, (Trait.of(lane.trait).base, lane.trait))
        cells = np.array([self._cells.find(np.array(number), canaries) for number in numbers])
        return Facts.turned(np.where(cells >= 0, self.memory.sums[-1][cells], 0.0), falls)

    def forget(self, lane: Lane, canaries: Ints, since: int) -> None:
        """One change moves many traits, so all of theirs go."""
        first = np.searchsorted(self.memory.end, since, side="right")
        self._sums[first:, np.isin(self._cells.canary, canaries)] = 0

    def past(self, retests: Sequence[Totals], held: Held) -> tuple[Memory, Lanes, Bools]:
        extra, cells = [self._counts(totals) for totals in retests], self._cells
        memory = self.memory
        for counts in extra:
            memory = memory.with_retest(np.pad(counts, (0, memory.sums.shape[1] - len(counts))))
        traits, budget = self._worth_a_bet(memory, held)
        lanes = [Lane(Trait.of(name).signature, name) for name in (cells.names[n] for n in traits)]
        canaries = np.arange(self._groups.canaries)[:, None]
        found = np.array([cells.find(each, canaries) for each in (cells.base[traits], traits)])
        known = (found[1] >= 0) | ~self._closed[cells.endless[traits].astype(int), canaries]
        for place, lane in enumerate(lanes):
            known[held.get(lane.topic, []), place] = False
        sums = (memory.sums[:, found] * ((found >= 0) & known)).astype(np.float32)
        counted = np.ones((len(SCOPES), *known.shape), bool)
        return replace(memory, sums=sums), Lanes(lanes, budget, self._groups), counted

    def _worth_a_bet(self, memory: Memory, held: Held) -> tuple[Ints, Floats]:
        """The traits with most evidence by a quick measure, and the budget of each."""
        cells, traits = self._cells, len(self._cells.names)
        ages, due = memory.end[-1] - memory.start, log_weights(memory) > -np.inf
        longest = (np.flatnonzero(due & (ages <= length))[:1] for length in _SCREENED)
        late, total = (
            a.astype(np.float32) for a in memory.since(np.unique(np.concatenate([*longest])))
        )
        tested = np.flatnonzero((cells.under >= 0) & (total[: len(cells)] > 0))
        base = cells.under[tested]
        rarer = np.minimum(total[tested], total[base] - total[tested])
        varied = np.bincount(cells.trait[tested], rarer, traits) >= tuning.FEWEST_EVENTS
        peers = np.bincount(cells.signature, varied, len(SIGNATURES))
        budget = self._budget * (SHARES / np.maximum(peers, 1))[cells.signature]
        live = (rarer > 0) & varied[cells.trait[tested]] & ~self._held(held)[tested]
        tested, base = tested[live], base[live]
        split = Split(total[tested], total[base], late[:, tested], late[:, base])
        evidence = _quick_evidence(split, cells.trait[tested], cells.sides)
        evidence += np.log(budget / self._budget)
        evidence[cells.day_counters(self._sums[-1])] = 0
        chosen = np.flatnonzero(evidence >= tuning.WORTH_A_TRAIT)
        chosen = chosen[np.argsort(-evidence[chosen], kind="stable")]
        each = [
            chosen[cells.signature[chosen] == n][: tuning.MOST_TRAITS]
            for n in range(len(SIGNATURES))
        ]
        chosen = np.concatenate(each)
        return chosen, budget[chosen]

    def _held(self, held: Held) -> Bools:
        """The cells on whose topic an alert stands."""
        cells, found = self._cells, np.zeros(len(self._cells), bool)
        for topic, canaries in held.items():
            found |= cells.of_topic(topic.trait)[cells.trait] & np.isin(cells.canary, canaries)
        return found

    def windows(self, view: View) -> Windows:
        return Facts.of(view, tuning.WORTH_A_BET)

    def state(self) -> State:
        memory, cells = self.memory, self._cells
        sums = self._sums.astype(np.min_scalar_type(self._sums.max(initial=0)))
        arrays = {name: getattr(cells, name).astype(np.int32) for name in _CELL_ARRAYS}
        blocks = {"start": memory.start, "end": memory.end, "sums": sums}
        return {"names": cells.names, "closed": self._closed, **arrays, **blocks}

    def restore(self, state: State, canaries: Ints) -> None:
        """A canary that has joined since has its golden blocks, and nothing after them."""
        rule, base, trait, canary = (state[name] for name in _CELL_ARRAYS)
        kept = canaries[canary] >= 0
        self._cells.restore(state["names"], rule, base, trait[kept], canaries[canary[kept]])
        self._closed[:, canaries[canaries >= 0]] = state["closed"][:, canaries >= 0]
        sums = (state["sums"] if kept.all() else state["sums"][:, kept]).astype(np.uint32)
        joined = ~np.isin(np.arange(self._groups.canaries), canaries)
        if joined.any():
            golden = self._golden(joined)
            sums = np.pad(sums, ((0, 0), (0, len(self._cells) - sums.shape[1])))
            sums[: len(golden)] += golden
        self._memory = Memory(COARSE, state["start"], state["end"], sums)


def _quick_evidence(split: Split, trait: Ints, sides: Bools) -> Floats:
    """Per trait, the most in any of these windows: across the suite, or on one canary."""
    rate = split.events / split.trials
    spread, traits = rate * (1 - rate), sides.shape[1]
    weight = 1 / (spread + np.float32(0.03))
    jump = np.bincount(trait, weight * weight * spread, traits) + 1e-9
    jump /= np.bincount(trait, weight * spread, traits) + 1e-9
    evidence = np.zeros(traits)
    for events, trials in zip(split.late_events, split.late_trials, strict=True):
        excess, variance = events - trials * rate, trials * (1 - trials / split.trials) * spread
        score, scale = (
            np.bincount(trait, weight * each, traits) / jump for each in (excess, variance)
        )
        np.maximum(evidence, _bennett(score, scale) * np.where(score > 0, *sides), out=evidence)
        far = np.flatnonzero((excess * excess > 6 * variance) & (np.abs(excess) > 1))
        own = _bennett(excess[far], variance[far]) * np.where(
            excess[far] > 0, *sides[:, trait[far]]
        )
        np.maximum.at(evidence, trait[far], own)
    return evidence


def _bennett(excess: Floats, variance: Floats) -> Floats:
    """Bennett's exponent, raised because a count that is common has no such long tail."""
    size, variance = np.abs(excess), np.maximum(variance, 1e-9)
    exponent: Floats = (variance + size) * np.log1p(size / variance) - size
    return 1.6 * exponent
