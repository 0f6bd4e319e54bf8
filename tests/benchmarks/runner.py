"""Times `canary run` on 126 calls of 200 ms, one at a time and with the default concurrency.

    python -m tests.benchmarks.runner

The figures are wall times: of the cycle, from its first call until it is closed, and of the whole
command, which adds Python's start-up and imports. Then comes the CPU time of a routine slot of
`monitor`, in dedrift's own process, on agents that answer at once.
"""

import resource
import subprocess
import tempfile
import time
from pathlib import Path

from tests.chat_server import chat_server, completion
from tests.running import DEDRIFT, RUN, project

CALL_SECONDS = 0.2
AGENTS = f"""\
import asyncio, time

def sync(question):
    time.sleep({CALL_SECONDS})
    return "Hello."

def instant(question):
    return "Hello."

async def concurrent(question):
    await asyncio.sleep({CALL_SECONDS})
    return "Hello."
"""


def slowly(request):
    time.sleep(CALL_SECONDS)
    return completion()


def seconds(**agent):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "sleepy.py").write_text(AGENTS)
        project(18, 7, directory, **agent)
        start = time.perf_counter()
        printed = subprocess.check_output([*DEDRIFT, *RUN], cwd=directory, text=True)
        assert "126 calls, 0 failed" in printed, printed
        return float(printed.split()[-2]), time.perf_counter() - start


def slot_cpu(canaries, repetitions, **agent):
    """Of the fifth slot: the first three become the baseline."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "sleepy.py").write_text(AGENTS)
        project(canaries, repetitions, directory, **agent)
        for _ in range(5):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            slot = subprocess.run([*DEDRIFT, "monitor"], cwd=directory, capture_output=True)
        assert slot.returncode == 0, slot
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def slots():
    with chat_server() as server:
        ways = {
            "function": {"callable": "sleepy:instant"},
            "endpoint": {"base_url": server.url, "model": "small"},
        }
        for name, agent in ways.items():
            for size in ((18, 7), (500, 5)):
                print(f"{name}, {size[0]} x {size[1]}: {slot_cpu(*size, **agent):.2f} s of CPU")


def cycles():
    with chat_server(slowly) as server:
        ways = {
            "sync function": {"callable": "sleepy:sync"},
            "async function": {"callable": "sleepy:concurrent"},
            "program": {"command": ["sh", "-c", f"sleep {CALL_SECONDS}; echo Hello."]},
            "endpoint": {"base_url": server.url, "model": "small"},
        }
        for name, agent in ways.items():
            default, serial = seconds(**agent), seconds(**agent, concurrency=1)
            for what, slow, fast in zip(("cycle", "command"), serial, default, strict=True):
                print(f"{name}, {what}: {slow:.1f} s to {fast:.1f} s, {slow / fast:.1f} times")


if __name__ == "__main__":
    cycles()
    slots()
