"""Time `dedrift bursts` on a million events, and score it on NAB's labelled streams.

python tests/benchmarks/bursts.py speed
python tests/benchmarks/bursts.py nab DIRECTORY [OPTION...]
"""

import csv
import json
import resource
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import numpy as np

DEDRIFT = [sys.executable, "-m", "dedrift", "bursts"]
PARSE_ONLY = """
import csv, json, sys
from datetime import datetime
with open(sys.argv[1], newline="") as file:
    for row in csv.DictReader(file) if sys.argv[1].endswith("csv") else map(json.loads, file):
        datetime.fromisoformat(row["ts"]).timestamp()
"""
BARE_CSV = """
import csv, sys
from datetime import datetime
def parse(rows):
    next(rows)
    for cells in rows:
        datetime.fromisoformat(cells[0]).timestamp()
parse(csv.reader(open(sys.argv[1], newline="")))
"""


def cpu_seconds(command):
    """The best of three runs, start-up included."""
    times = []
    for _ in range(3):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(times)


def speed():
    layouts = {"csv": ("ts,level\n", "%s,error\n"), "jsonl": ("", '{"ts":"%s","level":"error"}\n')}
    for suffix, rate in ("csv", 10), ("jsonl", 10), ("csv", 1 / 60):
        seconds = 1.7e9 + np.random.default_rng(0).exponential(1 / rate, 1_000_000).cumsum()
        stamps = np.datetime_as_string((seconds * 1e6).astype("datetime64[us]"))
        header, row = layouts[suffix]
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, f"events.{suffix}")
            path.write_text(header + "".join(row % stamp for stamp in stamps))
            parse = cpu_seconds([sys.executable, "-c", PARSE_ONLY, path])
            bare = cpu_seconds([sys.executable, "-c", BARE_CSV, path]) if header else None
            whole = cpu_seconds([*DEDRIFT, path])
        print(f"{suffix} at {rate:.3g}/s: {whole:.2f} s / {parse:.2f} s = {whole / parse:.1f}")
        if bare:
            print(f"  against unnamed, unchecked cells: {bare:.2f} s, {whole / bare:.1f}")


def score(path, windows, episodes):
    """Windows hit, and the rows outside them: those within an episode, and all."""
    with path.open(newline="") as file:
        stamps = np.array([row["timestamp"] for row in csv.DictReader(file)], "datetime64[s]")

    def within(start, end):
        first, last = (datetime.fromisoformat(text[:19]) for text in (start, end))
        return (stamps >= np.datetime64(first)) & (stamps <= np.datetime64(last))

    alarmed, outside = np.zeros(len(stamps), bool), np.ones(len(stamps), bool)
    for episode in episodes:
        alarmed |= within(episode["start"], episode["end"])
    for window in windows:
        outside &= ~within(*window)
    hit = sum(alarmed[within(*window)].any() for window in windows)
    return np.array([hit, len(windows), (alarmed & outside).sum(), outside.sum(), len(episodes)])


def nab(directory, *options):
    scores = {}
    for name, windows in json.loads(Path(directory, "windows.json").read_text()).items():
        path = Path(directory, name)
        output = subprocess.run([*DEDRIFT, path, "--json", *options], capture_output=True).stdout
        scores[name] = score(path, windows, json.loads(output)["episodes"])
    scores["all"] = sum(scores.values())
    for name, (hit, windows, alarmed, outside, episodes) in scores.items():
        print(
            f"{name}: {hit} of {windows} hit, {alarmed / outside:.2%} outside, {episodes} episodes"
        )


if __name__ == "__main__":
    {"speed": speed, "nab": nab}[sys.argv[1]](*sys.argv[2:])
