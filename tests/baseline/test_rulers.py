"""The signatures that are measured against the golden answers."""

from itertools import islice
from random import Random

import numpy as np
import pytest

from dedrift.baseline.details import with_detail
from dedrift.baseline.finding import Finding
from dedrift.baseline.golden import Baseline
from dedrift.render import wording
from dedrift.signatures.extract import Extractor
from dedrift.study.drill_agent import DRILLS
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
    """The signature's mean in the golden cycles and in a later one, and the finding's detail."""
    baseline = Baseline.of({f"g{n}": frame(before, repetitions, n) for n in range(cycles)})
    later, column = frame(after, repetitions, 99), baseline.layout.signatures.index(signature)
    finding = Finding(signature, "suite", None, None, "up", 0, 1, "later")
    current = np.nanmean(baseline.table("later", later).values[:, column])
    return baseline.levels.means[0, column], current, with_detail(finding, baseline, later).detail


def adding(extra):
    return lambda rng: f"{reworded(rng)} {extra}"


@pytest.mark.parametrize("cycles", [1, 3])
@pytest.mark.parametrize(
    ("extra", "signature", "detail"),
    [
        ("山", "stray_script", "Chinese script"),
        ("заказ", "stray_script", "Cyrillic script"),
        ("donâ€™t", "stray_script", "broken characters"),
        ("\ufffd", "stray_script", "broken characters"),
        ("<|stop_turn|>", "template_token", "<|stop_turn|>"),
        ("[/INST]", "template_token", "[/INST]"),
        ("<end_of_turn>", "template_token", "<end_of_turn>"),
        ("{{ name }}", "template_token", "{{ name }}"),
        ("<|key_9f8e7d6c5b4a|>", "template_token", "<|key_…|>"),
    ],
)
def test_a_stray_is_named_unless_the_canary_always_had_it(extra, signature, detail, cycles):
    assert found(signature, reworded, adding(extra), cycles=cycles) == (0, 1, detail)
    assert found(signature, adding(extra), adding(extra), cycles=cycles) == (0, 0, "")


@pytest.mark.parametrize(
    "extra", ["`<|im_end|>`", "```\n山 </s>\n```", "«спасибо»", "déjà 2π 🙂", "<b>[1]</b>"]
)
def test_quoted_code_and_languages_are_no_strays(extra):
    for signature in ("stray_script", "template_token"):
        assert found(signature, reworded, adding(extra)) == (0, 0, "")


@pytest.mark.parametrize("repetitions", [1, 2, 7])
@pytest.mark.parametrize(
    ("before", "after", "detail"),
    [
        ("Yes, it is covered", "No, it is not covered", 'lost "yes"'),
        ("for 12 euros", "for 15 euros", 'lost "12"'),
        ("as of Saturday, January 31, 2026", "as of Sunday, February 1, 2026", ""),
        ("at 14:05 this afternoon, run a81f", "at 19:40 this evening, run 77c2", ""),
    ],
)
def test_a_decisive_word_counts_at_any_size(before, after, detail, repetitions):
    assert found("words", adding(before), adding(after), repetitions) == (0, bool(detail), detail)


def test_any_word_counts_when_enough_answers_agree():
    assert found("words", adding("in Ghent"), adding("in Lille")) == (0, 1, 'lost "ghent"')
    assert found("words", adding("in Ghent"), adding("in Lille"), repetitions=2) == (0, 0, "")


def test_words_that_only_lengthen_the_answer_are_a_change_of_length():
    assert found("words", reworded, adding("anything else we might help with"))[1] == 0


def test_a_cached_baseline_allows_a_fresh_wording():
    cached = f"Yes. {reworded(Random(5))}"
    for fresh in (lambda rng: f"Yes. {reworded(rng)}", lambda rng: f"Yes. {TEXT}"):
        for signature in ("semantic", "words", "off_topic"):
            assert found(signature, lambda rng: cached, fresh) == (0, 0, "")
    assert found("words", lambda rng: cached, lambda rng: f"No. {reworded(rng)}")[1] == 1


