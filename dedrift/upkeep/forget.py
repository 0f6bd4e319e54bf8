"""`forget`: removing a text from everything in the store, in one transaction."""

import json
import re
import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dedrift.errors import DedriftError
from dedrift.progress import Progress, silent
from dedrift.project.edits import EDITS
from dedrift.project.forgotten import FORGOTTEN, Forgetter, Forgotten, folded, forgetter, plain
from dedrift.project.workspace import CONFIG_FILE, STORE_FILE, Workspace, open_workspace
from dedrift.records.cycle import RELEASE, Cycle
from dedrift.records.record import Record, by_canary
from dedrift.records.stack import stack_of
from dedrift.signatures.extract import describe
from dedrift.store import copies
from dedrift.upkeep.backup import BACKUPS, no_run
from dedrift.upkeep.compact import compact
from dedrift.upkeep.wanted import Wanted

_FILLERS = ("x9", "z8", "q7", "j6", "k5", "v4", "w3")
_SHORT, _FEW_CANARIES = 8, 4  # a text under so many characters must not be in most canaries


@dataclass
class Erasure:
    records: int = 0  # that held the text
    cycles: int = 0
    others: int = 0  # incidents, reasons, pages and the like
    words_left: list[str] = field(default_factory=list)  # its words that also occur without it
    longer_words: list[str] = field(default_factory=list)  # ordinary ones, of which it is a part
    lines: dict[Path, list[int]] = field(default_factory=dict)  # of the suite and the config
    backups: list[Path] = field(default_factory=list)  # that still hold it
    unreadable: list[Path] = field(default_factory=list)


def forget(
    directory: Path, text: str, *, dry_run: bool = False, progress: Progress = silent
) -> Erasure:
    wanted = Wanted(text)
    with open_workspace(directory) as workspace:
        store = workspace.store
        backups = store.load(BACKUPS)
        if dry_run:
            with store.reading():
                result = _Forgetting(workspace, wanted, dry_run=True).run(progress)
        else:
            with no_run(directory / STORE_FILE, "nothing was forgotten"):
                store.wipe_what_is_deleted()
                with store.writing():
                    result = _Forgetting(workspace, wanted, dry_run=False).run(progress)
            compact(store, "The text was removed from all but the store's free space")
        _look_outside(workspace, wanted, backups, result)
    return result


