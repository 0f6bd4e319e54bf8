"""Telling a mistake in the setup from an outage, by how the first calls of a run go."""

from collections.abc import Collection

from dedrift.agents.recording import Recorded
from dedrift.errors import DedriftError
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
        self._outage = ("service", "unknown") if worked else ("service",)
        self._held: list[Recorded] = []
        self._sound = not first

    def admit(self, index: int, call: Recorded) -> list[Record]:
        """The records that may now be saved."""
        self._held.append(call)
        self._awaited.discard(index)
        self._sound = self._sound or call.failure is None
        return self.release() if self._sound or not self._awaited else []

    def release(self) -> list[Record]:
        """Decide now. A mistake in the setup raises `DedriftError`."""
        held, self._held = self._held, []
        mistakes = [c.record for c in held if c.failure and c.failure.blame not in self._outage]
        if not self._sound and len(mistakes) * 2 > len(held):
            raise DedriftError(
                f"Stopped after {counted(len(held), 'failed call')} and no answer. This looks like"
                " a mistake in the setup, so they were not recorded. Check the agent and its"
                f" settings, and run again. The error: {mistakes[0]['errors'][0]}"
            )
        self._sound = True
        return [call.record for call in held]
