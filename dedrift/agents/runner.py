"""Making many calls at once, with a rate limit, retries, timeouts and a deadline.

Agents run on an event loop in a background thread. All waiting and timing out happens on other
threads, so an agent that blocks that loop, or ignores cancellation, cannot hold up the run.
"""

import asyncio
import random
import threading
import time
from collections.abc import Generator, Sequence
from concurrent import futures
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count, islice
from queue import Empty, SimpleQueue
from typing import Any

from dedrift.agents.agent import Agent
from dedrift.agents.loop import agent_loop, in_background
from dedrift.config.agent import AgentSettings
from dedrift.records.failures import CallError, from_exception
from dedrift.times import parse_duration

_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 30.0
_GRACE_SECONDS = 2.0


@dataclass
class Outcome:
    """A call's last attempt."""

    index: int  # of the question
    retries: int
    ts: float = field(default_factory=time.time)
    latency_ms: float | None = None
    reply: object = None
    failure: CallError | None = None


class Runner:
    def __init__(self, agent: Agent, settings: AgentSettings) -> None:
        self._agent = agent
        self._settings = settings
        self._loop = agent_loop()
        self._tasks: set[asyncio.Task[Any]] = set()  # touched only on the loop
        self._pace = threading.Lock()
        self._next_turn = 0.0

    def outcomes(self, questions: Sequence[dict[str, Any]]) -> Generator[Outcome, None, None]:
        """Outcomes as they arrive, until the deadline.

        A call's place is refilled only when the consumer comes back for more, so no more than
        `concurrency` calls are ever made but not yet saved.
        """
        deadline = time.monotonic() + parse_duration(self._settings.deadline)
        finished: SimpleQueue[Outcome | BaseException] = SimpleQueue()
        over = threading.Event()

        def call(index: int) -> None:
            try:
                if outcome := self._call(index, questions[index], deadline, over):
                    finished.put(outcome)
            except BaseException as error:
                finished.put(error)

        waiting, free = iter(range(len(questions))), self._settings.concurrency
        try:
            for _ in questions:
                left = max(0.0, deadline - time.monotonic())
                for index in islice(waiting, free if left else 0):
                    in_background(call, index)
                arrived, free = finished.get(timeout=left), 1
                if isinstance(arrived, BaseException):
                    raise arrived
                yield arrived
        except Empty:
            return
        finally:
            over.set()
            self._loop.call_soon_threadsafe(self._cancel)

    def close(self) -> None:
        """Give cancelled calls a moment to clean up, as by ending their processes."""
        closing = asyncio.run_coroutine_threadsafe(self._close(), self._loop)
        if futures.wait([closing], _GRACE_SECONDS).not_done:
            agent_loop.cache_clear()  # an agent may be blocking this loop for good

    def _call(
        self, index: int, question: dict[str, Any], deadline: float, over: threading.Event
    ) -> Outcome | None:
        """Attempts until one is final. None if the run was over first."""
        for retries in count():
            if over.wait(self._turn()):
                break
            outcome = self._attempt(Outcome(index, retries), deepcopy(question), over)
            failure = outcome.failure
            if failure is None or not failure.transient or retries == self._settings.retries:
                return outcome
            backoff = min(_FIRST_BACKOFF_SECONDS * 2**retries, _LONGEST_BACKOFF_SECONDS)
            pause = max(failure.retry_after, 0.0) + backoff * random.uniform(0.5, 1.0)
            if time.monotonic() + pause >= deadline:
                return outcome
            over.wait(pause)
        return None

    def _turn(self) -> float:
        """The seconds until the rate limit allows another attempt."""
        if self._settings.calls_per_minute is None:
            return 0.0
        with self._pace:
            now = time.monotonic()
            turn = max(now, self._next_turn)
            self._next_turn = turn + 60 / self._settings.calls_per_minute
        return turn - now

    def _attempt(
        self, outcome: Outcome, question: dict[str, Any], over: threading.Event
    ) -> Outcome:
        timeout = self._settings.timeout
        asked = asyncio.run_coroutine_threadsafe(self._ask(question, over), self._loop)
        try:
            reply, outcome.latency_ms = asked.result(parse_duration(timeout))
        except futures.TimeoutError:
            asked.cancel()
            again = self._agent.repeatable
            reply = CallError("timeout", f"no answer in {timeout}", "service", transient=again)
        except futures.CancelledError as error:
            reply = error
        if isinstance(reply, KeyboardInterrupt):
            raise reply
        if isinstance(reply, BaseException):
            outcome.failure = from_exception(reply)
        else:
            outcome.reply = reply
        return outcome

    async def _ask(self, question: dict[str, Any], over: threading.Event) -> tuple[object, float]:
        """An exception is returned, since `sys.exit` in an agent would stop the loop."""
        if over.is_set():
            raise asyncio.CancelledError
        task = asyncio.current_task()
        assert task
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        start = time.perf_counter()
        try:
            reply = await self._agent.ask(question)
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            reply = error
        return reply, round(1000 * (time.perf_counter() - start), 1)

    def _cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _close(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._agent.close()
