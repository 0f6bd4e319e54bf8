"""Values as compressed bytes. A checksum reveals a damaged value."""

import json
import sys
from typing import Any

import numpy as np
from pydantic_core import PydanticSerializationError, from_json, to_json

from dedrift.signatures.frame import CanaryInfo, Frame
from dedrift.signatures.traits.tally import Tally
from dedrift.store.database import DamagedError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_OPTIONS: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}


def pack(data: bytes) -> bytes:
    return zstd.compress(data, options=_OPTIONS)


def unpack(blob: bytes) -> bytes:
    try:
        return zstd.decompress(blob)
    except zstd.ZstdError as error:
        raise DamagedError from error


def pack_json(value: object) -> bytes:
    return pack(_json(value))


def unpack_json(blob: bytes) -> Any:
    return _parsed(unpack(blob))


def pack_frame(frame: Frame) -> bytes:
    """A line of JSON, little-endian arrays (three indexes, values by column, vectors), traits."""
    head = [frame.canaries, frame.names, frame.sequences, len(frame.canary), frame.vectors.shape]
    head += [frame.notes, frame.hour]
    indexes = np.stack([frame.canary, frame.sequence, frame.vector]).astype("<i4")
    arrays = (array.tobytes() for array in (indexes, frame.values.T.astype("<f8"), frame.vectors))
    return pack(b"".join([_json(head), b"\n", *arrays, _packed_traits(frame.traits)]))


def unpack_frame(blob: bytes) -> Frame:
    head, _, body = unpack(blob).partition(b"\n")
    canaries, names, sequences, rows, shape, notes, hour = _parsed(head)
    indexes = np.frombuffer(body, "<i4", 3 * rows).reshape(3, rows)
    values = np.frombuffer(body, "<f8", rows * len(names), indexes.nbytes)
    vectors = np.frombuffer(body, np.int8, shape[0] * shape[1], indexes.nbytes + values.nbytes)
    return Frame(
        canaries=tuple(map(CanaryInfo._make, canaries)),
        canary=indexes[0],
        names=tuple(names),
        values=values.reshape(len(names), rows).T,
        sequences=tuple(map(tuple, sequences)),
        sequence=indexes[1],
        vectors=vectors.reshape(shape),
        vector=indexes[2],
        notes=notes,
        hour=hour,
        read_traits=lambda: _unpacked_traits(
            body[indexes.nbytes + values.nbytes + vectors.nbytes :]
        ),
    )


def _packed_traits(tally: Tally) -> bytes:
    """A line of names, then the cells by trait. Each byte of a number has a plane to itself."""
    trait, canary, count = tally.only(np.argsort(tally.trait, kind="stable"))[1:]
    cells = np.array([np.diff(trait, prepend=0), canary, count], "<u4")
    return _json(tally.names) + b"\n" + cells.view(np.uint8).reshape(-1, 4).T.tobytes()


def _unpacked_traits(data: bytes) -> Tally:
    names, _, planes = data.partition(b"\n")
    cells = np.frombuffer(planes, np.uint8).reshape(4, -1).T.copy().view("<u4")
    steps, canary, count = cells.reshape(3, -1).astype(int)
    return Tally(_parsed(names), np.cumsum(steps), canary, count)


def _parsed(data: bytes) -> Any:
    try:
        return from_json(data, cache_strings="keys")
    except ValueError:  # a lone surrogate
        return json.loads(data)


def _json(value: object) -> bytes:
    try:
        return to_json(value)  # three times as fast, but it cannot escape a lone surrogate
    except PydanticSerializationError:
        return json.dumps(value).encode()
