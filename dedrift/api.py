"""The commands, for Python programs. Every mistake raises `DedriftError`."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dedrift.agents.summary import RunSummary
from dedrift.arguments import checked_arguments
from dedrift.baseline.grant import Frozen, Release
from dedrift.baseline.summary import Grouping, SignatureRow
from dedrift.check import announce, baseline, check, status
from dedrift.check import decisions as incident
from dedrift.compare import command as compare
from dedrift.compare.comparison import Comparison, FailOn, Policy
from dedrift.config import Inference
from dedrift.errors import DedriftError
from dedrift.importers import log
from dedrift.importers.export import export
from dedrift.importers.log import Imported
from dedrift.importers.objects import Objects
from dedrift.importers.source import ImportOptions, Source
from dedrift.incidents.incident import Incident
from dedrift.notify import delivery
from dedrift.project import start
from dedrift.records.cycle import Cycle
from dedrift.render.overview import Status
from dedrift.report import Format
from dedrift.signatures.trial import Trial
from dedrift.study import sim
from dedrift.upkeep import backup
from dedrift.upkeep.backup import Copied
from dedrift.upkeep.forget import Erasure, forget
from dedrift.upkeep.prune import Pruned, prune
from dedrift.verdict.result import CheckResult

if TYPE_CHECKING:
    from dedrift.audit.command import Audit
    from dedrift.importers.draft import Draft
    from dedrift.run.monitor import MonitorResult

StrPath = str | os.PathLike[str]


@checked_arguments
class Project:
    """A project directory. Each call opens the store and closes it, as a command does."""

    def __init__(self, directory: StrPath = ".") -> None:
        self.directory = Path(directory).absolute()

    def init(self) -> None:
        start.init(self.directory)

    def draft_suite(
        self,
        *files: StrPath,
        size: int = 25,
        map: Mapping[str, str] | None = None,
        where: Mapping[str, str] | None = None,
        format: str | None = None,
    ) -> "Draft":
        """`suite from`. It writes no file: the suite is the result's `text`."""
        from dedrift.importers.draft import draft

        if size not in range(1, 3001):
            raise DedriftError(f"size is {size!r}. Give 1 to 3,000.")
        reading = ImportOptions(map or {}, where or {}, format=format, questions_only=True)
        return draft([Source(os.fspath(path), reading) for path in files], size)

    def audit_suite(self) -> "Audit":
        from dedrift.audit.command import audit

        return audit(self.directory)

    def sim(
        self, cycles: int, *, canaries: int = 18, change_cycle: int | None = None, seed: int = 0
    ) -> list[Cycle]:
        plan = sim.Simulation(cycles, canaries, change_cycle, seed=seed)
        return sim.sim(self.directory, plan, time.time())

    def run(
        self,
        agent: str | Callable[[dict[str, Any]], Any] | None = None,
        *,
        suite: StrPath | None = None,
        model: str | None = None,
        cycles: int = 1,
        candidate: str | None = None,
    ) -> list[RunSummary]:
        from dedrift.run.cycles import run
        from dedrift.run.request import RunRequest

        request = RunRequest(Path(suite) if suite else None, agent, model, cycles, candidate)
        return list(run(self.directory, request))

    def try_canaries(
        self,
        *ids: str,
        agent: str | Callable[[dict[str, Any]], Any] | None = None,
        suite: StrPath | None = None,
        model: str | None = None,
    ) -> list[Trial]:
        """Asks these canaries, or all, once. Nothing is stored."""
        from dedrift.run.trial import try_canaries

        return try_canaries(self.directory, ids, Path(suite) if suite else None, agent, model)

    def monitor(
        self,
        agent: str | Callable[[dict[str, Any]], Any] | None = None,
        *,
        repetitions: int | None = None,
        suite: StrPath | None = None,
        model: str | None = None,
    ) -> "MonitorResult":
        """One cycle and its check. A failed run is inconclusive, with the error in `notes`."""
        from dedrift.run.monitor import monitor
        from dedrift.run.request import RunRequest

        if repetitions is not None and repetitions not in range(1, 10_001):
            raise DedriftError(f"repetitions is {repetitions!r}. Give 1 to 10,000.")
        request = RunRequest(Path(suite) if suite else None, agent, model, repetitions=repetitions)
        return monitor(self.directory, request)

    def log(
        self,
        *files: StrPath,
        map: Mapping[str, str] | None = None,
        where: Mapping[str, str] | None = None,
        date_format: str | None = None,
        cycle: str | None = None,
        format: str | None = None,
        rows: str | None = None,
        **options: bool,
    ) -> Imported:
        """`options` are the command's flags: keep_open, replace, skip_closed and mixed_models."""
        reading = ImportOptions(map or {}, where or {}, date_format, cycle, format, rows)
        sources = [Source(os.fspath(path), reading) for path in files]
        return log.log(self.directory, sources, log.LogOptions(**options), time.time())

    def log_records(self, records: Iterable[Mapping[str, Any]], **options: bool) -> Imported:
        return log.log(self.directory, [Objects(records)], log.LogOptions(**options), time.time())

    def export(self, candidate: str | None = None) -> Iterator[dict[str, Any]]:
        return export(self.directory, candidate)

    def set_baseline(
        self,
        cycles: Sequence[str] = (),
        *,
        first: int | None = None,
        last: int | None = None,
        reason: str = "",
        by: str | None = None,
    ) -> Frozen:
        choice = baseline.Choice(first, last, [cycles] if isinstance(cycles, str) else cycles)
        return baseline.set_baseline(self.directory, choice, reason, by, time.time())

    def baseline(self) -> Frozen:
        return baseline.show_baseline(self.directory)

    def check(self, inference: Inference | None = None) -> CheckResult:
        return check.check(self.directory, inference, time.time())

    def replay(self, inference: Inference | None = None) -> Iterator[CheckResult]:
        return check.replay(self.directory, inference)

    def compare(
        self,
        a: str | Sequence[str],
        b: str | Sequence[str],
        *,
        fail_on: FailOn = "any",
        min_pass: float | None = None,
    ) -> Comparison:
        return compare.compare(self.directory, a, b, Policy(fail_on, min_pass))

    def report(
        self, inference: Inference | None = None, *, since: str = "7d", format: Format = "markdown"
    ) -> str:
        from dedrift.report.gather import report_text

        return report_text(self.directory, inference, since, format)

    def status(self) -> Status:
        return status.status(self.directory, time.time())

    def signatures(self, by: Grouping = "family", last: int | None = None) -> list[SignatureRow]:
        return list(status.signatures(self.directory, by, last))

    def incidents(self) -> list[Incident]:
        return incident.list_incidents(self.directory)[0]

    def ack(
        self, name: str, reason: str = "", *, by: str | None = None, duration: str | None = None
    ) -> Incident:
        """`duration` is the command's --for."""
        decision = incident.Decision(name, reason, by, time.time())
        return incident.acknowledge(self.directory, decision, duration)

    def accept(
        self, name: str, reason: str, *, by: str | None = None, include_failures: bool = False
    ) -> Incident:
        """The incident is still active if it holds failures that were not included."""
        decision = incident.Decision(name, reason, by, time.time())
        return incident.accept(self.directory, decision, include_failures=include_failures).incident

    def undo(self, name: str, reason: str = "", *, by: str | None = None) -> Incident:
        return incident.undo(self.directory, incident.Decision(name, reason, by, time.time()))

    def release(
        self, name: str, reason: str = "", *, by: str | None = None, undo: bool = False
    ) -> Release:
        if undo:
            return announce.withdraw(self.directory, name)
        return announce.announce(self.directory, name, reason, by, time.time())[0]

    def backup(self, file: StrPath, *, replace: bool = False) -> Copied:
        return backup.backup(self.directory, Path(file), replace=replace)

    def restore(self, file: StrPath, *, if_exists: bool = False) -> Copied | None:
        return backup.restore(self.directory, Path(file), time.time(), if_exists=if_exists)

    def prune(self, older_than: str, *, dry_run: bool = False) -> Pruned:
        return prune(self.directory, older_than, time.time(), dry_run=dry_run)

    def forget(self, text: str, *, dry_run: bool = False) -> Erasure:
        return forget(self.directory, text, dry_run=dry_run)

    def notify_test(self) -> dict[str, str | None]:
        """By environment variable, what went wrong, or None."""
        return delivery.send_test(self.directory)
