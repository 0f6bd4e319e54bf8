"""Watches a real model behind a real server, and changes the server without telling dedrift.

    pip install /path/to/dedrift torch "transformers[serving]" requests
    python examples/real_model/run.py WORK_DIRECTORY

It downloads SmolLM2-135M-Instruct (270 MB), and serves it on loopback with `transformers serve`, on
one thread. After a baseline and some unchanged cycles, it restarts the server with another default
system prompt in the chat template. dedrift's own settings stay the same throughout.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OLD_PROMPT = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
NEW_PROMPT = "You are a cautious assistant. Begin every answer with an apology."
GOLDEN, UNCHANGED, CHANGED = 3, 6, 8
CONFIG = """\
[project]
name = "smollm"
canary_repetitions = 5

[signatures]
ignore = ["latency_ms"]  # on a local CPU, it follows whatever else the machine is doing

[agent]
base_url = "http://127.0.0.1:{port}/v1"
model = "smollm"
concurrency = 1
parameters = {{ max_tokens = 12, temperature = 0.7 }}
"""


@contextmanager
def server(work, port):
    options = f"--host 127.0.0.1 --port {port} --device cpu --dtype bfloat16".split()
    with (work / "server.log").open("a") as log:
        process = subprocess.Popen(
            ["transformers", "serve", "smollm", *options],
            cwd=work,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            stdout=log,
            stderr=log,
        )
    try:
        while not listening(port):
            if process.poll() is not None:
                sys.exit(f"The server stopped: see {work / 'server.log'}.")
            time.sleep(1)
        yield
    finally:
        process.terminate()
        process.wait()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def dedrift(work, *arguments):
    done = subprocess.run(["dedrift", *map(str, arguments)], cwd=work, stdout=subprocess.PIPE)
    if done.returncode == 1:
        sys.exit(1)
    return done.stdout.decode()


def watch(work, label, cycles):
    for _ in range(cycles):
        print(dedrift(work, "canary", "run"), end="")
        verdicts = {
            mode: json.loads(dedrift(work, "check", "--inference", mode, "--json"))["verdict"]
            for mode in ("fixed", "anytime")
        }
        print(f"  {label}: {verdicts}", flush=True)


def main(work):
    work.mkdir()
    port = free_port()
    snapshot_download(MODEL, local_dir=work / "smollm", allow_patterns=["*.json", "*.safetensors"])
    defaults = work / "smollm" / "generation_config.json"  # without do_sample, the server is greedy
    defaults.write_text(json.dumps(json.loads(defaults.read_text()) | {"do_sample": True}))
    shutil.copy(Path(__file__).with_name("canaries.yaml"), work)
    (work / "dedrift.toml").write_text(CONFIG.format(port=port))
    with server(work, port):
        print(dedrift(work, "canary", "run", "--cycles", GOLDEN), end="")
        print(dedrift(work, "baseline", "set", "--first", GOLDEN), end="", flush=True)
        watch(work, "unchanged", UNCHANGED)
    template = work / "smollm" / "tokenizer_config.json"
    template.write_text(template.read_text().replace(OLD_PROMPT, NEW_PROMPT))
    with server(work, port):
        watch(work, "changed", CHANGED)
    print(dedrift(work, "check"), end="")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
