"""What the runner needs of an agent, and the simplest one: a Python function, sync or async."""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any


class Agent(ABC):
    # A call that timed out is repeated only where it can have had no side effects.
    repeatable = False

    @abstractmethod
    async def ask(self, question: dict[str, Any]) -> object:
        """One attempt at a canary's input: text, or a mapping of record fields."""

    async def close(self) -> None:  # noqa: B027
        """Let go of whatever outlives a call."""


AgentFunction = Callable[[dict[str, Any]], object]


class FunctionAgent(Agent):
    def __init__(self, function: AgentFunction) -> None:
        self._function = function

    async def ask(self, question: dict[str, Any]) -> object:
        reply = await asyncio.to_thread(self._function, question)
        return await reply if inspect.isawaitable(reply) else reply
