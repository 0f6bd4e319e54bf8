"""The main job on public data, which is not part of the project."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.histories import MODES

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


def test_the_llmdrift_example_finds_the_published_drops(data, tmp_path):
    script = Path(__file__).parents[2] / "examples/llmdrift/run.sh"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "TMPDIR": str(tmp_path)}
    command = ["sh", script, data / "llmdrift"]
    out = subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout
    assert "passed fell from 21% to 5% across the suite" in out
    assert "passed fell from 52% to 10% across the suite" in out
    assert out.count("exit code 2") == 2


def test_six_hosted_models_replay_quietly_in_both_modes(dedrift, data):
    maps = [part for pair in ENDPOINT_COLUMNS.items() for part in ("--map", "=".join(pair))]
    verdicts = {mode: [] for mode in MODES}
    for log in sorted((data / "endpoints").glob("*.jsonl")):
        project = ("--project", log.stem)
        dedrift("log", log, *maps, *project)
        dedrift("baseline", "set", "--first", 3, *project)
        for mode in MODES:
            lines = dedrift("replay", "--inference", mode, "--json", *project).out.splitlines()
            verdicts[mode] += [json.loads(line)["verdict"] for line in lines]
        assert len(dedrift("report", *project).out.splitlines()) <= 150
    assert verdicts["anytime"] == ["ok"] * 126
    assert verdicts["fixed"].count("ok") >= 122
