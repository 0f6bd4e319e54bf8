"""`canary run`: asking the agent the whole suite, and keeping each answer as it arrives."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from dedrift.agents import summary as run_summary
from dedrift.agents.agent import AgentFunction, Prompt
from dedrift.agents.conversation import converse
from dedrift.agents.judge import Judges
from dedrift.agents.probe import PROBE_CALLS, Probe
from dedrift.agents.recording import Recorder
from dedrift.agents.runner import Outcome, Runner
from dedrift.agents.service import NoAnswerAtPath, Received
from dedrift.agents.setup import Setup
from dedrift.agents.side_effects import unused_results
from dedrift.agents.summary import RunSummary
from dedrift.config import Config
from dedrift.errors import DedriftError
from dedrift.progress import Progress, silent
from dedrift.project.arrival import FAILED_RUN, FailedRun
from dedrift.project.workspace import CONFIG_FILE, Workspace, open_workspace
from dedrift.records.cycle import BASELINE, Cycle
from dedrift.records.failures import causes
from dedrift.records.record import Record
from dedrift.records.secrets import Masker
from dedrift.run.journal import Journal, sole_run
from dedrift.run.plan import RunPlan
from dedrift.suite.canary import Canary
from dedrift.suite.reading import read_suite
from dedrift.text import counted


@dataclass(frozen=True)
class RunRequest:
    """What is left out defaults to the config's."""

    suite: Path | None = None
    agent: str | AgentFunction | None = None  # MODULE:FUNCTION, or the function itself
    model: str | None = None
    cycles: int = 1
    candidate: str | None = None
    repetitions: int | None = None


def run(
    directory: Path,
    request: RunRequest,
    progress: Progress = silent,
    tell: Callable[..., None] = lambda *notes: None,
) -> Iterator[RunSummary]:
    """A summary as each cycle ends. After that of a cycle without an answer, it raises."""
    _check(request)
    with running(directory, request) as workspace:
        tell(*workspace.opening_notes)
        with remembering_failure(workspace, request), prepared(workspace, request) as cycles:
            for number in range(request.cycles):

                def report(done: int, total: int | None, before: int = number) -> None:
                    planned = len(cycles.plan.calls)
                    progress(before * planned + done, request.cycles * planned)

                yield (summary := cycles.run(report))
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


def _check(request: RunRequest) -> None:
    name = request.candidate
    if request.cycles < 1:
        raise DedriftError("Run at least one cycle.")
    if name is None:
        return
    if request.cycles > 1:
        raise DedriftError("A candidate is one cycle. Leave out --cycles, or run several names.")
    if name in ("", BASELINE) or "," in name or name != name.strip() or not name.isprintable():
        raise DedriftError(
            f"`dedrift compare` could not name the candidate {name!r}. Choose a plain name without"
            f" commas, other than {BASELINE!r}."
        )


def cause_of(error: Exception) -> str:
    ours = isinstance(error, DedriftError)
    return Masker().error(str(error) if ours else f"{type(error).__name__}: {error}")


@contextmanager
def remembering_failure(workspace: Workspace, request: RunRequest) -> Iterator[None]:
    """A run that leaves no cycle must not let the next check pass on the cycle before."""
    try:
        yield
    except Exception as error:
        if request.candidate is None:
            with workspace.store.writing():
                workspace.store.keep(FAILED_RUN, FailedRun(cause_of(error), time.time()))
        raise


@contextmanager
def prepared(workspace: Workspace, request: RunRequest) -> Iterator["CycleRunner"]:
    """Every mistake in the suite or the settings shows here, before a call is paid for."""
    config, directory = workspace.config, workspace.directory
    suite = read_suite(request.suite or directory / config.project.suite)
    setup = Setup(config.agent, directory, request.agent, request.model)
    repetitions = request.repetitions or config.project.canary_repetitions
    plan = RunPlan(suite, repetitions, setup)
    _ = workspace.extractor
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
    round_seconds: float | None = None  # for an extra round, what is left of its cycle's deadline

    def again(
        self, name: str, canaries: Collection[str], each: int, seconds: float
    ) -> "CycleRunner":
        """An extra round of the cycle that was just run."""
        plan = RunPlan(self.plan.suite, each, self.setup, canaries)
        return replace(self, candidate=name, plan=plan, round_seconds=seconds)

    def run(self, progress: Progress = silent) -> RunSummary:
        """One cycle: its answers, then their verdicts, each saved as it arrives."""
        start, store = time.monotonic(), self.workspace.store
        journal = Journal(self.workspace, self.plan, self.candidate)
        recorder = Recorder(self.setup, self.judges.identity)
        notes = journal.resume()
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
        # A canary that has already failed in this cycle says nothing about the setup.
        failing = {record["canary_id"] for record in journal.records if "errors" in record}
        first = [index for index, call in enumerate(pending) if call.canary.id not in failing]
        first *= self.round_seconds is None  # nor does a round, whose cycle has just worked
        addresses = {_address(record.get("config", {})) for record in (*earlier, *journal.records)}
        probe = Probe(first[:PROBE_CALLS], worked=_address(self.setup.identity()) in addresses)
        paid = journal.take_unread()
        unread: dict[str, list[object]] = {}
        jobs = [partial(self._call, call.canary, paid.get(call.key)) for call in pending]
        progress(len(journal.records), None)
        outcomes = self.runner.outcomes(jobs, lambda: probe.mistaken, self.round_seconds)
        with closing(outcomes):
            for index, outcome in outcomes:
                if isinstance(outcome.failure, NoAnswerAtPath) and outcome.reply:
                    unread |= self._unread(pending[index].key, outcome)
                record = recorder.record(outcome, self.plan.fields(pending[index]))
                journal.save(probe.admit(index, record, outcome.failure))
                progress(len(journal.records), None)
                if probe.mistaken and not unread:  # else the calls in flight are worth the wait
                    break
        remark = " The replies are kept, and will be read again once agent.answer is changed."
        try:
            journal.save(probe.release(remark if unread else ""))
        except DedriftError:
            journal.keep_unread(unread)
            raise

    def _unread(self, key: str, outcome: Outcome) -> dict[str, list[object]]:
        """A reply that holds a secret can be neither stored nor graded masked: it is asked anew."""
        reply = list(outcome.reply)
        if self.setup.masker.data(reply, speech=True) != reply:
            return {}
        return {key: [outcome.ts, outcome.fields["latency_ms"], *reply]}

    def _call(self, canary: Canary, paid: list[Any] | None) -> Outcome:
        def ask(prompt: Prompt) -> Outcome:
            nonlocal paid
            if paid is None:
                return self.runner.ask(prompt)
            (ts, latency, *reply), paid = paid, None
            outcome = Outcome(0, ts, {"latency_ms": latency}, reply=Received(*reply))
            return self.runner.read(outcome, prompt)

        return converse(canary, self.setup.system_prompt, self.setup.settings.max_steps, ask)

    def _warnings(self, cycle: Cycle) -> Iterator[str]:
        if cycle.partial:
            yield (
                f"Warning: the deadline of {self.setup.settings.deadline} passed with"
                f" {counted(len(self.plan.calls) - cycle.calls, 'call')} to go, so {cycle.id} is"
                " partial. Raise agent.deadline or agent.concurrency."
            )
        if cycle.outage and cycle.failed < cycle.calls and not cycle.round_of:
            yield f"Warning: most calls of {cycle.id} failed, and it is recorded as an outage."


def _address(config: dict[str, Any]) -> tuple[object, ...]:
    return tuple(map(config.get, ("base_url", "service", "answer_path")))
