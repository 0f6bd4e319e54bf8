"""Times whole commands on generated histories, beside a peer executable that is given by path.

    python -m tests.benchmarks.commands peer --peer /path/to/other/bin/dedrift
    python -m tests.benchmarks.commands growth
    python -m tests.benchmarks.commands others

Each figure is the wall time, the CPU time with that of any helper, and the peak memory of one
command, start-up included. Linux and macOS only.
"""

import argparse
import json
import math
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from random import Random

OURS = [str(Path(sys.executable).with_name("dedrift"))]
PEER_FAMILIES = [
    "happy_path",
    "edge_case",
    "tool_heavy",
    "refusal_boundary",
    "adversarial",
    "long_context",
]
CPU_LIMIT = 240
PATIENCE = 32  # times our own time, after which the peer's first anytime check is stopped
ANYTIME = ("check", "--inference", "anytime")
UPKEEP = (
    ("prune --older-than 1d", "p.prune('1d')"),
    ("forget nedelo-gizu", "p.forget('nedelo gizu')"),
)


@dataclass
class Cost:
    seconds: float
    cpu: float
    mib: float
    finished: bool = True

    def __str__(self):
        over = "" if self.finished else "over "
        return f"{over}{self.seconds:.2f} s, {self.cpu:.2f} s CPU, {self.mib:.0f} MiB"


def middle(costs):
    return sorted(costs, key=lambda cost: cost.cpu)[len(costs) // 2]


def measure(command, directory, most=CPU_LIMIT, environment=None):
    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (most, most))

    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=directory,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            preexec_fn=limit,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode == 1:
            errors.seek(0)
            raise SystemExit(f"{command} failed: {errors.read().decode()[-500:]}")
    mib = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, mib, process.returncode >= 0)


def _lifelike(cycles, canaries, repetitions):
    """Longer answers, of which no two are alike."""
    from tests.benchmarks.drill_agent import DrillAgent, records_of

    agent = DrillAgent(99, repetitions)
    agent.start = 1.75e9
    for number in range(cycles):
        records = records_of(agent.draft(number, canaries - 18))
        yield [record | {"repetition": row % repetitions + 1} for row, record in enumerate(records)]


def _at_length(record, rng):
    """About 1.5 KB, in sentences and paragraphs."""
    words = record["output"]["text"].split()
    sentences = [" ".join(rng.sample(words, 14)).capitalize() + "." for _ in range(18)]
    return "\n\n".join(" ".join(sentences[n : n + 3]) for n in range(0, 18, 3))


def _as_json(record, rng):
    number = int(record["canary_id"][1:])
    order = {
        "id": f"order-{rng.randrange(10**6)}",
        "total": 10.5 * number,
        "customer": {"name": f"Customer {number}", "new": number % 2 == 0},
        "items": [{"sku": f"A{number}-{n}", "count": n + 1, "price": 3.5 * n} for n in range(3)],
        "note": record["output"]["text"][:120],
        "confidence": round(rng.random(), 2),
    }
    return json.dumps(order)


REWORDED = {"wordy": _at_length, "json": _as_json}


def _write(directory, cycles, canaries, repetitions, extra, agent):
    from dedrift.study.agent import simulate
    from dedrift.times import iso

    rng, families = Random(0), {}
    size = {"canaries": canaries, "repetitions": repetitions}
    if agent == "simulated":
        every = simulate(cycles + extra, **size, seed=99, start=1.75e9)
    else:
        every = _lifelike(cycles + extra, **size)
    for number, records in enumerate(every):
        name = "history.jsonl" if number < cycles else f"next{number - cycles}.jsonl"
        with (directory / name).open("a") as file:
            for record in records:
                family = families.setdefault(record["family"], PEER_FAMILIES[len(families) % 6])
                tools = record.get("tool_calls", [])
                if agent in REWORDED:
                    record["output"] = {"text": REWORDED[agent](record, rng)}
                row = {  # the spelling that both programs read
                    "id": str(uuid.UUID(int=rng.getrandbits(128))),
                    "ts": iso(record["ts"]),
                    "source": "canary",
                    **{key: record[key] for key in ("canary_id", "cycle_id", "repetition")},
                    "input": {**record["input"], "metadata": {"family": family}},
                    "output": {"text": "", "structured": None, **record.get("output", {})},
                    "tool_calls": [
                        {"name": call["name"], "args_schema_ok": True, "order": order}
                        for order, call in enumerate(tools, 1)
                    ],
                    "errors": record.get("errors", []),
                    **{
                        key: int(record.get(key, 0))
                        for key in ("steps", "retries", "latency_ms", "tokens_in", "tokens_out")
                    },
                    "config": {
                        "model": record.get("model", "model"),
                        "prompt_hash": "sha256:unset",
                        "tool_schema_hash": "sha256:unset",
                        "agent_version": "0",
                    },
                }
                file.write(json.dumps(row, separators=(",", ":")) + "\n")


