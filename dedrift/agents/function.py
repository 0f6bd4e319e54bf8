"""An agent that is a Python function, sync or async."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from dedrift.agents.agent import Agent

AgentFunction = Callable[[dict[str, Any]], object]


class FunctionAgent(Agent):
    def __init__(self, function: AgentFunction) -> None:
        self._function = function

    async def ask(self, question: dict[str, Any]) -> object:
        reply = await asyncio.to_thread(self._function, question)
        return await reply if inspect.isawaitable(reply) else reply
