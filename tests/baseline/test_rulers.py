"""The signatures that are measured against the golden answers."""

from itertools import islice
from random import Random

import numpy as np
import pytest

from dedrift.baseline.golden import Baseline
from dedrift.signatures.extract import Extractor
from tests.benchmarks.drill_agent import DRILLS
from tests.histories import write

TEXT = (
    "the parcel leaves our depot on weekdays and usually arrives within 30 days although remote "
    "areas take longer you can follow it from the orders page or ask support for a tracking link"
)
WORDS = TEXT.split()
FILLERS = ["quickly", "often", "then", "also", "simply", "kindly", "soon", "still", "just"]


def reworded(rng):
    """A fifth of the words vary."""
    return " ".join(rng.choice(FILLERS) if n % 5 == 4 else word for n, word in enumerate(WORDS))


def frame(fields, repetitions=7, seed=0):
    rng = Random(seed)
    made = (fields(rng) for _ in range(repetitions))
    each = ({"output": {"text": f}} if isinstance(f, str) else f for f in made)
    return Extractor().frame([{"cycle_id": "c", "canary_id": "a", **f} for f in each])


def found(signature, before, after, repetitions=7, cycles=3):
    """The signature's mean in the golden cycles, and in a later one."""
    baseline = Baseline.of({f"g{n}": frame(before, repetitions, n) for n in range(cycles)})
    later, column = frame(after, repetitions, 99), baseline.layout.signatures.index(signature)
    current = np.nanmean(baseline.table("later", later).values[:, column])
    return baseline.levels.means[0, column], current


def test_a_cached_baseline_allows_a_fresh_wording():
    cached = f"Yes. {reworded(Random(5))}"
    for fresh in (lambda rng: f"Yes. {reworded(rng)}", lambda rng: f"Yes. {TEXT}"):
        for signature in ("semantic", "off_topic"):
            assert found(signature, lambda rng: cached, fresh) == (0, 0)


@pytest.mark.parametrize(
    ("cached", "later", "signature"),
    [
        (
            TEXT,
            "Our opening hours differ by shop, so please look up yours before a visit.",
            "semantic",
        ),
        ("The capital is Paris.", "The capital is Lyon.", "semantic"),
    ],
)
def test_a_cached_baseline_still_sees_another_answer(cached, later, signature):
    golden, current = found(signature, lambda rng: cached, lambda rng: later)
    assert golden == 0 and current > 0.3


@pytest.mark.parametrize(
    ("factors", "read"),
    [
        ([1.15, 0.85, 1, 1, 1, 1], [1] * 6),
        ([0.8] * 6, [0.8] * 6),
        ([0.5, 1, 1, 1, 1, 1], [0.5, 1, 1, 1, 1, 1]),
    ],
)
def test_a_cached_length_moves_with_the_suite_unless_it_is_far_off(factors, read):
    def cycle(factors):
        texts = ((TEXT * 2)[: round(200 * factor) - 1] + "." for factor in factors)
        return Extractor().frame(
            [
                {"cycle_id": "c", "canary_id": str(n), "output": {"text": t}}
                for n, t in enumerate(texts)
            ]
        )

    baseline = Baseline.of(dict.fromkeys("abc", cycle([1] * 6)))
    values = baseline.table("d", cycle(factors)).values
    assert values[:, baseline.layout.signatures.index("output_chars")] / 200 == pytest.approx(read)


@pytest.mark.parametrize("factor", [1, 3.4, 15, 0.1])
def test_load_makes_no_slow_calls(factor):
    def taking(median):
        return lambda rng: {"latency_ms": median * rng.lognormvariate(0, 0.3)}

    assert found("slow_call", taking(900), taking(900 * factor), 50) == (0, 0)


@pytest.mark.parametrize("repetitions", [1, 2, 7])
def test_golden_rows_do_not_flatter_the_baseline(repetitions):
    """An erratic agent that never changes: each signature fires often, and no more so later."""
    rng = Random(repetitions)

    def cycle():
        return Extractor().frame(
            [
                {
                    "cycle_id": "c",
                    "canary_id": str(canary),
                    "output": {
                        "text": rng.choice(["Yes. ", "No. "] + ["Yes. "] * 4)
                        + (
                            TEXT
                            if rng.random() < 0.9
                            else "a wholly different thing is said here " * 2
                        )
                    },
                    "latency_ms": rng.lognormvariate(7, 1),
                }
                for canary in range(1400 // repetitions)
                for _ in range(repetitions)
            ]
        )

    baseline = Baseline.of({name: cycle() for name in "abc"})
    golden = np.concatenate([table.values for table in baseline.golden.tables])
    later = baseline.table("d", cycle()).values
    for name in ("off_topic", "slow_call"):
        column = baseline.layout.signatures.index(name)
        before, after = np.nanmean(golden[:, column]), np.nanmean(later[:, column])
        assert after <= before + 2 * np.sqrt(before / len(later)), name


def test_one_answer_each_is_tested_across_canaries(dedrift):
    texts = {"old": "Strongly agree", "same": "Strongly agree", "new": "Firmly opposed"}
    write(
        [{"cycle_id": c, "canary_id": n, "output": t} for c, t in texts.items() for n in range(200)]
    )
    dedrift("log", "log.jsonl")
    dedrift("compare", "old", "same")
    assert "rose from 0.00 to 1.00 across the suite" in dedrift("compare", "old", "new", code=2).out


def test_ignoring_a_signature_ignores_those_that_refine_it():
    frames = {
        str(n): Extractor().frame(c) for n, c in enumerate(islice(DRILLS["nothing"].cycles(0), 3))
    }
    watched, left = (set(Baseline.of(frames, i).watched) for i in ((), ("semantic", "latency_ms")))
    assert watched - left == {"semantic", "words", "off_topic", "latency_ms", "slow_call"}