def history(root, cycles, canaries=18, repetitions=7, extra=1, agent="simulated"):
    """A folder with history.jsonl and next0.jsonl. A child writes it, so this stays small."""
    directory = Path(tempfile.mkdtemp(dir=root))
    arguments = directory, cycles, canaries, repetitions, extra, agent
    writer = get_context("spawn").Process(target=_write, args=arguments)
    writer.start()
    writer.join()
    return directory


def routine(program, data, *log_options, most=CPU_LIMIT):
    """The life of a project, from its import to its report."""
    project = Path(tempfile.mkdtemp(dir=data))

    # The peer's package has our name, so it must not find ours.
    hidden = () if program is OURS else ("PYTHONPATH",)
    environment = {name: value for name, value in os.environ.items() if name not in hidden}

    def run(*arguments, most=CPU_LIMIT):
        return measure([*program, *arguments], project, most, environment)

    run("init")
    costs = {
        "log": run("log", data / "history.jsonl", *log_options),
        "baseline set": run("baseline", "set", "--first", 3),
    }
    stored = sum(path.stat().st_size for path in (project / ".dedrift").rglob("*"))
    costs["check, fixed"] = run("check")
    costs["report"] = run("report", "--out", "report.md")  # before any anytime check
    costs["check, anytime, first call"] = first = run(*ANYTIME, most=most)
    if first.finished:
        run("log", data / "next0.jsonl", *log_options)
        costs["check, anytime, one new cycle"] = run(*ANYTIME)
    costs["--help"] = run("--help")
    return costs, stored / (data / "history.jsonl").stat().st_size, project


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def against_peer(root, options):
    """Ours is the middle of three lives, and the peer's its only one."""
    row("Agent", "Canaries x cycles", "Command", "Ours", "Peer", "Times faster", "By CPU")
    for agent, size in product(options.agents, options.sizes):
        canaries, cycles = map(int, size.split("x"))
        data = history(root, cycles, canaries, agent=agent)
        lives = [routine(OURS, data) for _ in range(3)]
        ours = {name: middle([costs[name] for costs, _, _ in lives]) for name in lives[0][0]}
        most = math.ceil(PATIENCE * ours["check, anytime, first call"].cpu)
        theirs, their_store, _ = routine([options.peer], data, "--finalize-cycles", most=most)
        for name, cost in ours.items():
            peer = theirs.get(name)
            ratios = (peer.seconds / cost.seconds, peer.cpu / cost.cpu) if peer else ()
            row(agent, size, name, cost, peer or "not reached", *(f"{r:.1f}" for r in ratios))
        row(agent, size, "store / input", f"{lives[0][1]:.2f}", f"{their_store:.2f}")
        shutil.rmtree(data)


def growth(root, options):
    """Routine checks take turns between the two sizes, so that both meet the same machine."""
    rounds, sizes = 7, (100, 8760)
    folders = [history(root, cycles, extra=1 + rounds) for cycles in sizes]
    lives = [routine(OURS, data) for data in folders]
    row("Command", *(f"{cycles} cycles" for cycles in sizes))
    for name in ("log", "check, anytime, first call", "report"):
        row(name, *(costs[name] for costs, _, _ in lives))
    samples = defaultdict(list)
    for number in range(1, 1 + rounds):
        for size, data, (_, _, project) in zip(sizes, folders, lives, strict=True):
            for command in (("log", data / f"next{number}.jsonl"), ("check",), ANYTIME):
                samples[command[-1] if command[0] == "check" else "log", size].append(
                    measure([*OURS, *command], project)
                )
    for name in ("log", "check", "anytime"):
        row(f"{name}, one new cycle", *(middle(samples[name, size]) for size in sizes))


def write_traces(path, runs):
    """OTLP, with one model call a run."""

    def said(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    rng, spans = Random(0), []
    words = ["".join(rng.choices("aeiklmnost", k=6)) for _ in range(500)]
    for run in range(runs):
        asked = " ".join(Random(rng.randrange(runs // 4)).choices(words, k=8))
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": said("user", f"{asked}?"),
            "gen_ai.output.messages": said("assistant", f"It arrives in {run % 9} days."),
        }
        spans.append(
            {
                "traceId": f"{run:032x}",
                "spanId": f"{run:016x}",
                "name": "chat",
                "startTimeUnixNano": str((1_750_000_000 + run) * 10**9),
                "endTimeUnixNano": str((1_750_000_001 + run) * 10**9),
                "attributes": [
                    {"key": key, "value": {"stringValue": value}}
                    for key, value in attributes.items()
                ],
            }
        )
    path.write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}))


