"""`monitor` on the agent of the drills: what its slots cost, and how soon they page.

python -m tests.benchmarks.monitor --help
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple

import click
import numpy as np

from dedrift.audit.history import MemoryHistory
from dedrift.baseline.finding import Finding
from dedrift.baseline.grant import Epoch, Grant
from dedrift.baseline.reference import Reference
from dedrift.cli import common
from dedrift.config import Config
from dedrift.incidents.tracker import Tracker
from dedrift.progress import Progress, silent
from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.run.retests import Retests
from dedrift.run.vetting import vet
from dedrift.verdict.result import CheckResult
from dedrift.verdict.watch_anytime import AnytimeWatch
from tests.benchmarks.drill_agent import DRILLS, DrillAgent, records_of
from tests.benchmarks.drills import mapped

USUAL_CALLS = 18 * 7
_BREAKS = {"dead_canary": 30, "fail_7": 60}  # drills, with their quiet slots
_WATCHED = 40  # slots after a break
_ERRORS, _BLIPS = 0.003, 1 / 168


class _Agent:
    """With `blips`, calls fail in the order that they are made, from a cycle into its retests."""

    def __init__(self, seed: int, blips: bool) -> None:
        self._agent, self._blips = DrillAgent(seed), blips
        self.number, self.broken = -1, ""
        self._calls, self._blip = 0, range(0)

    def cycle(self, repetitions: int) -> list[Record]:
        self.number, self._calls, self._blip = self.number + 1, 0, range(0)
        if self._blips and self._agent.rng.random() < _BLIPS:
            first, calls = self._agent.rng.integers((0, 6), (18 * repetitions, 13))
            self._blip = range(first, first + calls)
        return self.answer(None, repetitions)

    def answer(self, canaries: Sequence[str] | None, repetitions: int) -> list[Record]:
        agent = self._agent
        agent.repetitions = repetitions
        draft = agent.draft(self.number)
        if self.broken:
            DRILLS[self.broken].change(agent, draft)
        rows = np.arange(len(draft.canary))
        if canaries:
            rows = rows[[record["canary_id"] in canaries for record in records_of(draft)]]
        for row in rows.reshape(-1, repetitions).T.ravel() if self._blips else ():
            draft.failed[row] = self._calls in self._blip or agent.rng.random() < _ERRORS
            self._calls += 1
        records = records_of(draft)
        return [records[row] for row in rows]


class _Project:
    """Slots as `monitor` runs them, in memory. It does not carry incidents past a first page."""

    def __init__(self, agent: _Agent, repetitions: int) -> None:
        self._agent, self._repetitions = agent, repetitions
        self._config, self._history = Config(), MemoryHistory()
        self._retests: defaultdict[str, list[Cycle]] = defaultdict(list)
        self.calls = 0

    def _cycle(self) -> Retests:
        cycle = self._history.add(self._agent.cycle(self._repetitions))
        self.calls += cycle.calls
        cap = self._config.monitor.cap(cycle.calls)
        return Retests(self._history, cycle, self._repetitions, cap, self._ask)

    def _ask(self, name: str, canaries: Sequence[str], each: int) -> Cycle:
        records = self._agent.answer(canaries, each)
        asked = self._history.add([{**record, "cycle_id": name} for record in records])
        self._history.cycles.pop()
        self._retests[self._history.cycles[-1].id].append(asked)
        self.calls += asked.calls
        return asked

    def _retests_of(self, cycle: Cycle) -> list[Cycle]:
        return self._retests[cycle.id]

    def set_baseline(self) -> None:
        vetting = partial(vet, self._history, self._history.cycles, self._retests_of)
        while not (found := self._cycle().settle(vetting)).ready:
            pass
        golden = Grant("set", tuple(cycle.id for cycle in found.cycles))
        self._reference = Reference([golden], self._history, ())
        self._resume(None, None)

    def _resume(self, epoch: Epoch | None, state: bytes | None) -> None:
        tracker, names = Tracker("anytime", self._history, (), 1), {"extractor": "", "embedder": ""}
        terms = self._config, self._reference, tracker, names
        self._watch = AnytimeWatch(*terms, epoch, state, self._retests_of)

    def slot(self) -> CheckResult:
        retests, before = self._cycle(), (self._watch.epoch, self._watch.state())

        def bet() -> AnytimeWatch:
            self._resume(*before)
            self._watch.resume(retests.cycle, [retests.cycle])
            self._watch.advance(retests.cycle)
            return self._watch

        retests.pursue(bet)
        return self._watch.result(retests.cycle)


class Watched(NamedTuple):
    """One agent, up to its first page."""

    golden_slots: int
    calls: float  # a slot, until it broke, and with the golden slots if it never did
    paged: int | None  # 1 is the first broken slot, or the first after the baseline if none is
    findings: tuple[Finding, ...]  # none for an outage


def watch(drill: str, repetitions: int, seed: int, slots: int = _WATCHED) -> Watched:
    """Without a drill, the agent is stable, with error blips."""
    agent = _Agent(seed, blips=not drill)
    project = _Project(agent, repetitions)
    project.set_baseline()
    golden, calls = agent.number + 1, 0.0
    for number in islice(count(1 - _BREAKS.get(drill, 0)), _BREAKS.get(drill, 0) + slots):
        agent.broken = drill if number > 0 else ""
        result = project.slot()
        calls = calls if agent.broken else project.calls / (agent.number + 1)
        if result.incidents or any(reason.kind == "outage" for reason in result.reasons):
            findings = (finding for incident in result.incidents for finding in incident.findings)
            return Watched(golden, calls, number, tuple(findings))
    return Watched(golden, calls, None, ())


def _watch(job: tuple[str, int, int, int]) -> Watched:
    return watch(*job)


@dataclass(frozen=True)
class Tradeoff:
    """Delay against calls, for one number of repetitions."""

    repetitions: int
    stable: tuple[Watched, ...]
    dead_canary: tuple[Watched, ...]
    fail_7: tuple[Watched, ...]

    HEADER = (
        "repetitions  calls a slot  of 18 x 7  stable agents paged"
        "  dead canary: first slot, delay  7% loss: delay  paged early"
    )

    def figures(self) -> dict[str, Any]:
        calls = float(np.mean([run.calls for run in self.stable or self.fail_7]))
        broken = *self.dead_canary, *self.fail_7
        return {
            "repetitions": self.repetitions,
            "calls": calls,
            "share_of_usual": calls / USUAL_CALLS,
            "stable_paged": sum(run.paged is not None for run in self.stable),
            "first_slot": float(np.mean([run.paged == 1 for run in self.dead_canary])),
            "dead_canary_delay": _delay(self.dead_canary),
            "fail_7_delay": _delay(self.fail_7),
            "paged_early": sum(run.paged is not None and run.paged < 1 for run in broken),
        }

    def line(self) -> str:
        own = self.figures()
        dead, loss = (
            f"{own[key]:g}" if own[key] else "never"
            for key in ("dead_canary_delay", "fail_7_delay")
        )
        paged = f"{own['stable_paged']} of {len(self.stable)}"
        return (
            f"{self.repetitions:>11}{own['calls']:>14.1f}{own['share_of_usual']:>11.0%}{paged:>21}"
            f"{own['first_slot']:>25.0%},{dead:>6}{loss:>16}{own['paged_early']:>13}"
        )

    def document(self) -> dict[str, Any]:
        runs = {
            name: [
                run._asdict() | {"findings": list(map(asdict, run.findings))}
                for run in getattr(self, name)
            ]
            for name in ("stable", *_BREAKS)
        }
        return self.figures() | {"runs": runs}


def _delay(runs: Sequence[Watched]) -> float | None:
    """The median, or None for never. A run that paged before the break counts as never."""
    median = np.median([run.paged if (run.paged or 0) > 0 else math.inf for run in runs])
    return float(median) if median < math.inf else None


def study_monitor(
    repetitions: Sequence[int],
    runs: int,
    stable_runs: int,
    slots: int,
    seed: int,
    jobs: int = 1,
    progress: Progress = silent,
) -> Iterator[Tradeoff]:
    """Each row as it is ready. Run `i` has the seed `seed + i`."""
    parts = [("", stable_runs, slots), *((drill, runs, _WATCHED) for drill in _BREAKS)]
    work = [
        (drill, each, seed + run, watched)
        for each in repetitions
        for drill, agents, watched in parts
        for run in range(agents)
    ]
    with mapped(_watch, work, jobs) as results:
        for done, each in enumerate(repetitions):
            progress(done, len(repetitions))
            yield Tradeoff(each, *(tuple(islice(results, agents)) for _, agents, _ in parts))


_RUNS = click.IntRange(1, 10_000)


@click.command()
@click.option(
    "--repetitions",
    type=click.IntRange(1, 100),
    multiple=True,
    default=(1, 2, 3, 7),
    help="Repetitions to try (default: 1, 2, 3 and 7). Repeatable.",
)
@click.option("--runs", type=_RUNS, default=50, show_default=True, help="Agents for each break.")
@click.option(
    "--stable", type=click.IntRange(0, 10_000), default=20, show_default=True, help="Stable agents."
)
@click.option("--slots", type=_RUNS, default=720, show_default=True, help="Of a stable agent.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="The first run's seed."
)
@click.option(
    "--jobs", type=click.IntRange(1, 61), default=1, show_default=True, help="Processes to use."
)
@common.json_option
def main(
    repetitions: tuple[int, ...],
    runs: int,
    stable: int,
    slots: int,
    seed: int,
    jobs: int,
    as_json: bool,
) -> None:
    """Set the delay of `monitor` against its calls, on the agent of the drills.

    Stable agents have 0.3% errors, and about weekly 6 to 12 in a row. In the others, a steady
    canary turns always wrong after 30 slots, or 7% of answers do after 60. A delay is the median
    over the runs, in slots, where 1 is the first broken slot.
    """
    with common.progress_bar("Simulating", streaming=not as_json) as progress:
        rows = study_monitor(repetitions, runs, stable, slots, seed, jobs, progress)
        if as_json:
            common.say_json({"seed": seed, "rows": [row.document() for row in rows]})
            return
        common.say(Tradeoff.HEADER)
        for row in rows:
            common.say(row.line())


if __name__ == "__main__":
    main()
