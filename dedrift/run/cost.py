"""What `monitor` may spend, and what it is likely to: `--dry-run`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

from dedrift.config import Config
from dedrift.config.monitor import MonitorSettings
from dedrift.errors import DedriftError
from dedrift.project.config_file import read_config
from dedrift.project.workspace import CONFIG_FILE, STORE_FILE, open_workspace
from dedrift.records.record import Record
from dedrift.store.database import exists
from dedrift.suite.canary import Canary
from dedrift.suite.reading import read_suite
from dedrift.text import counted
from dedrift.times import spell_duration

_MONTH, _YEAR = 30 * 86400, 365 * 86400
_RECENT_CYCLES, _CYCLES_READ = 168, 3  # for the retests, and for the tokens
_CHARACTERS_A_TOKEN, _GUESSED_ANSWER = 4, 200


def cap_of(config: Config, cycle: int) -> int:
    """The most calls with retests, for a cycle that makes so many."""
    if (cap := config.monitor.cap(cycle)) < cycle:
        raise DedriftError(
            f"One cycle is {counted(cycle, 'call')}, and monitor.max_calls_per_slot allows"
            f" {cap:,}. Raise that, or lower --repetitions."
        )
    return cap


@dataclass(frozen=True)
class Spend:
    calls: int
    tokens_in: int
    tokens_out: int
    tokens_cached: int  # of those in
    tokens_reasoning: int  # of those out
    cost: float | None  # None if there are no prices, and the agent reports none


@dataclass(frozen=True)
class Forecast:
    canaries: int
    repetitions: int
    every_seconds: float
    expected: dict[
        str, Spend
    ]  # by cycle (`slot`), month and year, with retests as there were lately
    at_most: dict[str, Spend]  # if every cycle reached the cap
    tokens_guessed: bool  # the agent has not reported them for every canary
    judge_calls: int  # in a cycle, and not in the figures

    def document(self) -> dict[str, Any]:
        return asdict(self)

    def lines(self) -> list[str]:
        suite = f"{counted(self.canaries, 'canary')} x {self.repetitions}"
        every = spell_duration(self.every_seconds)
        heading = f"No call was made. A cycle asks {suite}, every {every}."
        return [heading, *self._table(), *self._notes()]

    def _table(self) -> Iterator[str]:
        priced = self.expected["slot"].cost is not None
        rows = [["", "calls", "tokens in", "tokens out", *(["cost"] if priced else [])]]
        for label, spends in (("Expected", self.expected), ("At the cap", self.at_most)):
            for period, spend in spends.items():
                counts = (f"{n:,}" for n in (spend.calls, spend.tokens_in, spend.tokens_out))
                cost = [f"{spend.cost:,.{4 if period == 'slot' else 2}f}"] if priced else []
                rows.append([f"{label}, per {period.replace('slot', 'cycle')}", *counts, *cost])
        first, *widths = (max(map(len, column)) + 2 for column in zip(*rows, strict=True))
        for label, *cells in rows:
            yield label.ljust(first) + "".join(map(str.rjust, cells, widths))

    def _notes(self) -> Iterator[str]:
        slot = self.expected["slot"]
        if slot.tokens_cached:
            yield f"A cycle reads {slot.tokens_cached:,} tokens in from the cache."
        if slot.tokens_reasoning:
            yield f"A cycle reasons in {slot.tokens_reasoning:,} tokens out."
        if self.tokens_guessed:
            guess = f"one in for {_CHARACTERS_A_TOKEN} characters, and {_GUESSED_ANSWER} out"
            yield f"Tokens that the agent has not reported are a guess: {guess}."
        if self.judge_calls:
            yield f"The judge adds {counted(self.judge_calls, 'call')} a cycle."
        if slot.cost is None:
            yield "For the cost, set price_in and price_out (a million tokens) in [monitor]."


def forecast(
    directory: Path, suite: Path | None, repetitions: int | None, every: float | None
) -> Forecast:
    """It neither loads the agent nor makes a store. Without `every`, cycles are hourly."""
    config, every = read_config(directory / CONFIG_FILE), every or 3600
    canaries = read_suite(suite or directory / config.project.suite).canaries
    repetitions = repetitions or config.project.canary_repetitions
    cycle = len(canaries) * repetitions
    cap = cap_of(config, cycle)
    extra, answers = _lately(directory)
    preamble = _preamble(config, directory)
    each = [_tokens(canary, answers[canary.id], preamble) for canary in canaries]
    tokens_in, tokens_out, guessed = map(fmean, zip(*each, strict=True))
    recent = [answers[canary.id] for canary in canaries]
    cached, reasoning = (_mean(recent, part) or 0 for part in ("tokens_cached", "tokens_reasoning"))
    cost = _priced(config.monitor, tokens_in, cached, tokens_out)
    if cost is None:
        cost = _mean(recent, "cost")

    def spends(calls: float) -> dict[str, Spend]:
        totals = {"slot": calls, "month": calls * _MONTH / every, "year": calls * _YEAR / every}
        return {
            period: Spend(
                calls=round(n),
                tokens_in=round(n * tokens_in),
                tokens_out=round(n * tokens_out),
                tokens_cached=round(n * cached),
                tokens_reasoning=round(n * reasoning),
                cost=None if cost is None else round(n * cost, 6),
            )
            for period, n in totals.items()
        }

    judged = repetitions * sum("rubric" in canary.expect for canary in canaries)
    expected = spends(min(cycle * (1 + extra), cap))
    return Forecast(len(canaries), repetitions, every, expected, spends(cap), bool(guessed), judged)


def _mean(by_canary: list[list[Record]], field: str) -> float | None:
    """For one call. Of an agent that reports the field, an answer without it counts as zero."""
    rows: list[list[Any]] = [[r for r in each if "errors" not in r] for each in by_canary]
    if not any(field in record for each in rows for record in each):
        return None
    return fmean(fmean(record.get(field, 0) for record in each) for each in rows if each)


def _priced(prices: MonitorSettings, given: float, cached: float, made: float) -> float | None:
    """The cost of a call with so many tokens. None without prices."""
    parts = (
        (prices.price_in, max(given - cached, 0) / 1e6),
        (prices.price_in if prices.price_cached is None else prices.price_cached, cached / 1e6),
        (prices.price_out, made / 1e6),
        (prices.price_per_call, 1),
    )
    costs = [price * amount for price, amount in parts if price is not None]
    return sum(costs) if costs else None


def _lately(directory: Path) -> tuple[float, defaultdict[str, list[Record]]]:
    """The calls of retests for each call of a cycle, and each canary's recent records."""
    answers: defaultdict[str, list[Record]] = defaultdict(list)
    if not exists(directory / STORE_FILE):
        return 0, answers
    with open_workspace(directory) as workspace, workspace.store.reading():
        store, reference = workspace.store, workspace.reference()
        recent = list(islice(store.cycles.backwards(), _RECENT_CYCLES))
        for cycle in islice((cycle for cycle in recent if not cycle.outage), _CYCLES_READ):
            for record in store.records.of(cycle):
                answers[record["canary_id"]].append(record)
        watched = [cycle for cycle in recent if reference and reference.follows_baseline(cycle)]
        extra = sum(each.calls for cycle in watched for each in store.cycles.retests(cycle))
    return extra / max(sum(cycle.calls for cycle in watched), 1), answers


def _preamble(config: Config, directory: Path) -> int:
    """The characters that go with every question."""
    agent = config.agent
    size = len(agent.system_prompt or "") + (len(json.dumps(agent.tools)) if agent.tools else 0)
    for name in filter(None, (agent.system_prompt_file, agent.tools_file)):
        with suppress(OSError):
            size += (directory / name).stat().st_size
    return size


def _tokens(canary: Canary, records: list[Record], preamble: int) -> tuple[float, float, bool]:
    """Of one call, in and out, and whether either is a guess."""
    given = [record["tokens_in"] for record in records if "tokens_in" in record]
    made = [record["tokens_out"] for record in records if "tokens_out" in record]
    turns = len(canary.input.get("turns") or [0])
    characters = turns * preamble + len(json.dumps(canary.input, ensure_ascii=False))
    asked = characters / _CHARACTERS_A_TOKEN
    return fmean(given or [asked]), fmean(made or [turns * _GUESSED_ANSWER]), not (given and made)