class _Forgetting:
    def __init__(self, workspace: Workspace, wanted: Wanted, *, dry_run: bool) -> None:
        self._workspace, self._store, self._texts = (
            workspace,
            workspace.store,
            workspace.store.texts(),
        )
        self._wanted, self._dry_run = wanted, dry_run
        self._salt = secrets.token_hex(16)
        self._cycles = self._store.cycles.everything()
        self._canaries = self._known_canaries()
        self._forgotten = self._choose_mask()
        self._forms = [wanted, *self._as_partly_masked()]
        self._every_form = [
            Forgotten.of(f.text, self._salt, self._forgotten.filler) for f in self._forms
        ]
        self._forgetter = Forgetter(self._every_form)
        self._result = Erasure()
        self._changed: set[str] = set()  # cycles
        self._holders: set[str] = set()  # canaries
        self._versions: dict[str, str] = {}  # of canaries, before and after
        self._words_left: set[str] = set()
        self._longer_words: set[str] = set()

    def run(self, progress: Progress) -> Erasure:
        for cycle in self._cycles:
            if not cycle.candidate and self._wanted.is_in(cycle.id):
                raise DedriftError(
                    f"That text is part of the name of cycle {cycle.id!r}, which cannot change."
                    " Give more of it."
                )
        for done, cycle in enumerate(self._cycles, 1):
            self._clean_records(cycle)
            progress(done, len(self._cycles))
        self._refuse_if_common()
        result = self._result
        result.cycles = len(self._changed)
        result.others = self._drop_frames()
        masks = self._forgetter.value, self._mask_of_findings()
        result.others += self._texts.rewrite_the_rest(*masks, dry_run=self._dry_run)
        result.words_left = [word for word in self._wanted.words if word in self._words_left]
        result.longer_words = sorted(self._longer_words)
        if not self._dry_run:
            self._follow()
        return result

    def _known_canaries(self) -> set[str]:
        newest = self._store.cycles.newest()
        golden = [name for grant in self._store.baselines.current() for name in grant.cycles]
        cycles = [*map(self._workspace.cycle, golden), *filter(None, [newest])]
        records = (record for cycle in cycles for record in self._store.records.of(cycle))
        return {record["canary_id"] for record in records}

    def _choose_mask(self) -> Forgotten:
        """One that hides the text, and gives no two canaries the same id."""
        for filler in _FILLERS:
            forgotten = Forgotten.of(self._wanted.text, self._salt, filler)
            mask = Forgetter([forgotten]).text
            apart = len(set(map(mask, self._canaries))) == len(self._canaries)
            if apart and mask(self._wanted.text) != self._wanted.text:
                return forgotten
        raise DedriftError(
            "Without that text, two canaries would have the same id. Give more of it."
        )

    def _as_partly_masked(self) -> list[Wanted]:
        """As the store holds it, if some of its words were forgotten before."""
        stored = forgetter(self._store).text(self._wanted.text)
        kept = set(stored.split()) & set(self._wanted.text.split())
        return [Wanted(stored)] if kept and stored != self._wanted.text else []

    def _clean_records(self, cycle: Cycle) -> None:
        stored = self._texts.of_records(cycle)
        if any(form.is_in(stored) for form in self._forms):
            old = self._store.records.of(cycle)
            new = list(map(self._masked, old))
            stored = json.dumps(new, ensure_ascii=False)
            self._longer_words |= self._wanted.longer_words_in(stored)
            if changed := [a["canary_id"] for a, b in zip(old, new, strict=True) if a != b]:
                self._result.records += len(changed)
                self._holders.update(changed)
                self._changed.add(cycle.id)
                self._versions.update(zip(_versions(old), _versions(new), strict=False))
                self._replace(cycle, new)
        self._words_left |= self._wanted.words_in(stored)

    def _masked(self, record: Record) -> Record:
        """The name of a candidate may hold the text, and is masked in its row too."""
        return {
            **self._forgetter.cleaned(record),
            "cycle_id": self._forgetter.text(record["cycle_id"]),
        }

    def _replace(self, cycle: Cycle, records: list[Record]) -> None:
        if self._dry_run:
            return
        self._texts.rewrite_records(cycle, records)
        if cycle.state != "running":
            release = {RELEASE: cycle.stack[RELEASE]} if RELEASE in cycle.stack else {}
            self._store.cycles.update(replace(cycle, stack=stack_of(records) | release))
            self._workspace.extract(cycle, records)

    def _refuse_if_common(self) -> None:
        holders, canaries = len(self._holders & self._canaries), len(self._canaries)
        if len(self._wanted.text) < _SHORT and 2 * holders > canaries > _FEW_CANARIES:
            raise DedriftError(
                f"That text is too common to forget: {holders:,} of the {canaries:,} canaries have"
                " it. Give more of it, such as the full name. Nothing was changed."
            )

    def _drop_frames(self) -> int:
        """A pruned cycle's frame cannot be computed again. Returns how many may hold the text.

        Once golden answers are masked, none of those frames can be compared with them any more.
        """
        golden = {name for grant in self._store.baselines.current() for name in grant.cycles}
        holding = 0
        for cycle in filter(self._store.cycles.is_pruned, self._cycles):
            holds = self._wanted.longest_word in plain(self._texts.of_frame(cycle))
            holding += holds
            if (holds or golden & self._changed) and not self._dry_run:
                self._texts.drop_frame(cycle)
        return holding

    def _mask_of_findings(self) -> Callable[[Any], Any]:
        """A finding may name one word of the text. That goes too, if no record has it now."""
        gone = [word for word in self._wanted.words if word not in self._words_left]
        return _WithWords(self._every_form, gone).value

    def _follow(self) -> None:
        """Put right what was derived from the text, and see that it is masked from now on."""
        store, text = self._store, self._wanted.text
        if self._changed or self._wanted.longest_word in plain(self._texts.of_engine()):
            store.epochs.drop_monitor()
        edits = store.load(EDITS)
        for place, edit in enumerate(edits):
            was, version = (self._versions.get(each, each) for each in (edit.was[1], edit.version))
            edits[place] = replace(edit, was=(edit.was[0], was), version=version)
        store.keep(EDITS, edits)
        if forgetter(store).text(text) != self._forgetter.text(text):
            store.keep(FORGOTTEN, [*store.load(FORGOTTEN), self._forgotten])


class _WithWords(Forgetter):
    """Masks some words too, where they stand alone."""

    def __init__(self, forms: Sequence[Forgotten], words: Collection[str]) -> None:
        super().__init__(forms)
        self._whole, self._words = forms[0], words

    def text(self, text: str) -> str:
        return re.sub(r"[^\W_]+", self._word, super().text(text))

    def _word(self, word: re.Match[str]) -> str:
        return (
            "".join(map(self._whole.mask, word[0])) if folded(word[0]) in self._words else word[0]
        )


def _versions(records: Sequence[Record]) -> list[str]:
    return [describe(group).version for group in by_canary(records).values()]


def _look_outside(
    workspace: Workspace, wanted: Wanted, written: Sequence[str], result: Erasure
) -> None:
    directory = workspace.directory
    store = directory / STORE_FILE
    for file in filter(Path.is_file, (workspace.suite_path, directory / CONFIG_FILE)):
        if lines := wanted.lines_in(file):
            result.lines[file] = lines
    nearby = *directory.glob("*.db"), *store.parent.glob("*.db")
    for file in sorted({each.resolve() for each in (*map(Path, written), *nearby)}):
        try:
            is_copy = file.is_file() and not file.samefile(store) and copies.is_store(file)
            if is_copy and wanted.is_in_backup(file):
                result.backups.append(file)
        except OSError:
            result.unreadable.append(file)
