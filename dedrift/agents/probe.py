"""Telling a mistake in the setup from an outage, by how the first calls of a run go."""

from collections.abc import Collection

from dedrift.errors import DedriftError
from dedrift.records.failures import CallError, causes
from dedrift.records.record import Record
from dedrift.text import counted

PROBE_CALLS = 8


class Probe:
    """Holds failures back until an answer, or their cause, shows that the setup is sound.

    It waits for the calls that started first, since failures tend to finish before answers do.
    With an agent that has `worked` before, a failure of unknown cause counts as an outage.
    """

    def __init__(self, first: Collection[int], *, worked: bool) -> None:
        self._awaited = set(first)
        self._outage = ("service", "agent", "unknown") if worked else ("service", "agent")
        self._held: list[Record] = []
        self._mistakes: list[Record] = []
        self._sound = not first

    def admit(self, index: int, record: Record, failure: CallError | None) -> list[Record]:
        """The records that may now be saved."""
        self._held.append(record)
        self._awaited.discard(index)
        self._sound = self._sound or failure is None
        if failure and failure.blame not in self._outage:
            self._mistakes.append(record)
        return self.release() if self._sound or not (self._awaited or self.mistaken) else []

    @property
    def mistaken(self) -> bool:
        """Whether the first calls are in, and show a mistake."""
        return not self._awaited and self._looks_mistaken()

    def _looks_mistaken(self) -> bool:
        return not self._sound and len(self._mistakes) * 2 > len(self._held)

    def release(self, remark: str = "") -> list[Record]:
        """Decide now. A mistake in the setup raises `DedriftError`."""
        if self._looks_mistaken():
            commonest = causes(self._mistakes)[0].canaries
            error = next(r["errors"][0] for r in self._mistakes if r["canary_id"] in commonest)
            raise DedriftError(
                f"Stopped after {counted(len(self._held), 'failed call')} and no answer. This looks"
                " like a mistake in the setup, so the run was not recorded. Check the agent and its"
                f" settings, and run again.{remark} The error: {error}"
            )
        held, self._held, self._sound = self._held, [], True
        return held
