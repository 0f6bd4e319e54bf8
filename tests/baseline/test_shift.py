from itertools import islice
from random import Random

import pytest

from dedrift.audit.history import MemoryHistory
from dedrift.baseline.grant import Grant
from dedrift.baseline.reference import Reference
from dedrift.baseline.shift import wording_shift
from tests.benchmarks.drills import dealt


def cycles(leanings, canaries=range(8)):
    """Each of 12 words is one of two synonyms. A cycle's leaning is the chance of the first."""
    rng = Random(1)

    def answer(canary, leaning):
        chance = leaning if canary in canaries else 0.5
        return " ".join(f"w{canary}{'ab'[rng.random() < chance]}{n}x" for n in range(12))

    for number, leaning in enumerate(leanings):
        yield [
            {"cycle_id": str(number), "canary_id": str(c), "output": {"text": answer(c, leaning)}}
            for c in range(8)
            for _ in range(7)
        ]


def onsets(feed):
    history, onset, found = MemoryHistory(), None, {}
    golden = tuple(history.add(records).id for records in islice(feed, 3))
    reference = Reference([Grant("set", golden)], history, ())
    for cycle in map(history.add, feed):
        if onset := wording_shift(reference, cycle, onset):
            found[cycle.position[1]] = onset
    return found


def test_a_faint_shift_is_dated_and_stands_until_it_is_over():
    found = onsets(cycles([0.5] * 23 + [0.65] * 40 + [0.5] * 18))
    assert 25 <= min(found) <= 28 and 63 <= max(found) <= 77
    assert list(found) == list(range(min(found), max(found) + 1))
    assert set(found.values()) == {"23"}


@pytest.mark.parametrize(
    "feed",
    [
        cycles([0.5] * 20 + [0.95] * 2 + [0.5] * 20),
        cycles(Random(2).choices([0.4, 0.6], k=60)),
        cycles([0.5] * 23 + [0.9] * 8, canaries=[3]),
    ],
    ids=["two odd cycles", "two backends", "one canary"],
)
def test_what_is_brief_or_narrow_is_no_shift(feed):
    assert onsets(feed) == {}


def test_six_bit_weights_show_within_six_cycles(data):
    runs = [onsets(dealt(data / "smollm", "int6", seed)) for seed in range(9)]
    assert sum(bool(found) and min(found) >= 23 for found in runs) >= 5
