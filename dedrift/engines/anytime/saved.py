"""The engine's state as bytes. The records are the truth, so state that does not fit is rebuilt."""

import io
import json
from collections.abc import Hashable, Sequence

import numpy as np

from dedrift.engines.anytime.model import State
from dedrift.stats.arrays import Ints

VERSION = 5  # raise it when anything that is saved comes to mean something else


def dump(state: State) -> bytes:
    arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
    head = {name: value for name, value in state.items() if name not in arrays}
    text = json.dumps({**head, "version": VERSION, "arrays": list(arrays)})
    buffer = io.BytesIO()
    for array in (np.frombuffer(text.encode(), np.uint8), *arrays.values()):
        np.save(buffer, np.ascontiguousarray(array))
    return buffer.getvalue()


def load(data: bytes) -> State:
    """Raises ValueError for bytes that are damaged or of another version."""
    buffer = io.BytesIO(data)
    try:
        head: State = json.loads(np.load(buffer).tobytes())
        if head["version"] != VERSION:
            raise ValueError("the state is of another version")
        return head | {name: np.load(buffer) for name in head["arrays"]}
    except (EOFError, KeyError, TypeError) as error:
        raise ValueError("the state is of another kind") from error


def places(old: Sequence[Hashable], new: Sequence[Hashable]) -> Ints:
    """For each old name its new place, or -1. So state outlives an edit to the suite."""
    index = {name: place for place, name in enumerate(new)}
    return np.array([index.get(name, -1) for name in old], int)
