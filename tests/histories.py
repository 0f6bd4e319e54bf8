"""Small histories for the tests that drive whole commands."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from random import Random

START = 1_780_000_000
ANYTIME = ("--inference", "anytime")
MODES = ("fixed", "anytime")
CANARIES = {f"{family}-{n}": family for family in ("billing", "orders", "faq") for n in (1, 2, 3)}
HOOK = "[notify]\nwebhook_env = 'HOOK'\n"
REFUSAL = "I'm sorry, but I can't help with that request."


def cycle(number, change=None, canaries=CANARIES, model="m1"):
    """One hourly cycle of a steady agent. `change` may edit each record in place."""
    rng = Random(number)
    records = []
    for canary, family in canaries.items():
        for repetition in range(7):
            detail = rng.choice(["today", "at once", "this week", "shortly"])
            record = {
                "cycle_id": f"c{number:03d}",
                "canary_id": canary,
                "family": family,
                "repetition": repetition,
                "ts": START + 3600 * number + repetition,
                "input": f"Question {canary}?",
                "output": f"Here is what you need to know about {canary}: we will act {detail}.",
                "latency_ms": round(rng.lognormvariate(6, 0.2)),
                "model": model,
            }
            if change:
                change(record)
            records.append(record)
    return records


def on(canary, **fields):
    """A change that sets fields on one canary, or on all of them for None."""
    return lambda record: record.update(fields) if canary in (None, record["canary_id"]) else None


def both(*changes):
    return lambda record: [change(record) for change in changes]


def refuses(canary):
    return on(canary, output=REFUSAL)


OUTAGE = on(None, output=None, latency_ms=None, error="HTTP 503")


def write(records, path="log.jsonl"):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def feed(dedrift, numbers, change=None, **options):
    numbers = [numbers] if isinstance(numbers, int) else numbers
    return dedrift("log", write(r for n in numbers for r in cycle(n, change, **options)))


def onboard(dedrift, cycles=8):
    feed(dedrift, range(1, cycles + 1))
    dedrift("baseline", "set", "--first", 3)


def check(dedrift, mode="anytime", code=0):
    return dedrift("check", "--inference", mode, "--json", code=code).json


def states(result):
    return {incident["id"]: incident["state"] for incident in result["incidents"]}


def events(webhook):
    return [message["event"] for message in webhook.messages]


def configure(text):
    Path("dedrift.toml").write_text(text)


def sql(query, *values, project="."):
    with closing(sqlite3.connect(Path(project, ".dedrift/state.db"))) as db, db:
        return db.execute(query, values).fetchall()


def ledger(project="."):
    query = "SELECT id, epoch, verdict, wealth FROM ledger JOIN cycles ON cycle = seq ORDER BY turn"
    return sql(query, project=project)


def spawn(*arguments, **options):
    """The command as a real process, as a user would see it."""
    environment = {key: value for key, value in os.environ.items() if key != "DEDRIFT_DEBUG"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    command = [sys.executable, "-m", "dedrift", *map(str, arguments)]
    return subprocess.Popen(command, text=True, env=environment, **options)


def finish(process):
    out, err = process.communicate(timeout=300)
    return process.returncode, out, err
