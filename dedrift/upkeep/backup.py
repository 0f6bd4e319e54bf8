"""`backup` and `restore`: the whole store, while other commands may run."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from dedrift.baseline.carriers import footprint
from dedrift.baseline.finding import causes
from dedrift.check.feed import LOST_BY_RESTORING, LOST_FINDINGS, Lost, after_restoring
from dedrift.errors import DedriftError
from dedrift.incidents.incident import Incident
from dedrift.notify.pages import carry_pages_over, pages_on_cycles
from dedrift.project.arrival import FAILED_RUN
from dedrift.project.files import drafting
from dedrift.project.workspace import STORE_FILE, existing_store
from dedrift.store import Store, copies
from dedrift.store.database import DamagedStoreError, connect, create, exists
from dedrift.store.meta import MetaKey
from dedrift.times import utc

BACKUPS = MetaKey[list[str]]("backups written", list[str], [])  # for `forget` to look into
_COMPANIONS = ("-journal", "-wal", "-shm")


@dataclass(frozen=True)
class Copied:
    cycles: int
    records: int
    replaced: Path | None = None  # where the store that was there before has been kept


def backup(directory: Path, file: Path, *, replace: bool = False) -> Copied:
    """Once checked, it replaces an earlier backup of this history, or with `replace` of any."""
    store = existing_store(directory)  # a broken config must not stop the backups
    with connect(store) as live:
        own = Store(live)
        _refuse_the_store(store, file)
        if exists(file) and not (file.is_file() and copies.is_store(file)):
            raise DedriftError(f"{file} exists, and is not a backup. Choose another name.")
        with drafting(file) as draft:
            copies.copy(store, draft)
            copies.verify(draft, store)
            if exists(file) and not (replace or copies.is_continued_by(file, draft)):
                raise DedriftError(
                    f"{file} holds another or a longer history than the store, or is damaged, so"
                    f" it was left as it is. If the store was lost, run `dedrift restore {file}`."
                    " Otherwise choose another name, or add --replace."
                )
            _put_away(file.resolve(), None)
            with connect(draft) as db:
                totals = Store(db).cycles.totals()
        with suppress(sqlite3.OperationalError), own.writing():  # it may be read-only
            _remember(own, [str(file.resolve())])
    return Copied(*totals)


def _remember(store: Store, backups: list[str]) -> None:
    store.keep(BACKUPS, sorted(filter(os.path.exists, {*store.load(BACKUPS), *backups})))


def restore(directory: Path, file: Path, now: float, *, if_exists: bool = False) -> Copied | None:
    store = directory / STORE_FILE
    if if_exists and not file.exists():
        return None
    if not file.is_file():
        raise DedriftError(f"There is no backup file {file}.")
    _refuse_the_store(store, file)
    with _checked_copy(file, store) as draft:
        with connect(draft) as db:  # an older format is upgraded before it reaches the store
            restored = Store(db)
            totals = restored.cycles.totals()
            with restored.writing():
                _remember(restored, [str(file.resolve())])
        create(store)
        with no_run(store, "nothing was restored"):
            if exists(store):
                kept = _replace(store, draft, now)
            else:
                kept = None
                copies.copy(draft, store)
    return Copied(*totals, kept)


def _refuse_the_store(store: Path, file: Path) -> None:
    if file.exists() and store.exists() and file.samefile(store):
        raise DedriftError(f"{file} is the store itself. Name another file.")


@contextmanager
def _checked_copy(file: Path, store: Path) -> Iterator[Path]:
    """The backup itself is never written to, and the project not before this has passed."""
    with tempfile.TemporaryDirectory(dir=store.parent if store.parent.is_dir() else None) as folder:
        draft = Path(folder, "restoring.db")
        try:
            copies.verify(file, file)
            copies.copy(file, draft)
        except DedriftError as error:
            raise DedriftError(f"{error} Nothing was restored.") from error
        yield draft


@contextmanager
def no_run(store: Path, otherwise: str) -> Iterator[None]:
    """A run writes between its calls, and would go on with cycles that have changed under it."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(store.with_name("run.lock"), timeout=0, mode=0o600):
            yield
    except Timeout:
        raise DedriftError(
            f"`dedrift canary run` is running, so {otherwise}. Try again when it has ended."
        ) from None


def _replace(store: Path, draft: Path, now: float) -> Path:
    """A sound store is overwritten in place, so that its users keep their locks."""
    names = (f"replaced-{utc(now):%Y%m%d-%H%M%S}{f'-{n}' * (n > 1)}.db" for n in count(1))
    kept = next(path for path in map(store.with_name, names) if not path.exists())
    create(kept)
    try:
        with copies.swapping(store, kept, draft), connect(draft) as db, Store(db).writing():
            _carry_over(kept, Store(db))
    except DamagedStoreError:
        _put_away(store, kept)
        store.replace(kept)
        create(store)
        copies.copy(draft, store)
    finally:
        if not exists(kept):
            kept.unlink()
    return kept


def _put_away(database: Path, beside: Path | None) -> None:
    """A journal that outlived its file would be played into the next file of that name."""
    for suffix in _COMPANIONS:
        with suppress(FileNotFoundError):
            if beside:
                Path(f"{database}{suffix}").replace(f"{beside}{suffix}")
            else:
                Path(f"{database}{suffix}").unlink()


def _carry_over(kept: Path, restored: Store) -> None:
    """People were told what the replaced store knew. Its pages stay open, and none is repeated."""
    try:
        with connect(kept) as db:
            old = Store(db)
            active = old.incidents.active()
            failure, lost = old.load(FAILED_RUN), list(old.load(LOST_BY_RESTORING).incidents)
            lost, findings = lost if after_restoring(old) else [], old.load(LOST_FINDINGS)
            if not failure and old.cycles.newest() != restored.cycles.newest():
                lost += pages_on_cycles(old)
            carry_pages_over(old, restored)
            _remember(restored, old.load(BACKUPS))
    except DedriftError:
        return
    if failure:
        restored.keep(FAILED_RUN, failure)
    known = restored.incidents.active()
    for incident in (i for i in active if not _is_known(i, known)):
        lost.append(incident.id)
        findings += causes(incident.standing)
    restored.keep(LOST_FINDINGS, findings)
    if lost:
        newest = restored.cycles.newest()
        restored.keep(
            LOST_BY_RESTORING, Lost(tuple(sorted(set(lost))), newest.id if newest else None)
        )


def _is_known(incident: Incident, known: list[Incident]) -> bool:
    """An acknowledgement in the backup does not cover what has opened again since."""
    alike = (other for other in known if other.state in ("open", incident.state))
    findings = [finding for other in alike for finding in other.standing]
    return footprint(incident.standing) <= footprint(findings)
