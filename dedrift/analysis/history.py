"""How the analysis reaches stored cycles, without knowing where they are kept."""

from collections.abc import Iterator
from typing import Protocol

from dedrift.model.cycle import Cycle
from dedrift.signatures.frame import Frame


class History(Protocol):
    def cycle(self, name: str) -> Cycle: ...

    def frame(self, cycle: Cycle) -> Frame: ...

    def before(self, cycle: Cycle) -> Iterator[Cycle]:
        """The earlier cycles, newest first."""
        ...
