"""The golden baseline: which cycles are golden for what, and any cycle laid out against it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from dedrift.baseline.grant import Grant
from dedrift.baseline.levels import Levels
from dedrift.baseline.table import Golden, Layout, Table
from dedrift.baseline.traits import TraitView, on_canaries
from dedrift.signatures.frame import CanaryInfo, Frame
from dedrift.signatures.registry import OF_TRAITS, SIGNATURES, entry_of, theme_of
from dedrift.signatures.ruler import GoldenRows, Ruler
from dedrift.signatures.traits.tally import Tally
from dedrift.signatures.traits.trait import Trait
from dedrift.stats.arrays import Bools, Floats, Ints

VARYING_INPUT_CYCLES = 3  # a canary whose input differs in so many cycles running has no one input


def settled(sightings: Sequence[CanaryInfo]) -> CanaryInfo:
    """A canary as its golden cycles define it: as last seen, unless its input always varies."""
    varies = len({info.version for info in sightings}) == len(sightings) >= VARYING_INPUT_CYCLES
    return sightings[-1]._replace(version="") if varies else sightings[-1]


def answering(frame: Frame) -> set[str]:
    """The canaries with a call that did not fail."""
    return canaries_of(frame, frame.sequence >= 0)


def canaries_of(frame: Frame, rows: Bools) -> set[str]:
    return {frame.canaries[index].id for index in set(frame.canary[rows].tolist())}


def unanswered(frame: Frame) -> list[CanaryInfo]:
    """The canaries whose calls all failed."""
    answered = answering(frame)
    return [info for info in frame.canaries if info.id not in answered]


def roster_of(grants: Sequence[Grant], frame: Callable[[str], Frame]) -> dict[str, CanaryInfo]:
    """The canaries that these grants make golden, by id."""
    roster: dict[str, CanaryInfo] = {}
    for grant in (grant for grant in grants if grant.kind != "accept"):
        sightings = defaultdict(list)
        for info in (info for name in grant.cycles for info in frame(name).canaries):
            if grant.covers is None or info.id in grant.covers:
                sightings[info.id].append(info)
        roster |= {name: settled(seen) for name, seen in sightings.items()}
    return dict(sorted(roster.items()))


class Baseline:
    """`frames` holds every cycle that the grants name, oldest first."""

    def __init__(
        self, grants: Sequence[Grant], frames: Mapping[str, Frame], ignore: Collection[str] = ()
    ) -> None:
        self.grants = tuple(grants)
        self._frames = frames
        self.canaries = roster_of(grants, frames.__getitem__)
        self._index = {name: index for index, name in enumerate(self.canaries)}
        self._rows = {name: self.locate(frame) for name, frame in frames.items()}
        families = sorted({info.family for info in self.canaries.values()})
        numbers = {family: number for number, family in enumerate(families)}
        self._family_of = np.array([numbers[info.family] for info in self.canaries.values()], int)
        self._golden: dict[bytes, GoldenRows] = {}
        self._rulers: dict[str, tuple[Ruler, GoldenRows]] = {}
        signatures = tuple(
            s for s in self._signatures() if s not in ignore and entry_of(s).part_of not in ignore
        )
        self.traits = TraitView(self._golden_for, ignore)
        named = tuple(self.canaries), tuple(families), self._family_of, signatures
        self.layout = Layout(*named, self.traits.watches)
        self.owner = self.owners(list(map(theme_of, signatures)))
        """Per canary and signature, the index of the grant whose cycles are golden for it."""

    @classmethod
    def of(cls, frames: Mapping[str, Frame], ignore: Collection[str] = ()) -> "Baseline":
        """The baseline in which these cycles are golden for everything."""
        return cls([Grant("set", tuple(frames))], frames, ignore)

    def owners(self, themes: Sequence[str]) -> Ints:
        owner = np.zeros((len(self.canaries), len(themes)), dtype=int)
        for number, grant in enumerate(self.grants):
            for canary, covered in (grant.covers or {}).items():
                if canary in self._index:
                    columns = slice(None) if covered is None else [t in covered for t in themes]
                    owner[self._index[canary], columns] = number
        return owner

    def _granted(self, cycle: str) -> Bools:
        return np.array([cycle in grant.cycles for grant in self.grants])

    def _golden_for(self, signature: str) -> GoldenRows:
        owner = self.owners([theme_of(signature)])[:, 0]
        if (key := owner.tobytes()) not in self._golden:
            cycles = [
                (self._frames[name], np.where(self._granted(name)[owner][rows], rows, -1))
                for name, rows in self._rows.items()
            ]
            self._golden[key] = GoldenRows(cycles, self._family_of)
        return self._golden[key]

    def _signatures(self) -> list[str]:
        """Those that the golden frames hold, and those that a ruler can be made for."""
        stored = {name for frame in self._frames.values() for name in frame.names}
        for name, entry in SIGNATURES.items():
            if entry.ruler and (ruler := entry.ruler(golden := self._golden_for(name))):
                self._rulers[name] = ruler, golden
        names = stored | self._rulers.keys()
        return [*(name for name in SIGNATURES if name in names), *sorted(names - SIGNATURES.keys())]

    def knows(self, info: CanaryInfo) -> bool:
        """Whether this canary, unedited, has golden data."""
        known = self.canaries.get(info.id)
        if known is None:
            return False
        return known.version == info.version or not known.version or not info.version

    def locate(self, frame: Frame) -> Ints:
        """Each row's canary, or -1 where the baseline does not know it."""
        return self._numbers(frame)[frame.canary]

    def _numbers(self, frame: Frame) -> Ints:
        return np.array([self._index[i.id] if self.knows(i) else -1 for i in frame.canaries], int)

    def _own(self, cycle: str) -> int | None:
        """Its place among the golden cycles."""
        return list(self._frames).index(cycle) if cycle in self._frames else None

    def relative(self, cycle: str, frame: Frame) -> dict[str, Floats]:
        """The watched signatures that are measured against the golden answers."""
        return self._relative(cycle, frame, self.locate(frame))

    def _relative(self, cycle: str, frame: Frame, canary: Ints) -> dict[str, Floats]:
        own, columns = self._own(cycle), {}
        for name in filter(self._rulers.__contains__, self.layout.signatures):
            ruler, golden = self._rulers[name]
            if own is None:
                columns[name] = ruler.read(frame, canary, None)
                continue
            rows = golden.cycles[own][1]
            columns[name] = ruler.read(frame, rows, own)
            if (rows != canary).any():
                columns[name] = np.where(rows >= 0, columns[name], ruler.read(frame, canary, None))
        return columns

    def details(self, signature: str, frame: Frame, inside: Bools) -> Iterable[str]:
        """What the marked canaries differ in from their golden answers, once for each time."""
        if signature not in self._rulers:
            return ()
        canary = self.locate(frame)
        return self._rulers[signature][0].details(frame, np.where(inside[canary], canary, -1))

    def table(self, cycle: str, frame: Frame, grants: Bools | None = None) -> Table:
        """A cycle's known canaries. With `grants`, only the cells that the marked ones own."""
        canary = self.locate(frame)
        own = self._relative(cycle, frame, canary)
        names = self.layout.signatures
        values = np.column_stack([own[s] if s in own else frame.column(s) for s in names])
        kept = canary >= 0
        if grants is not None and not grants.all():
            cells = grants[self.owner[canary]]
            values[~cells] = np.nan
            kept &= cells.any(axis=1)
        return Table(cycle, canary[kept], values[kept], lambda: self._traits(cycle, frame, grants))

    def _traits(self, cycle: str, frame: Frame, grants: Bools | None) -> Tally:
        def owned(signature: str) -> Bools:
            if grants is None or grants.all():
                return np.ones(len(self.canaries), bool)
            return grants[self._trait_owners[signature]]

        tally = on_canaries(frame.traits, self._numbers(frame))
        return self.traits.read(tally, frame.hour, self._own(cycle), owned)

    @cached_property
    def _trait_owners(self) -> dict[str, Ints]:
        return dict(zip(OF_TRAITS, self.owners(list(map(theme_of, OF_TRAITS))).T, strict=True))

    @property
    def watched(self) -> tuple[str, ...]:
        """The signatures of the layout, and then those of the traits that golden answers have."""
        names = {name for table in self.golden.tables for name in table.traits.names}
        traits = map(Trait.of, filter(self.traits.watches, names))
        found = {trait.signature for trait in traits if trait.rule != "calls"}
        return *self.layout.signatures, *sorted(found)

    @cached_property
    def golden(self) -> Golden:
        tables = (self.table(n, frame, self._granted(n)) for n, frame in self._frames.items())
        return Golden(self.layout, tuple(table for table in tables if len(table.canary)))

    @cached_property
    def levels(self) -> Levels:
        return Levels(self.golden)

    @property
    def is_thin(self) -> bool:
        """Whether no canary has more than one golden record."""
        return sum(len(table.canary) for table in self.golden.tables) <= len(self.canaries)

    def always(self, signature: str, value: float) -> list[str]:
        """The canaries whose every golden value of this signature is the same."""
        if signature not in self.layout.signatures:
            return []
        means = self.levels.means[:, self.layout.signatures.index(signature)]
        return [self.layout.canaries[index] for index in np.flatnonzero(means == value)]