@pytest.mark.parametrize(
    ("cached", "later", "signature"),
    [
        (
            TEXT,
            "Our opening hours differ by shop, so please look up yours before a visit.",
            "semantic",
        ),
        ("The capital is Paris.", "The capital is Lyon.", "semantic"),
        (TEXT, TEXT.replace("30", "14"), "words"),
        (TEXT, TEXT.replace("can", "can not"), "words"),
    ],
)
def test_a_cached_baseline_still_sees_another_answer(cached, later, signature):
    golden, current, _ = found(signature, lambda rng: cached, lambda rng: later)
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


def calling(**arguments):
    def fields(rng):
        return {"tool_calls": [{"name": "find", "arguments": {"id": rng.random(), **arguments}}]}

    return fields


@pytest.mark.parametrize(
    ("before", "after", "detail"),
    [
        ({"where": {"region": "eu"}}, {"where": {"region": "sk-secret"}}, "find.where.region"),
        ({"limit": 5}, {}, "find.limit"),
        ({"limit": 5}, {"limit": 5.0, "more": True}, ""),
        (
            {"since": "2026-01-31", "q": "news on Monday"},
            {"since": "2026-02-01", "q": "news on Friday"},
            "",
        ),
        ({"day": 31, "from": 1769817600}, {"day": 1, "from": 1769904000}, ""),
    ],
)
def test_a_constant_argument_is_named_without_its_value(before, after, detail):
    assert found("arguments", calling(**before), calling(**after)) == (0, bool(detail), detail)


@pytest.mark.parametrize(("factor", "share"), [(1, 0), (3.4, 0), (15, 1)])
def test_load_makes_no_slow_calls(factor, share):
    def taking(median):
        return lambda rng: {"latency_ms": median * rng.lognormvariate(0, 0.3)}

    assert found("slow_call", taking(900), taking(900 * factor), 50)[:2] == (0, share)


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
                        + rng.choices(["", " 山", " </s>"], [10, 1, 1])[0]
                    },
                    "latency_ms": rng.lognormvariate(7, 1),
                    "tool_calls": [{"name": "find", "arguments": {"fast": rng.random() < 0.9}}],
                }
                for canary in range(1400 // repetitions)
                for _ in range(repetitions)
            ]
        )

    baseline = Baseline.of({name: cycle() for name in "abc"})
    golden = np.concatenate([table.values for table in baseline.golden.tables])
    later = baseline.table("d", cycle()).values
    for name in ("stray_script", "template_token", "words", "off_topic", "arguments", "slow_call"):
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


def test_a_wide_suite_keeps_few_tool_columns_and_still_names_a_tool():
    def calls(tool_of):
        records = [
            {"cycle_id": "c", "canary_id": f"{n:04}", "tool_calls": [{"name": tool_of(n)}]}
            for n in range(2000)
        ]
        return Extractor().frame(records)

    usual, swapped = calls(lambda n: f"t{n % 300}"), calls(lambda n: f"t{n % 300 + (n == 298)}")
    baseline = Baseline.of({"a": usual, "b": usual})
    assert sum(name.startswith("tool:t") for name in baseline.layout.signatures) == 10
    values = baseline.table("c", swapped).values
    assert values[:, baseline.layout.signatures.index("tool_sequence")].sum() == 1
    assert values[:, baseline.layout.signatures.index("tool:*")].sum() == 0
    finding = Finding("tool_sequence", "canary", "default", "0298", "up", 0, 1, "c")
    assert "(without t298)" in wording.finding(with_detail(finding, baseline, swapped))


def test_ignoring_a_signature_ignores_those_that_refine_it():
    frames = {
        str(n): Extractor().frame(c) for n, c in enumerate(islice(DRILLS["nothing"].cycles(0), 3))
    }
    watched, left = (
        set(Baseline.of(frames, i).layout.signatures) for i in ((), ("semantic", "latency_ms"))
    )
    assert watched - left == {"semantic", "words", "off_topic", "latency_ms", "slow_call"}
