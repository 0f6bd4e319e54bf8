"""The engine's state as bytes: arrays by name, on axes whose places have names too.

So state goes on under a suite that has gained or lost canaries. State of another version is never
read: the records are the truth, and it is rebuilt from them.
"""

import io
import json
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dedrift.engines.anytime.model import Axis, State
from dedrift.engines.anytime.steady import WINDOWS
from dedrift.signatures.registry import unit_of
from dedrift.stats.changepoint import WOBBLES

# Raise the number when a saved array comes to mean something else. A new name or shape needs none.
VERSION = json.dumps([2, WOBBLES, WINDOWS.tolist()])

Head = dict[str, Any]
"""Plain JSON, with the layout's `canaries`, `families` and `signatures`."""


def dump(head: Head, state: State) -> bytes:
    buffer = io.BytesIO()
    text = json.dumps({**head, "version": VERSION, "arrays": list(state)})
    for array in (np.frombuffer(text.encode(), np.uint8), *(array for array, _ in state.values())):
        np.save(buffer, array)
    return buffer.getvalue()


class Saved:
    """Raises ValueError for bytes that are damaged or of another version."""

    def __init__(self, data: bytes) -> None:
        buffer = io.BytesIO(data)
        try:
            self.head: Head = json.loads(np.load(buffer).tobytes())
            if self.head["version"] != VERSION:
                raise ValueError("the state is of another version")
            self.arrays: dict[str, NDArray[Any]] = {n: np.load(buffer) for n in self.head["arrays"]}
        except (EOFError, KeyError, TypeError) as error:
            raise ValueError("the state is of another kind") from error

    def restore(self, head: Head, state: State, channels: NDArray[Any] | None = None) -> None:
        """Fill in the places that were saved, and leave the new ones as they are."""
        same = all(head[key] == self.head[key] for key in ("canaries", "families", "signatures"))
        same &= channels is None or np.array_equal(channels, self.arrays["channels"])
        axes = set() if same else {axis for _, axes in state.values() for axis in axes}
        matches = {axis: self._matches(axis, head, channels) for axis in axes}
        for name, (array, own) in state.items():
            saved, named = self.arrays.get(name, np.zeros(0)), 0 if same else len(own)
            if saved.shape[: saved.ndim - named] != array.shape[: array.ndim - named]:
                raise ValueError(f"the state's {name} is missing, or has another shape")
            new, old = (np.ix_(*(matches[a][n] for a in own[:named])) for n in (0, 1))
            array[(..., *new)] = saved[(..., *old)]

    def _matches(self, axis: Axis, head: Head, channels: NDArray[Any] | None) -> NDArray[Any]:
        """The new and the old place of each name that both have."""
        old = {name: n for n, name in enumerate(_names(axis, self.head, self.arrays["channels"]))}
        pairs = [
            (n, old[name]) for n, name in enumerate(_names(axis, head, channels)) if name in old
        ]
        return np.array(pairs, int).reshape(-1, 2).T


def _names(axis: Axis, head: Head, channels: Any) -> Sequence[Hashable]:
    """`channels` has the rows signature, group, and a mark of its members."""
    signatures, canaries = head["signatures"], head["canaries"]
    groups = [None, *((family,) for family in head["families"]), *canaries]
    if axis == "channel":
        return [(signatures[s], groups[g], members) for s, g, members in channels.T.tolist()]
    rates = [name for name in signatures if axis == "rate" and unit_of(name) == "rate"]
    names = {"canary": canaries, "group": groups, "signature": signatures, "rate": rates}
    return list(names[axis])
