"""Where a project stands."""

from dataclasses import dataclass

from dedrift.model.baseline import Epoch, Grant
from dedrift.model.cycle import Cycle
from dedrift.model.incident import Incident
from dedrift.model.verdict import Reason


@dataclass(frozen=True)
class Status:
    name: str
    cycles: int
    records: int
    newest: Cycle | None
    aside: tuple[Cycle, ...]  # running, held and candidate cycles
    baseline: Grant | None
    epoch: Epoch | None
    awaiting: int  # cycles that anytime mode has yet to bet on
    incidents: tuple[Incident, ...]  # the active ones
    undelivered: int
    reasons: tuple[Reason, ...]
