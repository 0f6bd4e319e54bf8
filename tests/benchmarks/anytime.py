"""Measures anytime mode through the whole product.

    python tests/benchmarks/anytime.py regressions daily agent
    python tests/benchmarks/anytime.py endpoints --data DIRECTORY

DIRECTORY holds the public data sets that docs/study.md credits.
"""

import argparse
import json
import tempfile
from collections import Counter
from itertools import chain
from pathlib import Path
from random import Random

from dedrift import Project
from dedrift.study.agent import BREAKS, simulate

SEED = 30_000
SUITE_WIDE = {"shorter": "output_chars", "errors": "had_error", "latency": "latency_ms"}


def replayed(cycles):
    """The findings after each cycle, the first three being golden."""
    with tempfile.TemporaryDirectory() as directory:
        project = Project(directory)
        project.log_records(chain(*cycles))
        project.set_baseline(first=3)
        return [(), (), (), *(result.findings for result in project.replay("anytime"))]


def delay(findings, wanted=lambda finding: True):
    return next((n for n, found in enumerate(findings, 1) if any(map(wanted, found))), None)


def tally(delays):
    counts = sorted(Counter(delays).items(), key=lambda pair: pair[0] or 1e9)
    return ", ".join(f"{runs} in {cycles}" if cycles else f"{runs} not" for cycles, runs in counts)


def agent(options):
    histories = (simulate(1003, seed=SEED + run, start=3600 * run) for run in range(options.runs))
    for run, cycles in enumerate(histories):
        print(f"unchanged agent {run}: first alert at {delay(replayed(cycles))}", flush=True)


def regressions(options):
    for name in (*BREAKS, *SUITE_WIDE):

        def wanted(found, name=name):
            if name in BREAKS:
                return found.canary == BREAKS[name][0]
            return found.signature == SUITE_WIDE[name]

        delays = []
        for run in range(options.runs):
            plan = {"change_cycle": 31, "regressions": [name], "start": 3600 * 7 * run}
            cycles = simulate(33 if name in BREAKS else 42, seed=SEED + run, **plan)
            delays.append(delay(replayed(cycles)[30:], wanted))
        print(f"{name}: {tally(delays)}", flush=True)


def daily(options):
    """13 canaries answer once a day. One passes for 80 days and then fails; others are flaky."""

    def answer(rng, day, canary):
        passed = rng.random() < 1 - 0.02 * canary if canary else day < 80
        return {
            "cycle_id": day,
            "canary_id": canary,
            "family": canary % 4,
            "ts": 86400 * day,
            "output": "The answer is here. " * rng.randint(3, 6),
            "passed": passed,
            "latency_ms": rng.lognormvariate(7, 0.3),
        }

    delays = []
    for run in range(options.runs):
        rng = Random(SEED + run)
        findings = replayed([answer(rng, day, n) for n in range(13)] for day in range(92))
        assert not any(findings[:80])
        delays.append(delay(findings[80:], lambda found: found.canary == "0"))
    print(f"one broken canary of 13: {tally(delays)}")


def endpoint_runs(path):
    """The log's runs, without the model's name, and numbered so that they can be spliced."""
    runs = {}
    for row in map(json.loads, path.read_text().splitlines()):
        runs.setdefault(row["run_id"], []).append(row)
    return [
        [
            {
                "cycle_id": number,
                "ts": 86400 * number,
                "canary_id": row["test_id"],
                "family": row["category"],
                "input": row["prompt"],
                "output": row["response"],
                "error": row["error"],
                "latency_ms": row["latency_ms"],
                "metrics": {"score": row["score"]},
            }
            for row in rows
        ]
        for number, (_, rows) in enumerate(sorted(runs.items()))
    ]


def endpoints(options):
    logs = {p.stem: endpoint_runs(p) for p in sorted(options.data.glob("endpoints/*.jsonl"))}
    for name, first in logs.items():
        spliced = [replayed(first[:12] + later[12:]) for later in logs.values()]
        assert not any(any(findings[:12]) for findings in spliced)
        print(f"{name}, then each in turn:", [delay(f[12:]) for f in spliced], flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (agent, regressions, daily, endpoints)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)
