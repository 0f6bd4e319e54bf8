"""Answers that are not fresh: a cache says so, or they are the calls of the cycle before."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from dedrift.signatures.frame import REPLAYED, Frame


class _Calls(NamedTuple):
    """Of one canary in one cycle."""

    mark: str  # from their ids or times, if they have any
    length: str


def replayed(frame: Frame, earlier: Iterator[Frame], golden: Iterable[Frame]) -> set[str]:
    """The canaries. `earlier` has the newest first, and is read only as far as is needed."""
    told = {info.id for info in frame.canaries if info.calls == REPLAYED}
    marked = {name: own for name, own in _by_canary([frame]).items() if own[0].mark}
    before = _by_canary(islice(earlier, 1) if marked else ())
    if not (again := [name for name, own in marked.items() if own == before[name]]):
        return told
    usual, lately = _by_canary(golden), _by_canary(earlier)
    return told | {
        name for name in again if _would_differ(usual[name], marked[name] + lately[name])
    }


def _by_canary(frames: Iterable[Frame]) -> defaultdict[str, list[_Calls]]:
    found = defaultdict(list)
    for info in (info for frame in frames for info in frame.canaries if info.calls):
        mark, _, length = info.calls.partition(" ")
        found[info.id].append(_Calls(mark, length))
    return found


def _would_differ(golden: Sequence[_Calls], lately: Sequence[_Calls]) -> bool:
    """If they were fresh. Some logs give every cycle the same ids, which golden cycles show."""
    marks = [calls.mark for calls in golden if calls.mark]
    if len(marks) > 1:
        return len(set(marks)) > 1
    marks += [calls.mark for calls in lately if calls.mark]
    return len(set(marks)) > 1 or len({calls.length for calls in golden}) > 1
