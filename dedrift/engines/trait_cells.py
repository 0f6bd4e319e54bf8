"""The traits that have been seen, numbered for both engines. A cell is one trait of one canary."""

from collections.abc import Callable, Sequence

import numpy as np

from dedrift.signatures.registry import OF_TRAITS
from dedrift.signatures.traits.tally import Tally
from dedrift.signatures.traits.trait import RULES, Trait, named
from dedrift.stats.arrays import Bools, Floats, Ints

SIGNATURES = list(OF_TRAITS)
SHARES = np.array([entry.shares for entry in OF_TRAITS.values()], float)
_RULES = {name: number for number, name in enumerate(RULES)}
_PLAIN_BASES = {name: named(r.base) for name, r in RULES.items() if r.base in ("prose", "text")}
_SIGNATURE = np.array([SIGNATURES.index(rule.signature) for rule in RULES.values()])
_SIDES = np.array([[rule.only != "down", rule.only != "up"] for rule in RULES.values()]).T
_ENDLESS = np.array([rule.endless for rule in RULES.values()])
_TOPICS = np.array([rule.topic for rule in RULES.values()])
_BITS = 24  # for a canary


class TraitCells:
    """Traits and cells are numbered as they come."""

    def __init__(self, watches: Callable[[str], bool], names: Sequence[str] = ()) -> None:
        self._watches = watches
        self.names = list(names)
        self._index = dict(zip(names, range(len(names)), strict=True))
        self.rule: Ints = np.zeros(0, int)  # per trait
        self.base: Ints = np.zeros(0, int)  # per trait, or -1 for one that is not tested
        self.trait: Ints = np.zeros(0, int)  # per cell
        self.canary: Ints = np.zeros(0, int)
        self.under: Ints = np.zeros(0, int)  # per cell, that of its base, or -1
        self._order: Ints = np.zeros(0, int)  # of the cells, by trait and then canary
        self._keys: Ints = np.zeros(0, int)

    def __len__(self) -> int:
        return len(self.trait)

    @property
    def signature(self) -> Ints:
        """Per trait, its place in `SIGNATURES`."""
        return _SIGNATURE[self.rule]

    @property
    def sides(self) -> Bools:
        """Whether a rise, and a fall, in each trait is tested."""
        sides: Bools = _SIDES[:, self.rule] & (self.base >= 0)
        return sides

    @property
    def endless(self) -> Bools:
        return _ENDLESS[self.rule]

    def of_topic(self, topic: str) -> Bools:
        """Per trait."""
        found: Bools = np.isin(_TOPICS, topic.partition("|")[0])[self.rule]
        if not topic.endswith("||"):
            found[found] = [Trait.of(self.names[n]).topic == topic for n in np.flatnonzero(found)]
        return found

    def day_counters(self, counts: Floats | Ints) -> Bools:
        """Per trait: the usual values that these answers have left, mostly by counting days."""
        found = np.zeros(len(self.names), bool)
        totals = np.bincount(self.trait, counts[: len(self)], len(self.names))
        for n in np.flatnonzero((self.rule == _RULES["counted"]) & (totals > 0)).tolist():
            if (usual := self.number(named("usual", "", Trait.of(self.names[n]).subject))) >= 0:
                found[usual] = 2 * totals[n] > totals[self.base[usual]] - totals[usual]
        return found

    def number(self, name: str) -> int:
        return self._index.get(name, -1)

    def find(self, trait: Ints, canary: Ints) -> Ints:
        """The cells, and -1 where there is none."""
        keys = trait << _BITS | canary
        if not len(self):
            return np.full(keys.shape, -1)
        at = np.searchsorted(self._keys, keys).clip(max=len(self) - 1)
        return np.where(self._keys[at] == keys, self._order[at], -1)

    def count(self, tally: Tally, closed: Bools | None = None) -> Floats:
        """Per cell, after adding the new ones. `closed` is (other, endless) traits x canaries."""
        trait = self._numbers(tally.names)[tally.trait]
        cells = self.find(trait, tally.canary)
        new = cells < 0
        if closed is not None:
            new &= ~closed[self.endless[trait].astype(int), tally.canary]
        if new.any():
            keys, place = np.unique(trait[new] << _BITS | tally.canary[new], return_inverse=True)
            cells[new], at = len(self) + place, np.searchsorted(self._keys, keys)
            self._order = np.insert(self._order, at, len(self) + np.arange(len(keys)))
            self._keys = np.insert(self._keys, at, keys)
            self.trait = np.append(self.trait, keys >> _BITS)
            self.canary = np.append(self.canary, keys & (1 << _BITS) - 1)
            added = slice(len(self.under), None)
            self.under = np.append(
                self.under, self.find(self.base[self.trait[added]], self.canary[added])
            )
        return np.bincount(cells[cells >= 0], tally.count[cells >= 0], len(self)).astype(float)

    def _numbers(self, names: Sequence[str]) -> Ints:
        index = self._index
        numbers = np.array([index.setdefault(name, len(index)) for name in names], int)
        rules, bases = [], []
        self.names += [names[n] for n in np.flatnonzero(numbers >= len(self.names)).tolist()]
        for name in self.names[len(self.rule) :]:
            rule = name.partition("|")[0]
            base = _PLAIN_BASES.get(rule) or Trait.of(name).base
            rules.append(_RULES[rule])
            bases.append(index.get(base, -1) if self._watches(name) else -1)
        self.rule, self.base = (
            np.append(a, b).astype(int) for a, b in ((self.rule, rules), (self.base, bases))
        )
        return numbers

    def keep(self, cells: Bools) -> None:
        """Forget the other cells, and the traits that are left with none."""
        used = np.bincount(self.trait[cells], minlength=len(self.names)) > 0
        used[self.base[used & (self.base >= 0)]] = True
        renumbered = np.append(np.cumsum(used) - 1, -1)
        names = [name for name, kept in zip(self.names, used.tolist(), strict=True) if kept]
        self.restore(
            names,
            self.rule[used],
            renumbered[self.base[used]],
            renumbered[self.trait[cells]],
            self.canary[cells],
        )

    def restore(self, names: list[str], rule: Ints, base: Ints, trait: Ints, canary: Ints) -> None:
        self.names, self._index = names, dict(zip(names, range(len(names)), strict=True))
        self.rule, self.base, self.trait, self.canary = (
            a.astype(int) for a in (rule, base, trait, canary)
        )
        keys = self.trait << _BITS | self.canary
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]
        self.under = self.find(self.base[self.trait], self.canary)
