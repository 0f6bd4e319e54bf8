"""After a change to how signatures are computed, a check recomputes only what it reads."""

import pytest

from tests.histories import check, configure, feed, on, sql

FEW = {"faq-1": "faq", "faq-2": "faq"}


@pytest.mark.parametrize(
    "settings", ["[signatures]\nrefusal_patterns = ['no can do']", "[embeddings]\nmodel = 'none'"]
)
def test_old_frames_are_left_and_still_read_rightly(dedrift, settings):
    feed(dedrift, range(1, 10), canaries=FEW)
    feed(dedrift, 10, on("faq-1", output="Well, no can do."), canaries=FEW)
    feed(dedrift, range(11, 101), canaries=FEW)
    dedrift("baseline", "set", "--first", 3)
    check(dedrift, "fixed")
    before = dedrift("signatures", "--json").out
    configure(settings)
    check(dedrift, "fixed")
    (recomputed, left) = sorted(n for (n,) in sql("SELECT count(*) FROM frames GROUP BY extractor"))
    assert recomputed < 40 < left
    after = dedrift("signatures", "--json").out
    sql("DELETE FROM frames")
    assert before != after == dedrift("signatures", "--json").out
