"""Switches each paging rule off in turn, on a seeded agent of the kind that the rule exists for.

    python tests/benchmarks/rules.py [--runs N] [RULE...]

Each figure is a mean over the runs, which are the same with the rule and without it.
"""

import argparse
import json
import tempfile
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np

from dedrift import Project
from dedrift.baseline.table import Golden, Layout, Table
from dedrift.config import AnytimeSettings, MaterialitySettings
from dedrift.engines.anytime import Monitor

GOLDEN, CANARIES, REPETITIONS = 3, 18, 7
CANARY = np.arange(CANARIES)
FALSE_PAGES, EXTRA, DELAY = "false pages", "extra findings", "cycles to the page"


def watch(rng, signature, path, repetitions=REPETITIONS):
    """What stands after each cycle. `path` has each cycle's level, or one for each canary."""
    names = tuple(f"k{n}" for n in CANARY)
    layout = Layout(names, tuple("abcdef"), CANARY // 3, (signature,))
    canary, tables = CANARY.repeat(repetitions), []
    for number, level in enumerate(path):
        mean = np.broadcast_to(level, CANARIES)[canary]
        is_rate = mean.max() <= 1
        values = rng.binomial(1, mean) if is_rate else rng.lognormal(np.log(mean), 0.3)
        tables.append(Table(f"c{number}", canary, 1.0 * values[:, None]))
    golden = Golden(layout, tuple(tables[:GOLDEN]))
    monitor = Monitor(golden, AnytimeSettings(), MaterialitySettings(), 0)
    found = [monitor.step(table).findings for table in tables[GOLDEN:]]
    return [set()] * GOLDEN + [{(f.family, f.canary, f.direction) for f in each} for each in found]


def pages(standing):
    return sum(bool(now and not before) for before, now in pairwise(standing))


def delay(standing):
    """A miss counts as one cycle more than were watched."""
    return next((n for n, found in enumerate(standing, 1) if found), len(standing) + 1)


def small_change(rng):
    """The pass rate slips from 99.9% to 99%"""
    return pages(watch(rng, "passed", [0.999] * 60 + [0.99] * 90))


def wobbling(rng):
    """Length wobbles by 20% a cycle"""
    return pages(watch(rng, "output_chars", rng.lognormal(6, 0.2, 150)))


def blips(rng):
    """A canary fails for one cycle in 25"""
    path = [np.where((n // 25 == CANARY) & (n % 25 == 24), 0, 0.99) for n in range(150)]
    return pages(watch(rng, "passed", path))


def outage(rng):
    """Every call fails"""
    return delay(watch(rng, "had_error", [0.01] * 30 + [1] * 10)[30:])


def early_death(rng):
    """A canary asked twice a cycle dies after the baseline"""
    path = [np.where(CANARY, 0.95, 1)] * GOLDEN + [np.where(CANARY, 0.95, 0)] * 60
    return delay(watch(rng, "passed", path, repetitions=2)[GOLDEN:])


def repair(rng):
    """The pass rate sags too early to be found, and comes back"""
    standing = watch(rng, "passed", [0.9] * GOLDEN + [0.83] * 60 + [0.9] * 60)
    return pages([any(finding[-1] == "up" for finding in found) for found in standing])


def suite_loss(rng):
    """The suite's pass rate falls from 95% to 80%"""
    return len(set().union(*watch(rng, "passed", [0.95] * 60 + [0.8] * 60))) - 1


def two_backends(rng):
    """A wordier backend serves runs of cycles"""
    words = ["".join(rng.choice(list("aeiklmnost"), 6)) for _ in range(600)]
    answers, wordy, records = rng.choice(words, (8, 44)), False, []
    for number in range(60):
        wordy = number >= GOLDEN and wordy != (rng.random() < 0.15)
        for canary in np.arange(8).repeat(5).tolist():
            said = [*answers[canary, : 30 + 3 * wordy], *rng.choice(words, 4)]
            where = {"cycle_id": f"c{number:02}", "canary_id": f"k{canary}"}
            records.append(where | {"ts": 1.78e9 + 3600 * number, "output": " ".join(said) + "."})
    with tempfile.TemporaryDirectory() as directory:
        project, log = Project(directory), Path(directory, "log.jsonl")
        log.write_text("\n".join(map(json.dumps, records)))
        project.log(log)
        project.set_baseline(first=GOLDEN)
        return pages([(), *(result.findings for result in project.replay("anytime"))])


def daily_season(rng):
    """Latency swings 2.8-fold each day"""
    hours = rng.integers(24) + np.arange(150)
    return pages(watch(rng, "latency_ms", 900 * 2.8 ** (np.sin(hours * np.pi / 12) / 2)))


def never(windows, *_):
    return np.zeros(len(windows), bool)


def always(*arguments):
    return ~never(arguments[-1])


RULES = {  # where it is looked up, what stands in for it, its agent, and what that counts
    "are_material": ("rules.Rules.are_material", always, small_change, FALSE_PAGES),
    "beat_wobble": ("rules.Rules.beat_wobble", always, wobbling, FALSE_PAGES),
    "has_lasted": ("rules.has_lasted", always, blips, FALSE_PAGES),
    "is_grave": ("rules.is_grave", never, outage, DELAY),
    "has_died": ("pages.has_died", never, early_death, DELAY),
    "is_a_return": ("rules.is_a_return", never, repair, FALSE_PAGES),
    "is_already_told": ("rules.is_already_told", never, suite_loss, EXTRA),
    "comes_with_length": ("rules.comes_with_length", never, two_backends, FALSE_PAGES),
    "season": ("season.Season.take_off", lambda *_: 0.0, daily_season, FALSE_PAGES),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", metavar="RULE", help=", ".join(RULES))
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    if unknown := set(options.rules) - set(RULES):
        parser.error(f"no such rule: {', '.join(sorted(unknown))}")

    def mean(agent):
        return np.mean([agent(np.random.default_rng(seed)) for seed in range(options.runs)])

    print("| Rule | Agent | Measure | With | Without |\n" + "| --- " * 5 + "|")
    for name in options.rules or RULES:
        target, off, agent, measure = RULES[name]
        with patch(f"dedrift.engines.anytime.{target}", off):
            without = mean(agent)
        figures = f"{mean(agent):.2f} | {without:.2f}"
        print(f"| `{name}` | {agent.__doc__} | {measure} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
