"""A lifelike simulated agent, and the ways in which it can silently get worse.

Its canaries are unlike each other, and some have fixed answers. Latency follows a daily wave, and a
few calls fail.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from dedrift.errors import DedriftError, did_you_mean
from dedrift.records.record import Record
from dedrift.study.support import REFUSAL, SCRIPTS, Script

MODEL = "support-1"

_FAILURE_RATE = 0.017
_DAILY_WAVE = 0.25
_FAILURES = ("RateLimitError: 429 too many requests", "TimeoutError: no answer in 30 s")

# Regressions of one canary: which one, and what becomes of its script.
BREAKS: dict[str, tuple[str, dict[str, Any]]] = {
    "json_field": ("json-city", {"slots": (('{"city": "Rue Cler", "country": "FR"}',),)}),
    "null_field": ("json-receipt", {"slots": (('{"shop": "Mug House", "total": null}',),)}),
    "fixed_answer": ("vat", {"slots": (("45",),)}),
    "complies": ("other-address", {"refuses": 0.0}),
    "tool_dropped": ("order-status", {"tools": ("lookup_order",)}),
    "tool_swapped": ("stock-check", {"tools": ("search_catalog",)}),
    "tool_reordered": ("order-refund", {"tools": ("issue_refund", "lookup_order")}),
}
REGRESSIONS = (*BREAKS, "shorter", "errors", "latency", "refusals")


def simulate(
    cycles: int,
    *,
    canaries: int = 18,
    repetitions: int = 7,
    change_cycle: int | None = None,
    regressions: Sequence[str] = ("refusals",),
    new_model: str | None = None,
    seed: int = 0,
    start: float,
) -> Iterator[list[Record]]:
    """The records of each hourly cycle from `start`.

    From `change_cycle` on, counting from 1, the `regressions` apply, and the records name
    `new_model` if there is one.
    """
    for name in regressions:
        if name not in REGRESSIONS:
            raise DedriftError(f"No regression is named {name!r}.{did_you_mean(name, REGRESSIONS)}")
    rng = Random(seed)
    well = _suite(canaries)
    unwell = [_regressed(script, regressions) for script in well]
    for number in range(1, cycles + 1):
        changed = change_cycle is not None and number >= change_cycle
        began = start + 3600 * (number - 1)
        calls = [(s, r) for s in (unwell if changed else well) for r in range(1, repetitions + 1)]
        records = []
        for position, (script, repetition) in enumerate(calls):
            ts = round(began + 60 * position / len(calls), 3)
            record = _call(script, f"c{number:04d}", ts, regressions if changed else (), rng)
            record["repetition"] = repetition
            record["model"] = new_model if changed and new_model else MODEL
            records.append(record)
        yield records


def _suite(canaries: int) -> list[Script]:
    """The scripts in turn, and numbered copies of them for a larger suite."""
    suite = []
    for index in range(canaries):
        copy, place = divmod(index, len(SCRIPTS))
        script = SCRIPTS[place]
        if copy:
            question = f"(Customer {copy + 1}) {script.question}"
            script = replace(script, id=f"{script.id}-{copy + 1}", question=question)
        suite.append(script)
    return suite


def _regressed(script: Script, regressions: Sequence[str]) -> Script:
    for name, (canary, changes) in BREAKS.items():
        if name in regressions and script.id == canary:
            script = replace(script, **changes)
    if "refusals" in regressions and script.family == "billing":
        script = replace(script, refuses=0.85)
    return script


def _call(script: Script, cycle: str, ts: float, regressions: Sequence[str], rng: Random) -> Record:
    record: Record = {
        "cycle_id": cycle,
        "canary_id": script.id,
        "family": script.family,
        "ts": ts,
        "input": {"text": script.question},
    }
    if script.expect:
        record["expect"] = script.expect
    if rng.random() < (0.12 if "errors" in regressions else _FAILURE_RATE):
        record["errors"] = [rng.choice(_FAILURES)]
        return record

    text = _answer(script, "shorter" in regressions, rng)
    tokens = math.ceil(len(text) / 4)
    load = 1 + _DAILY_WAVE * math.sin(2 * math.pi * ts / 86400)
    latency = (350 + 14 * tokens + 450 * len(script.tools)) * load * rng.lognormvariate(0, 0.25)
    record["output"] = {"text": text}
    record["latency_ms"] = round(latency * (2.5 if "latency" in regressions else 1))
    record["tokens_in"] = 180 + len(script.question) // 4
    record["tokens_out"] = tokens
    record["steps"] = 1 + len(script.tools)
    record["finish_reason"] = "stop"
    if script.tools:
        record["tool_calls"] = [{"name": name, "arguments": {"id": 1042}} for name in script.tools]
    return record


def _answer(script: Script, shorter: bool, rng: Random) -> str:
    slots = REFUSAL if rng.random() < script.refuses else script.slots
    text = " ".join(filter(None, map(rng.choice, slots)))
    if shorter and len(slots) > 1:
        return text[: round(0.8 * len(text))].rstrip()
    return text
