"""Measures the fixed check through the whole product: false alerts, detection and speed.

    python tests/benchmarks/fixed.py agent scenario regressions speed
    python tests/benchmarks/fixed.py real --data DIRECTORY

DIRECTORY holds the public data sets that docs/fixed.md credits.
"""

import argparse
import json
import tempfile
import time
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import numpy as np

from dedrift import Project
from dedrift.baseline.golden import Baseline
from dedrift.config import Config
from dedrift.engines.fixed import HISTORY_CYCLES, battery
from dedrift.signatures.extract import Extractor
from dedrift.study.agent import BREAKS, REGRESSIONS, simulate
from dedrift.study.results import Scenario
from dedrift.study.scenario import GOLDEN_CYCLES, RECORDS, scenario_cycles

SEED = 20_000
SPANS = {"1-5": slice(5), "6-30": slice(5, 30), "31-60": slice(30, 60)}
WOBBLES = [(0, 0), (0.1, 0), (0.25, 0), (0.1, 0.9), (0.25, 0.9)]
SUITE_WIDE = {"shorter": "output_chars", "errors": "had_error", "latency": "latency_ms"}
TOOLS = ["get_reservation_details", "get_user_details", "think", "search_direct_flight"]


@contextmanager
def project():
    with tempfile.TemporaryDirectory() as directory:
        created = Project(directory)
        created.init()
        yield created


def alerts(records, golden):
    """After each cycle that follows the baseline, whether the verdict is anything but ok."""
    with project() as replayed:
        replayed.log_records(records)
        replayed.set_baseline(first=golden)
        return [result.verdict != "ok" for result in replayed.replay("fixed")]


def print_false_alerts(name, runs):
    runs = np.array(runs)
    spans = ", ".join(f"checks {span} {runs[:, at].mean():.1%}" for span, at in SPANS.items())
    error = runs.mean(axis=1).std(ddof=1) / np.sqrt(len(runs))
    print(f"{name}: {spans}; all {runs.mean():.1%} (standard error {error:.1%})", flush=True)


def agent(options):
    histories = (simulate(63, seed=SEED + run, start=3600 * run) for run in range(options.runs))
    print_false_alerts("unchanged agent", [alerts(chain(*cycles), 3) for cycles in histories])


def scenario_records(world, rng):
    """The scenario's counts, dealt at random to three canaries a family."""
    for cycle, (successes, _) in enumerate(
        islice(scenario_cycles(world, 0, 1, rng), GOLDEN_CYCLES + 60)
    ):
        for family, counts in enumerate(successes[0].T):
            outcomes = rng.permuted(np.arange(RECORDS) < counts[:, None], axis=1)
            for call, (refusal, valid, schema_ok, failed) in enumerate(outcomes.T.tolist()):
                where = {"cycle_id": cycle, "canary_id": f"{family}-{call % 3}", "family": family}
                tool = {"name": "lookup", "args_schema_ok": schema_ok}
                answer = {"refusal": refusal, "format_valid": valid, "tool_calls": [tool]}
                yield where | ({"error": "failed"} if failed else answer)


def scenario(options):
    rng = np.random.default_rng(SEED)
    for sigma, phi in WOBBLES:
        world = Scenario(sigma=sigma, phi=phi)
        runs = [alerts(scenario_records(world, rng), GOLDEN_CYCLES) for _ in range(options.runs)]
        print_false_alerts(f"sigma {sigma}, phi {phi}", runs)


def lay_out(cycles):
    """The baseline of the first three cycles, and the tables of the rest."""
    frames = {records[0]["cycle_id"]: Extractor().frame(records) for records in cycles}
    baseline = Baseline.of(dict(islice(frames.items(), 3)))
    return baseline, [baseline.table(name, frame) for name, frame in frames.items()][3:]


def regressions(options):
    """The battery alone, since each quiet history serves every regression."""
    found = {name: [] for name in REGRESSIONS if name in BREAKS or name in SUITE_WIDE}
    for run in range(options.runs):
        baseline, quiet = lay_out(simulate(30, seed=SEED + run, start=3600 * run))
        for name, hits in found.items():
            tables, start = list(quiet), 3600 * (run + 30)
            hits.append([])
            for records in simulate(
                1 if name in BREAKS else 3,
                change_cycle=1,
                regressions=[name],
                seed=run,
                start=start,
            ):
                tables.append(baseline.table("changed", Extractor().frame(records)))
                findings = battery(baseline.golden, tables[:-1], tables[-1:], Config()).findings
                named = {each.canary if name in BREAKS else each.signature for each in findings}
                hits[-1].append((BREAKS[name][0] if name in BREAKS else SUITE_WIDE[name]) in named)
    for name, hits in found.items():
        first, ever = sum(hit[0] for hit in hits), sum(map(any, hits))
        print(f"{name}: {first} of {len(hits)} in the first cycle, {ever} within {len(hits[0])}")


def speed(_options):
    for canaries, repetitions in (18, 7), (200, 7), (1500, 1), (18, 100):
        size = {"canaries": canaries, "repetitions": repetitions}
        cycles = HISTORY_CYCLES + 5
        baseline, (*recent, quiet, changed) = lay_out(
            simulate(cycles, **size, change_cycle=cycles, regressions=REGRESSIONS, start=0)
        )
        golden, times = baseline.golden, []
        for current in quiet, quiet, changed:
            began = time.process_time()
            battery(golden, recent, [current], Config())
            times.append(1000 * (time.process_time() - began))
        print(
            f"{canaries} x {repetitions}: first {times[0]:.0f} ms, again {times[1]:.0f} ms,"
            f" with every regression {times[2]:.0f} ms"
        )


def real(options):
    columns = {
        "cycle_id": "run_id", "canary_id": "test_id", "family": "category", "ts": "timestamp",
        "input": "prompt", "output": "response", "tokens_out": "tokens_output",
        "metrics.score": "score",
    }  # fmt: skip
    verdicts = []
    for path in sorted((options.data / "endpoints").glob("*.jsonl")):
        with project() as endpoint:
            endpoint.log(path, map=columns)
            endpoint.set_baseline(first=3)
            verdicts += [result.verdict != "ok" for result in endpoint.replay("fixed")]
    print(f"endpoints: {sum(verdicts)} of {len(verdicts)} checks are not ok")

    tasks = json.loads((options.data / "tau-bench" / "gpt-4o-airline.json").read_text())
    for tool in None, *TOOLS:
        with project() as trials:
            trials.log_records(trial_record(task, str(task["trial"]), None) for task in tasks)
            trials.log_records(trial_record(task, f"x{task['trial']}", tool) for task in tasks)
            results = [trials.compare(sorted(set("0123") - {n}), f"x{n}") for n in "0123"]
        hits = [
            any(tool is None or f.signature == f"tool:{tool}" for f in r.findings) for r in results
        ]
        print(f"tau-bench without {tool or 'a change'}: {sum(hits)} of 4 trials drift")


def trial_record(task, cycle, without):
    messages = [
        message
        for message in task["traj"]
        if without is None
        or without not in [call["function"]["name"] for call in message.get("tool_calls") or []]
    ]
    return {
        "cycle_id": cycle,
        "canary_id": task["task_id"],
        "messages": messages,
        "passed": task["reward"],
    }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (agent, scenario, regressions, speed, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--data", type=Path, default=Path())
    arguments = parser.parse_args()
    for chosen in arguments.parts:
        parts[chosen](arguments)
