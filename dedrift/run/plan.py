"""The calls that make up a cycle, and their order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dedrift.agents.setup import Setup
from dedrift.agents.side_effects import refuse_side_effects
from dedrift.errors import DedriftError
from dedrift.records.record import Record
from dedrift.suite.canary import Canary, Suite, digest


@dataclass(frozen=True)
class PlannedCall:
    canary: Canary
    repetition: int

    @property
    def key(self) -> str:
        return f"{self.repetition} {self.canary.id}"


class RunPlan:
    def __init__(
        self, suite: Suite, repetitions: int, setup: Setup, only: Collection[str] | None = None
    ) -> None:
        self.suite, self.repetitions = suite, repetitions
        # Every canary once before any twice, so that a cycle cut short still covers the suite.
        # Within a pass the order is mixed, so that the first calls are not all of one family.
        asked = [canary for canary in suite.canaries if only is None or canary.id in only]
        if not asked:
            raise DedriftError("The suite holds none of the canaries that were to be asked.")
        refuse_side_effects(asked, setup)
        mixed = sorted(asked, key=lambda canary: digest(canary.id))
        self.calls = [PlannedCall(canary, n) for n in range(1, repetitions + 1) for canary in mixed]
        stack, subset = setup.identity(), [] if only is None else [sorted(only)]
        self.terms = digest([suite.fingerprint, repetitions, setup.settings.model, stack, *subset])
        """What an interrupted cycle must share with this one, to be resumed."""
        self.requests = digest(
            [suite.fingerprint, setup.settings.model, stack | {"answer_path": 0}]
        )
        """The same, but for how replies are read."""

    def pending(self, saved: Sequence[Record]) -> list[PlannedCall]:
        done = {(record["canary_id"], record["repetition"]) for record in saved}
        return [call for call in self.calls if (call.canary.id, call.repetition) not in done]

    def in_order(self, records: Sequence[Record]) -> list[Record]:
        """In the suite's order, so that nothing downstream depends on the order of arrival."""
        places = {canary.id: place for place, canary in enumerate(self.suite.canaries)}
        return sorted(
            records, key=lambda r: (places.get(r["canary_id"], -1), r["canary_id"], r["repetition"])
        )
