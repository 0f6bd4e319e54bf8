"""A project on disk, opened for one command."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache, partial
from itertools import islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dedrift.baseline.reference import Due, Reference
from dedrift.config import Config
from dedrift.errors import DedriftError
from dedrift.progress import Progress, silent
from dedrift.project.config_file import read_config
from dedrift.project.edits import EDITS, Edit, edited_frame, edited_records
from dedrift.project.extractor import (
    build_extractor,
    build_refusals,
    differ_only_in_refusals,
    identity,
)
from dedrift.project.forgotten import forgetter
from dedrift.project.judge_moved import without_moved_verdicts
from dedrift.project.older_masks import masked_like_the_baseline
from dedrift.project.roster import ROSTER, SuiteRoster, current_roster
from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.signatures.answer import read_answer
from dedrift.signatures.frame import CanaryInfo, Frame
from dedrift.store import Store
from dedrift.store.database import connect, exists
from dedrift.store.meta import MetaKey

if TYPE_CHECKING:
    from dedrift.signatures.extract import Extractor
    from dedrift.signatures.refusal import Refusals

CONFIG_FILE = "dedrift.toml"
STORE_FILE = ".dedrift/state.db"
BEGUN_UNASKED = MetaKey("begun beside a config", bool, False)  # so a store may have been lost
_EXTRACTED_WITH = MetaKey[dict[str, str]]("extractor", dict[str, str], {})
_FRAMES_KEPT, _ROWS_KEPT = 64, 120_000
_RECORDS_KEPT = 12  # cycles
_REFRESHED = 32  # of the newest cycles, which is about as many as a routine check reads
_PRUNED_ANSWER = "(its answer has been deleted by `dedrift prune`)"


class NoStoreError(DedriftError):
    """The directory is a project, and its history is not there."""

    def __init__(self, directory: Path) -> None:
        super().__init__(
            f"The store {directory.resolve() / STORE_FILE} is missing or empty, so nothing is being"
            " watched. If it was lost, run `dedrift restore FILE`. In a new project, start with"
            " `dedrift monitor`, `dedrift canary run` or `dedrift log`."
        )


class PrunedError(DedriftError):
    def __init__(self, cycle: Cycle) -> None:
        super().__init__(
            f"Cycle {cycle.id!r} was pruned, so its answers are gone. Choose a later cycle, or"
            " restore a backup that has it."
        )


class Workspace:
    """The config and the store. It is also the `History` that the analysis reads."""

    def __init__(
        self, directory: Path, config: Config, store: Store, *, new_history: bool = False
    ) -> None:
        self.new_history = new_history
        """Whether this command had to make the store."""
        self.directory = directory
        self.config = config
        self.store = store
        self.signatures = identity(config, directory)
        store.extractor = json.dumps(self.signatures, sort_keys=True)
        self._frames: dict[tuple[str, float], Frame] = {}  # the last used comes last
        self._rows = 0  # of those frames
        self._cycles: dict[str, Cycle] = {}
        self._edits = store.load(EDITS)
        self._records = lru_cache(_RECORDS_KEPT)(self._load_records)
        if forgetter(store):  # a running cycle has the ids of the suite, which may hold such a text
            store.wipe_what_is_deleted()

    @property
    def opening_notes(self) -> list[str]:
        """What a command that may have made the store must tell, even under --quiet."""
        note = (
            f"Started a new history in {self.directory.resolve()}, which had no store. If there"
            " should have been one, check --project, or run `dedrift restore FILE`."
        )
        return [note] if self.new_history else []

    @property
    def suite_path(self) -> Path:
        return self.directory / self.config.project.suite

    def suite(self) -> dict[str, Due]:
        return self._roster.canaries

    @cached_property
    def _roster(self) -> SuiteRoster:
        return current_roster(self.store, self.suite_path)

    def keep_roster(self) -> None:
        """Before a cycle arrives, so that a canary which is new to the suite is due in it."""
        self._roster = current_roster(self.store, self.suite_path)
        self.store.keep(ROSTER, self._roster)

    @cached_property
    def extractor(self) -> "Extractor":
        return build_extractor(self.config, self.directory)

    @cached_property
    def _refusals(self) -> "Refusals":
        return build_refusals(self.config, self.directory)

    def cycle(self, name: str) -> Cycle:
        if name not in self._cycles:
            cycle = self.store.cycles.get(name)
            if cycle is None:
                raise DedriftError(f"There is no cycle {name!r}. `dedrift signatures` lists them.")
            self._cycles[name] = cycle
        return self._cycles[name]

    def before(self, cycle: Cycle) -> Iterator[Cycle]:
        return self.store.cycles.backwards(cycle.position)

    def records(self, cycle: Cycle) -> Sequence[Record]:
        return self._records(cycle.id, cycle.stored_at)

    def _load_records(self, name: str, stored_at: float) -> Sequence[Record]:
        cycle = self.cycle(name)
        if not self.store.cycles.is_pruned(cycle):
            return edited_records(self.store.records.of(cycle), self._edits)
        # Readers pair a frame's rows with records, so each row gets one that says what happened.
        frame = self.frame(cycle)
        names = (frame.canaries[number].id for number in frame.canary.tolist())
        return [{"cycle_id": name, "canary_id": own, "errors": [_PRUNED_ANSWER]} for own in names]

    def keep_edits(self, edits: list[Edit]) -> None:
        self.store.keep(EDITS, edits)
        self._edits = edits
        self.reload()

    def reload(self) -> None:
        """Drop the cycles that were loaded, since they are now to be read otherwise."""
        self._frames, self._rows = {}, 0
        self._records.cache_clear()

    def retests(self, cycle: Cycle) -> list[Cycle]:
        """Its retests that are evidence. One that was cut short lacks its slowest answers."""
        retests = self.store.cycles.retests(cycle)
        return list(takewhile(lambda each: each.state == "closed" and not each.partial, retests))

    def frame(self, cycle: Cycle) -> Frame:
        frames, key = self._frames, (cycle.id, cycle.stored_at)
        if key in frames:
            return frames.setdefault(key, frames.pop(key))
        while len(frames) >= _FRAMES_KEPT or self._rows > _ROWS_KEPT:
            self._rows -= len(frames.pop(next(iter(frames))).canary)
        frame = frames[key] = self._load_frame(cycle)
        self._rows += len(frame.canary)
        return frame

    def _load_frame(self, cycle: Cycle) -> Frame:
        own = (cycle.retest_of and self.store.cycles.get(cycle.retest_of)) or cycle
        records = partial(self.store.records.of, cycle)
        frame = edited_frame(self._as_stored(cycle), self._edits, records)
        return without_moved_verdicts(self.store, own, frame)

    def stored_canaries(self, cycle: Cycle) -> tuple[CanaryInfo, ...]:
        """As its records name them, whatever has been edited since."""
        return (self._as_stored(cycle) if self._edits else self.frame(cycle)).canaries

    def _as_stored(self, cycle: Cycle) -> Frame:
        masked = masked_like_the_baseline(self.store, cycle)
        if masked:
            return self.extractor.frame(masked)
        return self.store.records.frame(cycle, self.store.extractor) or self._recomputed(cycle)

    def _recomputed(self, cycle: Cycle) -> Frame:
        """Its frame is missing or outdated. A command that is writing anyway stores the new one."""
        store = self.store
        records = store.records.of(cycle)
        if store.cycles.is_pruned(cycle):
            raise PrunedError(cycle)
        frame = self._still_right(cycle, records) or self.extractor.frame(records)
        if store.is_writing:
            store.records.put_frame(cycle, store.extractor, frame)
        return frame

    def _still_right(self, cycle: Cycle, records: Sequence[Record]) -> Frame | None:
        """The outdated frame, if only the test for refusals changed, and none of its verdicts."""
        older = self.store.records.extractor_of(cycle)
        if not (older and differ_only_in_refusals(older, self.store.extractor)):
            return None
        frame, judge = self.store.records.frame(cycle, older), self._refusals.judge
        refused = [None if r.get("errors") else judge(r, read_answer(r)) for r in records]
        same = frame and np.array_equal(frame.column("refusal"), np.array(refused, float), True)
        return frame if same else None

    def keep_frame(self, cycle: Cycle) -> None:
        """Store its frame as it is read today, so that it can do without its records."""
        self.store.records.put_frame(cycle, self.store.extractor, self._as_stored(cycle))

    def extract(self, cycle: Cycle, records: Sequence[Record], packed: bytes | None = None) -> None:
        """Compute and store the signatures of a cycle's records."""
        frame = packed or self.extractor.frame(records)
        self.store.records.put_frame(cycle, self.store.extractor, frame)

    def refresh(self, progress: Progress = silent) -> None:
        """After a change of extractor or embedder, recompute the golden and the newest cycles.

        An interruption loses one cycle. The others are recomputed if and when they are read.
        """
        store = self.store
        if store.load(_EXTRACTED_WITH) == self.signatures:
            return
        golden = (name for grant in store.baselines.current() for name in grant.cycles)
        newest = (cycle.id for cycle in islice(store.cycles.backwards(), _REFRESHED))
        cycles = list(map(self.cycle, dict.fromkeys([*golden, *newest])))
        for done, cycle in enumerate(cycles, 1):
            if store.records.extractor_of(cycle) != store.extractor:
                with store.writing(), suppress(PrunedError):
                    self._recomputed(cycle)
            progress(done, len(cycles))
        with store.writing():
            store.keep(_EXTRACTED_WITH, self.signatures)

    def reference(self) -> Reference | None:
        grants = self.store.baselines.current()
        return Reference(grants, self, self.config.signatures.ignore) if grants else None

    def require_reference(self) -> Reference:
        reference = self.reference()
        if reference is None:
            raise DedriftError("There is no baseline. Run `dedrift baseline set --first 3`.")
        return reference

    def latest_reference(self) -> Reference:
        """With every grant in force that the newest cycle has reached."""
        reference = self.require_reference()
        reference.reach(self.store.cycles.newest() or reference.last_golden)
        return reference

    def since(self, start: float) -> list[Cycle]:
        """The history from this time on, oldest first."""
        newest_first = self.store.cycles.backwards()
        return list(takewhile(lambda cycle: cycle.position[0] >= start, newest_first))[::-1]


def existing_store(directory: Path) -> Path:
    if exists(directory / STORE_FILE):
        return directory / STORE_FILE
    if (directory / STORE_FILE).exists() or (directory / CONFIG_FILE).exists():
        raise NoStoreError(directory)
    raise DedriftError(
        f"There is no dedrift project in {directory.resolve()}. Run `dedrift init` there, or"
        " name the project with --project."
    )


@contextmanager
def open_workspace(directory: Path, *, create: bool = False) -> Iterator[Workspace]:
    """Without `create`, a directory that holds no store is an error, and is left as it is."""
    config = read_config(directory / CONFIG_FILE)
    path = directory / STORE_FILE if create else existing_store(directory)
    new = not exists(path)
    expected = not (directory / CONFIG_FILE).exists()  # `init` makes the store before the config
    with connect(path) as db:
        store = Store(db)
        if new:
            with store.writing():
                store.keep(BEGUN_UNASKED, not expected)
        yield Workspace(directory, config, store, new_history=new)
