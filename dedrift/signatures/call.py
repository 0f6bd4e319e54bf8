"""What a signature is computed from."""

from typing import NamedTuple

from dedrift.model.expectation import Expectation
from dedrift.model.record import Record
from dedrift.signatures.answer import Answer


class Call(NamedTuple):
    """A call that did not fail, with what was read from it once for all signatures."""

    record: Record
    expect: Expectation
    answer: Answer | None
    tools: tuple[str, ...]
    refused: bool | None
