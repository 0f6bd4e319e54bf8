"""What a signature is. Everything that the rest of dedrift knows of one is in its entry."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from dedrift.signatures.answer import Call

Unit = Literal["rate", "length", "latency", "count", "distance", "metric"]
Direction = Literal["up", "down"]
Measure = Callable[[Call], float | None]

TEXT, TOOLS = "text", "tools"  # the traits that several signatures share


class Signature(NamedTuple):
    name: str
    unit: Unit  # sets its scale, its materiality gate and its wobble
    measure: Measure | None = None  # gives None where it does not apply. Unset: the baseline's job
    label: str = ""  # in plain words, to fit "... rose from a to b"
    trait: str = ""  # those of one trait move together, and are accepted together
    rank: int = 99  # its place when several have moved, the most telling first
    shares: int = 1  # of the anytime budget
    worse: Direction | None = None  # the way in which a move is surely bad
    failure: bool = False  # moving that way means that the agent fails at its job
    operational: bool = False  # it describes the service, and moves without the answers changing
    rises_only: bool = False  # a fall is never a finding: golden rows may overstate it
