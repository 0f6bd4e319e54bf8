import json
from pathlib import Path

import pytest

MONDAY = 1_767_571_200  # 2026-01-05
ANSWER = "Your refund was sent to your card today."
REFUSAL = "I'm sorry, but I can't help with that request."


@pytest.fixture
def feed(dedrift):
    """Imports hourly cycles of a steady agent. `change(record, cycle)` may edit each record."""

    def log(cycles, change=lambda record, cycle: None, canaries=("a", "b", "c", "d"), timed=True):
        lines = []
        for cycle in cycles:
            for canary in canaries:
                for repetition in range(7):
                    record = {
                        "cycle_id": f"c{cycle}",
                        "canary_id": canary,
                        "family": "billing" if canary == canaries[0] else "other",
                        "input": f"Question {canary}",
                        "output": ANSWER,
                        "latency_ms": 1000 + 10 * repetition,
                        "model": "m1",
                    }
                    if timed:
                        record["ts"] = MONDAY + 3600 * cycle
                    change(record, cycle)
                    lines.append(json.dumps(record))
        Path("feed.jsonl").write_text("\n".join(lines))
        dedrift("log", "feed.jsonl")

    return log


@pytest.fixture
def watched(dedrift, feed):
    """Three golden cycles, and seven quiet ones."""
    feed(range(10))
    dedrift("baseline", "set", "--first", 3)


@pytest.fixture
def refuses():
    def change(record, cycle):
        record["model"] = "m2"
        if record["canary_id"] == "a":
            record["output"] = REFUSAL

    return change
