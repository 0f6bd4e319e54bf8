"""What a cycle's records say of the model and the config behind them."""

import json
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from dedrift.records.record import Record
from dedrift.text import shortened

_LONGEST_VALUE = 80


def stack_of(records: Sequence[Record]) -> dict[str, str]:
    """For each field of the stack's identity, the value that most of the records give."""
    votes: Counter[tuple[str, str]] = Counter()
    for (model, config), run in groupby(records, lambda r: (r.get("model"), r.get("config", {}))):
        fields = dict(_flatten(config)) | dict(_flatten({"model": model}))
        votes.update(dict.fromkeys(fields.items(), len(list(run))))
    ranked = sorted(votes, key=lambda item: (item[0], votes[item], item[1]))
    return dict(ranked)


def _flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
            yield prefix + key, text if len(text) <= _LONGEST_VALUE else _abridged(text)


def _abridged(text: str) -> str:
    """A long value's opening and checksum, so that an edit anywhere in it is a config event."""
    checksum = zlib.crc32(text.encode(errors="replace"))
    return f"{shortened(text, _LONGEST_VALUE - 11)} ({checksum:08x})"
