"""What a signature is. Everything that the rest of dedrift knows of one is in its entry."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from dedrift.signatures.answer import Call
from dedrift.signatures.batch import Batch
from dedrift.signatures.ruler import GoldenRows, Ruler
from dedrift.signatures.traits.trait import Direction as Direction

Unit = Literal["rate", "length", "latency", "count", "distance", "metric", "cost"]
Measure = Callable[[Call], float | None]

TEXT, TOOLS = "text", "tools"  # the themes that several signatures share


class Signature(NamedTuple):
    """It has a `measure` of one call, or a `ruler` that holds a call against the golden ones."""

    name: str
    unit: Unit  # sets its scale, its materiality gate and its wobble
    measure: Measure | None = None  # gives None where it does not apply
    # What the frame keeps for the ruler: JSON, each piece on the row of a call that did not fail.
    note: Callable[[Batch], Iterable[tuple[int, Any]]] | None = None
    ruler: Callable[[GoldenRows], Ruler | None] | None = None  # gives None if there is no ground
    label: str = ""  # in plain words, to fit "... rose from a to b"
    theme: str = ""  # those of one theme move together, and are accepted together
    part_of: str = ""  # the signature that it refines: to ignore that one is to ignore both
    rank: int = 99  # its place when several have moved, the most telling first
    shares: int = 1  # of the anytime budget
    worse: Direction | None = None  # the way in which a move is surely bad
    failure: bool = False  # moving that way is failing at the job; it then shares no theme
    operational: bool = False  # it describes the service, and moves without the answers changing
    only: Direction | None = None  # the other way is never a finding

    @property
    def grave(self) -> Direction | None:
        """The way to failure, or to a refusal, which leaves no answer to judge either."""
        return self.worse if self.failure else "up" if self.name == "refusal" else None
