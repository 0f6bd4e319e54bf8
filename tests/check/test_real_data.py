"""The main job on public data, which is not part of the project, and on small files like it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from random import Random

from tests.histories import MODES, write

ENDPOINT_COLUMNS = {
    "cycle_id": "run_id",
    "canary_id": "test_id",
    "family": "category",
    "ts": "timestamp",
    "input": "prompt",
    "output": "response",
    "model": "model_id",
    "tokens_out": "tokens_output",
    "metrics.score": "score",
}


def llmdrift_example(folder, tmp_path):
    script = Path(__file__).parents[2] / "examples/llmdrift/run.sh"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "TMPDIR": str(tmp_path)}
    command = ["sh", script, folder]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return done.stdout


def test_the_llmdrift_example_on_files_of_its_shape(tmp_path):
    for name, verdict in ("SENSITIVEQ", "Response Rate"), ("LEETCODE_EASY", "Directly Usable"):
        rows = [
            f"openaichat/gpt-4-{version},{n},Question {n},Answer {n},{int(n < right)}\n"
            for version, right in (("0314", 30), ("0613", 5))
            for n in range(50)
        ]
        text = "".join([f"model,id,query,answer,{verdict}\n", *rows])
        (tmp_path / f"{name}_EVAL.csv").write_text(text)
    out = llmdrift_example(tmp_path, tmp_path)
    assert out.count("from 60% to 10%") >= 2 and out.count("exit code 2") == 2


def test_the_llmdrift_example_finds_the_published_drops(data, tmp_path):
    out = llmdrift_example(data / "llmdrift", tmp_path)
    assert "from 21% to 5%" in out
    assert "from 52% to 10%" in out
    assert out.count("exit code 2") == 2


def replayed(dedrift, logs):
    maps = [part for pair in ENDPOINT_COLUMNS.items() for part in ("--map", "=".join(pair))]
    verdicts = {mode: [] for mode in MODES}
    for log in logs:
        project = ("--project", log.stem)
        dedrift("log", log, *maps, *project)
        dedrift("baseline", "set", "--first", 3, *project)
        for mode in MODES:
            lines = dedrift("replay", "--inference", mode, "--json", *project).out.splitlines()
            verdicts[mode] += [json.loads(line)["verdict"] for line in lines]
        assert len(dedrift("report", *project).out.splitlines()) <= 150
    return verdicts


def test_one_answer_a_day_replays_quietly_in_both_modes(dedrift):
    rng = Random(0)
    rows = [
        {"run_id": day, "test_id": n, "category": f"kind {n % 4}", "model_id": "m"}
        | {"timestamp": 1.7e9 + 86400 * day, "prompt": f"Question {n}", "tokens_output": 9 + n}
        | {"response": f"It is {n}, {rng.choice(['surely', 'I think'])}.", "score": rng.random()}
        for day in range(8)
        for n in range(40)
    ]
    assert replayed(dedrift, [Path(write(rows))]) == {mode: ["ok"] * 5 for mode in MODES}


def test_six_hosted_models_replay_quietly_in_both_modes(dedrift, data):
    verdicts = replayed(dedrift, sorted((data / "endpoints").glob("*.jsonl")))
    assert verdicts["anytime"] == ["ok"] * 126
    assert verdicts["fixed"].count("ok") >= 122
