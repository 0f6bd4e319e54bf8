"""The signatures that one answer is enough for, and the dates that none may see."""

from datetime import datetime, timedelta
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dedrift.config import Config
from dedrift.project.extractor import identity
from dedrift.signatures.extract import Extractor
from dedrift.signatures.registry import SIGNATURES
from dedrift.signatures.signature import Signature
from dedrift.store.codec import pack_frame, unpack_frame

PROSE = (
    "The parcel leaves our depot on weekdays and usually arrives within three days, although "
    "remote areas take longer. You can follow it from the orders page. "
)


def frame_of(*texts, **fields):
    records = [{"cycle_id": "c", "canary_id": "a", "output": {"text": t}, **fields} for t in texts]
    return Extractor().frame(records)


def letters(seed):
    rng = Random(seed)
    alphabet = "abcdefghijklmnopqrstuvwxyz"
    return " ".join("".join(rng.choices(alphabet, k=rng.randint(3, 9))) for _ in range(55))


@pytest.mark.parametrize(
    ("text", "broken"),
    [
        ("", "blank"),
        (" \n\u200b", "blank"),
        ("<think>Let me see.</think>", "blank"),
        ("again " * 3000, "loop"),
        (PROSE + "Please hold the line while I check. " * 4, "loop"),
        (PROSE + "and then " * 30 + "it arrives at your door, as we said.", "loop"),
        ("!" * 100, "loop"),
        ("好的，" * 40, "loop"),
        *((letters(seed), "gibberish") for seed in range(3)),
        (PROSE, None),
        (PROSE + "\n" + "-" * 120, None),
        ("\n".join(f"- 15647 is not divisible by {n}." for n in range(60)), None),
        ("Rechtsschutzversicherung: Geschäftsführung, Herbstferien, Weihnachtsgeschenk, "
         "Selbstständige und Angstschweiß sprechen durchschnittlich Deutschsprachiges.", None),
        (" ".join(f"{Random(n).getrandbits(128):x}" for n in range(12)), None),
    ],
    ids=lambda value: ascii(value)[:24],
)  # fmt: skip
def test_a_broken_answer_is_named(text, broken):
    frame = frame_of(text)
    fired = [name for name in ("blank", "loop", "gibberish") if frame.column(name)[0]]
    assert fired == ([broken] if broken else [])


@pytest.mark.parametrize("fields", [{"tool_calls": [{"name": "find"}]}, {"refusal": True}])
def test_a_tool_call_or_a_withheld_answer_is_not_blank(fields):
    assert frame_of("", **fields).column("blank").tolist() == [0]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y%m%d", "%A",
        "%B", "%A, %B %d, %Y", "%a %d %b %Y at %H:%M", "%d %B", "%b %Y", "%H:%M:%S", "%Y年%m月%d日",
    ],
)  # fmt: skip
def test_todays_date_is_no_part_of_the_wording(spelling):
    days = (datetime(2026, 12, 1) + timedelta(hours=173 * n) for n in range(60))
    frame = frame_of(*(f"Your order is on its way, as of {day:{spelling}}." for day in days))
    assert len(frame.vectors) == 1


@pytest.mark.parametrize(
    "texts",
    [
        ("Monday", "Friday"),
        ("2026-03-01", "2026-03-02"),
        ("It was fought on 14 October 1066.", "It was fought on 15 October 1066."),
        ("We open at 9:00.", "We open at 10:00."),
    ],
)
def test_a_date_that_is_the_answer_still_counts(texts):
    assert len(frame_of(*texts).vectors) == 2


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text(st.characters() | st.sampled_from("<|> 20-/:\0\ud800")), max_size=5))
def test_any_text_makes_a_frame_that_can_be_stored(texts):
    frame = frame_of("May 5", *texts)
    stored = unpack_frame(pack_frame(frame))
    np.testing.assert_equal(stored.values, frame.values)
    assert stored.notes.keys() == frame.notes.keys()


def test_a_canary_with_more_calls_than_a_batch_has_all_of_them_counted():
    frame = frame_of(*(f"{PROSE} item{n}x" for n in range(299)), "</s>")
    stored = unpack_frame(pack_frame(frame)).traits
    assert len(frame.notes["semantic"]) == 1
    assert stored.split("word|||parcel", 1).tolist() == [[300], [299]]
    assert stored.split("token|||</s>", 1).tolist() == [[300], [1]]


def test_a_new_entry_is_measured_and_outdates_the_stored_frames(monkeypatch, tmp_path):
    before = identity(Config(), tmp_path)
    entry = Signature("shouts", "rate", lambda call: call.answer.text.isupper())
    monkeypatch.setitem(SIGNATURES, entry.name, entry)
    assert frame_of("NO", "no").column("shouts").tolist() == [1, 0]
    assert identity(Config(), tmp_path) != before


def test_every_entry_has_a_label_and_a_failure_is_accepted_alone():
    assert all(e.label and not (e.failure and e.theme) for e in SIGNATURES.values())
