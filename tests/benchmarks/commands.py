"""Times whole commands on generated histories, beside a peer executable that is given by path.

    python tests/benchmarks/commands.py peer --peer /path/to/other/bin/dedrift [--agent lifelike]
    python tests/benchmarks/commands.py growth
    python tests/benchmarks/commands.py others

Each figure is the CPU time and peak memory of one process, start-up included. Linux and macOS only.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import uuid
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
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
ANYTIME = ("check", "--inference", "anytime")


@dataclass
class Cost:
    seconds: float
    mib: float
    finished: bool = True

    def __str__(self):
        return f"{'' if self.finished else 'over '}{self.seconds:.2f} s, {self.mib:.0f} MiB"


def measure(command, directory):
    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_LIMIT, CPU_LIMIT))

    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=directory,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            preexec_fn=limit,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode == 1:
            errors.seek(0)
            raise SystemExit(f"{command} failed: {errors.read().decode()[-500:]}")
    mib = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    return Cost(usage.ru_utime + usage.ru_stime, mib, process.returncode >= 0)


def _lifelike(cycles, canaries, repetitions):
    """Longer answers, of which no two are alike."""
    from dedrift.study.drill_agent import DrillAgent, records_of

    agent = DrillAgent(99, repetitions)
    agent.start = 1.75e9
    for number in range(cycles):
        records = records_of(agent.draft(number, canaries - 18))
        yield [record | {"repetition": row % repetitions + 1} for row, record in enumerate(records)]


def _write(directory, cycles, canaries, repetitions, extra, agent):
    from dedrift.study.agent import simulate
    from dedrift.times import iso

    rng, families = Random(0), {}
    size = {"canaries": canaries, "repetitions": repetitions}
    if agent == "lifelike":
        every = _lifelike(cycles + extra, **size)
    else:
        every = simulate(cycles + extra, **size, seed=99, start=1.75e9)
    for number, records in enumerate(every):
        name = "history.jsonl" if number < cycles else f"next{number - cycles}.jsonl"
        with (directory / name).open("a") as file:
            for record in records:
                family = families.setdefault(record["family"], PEER_FAMILIES[len(families) % 6])
                tools = record.get("tool_calls", [])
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


def routine(program, data, *log_options):
    """The life of a project, from its import to its report."""
    project = Path(tempfile.mkdtemp(dir=data))

    def run(*arguments):
        return measure([*program, *arguments], project)

    run("init")
    costs = {
        "log": run("log", data / "history.jsonl", *log_options),
        "baseline set": run("baseline", "set", "--first", 3),
    }
    stored = sum(path.stat().st_size for path in (project / ".dedrift").rglob("*"))
    costs["check, fixed"] = run("check")
    costs["check, anytime, first call"] = first = run(*ANYTIME)
    if first.finished:
        run("log", data / "next0.jsonl", *log_options)
        costs["check, anytime, one new cycle"] = run(*ANYTIME)
    costs["report"] = run("report", "--out", "report.md")
    costs["--help"] = run("--help")
    return costs, stored / (data / "history.jsonl").stat().st_size, project


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def against_peer(root, options):
    row("Canaries x cycles", "Command", "Ours", "Peer", "Times faster")
    for size in options.sizes:
        canaries, cycles = map(int, size.split("x"))
        data = history(root, cycles, canaries, agent=options.agent)
        ours, our_store, _ = routine(OURS, data)
        theirs, their_store, _ = routine([options.peer], data, "--finalize-cycles")
        for name, cost in ours.items():
            peer = theirs.get(name)
            ratio = f"{peer.seconds / cost.seconds:.1f}" if peer else ""
            row(size, name, cost, peer or "not reached", ratio)
        row(size, "store / input", f"{our_store:.2f}", f"{their_store:.2f}", "")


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
        best = (min(samples[name, size], key=lambda cost: cost.seconds) for size in sizes)
        row(f"{name}, one new cycle", *best)


def others(root, options):
    row("Command", "Size", "Cost")
    for scale in (1, 10):
        cycles, canaries = 72 * scale, 1500 * scale
        project = routine(OURS, history(root, cycles))[2]
        for arguments in (
            ("replay", "--inference", "fixed"),
            ("replay", "--inference", "anytime"),
            ("export",),
            ("signatures", "--by", "canary", "--json"),
            ("report", "--since", "365d", "--out", "report.html"),
        ):
            row(" ".join(arguments), f"{cycles} cycles", measure([*OURS, *arguments], project))
        wide = history(root, 2, canaries, 1)
        measure([*OURS, "log", "history.jsonl"], wide)
        row("compare", f"{canaries} canaries", measure([*OURS, "compare", "c0001", "c0002"], wide))
        runs = 20 * scale
        study = [*OURS, "study", "--runs", runs, "--cycles", 400]
        row("study", f"{runs} runs x 400 cycles", measure(study, project))
        counts = (
            "import dedrift, numpy; s = numpy.random.default_rng(0).binomial(21, .1,"
            f" ({runs}, 405, 4, 6)); dedrift.replay_counts(s, 21, golden=5)"
        )
        row(
            "replay_counts",
            f"{runs} runs x 400 cycles",
            measure([sys.executable, "-c", counts], root),
        )
        api = "import dedrift; dedrift.Project('.').check('anytime')"
        row("Project.check", f"{cycles} cycles", measure([sys.executable, "-c", api], project))
        if options.onnx:
            data = history(root, scale)
            (data / "dedrift.toml").write_text(f"[embeddings]\nmodel = '{options.onnx}'\n")
            row("log, ONNX", f"{scale} cycles", measure([*OURS, "log", "history.jsonl"], data))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {"peer": against_peer, "growth": growth, "others": others}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--peer", help="the other program's executable")
    parser.add_argument("--sizes", nargs="+", default=["18x10", "18x100", "18x720", "200x10"])
    parser.add_argument("--agent", choices=["simulated", "lifelike"], default="simulated")
    parser.add_argument("--onnx", metavar="MODEL", help="also time this sentence model")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root, suppress(KeyboardInterrupt):
        parts[options.part](Path(root), options)


if __name__ == "__main__":
    main()
