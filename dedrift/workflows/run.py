"""`canary run`: asking the agent the whole suite, and keeping each answer as it arrives."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from dedrift.agents import summary as run_summary
from dedrift.agents.agent import AgentFunction
from dedrift.agents.probe import PROBE_CALLS, Probe
from dedrift.agents.recording import Recorder
from dedrift.agents.runner import Runner
from dedrift.agents.setup import Setup
from dedrift.agents.summary import RunSummary
from dedrift.config import Config
from dedrift.errors import DedriftError
from dedrift.progress import Progress, silent
from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.suite.reading import read_suite
from dedrift.text import counted, listed
from dedrift.workflows.compare import BASELINE
from dedrift.workflows.run_journal import Journal, sole_run
from dedrift.workflows.run_plan import RunPlan
from dedrift.workflows.workspace import Workspace, open_workspace


@dataclass(frozen=True)
class RunRequest:
    """The suite, the agent and the model default to the config's."""

    suite: Path | None = None
    agent: str | AgentFunction | None = None  # MODULE:FUNCTION, or the function itself
    model: str | None = None
    cycles: int = 1
    candidate: str | None = None


def run(directory: Path, request: RunRequest, progress: Progress = silent) -> Iterator[RunSummary]:
    """A summary as each cycle ends. After that of a cycle without an answer, it raises."""
    _check(request)
    has_suite = (request.suite or directory / Config().project.suite).exists()
    with (
        open_workspace(directory, create=has_suite) as workspace,
        sole_run(workspace, request.candidate),
    ):
        project = workspace.config.project
        suite = read_suite(request.suite or directory / project.suite)
        setup = Setup(workspace.config.agent, directory, request.agent, request.model)
        plan = RunPlan(suite, project.canary_repetitions, setup)
        _ = workspace.extractor  # a mistake in its settings should show before any call is paid for
        with closing(Runner(setup.connect(), setup.settings)) as runner:
            for number in range(request.cycles):

                def report(done: int, total: int | None, before: int = number) -> None:
                    progress(before * len(plan.calls) + done, request.cycles * len(plan.calls))

                summary = _CycleRun(workspace, plan, setup, request.candidate).run(runner, report)
                yield summary
                if summary.cycle.failed == summary.cycle.calls:
                    raise DedriftError(
                        f"Every call of {summary.cycle.id} failed, and it is recorded as an outage."
                        f" The commonest error: {summary.causes[0].example}"
                    )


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


class _CycleRun:
    def __init__(
        self, workspace: Workspace, plan: RunPlan, setup: Setup, candidate: str | None
    ) -> None:
        self._store = workspace.store
        self._plan = plan
        self._setup = setup
        self._journal = Journal(workspace, plan, candidate)
        self._recorder = Recorder(setup)

    def run(self, runner: Runner, progress: Progress) -> RunSummary:
        start, journal = time.monotonic(), self._journal
        notes = journal.resume()
        resumed = len(journal.records)
        previous = next((c for c in self._store.cycles.backwards() if not c.outage), None)
        earlier = self._store.records.of(previous) if previous else []
        self._ask(runner, earlier, progress)
        if not journal.records:
            raise DedriftError(
                f"No call finished within the deadline of {self._setup.settings.deadline}, so"
                " nothing was recorded. Check the agent, and agent.deadline."
            )
        cycle = journal.close()
        records = self._plan.in_order(journal.records)
        return RunSummary(
            cycle=cycle,
            planned=len(self._plan.calls),
            resumed=resumed,
            seconds=time.monotonic() - start,
            causes=run_summary.causes(records),
            retries=run_summary.total(records, "retries") or 0,
            tokens_in=run_summary.total(records, "tokens_in"),
            tokens_out=run_summary.total(records, "tokens_out"),
            notes=(*notes, *run_summary.cache_warnings(records, earlier), *self._warnings(cycle)),
        )

    def _ask(self, runner: Runner, earlier: list[Record], progress: Progress) -> None:
        journal = self._journal
        calls = [self._plan.fields(call) for call in self._plan.pending(journal.records)]
        # A canary that has already failed in this cycle says nothing about the setup.
        failing = {record["canary_id"] for record in journal.records if "errors" in record}
        first = [index for index, call in enumerate(calls) if call["canary_id"] not in failing]
        url = self._setup.identity().get("base_url")
        urls = {r.get("config", {}).get("base_url") for r in (*earlier, *journal.records)}
        probe = Probe(first[:PROBE_CALLS], worked=url in urls)
        progress(len(journal.records), None)
        with closing(runner.outcomes([call["input"] for call in calls])) as outcomes:
            for outcome in outcomes:
                recorded = self._recorder.record(outcome, calls[outcome.index])
                journal.save(probe.admit(outcome.index, recorded))
                progress(len(journal.records), None)
        journal.save(probe.release())

    def _warnings(self, cycle: Cycle) -> Iterator[str]:
        if cycle.partial:
            yield (
                f"Warning: the deadline of {self._setup.settings.deadline} passed with"
                f" {counted(len(self._plan.calls) - cycle.calls, 'call')} to go, so {cycle.id} is"
                " partial. Raise agent.deadline or agent.concurrency."
            )
        if cycle.outage and cycle.failed < cycle.calls:
            yield f"Warning: most calls of {cycle.id} failed, and it is recorded as an outage."
        if unread := self._recorder.unread:
            yield f"Ignored these fields of the agent's replies: {listed(sorted(unread))}."
