"""`canary try`: asking once, to see the answers. It never opens the store."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from dedrift.agents.agent import AgentFunction
from dedrift.agents.conversation import converse
from dedrift.agents.judge import Judges
from dedrift.agents.recording import Recorder
from dedrift.agents.runner import Outcome, Runner
from dedrift.agents.setup import Setup
from dedrift.agents.side_effects import refuse_side_effects, unused_results
from dedrift.agents.summary import unused_results_note
from dedrift.errors import DedriftError, did_you_mean
from dedrift.progress import Progress, silent
from dedrift.project.config_file import read_config
from dedrift.project.extractor import build_extractor
from dedrift.project.workspace import CONFIG_FILE
from dedrift.records.failures import CallError
from dedrift.records.record import Record
from dedrift.signatures.trial import Trial, trial
from dedrift.suite.canary import Canary, Suite
from dedrift.suite.reading import read_suite


def try_canaries(
    directory: Path,
    ids: Sequence[str],
    suite: Path | None = None,
    agent: str | AgentFunction | None = None,
    model: str | None = None,
    progress: Progress = silent,
    tell: Callable[..., None] = lambda *notes: None,
) -> list[Trial]:
    config = read_config(directory / CONFIG_FILE)
    canaries = _named(read_suite(suite or directory / config.project.suite), ids)
    setup = Setup(config.agent, directory, agent, model)
    refuse_side_effects(canaries, setup)
    extractor = build_extractor(config, directory)
    with Judges(Suite(canaries), config.judge, directory) as judges:
        recorder = Recorder(setup, judges.identity)
        records = _ask(canaries, setup, recorder, progress)
        list(judges.grade(records, recorder.real))
    tell(*recorder.notes, *unused_results_note(unused_results(records)))
    frame = extractor.frame(records)
    return [trial(record, frame, row, setup.masker) for row, record in enumerate(records)]


def _named(suite: Suite, ids: Sequence[str]) -> tuple[Canary, ...]:
    known = {canary.id: canary for canary in suite.canaries}
    for name in ids:
        if name not in known:
            raise DedriftError(f"The suite has no canary {name!r}.{did_you_mean(name, known)}")
    return tuple(known[name] for name in dict.fromkeys(ids or known))


def _ask(
    canaries: Sequence[Canary], setup: Setup, recorder: Recorder, progress: Progress
) -> list[Record]:
    settings = setup.settings
    detail = f"no answer within agent.deadline ({settings.deadline})"
    late = Outcome(0, failure=CallError("timeout", detail))
    outcomes: dict[int, Outcome] = {}
    with closing(Runner(setup.connect(), settings)) as runner:
        jobs = [partial(converse, canary, setup, runner.ask) for canary in canaries]
        with closing(runner.outcomes(jobs)) as arriving:
            for arrived in arriving:
                outcomes |= arrived
                progress(len(outcomes), len(jobs))
    return [
        recorder.record(outcomes.get(index, late), canary, cycle_id="try", repetition=1)
        for index, canary in enumerate(canaries)
    ]
