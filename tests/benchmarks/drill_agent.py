"""The seeded agent of the drills, and everything that the drills do to it.

It answers 18 canaries in six families, hourly. Twelve pass 99.8% of the time, and six between 50%
and 96%. An answer has about 55 words, of which a fifth vary: for even seeds in fixed places, for
odd ones anywhere. Latency is log-normal, with a daily wave. Two canaries call a tool. The seed also
chooses the vocabulary, the stray tokens and the hour of the day.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from dedrift.records.record import Record
from dedrift.stats.arrays import Bools, Floats, Ints

GOLDEN_CYCLES = 3

_CANARIES, _FAMILIES, _FLAKY = 18, 6, 6
_WORDS, _VARYING, _SYNONYMS, _VOCABULARY = 55, 0.2, 6, 900
_LONGEST = 70  # words in a script, of which an answer uses the first
_MIDNIGHT = 1_767_225_600  # 1 January 2026
_GLUE = "the a to of and in for you your it we on with can will be is that".split()  # noqa: SIM905
_SCRIPTS = (0x4E00, 0x0430, 0x0627, 0xAC00, 0x0E01, 0x05D0, 0x0915, 0x3042)
_TOKENS = ("<|im_end|>", "<|eot_id|>", "</s>", "[/INST]", "<end_of_turn>", "<｜end▁of▁sentence｜>")
_QUOTES = (
    '```python\nfor row in rows:\n    print(f"<{row}>", row[0] | 1)\n```',
    "`<div class='x'>{{ name }}</div>`",
    "In Russian that is «спасибо за заказ».",
    "The label says 请勿倒置 on it.",
    "They say déjà vu, or Größe.",
)


@dataclass
class DrawnCycle:
    """One cycle before it is written as records, a row per call. Drills edit it in place."""

    number: int  # from 0, the golden cycles included
    ts: float
    canary: Ints
    words: list[list[str]]
    passed: Bools
    failed: Bools
    latency: Floats
    tokens_in: Floats
    arguments: dict[int, dict[str, Any]]  # by row


class DrillAgent:
    def __init__(self, seed: int, repetitions: int = 7) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.repetitions = repetitions
        self.start = _MIDNIGHT + 3600 * int(rng.integers(24 * 365))
        self.phase = int(rng.integers(24 * 7 * 10))  # of whatever a drill repeats
        self.script, self.token = int(rng.choice(_SCRIPTS)), str(rng.choice(_TOKENS))
        syllables = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
        made = ("".join(rng.choice(syllables, rng.integers(2, 4))) for _ in range(_VOCABULARY))
        self.vocabulary = np.array([*_GLUE * 20, *made], dtype=object)
        self._anywhere = bool(seed % 2)
        self._scripts = np.zeros((0, _LONGEST, _SYNONYMS), int)
        self._passes, self._medians = np.zeros(0), np.zeros(0)
        self._grow(_CANARIES)
        order = rng.permutation(_CANARIES).tolist()
        self._passes[order[:_FLAKY]] = np.linspace(0.5, 0.96, _FLAKY)
        self.steady, self.covered, *self.callers = order[-4:]

    def _grow(self, canaries: int) -> None:
        rng, more = self.rng, canaries - len(self._scripts)
        scripts = rng.integers(len(self.vocabulary), size=(more, _LONGEST, _SYNONYMS))
        if not self._anywhere:
            varies = rng.random((more, _LONGEST, 1)) < _VARYING
            scripts = np.where(varies, scripts, scripts[:, :, :1])
        self._scripts = np.concatenate([self._scripts, scripts])
        self._passes = np.append(self._passes, np.full(more, 0.998))
        self._medians = np.append(self._medians, rng.uniform(600, 2400, more))

    def some(self, draft: DrawnCycle, share: float) -> list[int]:
        """Rows at random."""
        rows: list[int] = np.flatnonzero(self.rng.random(len(draft.canary)) < share).tolist()
        return rows

    def other_words(self, words: int) -> list[str]:
        return list(self.rng.choice(self.vocabulary, words))

    def draft(self, number: int, added: int = 0, length: float = 1.0) -> DrawnCycle:
        rng, canaries = self.rng, _CANARIES + added
        if canaries > len(self._scripts):
            self._grow(canaries)
        canary = np.repeat(np.arange(canaries), self.repetitions)
        rows, shape = len(canary), (len(canary), _LONGEST)
        if self._anywhere:
            others = rng.integers(len(self.vocabulary), size=shape)
            chosen = np.where(rng.random(shape) < _VARYING, others, self._scripts[canary, :, 0])
        else:
            synonym = rng.integers(_SYNONYMS, size=shape)
            chosen = self._scripts[canary[:, None], np.arange(_LONGEST), synonym]
        lengths = (round(_WORDS * length) + rng.integers(-3, 4, rows)).tolist()
        words = [w[:n] for w, n in zip(self.vocabulary[chosen].tolist(), lengths, strict=True)]
        for row in self.rows_of(self.covered):
            words[row][:4] = "Yes,", "that", "is", "covered."
        ts = self.start + 3600 * number
        wave = 1 + 0.25 * math.sin(2 * math.pi * ts / 86400)
        return DrawnCycle(
            number,
            ts,
            canary,
            words,
            passed=rng.random(rows) < self._passes[canary],
            failed=np.zeros(rows, bool),
            latency=self._medians[canary] * wave * rng.lognormal(0, 0.3, rows),
            tokens_in=3000.0 + 7 * canary + rng.integers(-20, 21, rows),
            arguments={
                row: {"region": f"eu-{caller}", "request": f"{rng.integers(1 << 48):x}"}
                for caller in self.callers
                for row in self.rows_of(caller)
            },
        )

    def rows_of(self, canary: int) -> range:
        return range(canary * self.repetitions, (canary + 1) * self.repetitions)


def records_of(draft: DrawnCycle) -> list[Record]:
    cycle, suite = f"c{draft.number:05d}", f"suite-{draft.canary[-1]}"
    columns = draft.canary, draft.passed, draft.failed, draft.latency.round(), draft.tokens_in
    records = []
    for row, values in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
        canary, passed, failed, latency, tokens_in = values
        record: Record = {
            "cycle_id": cycle,
            "canary_id": f"q{canary:02d}",
            "family": f"f{canary % _FAMILIES}",
            "ts": draft.ts + row / 4,
            "input": {"text": f"Question {canary}"},
            "suite_fingerprint": suite,
        }
        records.append(record)
        if failed:
            record["errors"] = ["RateLimitError: 429 too many requests"]
            continue
        text = " ".join(draft.words[row])
        record["output"], record["passed"], record["latency_ms"] = {"text": text}, passed, latency
        record["tokens_in"], record["tokens_out"] = tokens_in, len(text) // 4
        if row in draft.arguments:
            record["tool_calls"] = [{"name": "look_up", "arguments": draft.arguments[row]}]
    return records


def _nothing(agent: DrillAgent, draft: DrawnCycle) -> None:
    """The agent as it is."""


class Drill(NamedTuple):
    name: str
    happens: str
    change: Callable[[DrillAgent, DrawnCycle], None] = _nothing
    quiet: int | None = None  # cycles between the golden ones and the change; None if it is stable
    bar: float = 0.05  # the longest median delay or, if it is stable, the largest share paged
    repetitions: int = 7
    added: Callable[[int], int] = lambda watched: 0  # canaries, by cycles since the golden ones
    lengths: tuple[float, ...] = (1.0,)  # of the backends, one of which serves each cycle

    def cycles(self, seed: int, repetitions: int | None = None) -> Iterator[list[Record]]:
        """Without end, from the first golden cycle. What is stable happens in those too."""
        agent = DrillAgent(seed, repetitions or self.repetitions)
        for number in count():
            watched = number - GOLDEN_CYCLES
            length = self.lengths[agent.rng.integers(len(self.lengths))]
            draft = agent.draft(number, self.added(max(watched, 0)), length)
            if self.quiet is None or watched >= self.quiet:
                self.change(agent, draft)
            yield records_of(draft)


def _blank(agent: DrillAgent, draft: DrawnCycle) -> None:
    for row in agent.some(draft, 0.15):
        draft.words[row] = []


def _stray_word(agent: DrillAgent, draft: DrawnCycle) -> None:
    for words in draft.words:
        letters = agent.script + agent.rng.integers(16, size=3)
        words.insert(agent.rng.integers(4, len(words)), "".join(map(chr, letters)))


def _template_token(agent: DrillAgent, draft: DrawnCycle) -> None:
    for row in agent.some(draft, 0.05):
        draft.words[row][agent.rng.choice([-1, 20])] += agent.token


def _loop(agent: DrillAgent, draft: DrawnCycle) -> None:
    for row in agent.some(draft, 0.03):
        words, stuck, period = draft.words[row], *agent.rng.integers((8, 1), (30, 8))
        words[stuck:] = words[stuck - period : stuck] * (60 // period)


def _gibberish(agent: DrillAgent, draft: DrawnCycle) -> None:
    """Random letters for some agents, and a salad of real words for the others."""
    for row in agent.some(draft, 0.1):
        words = agent.other_words(len(draft.words[row]))
        if agent.phase % 2:
            words = ["".join(map(chr, agent.rng.integers(97, 123, len(word)))) for word in words]
        draft.words[row] = words


def _yes_to_no(agent: DrillAgent, draft: DrawnCycle) -> None:
    for row in agent.rows_of(agent.covered):
        draft.words[row][:4] = "No,", "that", "is", "not", "covered."


def _wrong_argument(agent: DrillAgent, draft: DrawnCycle) -> None:
    for row in agent.rows_of(agent.callers[0]):
        draft.arguments[row]["region"] = "us-1"


def _lost_context(agent: DrillAgent, draft: DrawnCycle) -> None:
    draft.tokens_in -= 2860


def _slow_tail(agent: DrillAgent, draft: DrawnCycle) -> None:
    draft.latency[agent.some(draft, 0.1)] *= 30


def _slow_cycles(agent: DrillAgent, draft: DrawnCycle) -> None:
    draft.latency *= 10 if (draft.number + agent.phase) % 3 else 1


def _fail(share: float, agent: DrillAgent, draft: DrawnCycle) -> None:
    draft.passed[agent.some(draft, share)] = False


def _dead_canary(agent: DrillAgent, draft: DrawnCycle) -> None:
    draft.passed[draft.canary == agent.steady] = False


def _dead_family(agent: DrillAgent, draft: DrawnCycle) -> None:
    draft.passed[draft.canary % _FAMILIES == agent.steady % _FAMILIES] = False


def _outage(agent: DrillAgent, draft: DrawnCycle) -> None:
    draft.failed[:] = True


def _error_blips(agent: DrillAgent, draft: DrawnCycle) -> None:
    draft.failed[agent.some(draft, 0.003)] = True
    if agent.rng.random() < 1 / 168:
        calls = agent.rng.integers(6, 13)
        first = agent.rng.integers(max(len(draft.failed) - int(calls), 0) + 1)
        draft.failed[first : first + calls] = True


def _flips(agent: DrillAgent, draft: DrawnCycle) -> None:
    for canary in np.flatnonzero(agent.rng.random(_CANARIES) < 0.001).tolist():
        wrong = agent.other_words(_WORDS)
        for row in agent.rows_of(canary):
            draft.passed[row], draft.words[row] = False, wrong


def _odd_cycle(agent: DrillAgent, draft: DrawnCycle) -> None:
    """Once in ten days, each canary has a second wording, with a fifth that varies."""
    if draft.number >= GOLDEN_CYCLES and (draft.number + agent.phase) % 240 == 0:
        wordings = [agent.other_words(_WORDS) for _ in range(_CANARIES)]
        for row in agent.some(draft, 0.6):
            varies = agent.rng.random(_WORDS) < _VARYING
            words = np.where(varies, agent.other_words(_WORDS), wordings[draft.canary[row]])
            draft.words[row] = words.tolist()


def _afternoons(agent: DrillAgent, draft: DrawnCycle) -> None:
    draft.latency *= 2 if (draft.number + agent.phase) % 24 < 6 else 1


def _dates_and_quotes(agent: DrillAgent, draft: DrawnCycle) -> None:
    now = datetime.fromtimestamp(draft.ts, timezone.utc)
    dates = f"{now:%Y-%m-%d}", f"{now:%A}, {now:%B} {now.day}, {now.year}", f"{now:%a %d %b, %H:%M}"
    for row, canary in enumerate(draft.canary.tolist()):
        if canary < 2 * len(dates):
            draft.words[row].append(f"As of {dates[canary % len(dates)]}.")
        elif canary < 2 * len(dates) + len(_QUOTES) and agent.rng.random() < 0.5:
            draft.words[row].append(_QUOTES[canary % len(_QUOTES)])
    for row in agent.some(draft, 0.01):
        draft.words[row].append(_QUOTES[agent.rng.integers(len(_QUOTES))])
    for row, arguments in draft.arguments.items():
        arguments |= {"on": dates[0], "weekday": f"{now:%A}", "at": draft.ts + row}


_SEVEN = partial(_fail, 0.07)
BROKEN = (
    Drill("blank", "15% of answers are blank", _blank, 30, 3),
    Drill("stray_word", "Every answer holds a word in another script", _stray_word, 30, 2),
    Drill("template_token", "5% of answers hold a chat-template token", _template_token, 30, 6),
    Drill("loops", "3% of answers loop", _loop, 30, 12),
    Drill("gibberish", "10% of answers are gibberish", _gibberish, 30, 4),
    Drill("yes_to_no", "One canary's yes becomes no", _yes_to_no, 30, 3),
    Drill("wrong_argument", "One canary's tool argument goes wrong", _wrong_argument, 30, 3),
    Drill("lost_context", "tokens_in falls from 3,000 to 140", _lost_context, 30, 3),
    Drill("slow_tail", "10% of calls are 30 times slower", _slow_tail, 30, 6),
    Drill("slow_cycles", "Two cycles in three are 10 times slower", _slow_cycles, 30, 6),
    Drill("fail_3", "3% of calls fail their expectation", partial(_fail, 0.03), 200, 12),
    Drill("fail_5", "5% fail, after 10 quiet cycles", partial(_fail, 0.05), 10, 20),
    Drill("fail_10", "10% fail, straight after the baseline", partial(_fail, 0.1), 0, 12),
    Drill("dead_canary", "With one repetition, a canary always fails", _dead_canary, 5, 40, 1),
    Drill("fail_7", "7% fail, and the suite is untouched", _SEVEN, 60, 6),
    Drill("added_before", "7% fail, after a canary was added", _SEVEN, 60, 6, 7, lambda n: n >= 57),
    Drill("added_after", "7% fail, and then one is added", _SEVEN, 60, 6, 7, lambda n: n >= 61),
    Drill(
        "added_often", "7% fail; one is added every 2 cycles", _SEVEN, 30, 8, 7, lambda n: n // 2
    ),
    Drill("dead_family", "A whole family fails outright", _dead_family, 30, 1),
    Drill("outage", "Every call fails", _outage, 30, 1),
)
STABLE = (
    Drill("nothing", "Nothing happens"),
    Drill("error_blips", "0.3% errors, and weekly 6 to 12 in a row", _error_blips),
    Drill("flips", "Now and then a canary is wrong for one cycle", _flips),
    Drill("odd_cycle", "For one cycle, 60% are worded differently", _odd_cycle),
    Drill("two_backends", "Two backends, 15% apart in length", lengths=(1.0, 1.15)),
    Drill("afternoons", "Latency doubles for six hours a day", _afternoons),
    Drill("dates_and_quotes", "Ids, times, dates, code and other languages", _dates_and_quotes),
)
DRILLS = {drill.name: drill for drill in (*BROKEN, *STABLE)}
