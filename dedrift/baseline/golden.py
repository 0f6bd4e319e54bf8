"""The golden baseline: which cycles are golden for what, and any cycle laid out against it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property

import numpy as np

from dedrift.baseline.distances import Distance, embeddings, one_hot_sequences
from dedrift.baseline.grant import Grant
from dedrift.baseline.levels import Levels
from dedrift.baseline.table import Golden, Layout, Table
from dedrift.signatures.formats import json_canaries, prose_as_invalid
from dedrift.signatures.frame import CanaryInfo, Frame
from dedrift.signatures.registry import NEW_TOOL, SIGNATURES, TOOL, trait_of
from dedrift.stats.arrays import Bools, Floats, Ints

VARYING_INPUT_CYCLES = 3  # a canary whose input differs in so many cycles running has no one input


def settled(sightings: Sequence[CanaryInfo]) -> CanaryInfo:
    """A canary as its golden cycles define it: as last seen, unless its input always varies."""
    varies = len({info.version for info in sightings}) == len(sightings) >= VARYING_INPUT_CYCLES
    return sightings[-1]._replace(version="") if varies else sightings[-1]


def calls(frame: Frame, matches: Callable[[str], bool]) -> Floats:
    """Per row, whether it called such a tool."""
    called = [any(map(matches, sequence)) for sequence in frame.sequences]
    return np.array([*called, np.nan])[frame.sequence]


def answering(frame: Frame) -> set[str]:
    """The canaries with a call that did not fail."""
    return {frame.canaries[index].id for index in set(frame.canary[frame.sequence >= 0].tolist())}


class Baseline:
    """`frames` holds every cycle that the grants name, oldest first."""

    def __init__(
        self, grants: Sequence[Grant], frames: Mapping[str, Frame], ignore: Collection[str] = ()
    ) -> None:
        self.grants = tuple(grants)
        self._frames = frames
        self.canaries = self._roster()
        self._index = {name: index for index, name in enumerate(self.canaries)}
        self._rows = {name: self._locate(frame) for name, frame in frames.items()}
        self.tools = self._golden_tools()
        families = sorted({info.family for info in self.canaries.values()})
        numbers = {family: number for number, family in enumerate(families)}
        self.layout = Layout(
            canaries=tuple(self.canaries),
            families=tuple(families),
            family_of=np.array([numbers[info.family] for info in self.canaries.values()]),
            signatures=tuple(name for name in self._signatures() if name not in ignore),
        )
        self.owner = self.owners(self.layout.signatures)
        """Per canary and signature, the index of the grant whose cycles are golden for it."""

    @classmethod
    def of(cls, frames: Mapping[str, Frame], ignore: Collection[str] = ()) -> "Baseline":
        """The baseline in which these cycles are golden for everything."""
        return cls([Grant("set", tuple(frames))], frames, ignore)

    def _roster(self) -> dict[str, CanaryInfo]:
        roster: dict[str, CanaryInfo] = {}
        for grant in self.grants:
            if grant.kind == "accept":
                continue
            sightings = defaultdict(list)
            for name in grant.cycles:
                for info in self._frames[name].canaries:
                    if grant.covers is None or info.id in grant.covers:
                        sightings[info.id].append(info)
            roster |= {name: settled(seen) for name, seen in sightings.items()}
        return dict(sorted(roster.items()))

    def owners(self, signatures: Sequence[str]) -> Ints:
        traits = np.array([trait_of(name) for name in signatures], dtype=str)
        owner = np.zeros((len(self.canaries), len(signatures)), dtype=int)
        for number, grant in enumerate(self.grants):
            for canary, covered in (grant.covers or {}).items():
                if canary in self._index:
                    columns = slice(None) if covered is None else np.isin(traits, covered)
                    owner[self._index[canary], columns] = number
        return owner

    def _golden_rows(self, cycle: str, signature: str) -> Ints:
        """Each row's canary, or -1 where the row is not golden for this signature."""
        golden = self._granted(cycle)[self.owners([signature])[:, 0]]
        rows = self._rows[cycle]
        return np.where(golden[rows], rows, -1)

    def _golden_for(self, signature: str) -> list[tuple[Frame, Ints]]:
        return [(frame, self._golden_rows(name, signature)) for name, frame in self._frames.items()]

    def _granted(self, cycle: str) -> Bools:
        return np.array([cycle in grant.cycles for grant in self.grants])

    def _golden_tools(self) -> set[str]:
        return {
            tool
            for frame, canary in self._golden_for(NEW_TOOL)
            for index in set(frame.sequence[canary >= 0].tolist())
            if index >= 0
            for tool in frame.sequences[index]
        }

    def _signatures(self) -> list[str]:
        names = {name for frame in self._frames.values() for name in frame.names}
        if any(len(frame.vectors) for frame in self._frames.values()):
            names.add("semantic")
        if self.tools:
            names.add("tool_sequence")
        known = [name for name in SIGNATURES if name in names]
        tools = [TOOL + tool for tool in sorted(self.tools) if TOOL + tool != NEW_TOOL]
        return [*known, *sorted(names - set(known)), *tools, NEW_TOOL]

    def knows(self, info: CanaryInfo) -> bool:
        """Whether this canary, unedited, has golden data."""
        known = self.canaries.get(info.id)
        if known is None:
            return False
        return known.version == info.version or not known.version or not info.version

    def _locate(self, frame: Frame) -> Ints:
        found = [self._index[info.id] if self.knows(info) else -1 for info in frame.canaries]
        return np.array(found, dtype=int)[frame.canary]

    @cached_property
    def _distances(self) -> dict[str, Distance]:
        distances = {}
        for signature in sorted({"semantic", "tool_sequence"} & set(self.layout.signatures)):
            golden = self._golden_for(signature)
            encoder = embeddings if signature == "semantic" else one_hot_sequences(golden)
            distances[signature] = Distance(encoder, golden, len(self.canaries))
        return distances

    def relative(self, cycle: str, frame: Frame) -> dict[str, Floats]:
        """The signatures that depend on the golden answers: the distances, and `format_valid`."""
        return self._relative(cycle, frame, self._locate(frame))

    def _relative(self, cycle: str, frame: Frame, canary: Ints) -> dict[str, Floats]:
        held = self._held_to_json[canary] & (canary >= 0)
        columns = {"format_valid": prose_as_invalid(frame.column, held)}
        for signature, distance in self._distances.items():
            columns[signature] = column = distance.of(frame, canary)
            if cycle in self._frames:
                rows = self._golden_rows(cycle, signature)
                column[rows >= 0] = distance.of(frame, rows, golden=True)[rows >= 0]
        return columns

    @cached_property
    def _held_to_json(self) -> Bools:
        return json_canaries(self._golden_for("format_valid"), self.layout.family_of)

    def _column(self, signature: str, frame: Frame) -> Floats:
        if signature == NEW_TOOL:
            return calls(frame, lambda tool: tool not in self.tools)
        if signature.startswith(TOOL):
            return calls(frame, signature.removeprefix(TOOL).__eq__)
        return frame.column(signature)

    def table(self, cycle: str, frame: Frame, grants: Bools | None = None) -> Table:
        """A cycle's known canaries. With `grants`, only the cells that the marked ones own."""
        canary = self._locate(frame)
        own = self._relative(cycle, frame, canary)
        names = self.layout.signatures
        values = np.column_stack([own[s] if s in own else self._column(s, frame) for s in names])
        kept = canary >= 0
        if grants is not None and not grants.all():
            cells = grants[self.owner[canary]]
            values[~cells] = np.nan
            kept &= cells.any(axis=1)
        return Table(cycle, canary[kept], values[kept])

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

    def new_tool(self, frame: Frame, canaries: Collection[str]) -> str | None:
        """The tool outside the baseline that these canaries call most."""
        called = Counter(
            tool
            for owner, index in zip(frame.canary.tolist(), frame.sequence.tolist(), strict=True)
            if index >= 0 and frame.canaries[owner].id in canaries
            for tool in frame.sequences[index]
            if tool not in self.tools
        )
        return called.most_common(1)[0][0] if called else None
