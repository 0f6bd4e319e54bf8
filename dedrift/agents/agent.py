"""What the runner needs of an agent, however it is reached."""

from abc import ABC, abstractmethod
from typing import Any


class Agent(ABC):
    # A call that timed out is repeated only where it can have had no side effects.
    repeatable = False

    @abstractmethod
    async def ask(self, question: dict[str, Any]) -> object:
        """One attempt at a canary's input: text, or a mapping of record fields."""

    async def close(self) -> None:  # noqa: B027
        """Let go of whatever outlives a call."""
