"""The drills: simulated agents through anytime mode, in memory and under the default settings.

python -m tests.benchmarks.drills --help
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeVar

import click
import numpy as np

from dedrift.audit.history import MemoryHistory
from dedrift.baseline.finding import Finding
from dedrift.baseline.grant import Grant
from dedrift.baseline.reference import Reference
from dedrift.cli import common
from dedrift.config import Config
from dedrift.errors import did_you_mean
from dedrift.incidents.tracker import Tracker
from dedrift.progress import Progress, silent
from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.verdict.watch_anytime import AnytimeWatch
from tests.benchmarks.drill_agent import DRILLS, GOLDEN_CYCLES

_Job = TypeVar("_Job")
_Done = TypeVar("_Done")
STABLE_CYCLES, BROKEN_CYCLES = 720, 60
_DEALT, _DEALT_QUIET = 7, 20
# Files of sampled answers: what changed, the longest median delay, and whether a notice will do.
_SAMPLED = {
    "larger": ("A larger model", 2, False),
    "int4": ("4-bit weights", 2, False),
    "temperature": ("A higher temperature", 2, False),
    "int6": ("6-bit weights (a notice counts)", 6, True),
    "prompt": ("One word of the prompt (a notice counts)", 6, True),
}


def _watched(cycles: Iterable[Sequence[Record]]) -> Iterator[tuple[AnytimeWatch, Cycle]]:
    """Anytime mode, as it stands after each cycle that follows the golden ones."""
    config, history, feed = Config(), MemoryHistory(), iter(cycles)
    golden = tuple(history.add(records).id for records in islice(feed, GOLDEN_CYCLES))
    reference = Reference([Grant("set", golden)], history, ())
    tracker = Tracker("anytime", history, (), 1)
    watch = AnytimeWatch(config, reference, tracker, {"extractor": "", "embedder": ""})
    for cycle in map(history.add, feed):
        watch.advance(cycle)
        yield watch, cycle


class Page(NamedTuple):
    cycle: int  # 1 is the first cycle after the golden ones
    findings: tuple[Finding, ...]  # none for a notice


def first_page(cycles: Iterable[Sequence[Record]], notices: bool = False) -> Page | None:
    for number, (watch, cycle) in enumerate(_watched(cycles), 1):
        if not (notices or watch.tracker.incidents):
            continue  # looking for notices is a third of the work
        result = watch.result(cycle)
        findings = [finding for incident in result.incidents for finding in incident.findings]
        if findings or (notices and result.notices):
            return Page(number, tuple(findings))
    return None


def _answers(path: Path) -> dict[str, list[str]]:
    try:
        answers = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise click.ClickException(f"Cannot read the sampled answers in {path}: {error}.") from None
    lists = list(answers.values()) if isinstance(answers, dict) else []
    if not lists or not all(
        isinstance(texts, list) and len(texts) >= _DEALT and all(isinstance(t, str) for t in texts)
        for texts in lists
    ):
        raise click.ClickException(
            f"{path} must map each prompt to a list of at least {_DEALT} answers."
        )
    return dict(answers)


def dealt(folder: Path, name: str, seed: int) -> Iterator[list[Record]]:
    """The golden and quiet cycles from base.json, and then the changed answers, in random order."""
    rng, before = np.random.default_rng(seed), GOLDEN_CYCLES + _DEALT_QUIET
    base, changed = _answers(folder / "base.json"), _answers(folder / f"{name}.json")
    if base.keys() != changed.keys() or min(map(len, base.values())) < before * _DEALT:
        raise click.ClickException(
            f"{folder / 'base.json'} needs {before * _DEALT} answers to each prompt of {name}.json."
        )
    decks = []
    for prompt in base:
        old, new = (
            [t[i] for i in rng.permutation(len(t))] for t in (base[prompt], changed[prompt])
        )
        decks.append([*old[: before * _DEALT], *new])
    for number in range(min(map(len, decks)) // _DEALT):
        yield [
            {"cycle_id": f"c{number:05d}", "canary_id": f"q{canary:02d}", "output": {"text": text}}
            for canary, deck in enumerate(decks)
            for text in deck[number * _DEALT : (number + 1) * _DEALT]
        ]


class _Run(NamedTuple):
    name: str
    seed: int
    cycles: int | None
    folder: Path | None

    def page(self) -> Page | None:
        if self.folder and self.name in _SAMPLED:
            return first_page(dealt(self.folder, self.name, self.seed), _SAMPLED[self.name][2])
        drill = DRILLS[self.name]
        watched = self.cycles or (STABLE_CYCLES if drill.quiet is None else BROKEN_CYCLES)
        cycles = GOLDEN_CYCLES + (drill.quiet or 0) + watched
        return first_page(islice(drill.cycles(self.seed), cycles))


@dataclass(frozen=True)
class DrillResult:
    name: str
    happens: str
    quiet: int | None  # None for a stable agent
    bar: float
    pages: tuple[Page | None, ...]  # a run each

    @property
    def false_pages(self) -> int:
        last = math.inf if self.quiet is None else self.quiet
        return sum(page.cycle <= last for page in self.pages if page)

    @property
    def median_delay(self) -> float:
        """1 is the first changed cycle. A run that paged before it counts as never."""
        delays = (page.cycle - (self.quiet or 0) if page else 0 for page in self.pages)
        return median(delay if delay > 0 else math.inf for delay in delays)

    @property
    def met(self) -> bool:
        stable = self.quiet is None
        return (self.false_pages / len(self.pages) if stable else self.median_delay) <= self.bar

    def line(self) -> str:
        if self.quiet is None:
            measured, bar = f"{self.false_pages} of {len(self.pages)} paged", f"{self.bar:.0%}"
        else:
            measured = f"delay {self.median_delay:g}".replace("inf", "never")
            measured += f", {self.false_pages} early" if self.false_pages else ""
            bar = f"{self.bar:g}"
        verdict = "met" if self.met else "MISSED"
        return f"{self.name:<17}{self.happens:<46}{measured:<19}bar {bar:<4}{verdict}"

    def document(self) -> dict[str, Any]:
        caught = self.quiet is not None and self.median_delay < math.inf
        return {
            "name": self.name,
            "happens": self.happens,
            "quiet": self.quiet,
            "bar": self.bar,
            "met": self.met,
            "median_delay": self.median_delay if caught else None,
            "false_pages": self.false_pages,
            "runs": [
                page and {"cycle": page.cycle, "on": sorted({f.signature for f in page.findings})}
                for page in self.pages
            ],
        }


@contextmanager
def mapped(
    do: Callable[[_Job], _Done], work: Iterable[_Job], jobs: int
) -> Iterator[Iterator[_Done]]:
    """The results in order, from so many processes."""
    pool = ProcessPoolExecutor(jobs) if jobs > 1 else None
    try:
        yield pool.map(do, work) if pool else map(do, work)
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)


def run_drills(
    only: Sequence[str],
    runs: int,
    seed: int,
    *,
    cycles: int | None = None,
    folder: Path | None = None,
    jobs: int = 1,
    progress: Progress = silent,
) -> Iterator[DrillResult]:
    """Each drill's result as it is ready. Run `i` has the seed `seed + i`."""
    rows = {name: (d.happens, d.quiet, d.bar) for name, d in DRILLS.items()}
    rows |= {name: (happens, _DEALT_QUIET, bar) for name, (happens, bar, _) in _SAMPLED.items()}
    found = [name for name in _SAMPLED if folder and (folder / f"{name}.json").exists()]
    if folder and not found:
        raise click.ClickException(f"{folder} holds none of {'.json, '.join(_SAMPLED)}.json.")
    names = list(dict.fromkeys(only or chain(DRILLS, found)))
    for name in names:
        if name not in rows:
            raise click.ClickException(
                f"No drill is named {name!r}.{did_you_mean(name, list(rows))}"
            )
        if name in _SAMPLED and not folder:
            raise click.ClickException(
                f"The drill {name} needs sampled answers. Add --answers DIR."
            )
    work = [_Run(name, seed + run, cycles, folder) for name in names for run in range(runs)]
    with mapped(_Run.page, work, jobs) as pages:
        for done, name in enumerate(names):
            progress(done, len(names))
            yield DrillResult(name, *rows[name], tuple(islice(pages, runs)))