def monitored(root, canaries):
    """A project whose agent answers at once, a few slots after its baseline."""
    project = Path(tempfile.mkdtemp(dir=root))
    measure([*OURS, "init"], project)
    suite = [{"id": f"q{n}", "family": f"f{n % 6}", "input": f"Say {n}"} for n in range(canaries)]
    (project / "canaries.yaml").write_text(json.dumps({"canaries": suite}))
    (project / "echo.py").write_text("def ask(question):\n    return question['text']\n")
    (project / "dedrift.toml").write_text("[agent]\ncallable = 'echo:ask'\n")
    for _ in range(5):
        measure([*OURS, "monitor"], project)
    return project


def others(root, options):
    """Each feature as a command, and where it has one as a call in a fresh Python."""

    def both(size, directory, command, call=None, copy=None):
        arguments = command.split()
        program = [sys.executable, "-c", f"import dedrift; p = dedrift.Project(); {call}"]
        cost = measure([*OURS, *arguments], directory)
        in_python = measure(program, copy or directory) if call else ""
        row(" ".join(arguments[:5]), size, cost, in_python)

    row("Command", "Size", "From the shell", "From Python")
    for scale in (1, 10):
        cycles, canaries, runs = 72 * scale, 1500 * scale, 2000 * scale
        data = history(root, cycles, agent="lifelike")
        project = routine(OURS, data)[2]
        timed = partial(both, f"{cycles} cycles", project)
        call = "dedrift.Project('b').log('../history.jsonl')"
        timed("log ../history.jsonl --project a", call)
        timed("log ../history.jsonl", "p.log('../history.jsonl')")  # nothing is new
        timed("check --inference anytime", "p.check('anytime')")
        timed("replay --inference fixed", "list(p.replay('fixed'))")
        timed("replay --inference anytime", "list(p.replay('anytime'))")
        timed("report --since 365d --out report.html", "p.report(since='365d', format='html')")
        timed("signatures --by canary --json", "p.signatures('canary')")
        timed("export", "sum(1 for _ in p.export())")
        timed("backup a.db", "p.backup('b.db')")
        timed("restore a.db", "p.restore('b.db')")
        timed("suite audit", "p.audit_suite()")
        timed("release v2", "p.release('v3')")
        for command, call in UPKEEP:
            copies = (shutil.copytree(project, data / f"{command[:5]}{n}") for n in range(2))
            both(f"{cycles} cycles", next(copies), command, call, next(copies))
        (project / "dedrift.toml").write_text("[signatures]\nrefusal_patterns = ['off limits']\n")
        row("check, new refusal pattern", f"{cycles} cycles", measure([*OURS, *ANYTIME], project))
        if scale == 1:
            for number in range(100):
                shutil.copytree(project / ".dedrift", data / f"copy{number}" / ".dedrift")
            for count in (10, 100):
                names = " ".join(f"copy{number}" for number in range(count))
                row("status", f"{count} projects", measure([*OURS, "status", *names.split()], data))
        wide = history(root, 2, canaries, 1)
        measure([*OURS, "log", "history.jsonl"], wide)
        both(f"{canaries} canaries", wide, "compare c0001 c0002", "p.compare('c0001', 'c0002')")
        write_traces(data / "traces.json", runs)
        both(f"{runs} traces", data, "suite from traces.json --out drafted.yaml")
        call = "dedrift.Project('d').log('traces.json', cycle='one')"
        both(f"{runs} traces", data, "log traces.json --cycle one --project c", call)
        watched, call = monitored(root, 18 * scale), "p.monitor(repetitions=2)"
        both(f"{18 * scale} canaries", watched, "monitor --repetitions 2", call)
        both(f"{18 * scale} canaries", watched, "canary try", "p.try_canaries()")
        if options.onnx:
            data = history(root, scale)
            (data / "dedrift.toml").write_text(f"[embeddings]\nmodel = '{options.onnx}'\n")
            both(f"{scale} cycles, ONNX", data, "log history.jsonl")
    both("500 canaries", monitored(root, 500), "monitor --repetitions 5")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {"peer": against_peer, "growth": growth, "others": others}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--peer", help="the other program's executable")
    parser.add_argument("--sizes", nargs="+", default=["18x300", "18x720"])
    agents = ["simulated", "lifelike", *REWORDED]
    parser.add_argument("--agents", nargs="+", choices=agents, default=agents)
    parser.add_argument("--onnx", metavar="MODEL", help="also time this sentence model")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
    with tempfile.TemporaryDirectory() as root, suppress(KeyboardInterrupt):
        parts[options.part](Path(root), options)


if __name__ == "__main__":
    main()
