"""Measures the fixed check through the whole product: false alerts, detection and speed.

    python -m tests.benchmarks.fixed agent scenario drills regressions gate speed
    python -m tests.benchmarks.fixed real pairs --data DIRECTORY

DIRECTORY holds the public data sets that docs/fixed.md credits.
"""

import argparse
import gzip
import json
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from dedrift import Project
from dedrift.audit.history import MemoryHistory
from dedrift.baseline.golden import Baseline
from dedrift.baseline.grant import Grant
from dedrift.baseline.reference import Reference
from dedrift.config import Config
from dedrift.engines.fixed import HISTORY_CYCLES, battery, changed_facts
from dedrift.incidents.tracker import Tracker
from dedrift.signatures.extract import Extractor
from dedrift.study.agent import BREAKS, REGRESSIONS, simulate
from dedrift.study.results import Scenario
from dedrift.study.scenario import GOLDEN_CYCLES, RECORDS, scenario_cycles
from dedrift.verdict.watch_fixed import FixedWatch
from tests.benchmarks.drill_agent import DRILLS, DrillAgent, records_of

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
    histories = (
        simulate(63, seed=options.seed + run, start=3600 * run) for run in range(options.runs)
    )
    print_false_alerts("unchanged agent", [alerts(chain(*cycles), 3) for cycles in histories])


def drills(options):
    """The stable agents of the drills, and how soon the broken ones are found."""
    for drill in DRILLS.values():
        if options.only and drill.name not in options.only:
            continue
        stable = drill.quiet is None
        watched = options.cycles if stable else drill.quiet + 3
        runs = []
        for run in range(options.runs):
            history = MemoryHistory()
            cycles = list(map(history.add, islice(drill.cycles(options.seed + run), 3 + watched)))
            reference = Reference([Grant("set", tuple(c.id for c in cycles[:3]))], history, ())
            watch = FixedWatch(Config(), reference, Tracker("fixed", history, (), 1))
            runs.append([])
            for cycle in cycles[3 if stable else -3 :]:
                watch.advance(cycle)
                runs[-1].append(watch.result(cycle).verdict == "drift")
        if stable:
            print_false_alerts(drill.name, runs)
        else:
            first, ever = sum(run[0] for run in runs), sum(map(any, runs))
            print(f"{drill.name}: {first} of {len(runs)} at once, {ever} within 3", flush=True)


def new_tone(agent, draft):
    for words in draft.words:
        words[:3] = "Hey", "there,", "friend!"
        words[20::3] = ["totally"] * len(words[20::3])
        words[-2:] = "Cheers!", "🙂"


def always_wrong(agent, draft, canary=None):
    wrong = agent.other_words(20)
    for row in agent.rows_of(agent.steady if canary is None else canary):
        draft.passed[row], draft.words[row] = False, wrong


def four_of_seven(agent, draft):
    draft.passed[agent.rows_of(agent.steady)] = np.arange(7) >= 4


def unchanged(agent, draft):
    pass


# What the golden cycles and the candidate have, and the canaries that the candidate adds.
PULL_REQUESTS = {
    "unchanged": (unchanged, unchanged, 0),
    "a new tone": (unchanged, new_tone, 0),
    "a repaired canary": (always_wrong, unchanged, 0),
    "a steady canary wrong 4 times in 7": (unchanged, four_of_seven, 0),
    "a new canary that always fails": (unchanged, partial(always_wrong, canary=18), 1),
}


def gate(options):
    """`compare` of one candidate with three golden cycles."""
    for name, (before, after, added) in PULL_REQUESTS.items():
        if options.only and name not in options.only:
            continue
        failed = dict.fromkeys(["any", "regression"], 0)
        for run in range(options.runs):
            agent = DrillAgent(options.seed + run)
            drafts = [agent.draft(number, added * (number == 3)) for number in range(4)]
            for draft in drafts:
                (after if draft.number == 3 else before)(agent, draft)
            with project() as repository:
                repository.log_records(chain(*map(records_of, drafts)))
                repository.set_baseline(first=3)
                for setting in failed:
                    result = repository.compare("baseline", "c00003", fail_on=setting)
                    failed[setting] += result.verdict != "ok"
        print(f"{name}: of {options.runs} runs, these fail: {failed}", flush=True)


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
    rng = np.random.default_rng(options.seed)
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
    """The tests alone, since each quiet history serves every regression."""
    found = {name: [] for name in REGRESSIONS if name in BREAKS or name in SUITE_WIDE}
    for run in range(options.runs):
        baseline, quiet = lay_out(simulate(30, seed=options.seed + run, start=3600 * run))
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
                findings += tuple(changed_facts(baseline.golden, tables[-1:], Config()))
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


def pairs(options):
    """`compare` with one answer a side: two versions of a model, and two runs of one endpoint."""

    def differ(before, after):
        with project() as compared:
            sides = {"a": before, "b": after}.items()
            compared.log_records(row | {"cycle_id": side} for side, rows in sides for row in rows)
            return compared.compare("a", "b").verdict == "drift"

    rng = np.random.default_rng(options.seed)
    with gzip.open(options.data / "arena" / "arena.jsonl.gz") as file:
        answers = [json.loads(line)["answers"] for line in file]
    found = 0
    for _ in range(options.runs):
        asked = rng.choice(len(answers), 100, replace=False).tolist()
        found += differ(
            *([{"canary_id": n, "output": answers[n][m]} for n in asked] for m in answers[0])
        )
    print(f"two versions, on 100 questions: {found} of {options.runs} differ")
    verdicts = []
    for path in sorted((options.data / "endpoints").glob("*.jsonl")):
        runs = {}
        for row in map(json.loads, path.read_text().splitlines()):
            fields = {"output": row["response"], "error": row["error"], "family": row["category"]}
            runs.setdefault(row["run_id"], []).append({"canary_id": row["test_id"], **fields})
        for _ in range(options.runs // 2):
            verdicts.append(differ(*(runs[name] for name in rng.choice(sorted(runs), 2, False))))
    print(f"two runs of one endpoint: {sum(verdicts)} of {len(verdicts)} differ")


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
    parts = {
        part.__name__: part
        for part in (agent, drills, gate, scenario, regressions, speed, real, pairs)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--cycles", type=int, default=60)
    parser.add_argument("--only", action="append", help="a drill or a pull request, by name")
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--data", type=Path, default=Path())
    arguments = parser.parse_args()
    for chosen in arguments.parts:
        parts[chosen](arguments)
