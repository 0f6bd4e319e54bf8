import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from dedrift.stats.bh import benjamini_hochberg


@given(st.lists(st.integers(0, 256), max_size=12))
def test_it_rejects_the_largest_set_that_justifies_itself(numerators):
    p, q, m = [n / 1024 for n in numerators], 0.125, len(numerators)
    k = max(k for k in range(m + 1) if sum(each * m <= q * k for each in p) >= k)
    assert benjamini_hochberg(np.array(p), q).tolist() == [each * m <= q * k for each in p]


def test_batches_agree_with_scipy():
    p = np.random.default_rng(0).random((40, 5, 24)) ** 4
    assert (benjamini_hochberg(p, 0.05) == (false_discovery_control(p, axis=-1) <= 0.05)).all()