@click.command()
@click.option(
    "--runs", type=click.IntRange(1, 10_000), default=50, show_default=True, help="Agents a drill."
)
@click.option("--only", metavar="NAME", multiple=True, help="Run just this drill. Repeatable.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="The first run's seed."
)
@click.option(
    "--cycles",
    type=click.IntRange(1, 10_000),
    help="Cycles watched after the quiet ones (default: 60 if broken, 720 if stable).",
)
@click.option(
    "--answers",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also deal out a real model's answers: base.json, then larger, int4, temperature, int6 "
    "or prompt.json. Each maps a prompt to a list of answers.",
)
@click.option(
    "--jobs", type=click.IntRange(1, 61), default=1, show_default=True, help="Processes to use."
)
@common.json_option
def main(
    runs: int,
    only: tuple[str, ...],
    seed: int,
    cycles: int | None,
    folder: Path | None,
    jobs: int,
    as_json: bool,
) -> None:
    """Break a lifelike agent in the ways that real ones break, and time the first page.

    A broken agent's delay is the median over the runs, in cycles, where 1 is the first broken
    cycle. A stable agent should never page.
    """
    documents = []
    with common.progress_bar("Drilling", streaming=not as_json) as progress:
        for result in run_drills(
            only, runs, seed, cycles=cycles, folder=folder, jobs=jobs, progress=progress
        ):
            documents.append(result.document())
            if not as_json:
                common.say(result.line())
    if as_json:
        common.say_json({"seed": seed, "drills": documents})


if __name__ == "__main__":
    main()
