"""Comparing like with like, while the baseline holds answers that older rules masked.

Before format 3, `"authorization": "approved_by_issuer"` was stored as `[secret]`, and its value is
lost. So that an unchanged agent does not seem to have changed, the signatures of such a canary are
computed with the same words masked, until a baseline is set from newer cycles.
"""

from typing import NamedTuple

from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.records.secrets import Masker
from dedrift.signatures.verdicts import check_and_mask
from dedrift.store import Store
from dedrift.store.meta import MetaKey


class _OlderMasks(NamedTuple):
    last_cycle: int = 0  # by its place in the order of arrival
    canaries: tuple[str, ...] = ()


_OLDER_MASKS = MetaKey("masked by older rules", _OlderMasks, _OlderMasks())


def masked_like_the_baseline(store: Store, cycle: Cycle) -> list[Record] | None:
    """The cycle's records, if that makes them differ from the stored ones."""
    last_old, canaries = store.load(_OLDER_MASKS)
    grants = store.baselines.current() if canaries else []
    golden = map(store.cycles.get, grants[0].cycles if grants else ())
    if not any(each and each.position[1] <= last_old for each in golden):
        return None
    masker, hidden, stored = Masker(speech="wary speech"), set(canaries), store.records.of(cycle)
    masked = [check_and_mask(r.copy(), masker) if r["canary_id"] in hidden else r for r in stored]
    return masked if masked != stored else None
