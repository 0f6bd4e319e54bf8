"""`canary run`: asking the agent the whole suite, and keeping each answer as it arrives."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from dedrift.agents import summary as run_summary
from dedrift.agents.conversation import converse
from dedrift.agents.judge import Judges
from dedrift.agents.probe import PROBE_CALLS, Probe
from dedrift.agents.recording import Recorder
from dedrift.agents.runner import Outcome, Runner
from dedrift.agents.setup import Setup
from dedrift.agents.side_effects import unused_results
from dedrift.agents.summary import RunSummary
from dedrift.config import Config
from dedrift.errors import DedriftError
from dedrift.progress import Progress, silent
from dedrift.project.arrival import FAILED_RUN, FailedRun
from dedrift.project.workspace import CONFIG_FILE, Workspace, open_workspace
from dedrift.records.cycle import Cycle
from dedrift.records.failures import causes
from dedrift.records.record import Record
from dedrift.records.secrets import Masker
from dedrift.run.commits import commit_fields
from dedrift.run.journal import Journal, sole_run
from dedrift.run.plan import PlannedCall, RunPlan
from dedrift.run.request import RunRequest
from dedrift.run.unread import UnreadReplies
from dedrift.suite.reading import read_suite
from dedrift.text import counted


def run(
    directory: Path,
    request: RunRequest,
    progress: Progress = silent,
    tell: Callable[..., None] = lambda *notes: None,
) -> Iterator[RunSummary]:
    """A summary as each cycle ends. After that of a cycle without an answer, it raises."""
    request.check()
    with running(directory, request) as workspace:
        tell(*workspace.opening_notes)
        request = request.placed(workspace, tell)
        trial, candidate = not request.is_as_configured(workspace), request.candidate
        with (
            remembering_outcome(workspace, request, trial=trial),
            prepared(workspace, request) as cycles,
        ):
            for number in range(request.cycles):

                def report(done: int, total: int | None, before: int = number) -> None:
                    planned = len(cycles.plan.calls)
                    progress(before * planned + done, request.cycles * planned)

                name = f"{candidate}-{number + 1}" if candidate and number else candidate
                yield (summary := replace(cycles, candidate=name).run(report))
                if problem := summary.problem:
                    break
        if problem:
            raise DedriftError(problem)


@contextmanager
def running(directory: Path, request: RunRequest) -> Iterator[Workspace]:
    """The project, with a store, and no other run in the way."""
    files = request.suite or directory / Config().project.suite, directory / CONFIG_FILE
    with (
        open_workspace(directory, create=any(map(Path.exists, files))) as workspace,
        sole_run(workspace, request.candidate),
    ):
        yield workspace


def cause_of(error: Exception) -> str:
    ours = isinstance(error, DedriftError)
    return Masker().error(str(error) if ours else f"{type(error).__name__}: {error}")


@contextmanager
def remembering_outcome(
    workspace: Workspace, request: RunRequest, *, trial: bool = False
) -> Iterator[None]:
    """A run that leaves no cycle must not let the next check pass on the cycle before."""
    try:
        yield
        if request.candidate is None:
            with workspace.store.writing():
                request.remember(workspace)
    except Exception as error:
        if request.candidate is None:
            with workspace.store.writing():
                trial = trial and workspace.store.load(FAILED_RUN) is None
                workspace.store.keep(FAILED_RUN, FailedRun(cause_of(error), time.time(), trial))
        raise


@contextmanager
def prepared(workspace: Workspace, request: RunRequest) -> Iterator["CycleRunner"]:
    """Every mistake in the suite or the settings shows here, before a call is paid for."""
    config, directory = workspace.config, workspace.directory
    suite = read_suite(request.suite or workspace.suite_path)
    setup = Setup(config.agent, directory, request.agent, request.model)
    repetitions = request.repetitions or config.project.canary_repetitions
    plan = RunPlan(suite, repetitions, setup)
    _ = workspace.extractor  # which loads the embedder and the refusal classifier
    with (
        Judges(suite, config.judge, directory) as judges,
        closing(Runner(setup.connect(), setup.settings)) as runner,
    ):
        yield CycleRunner(workspace, request.candidate, plan, setup, runner, judges)


@dataclass(frozen=True)
class CycleRunner:
    workspace: Workspace
    candidate: str | None
    plan: RunPlan
    setup: Setup
    runner: Runner
    judges: Judges
    retest_seconds: float | None = None  # for a retest, what is left of its cycle's deadline

    def again(
        self, name: str, canaries: Collection[str], each: int, seconds: float
    ) -> "CycleRunner":
        """A retest of the cycle that was just run."""
        plan = RunPlan(self.plan.suite, each, self.setup, canaries)
        return replace(self, candidate=name, plan=plan, retest_seconds=seconds)

    def run(self, progress: Progress = silent) -> RunSummary:
        """One cycle: its answers, then their verdicts, each saved as it arrives."""
        start, store = time.monotonic(), self.workspace.store
        journal = Journal(self.workspace, self.plan, self.candidate)
        notes = journal.resume()
        commits = commit_fields(self.workspace, self.setup, candidate=bool(self.candidate))
        recorder = Recorder(self.setup, self.judges.identity | commits)
        resumed = len(journal.records)
        previous = next((c for c in store.cycles.backwards() if not c.outage), None)
        earlier = store.records.of(previous) if previous else []
        self._ask(journal, recorder, earlier, progress)
        if not journal.records:
            raise DedriftError(
                f"No call finished within the deadline of {self.setup.settings.deadline}, so"
                " nothing was recorded. Check the agent, and agent.deadline."
            )
        for record in self.judges.grade(journal.records, recorder.real):
            journal.save_judgements(record)
        cycle = journal.close()
        records = self.plan.in_order(journal.records)
        notes += run_summary.cache_warnings(records, earlier)
        return RunSummary(
            cycle=cycle,
            planned=len(self.plan.calls),
            resumed=resumed,
            seconds=time.monotonic() - start,
            causes=causes(records),
            retries=run_summary.total(records, "retries") or 0,
            tokens_in=run_summary.total(records, "tokens_in"),
            tokens_out=run_summary.total(records, "tokens_out"),
            notes=(
                *notes,
                *self._warnings(cycle),
                *recorder.notes,
                *run_summary.judge_warnings(records),
            ),
            problem=run_summary.problem(cycle, records),
            unused_results=unused_results(records),
        )

    def _ask(
        self, journal: Journal, recorder: Recorder, earlier: list[Record], progress: Progress
    ) -> None:
        pending = self.plan.pending(journal.records)
        probe = self._probe(pending, journal.records, earlier)
        unread = UnreadReplies(self.workspace.store, self.plan, self.setup)
        jobs = [
            partial(converse, call.canary, self.setup, unread.asker(call, self.runner))
            for call in pending
        ]

        def admitted(index: int, outcome: Outcome) -> list[Record]:
            call, suite = pending[index], self.plan.suite.fingerprint
            unread.note(call, outcome)
            record = recorder.record(
                outcome, call.canary, repetition=call.repetition, suite_fingerprint=suite
            )
            return probe.admit(index, record, outcome.failure)

        progress(len(journal.records), None)
        arriving = self.runner.outcomes(jobs, lambda: probe.mistaken, self.retest_seconds)
        with closing(arriving):
            for outcomes in arriving:
                journal.save([record for each in outcomes.items() for record in admitted(*each)])
                progress(len(journal.records), None)
                if probe.mistaken and not unread.new:  # else the calls in flight are worth the wait
                    break
        remark = " The replies are kept, and will be read again once agent.answer is changed."
        try:
            journal.save(probe.release(remark if unread.new else ""))
        except DedriftError:
            unread.keep()
            raise

    def _probe(
        self, pending: list[PlannedCall], saved: list[Record], earlier: list[Record]
    ) -> Probe:
        if self.retest_seconds is not None:  # its cycle has just shown that the setup is sound
            return Probe([], worked=True)
        # A canary that has already failed in this cycle says nothing about the setup.
        failing = {record["canary_id"] for record in saved if "errors" in record}
        first = [index for index, call in enumerate(pending) if call.canary.id not in failing]
        addresses = {_address(record.get("config", {})) for record in (*earlier, *saved)}
        return Probe(first[:PROBE_CALLS], worked=_address(self.setup.identity()) in addresses)

    def _warnings(self, cycle: Cycle) -> Iterator[str]:
        if cycle.partial:
            yield (
                f"Warning: the deadline of {self.setup.settings.deadline} passed with"
                f" {counted(len(self.plan.calls) - cycle.calls, 'call')} to go, so {cycle.id} is"
                " partial. Raise agent.deadline or agent.concurrency."
            )
        if cycle.outage and cycle.failed < cycle.calls and not cycle.retest_of:
            yield f"Warning: most calls of {cycle.id} failed, and it is recorded as an outage."


def _address(config: dict[str, Any]) -> tuple[object, ...]:
    return tuple(map(config.get, ("base_url", "service", "answer_path")))
