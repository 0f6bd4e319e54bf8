"""Making many calls at once, with a rate limit, retries, timeouts and a deadline.

An agent is called on a thread, and what it leaves to await runs on an event loop. All waiting and
timing out happens on other threads, so an agent that hangs, blocks that loop or ignores
cancellation cannot hold up the run.
"""

import asyncio
import inspect
import random
import threading
import time
from collections.abc import Awaitable, Callable, Generator, Sequence
from concurrent import futures
from dataclasses import dataclass, field
from itertools import count, islice
from queue import Empty, SimpleQueue
from typing import Any

from dedrift.agents.agent import Agent, Prompt, read_fields
from dedrift.agents.loop import DaemonThreads, agent_loop
from dedrift.config.agent import AgentSettings
from dedrift.records.failures import CallError, from_exception
from dedrift.records.replies import Fields
from dedrift.times import parse_duration

_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 30.0
_GRACE_SECONDS = 2.0


@dataclass
class Outcome:
    """A call's last attempt."""

    retries: int
    ts: float = field(default_factory=time.time)
    fields: Fields = field(default_factory=dict)
    failure: CallError | None = None
    reply: Any = None  # as it came


class _Over(Exception):
    """The run ended before the call did."""


class Runner:
    def __init__(self, agent: Agent, settings: AgentSettings) -> None:
        self._agent = agent
        self._settings = settings
        self._timeout = parse_duration(settings.timeout)
        self._threads = DaemonThreads()
        self._loop = agent_loop()
        self._tasks: set[asyncio.Task[Any]] = set()  # touched only on the loop
        self._pace = threading.Lock()
        self._next_turn = 0.0
        self._job = threading.local()  # the `deadline` and the `over` of the job on this thread

    def outcomes(
        self,
        jobs: Sequence[Callable[[], Outcome]],
        enough: Callable[[], bool] = lambda: False,
        seconds: float | None = None,
    ) -> Generator[dict[int, Outcome], None, None]:
        """Runs jobs that call `ask`, until the deadline, and gives their outcomes by their index.

        Those that have arrived come together, so that one transaction can save them. A job's place
        is refilled only when the consumer comes back for more, so no more than `concurrency` are
        ever begun but not yet saved. None begins while the consumer has `enough`.
        """
        deadline = time.monotonic() + (seconds or parse_duration(self._settings.deadline))
        finished: SimpleQueue[tuple[int, Outcome | BaseException]] = SimpleQueue()
        over = threading.Event()

        def work(index: int) -> None:
            self._job.deadline, self._job.over = deadline, over
            try:
                finished.put((index, jobs[index]()))
            except BaseException as error:
                finished.put((index, error))

        waiting, running = iter(range(len(jobs))), 0
        try:
            while True:
                left = max(0.0, deadline - time.monotonic())
                free = self._settings.concurrency - running if left and not enough() else 0
                for index in islice(waiting, free):
                    self._threads.submit(work, index)
                    running += 1
                if not running:
                    return
                arrived = [finished.get(timeout=left)]
                arrived += [finished.get() for _ in range(finished.qsize())]
                running -= len(arrived)
                yield {index: each for index, each in arrived if isinstance(each, Outcome)}
                for _, each in arrived:
                    if isinstance(each, BaseException):
                        raise each
        except Empty:
            return
        finally:
            over.set()
            self._loop.call_soon_threadsafe(self._cancel)

    def close(self) -> None:
        """Give cancelled calls a moment to clean up, as by ending their processes."""
        closing = asyncio.run_coroutine_threadsafe(self._finished(), self._loop)
        if futures.wait([closing], _GRACE_SECONDS).not_done:
            agent_loop.cache_clear()  # an agent may be blocking this loop for good
        self._threads.shutdown()
        self._agent.close()

    def ask(self, prompt: Prompt) -> Outcome:
        """Attempts until one is final. For a job to call."""
        deadline, over = self._job.deadline, self._job.over
        for retries in count():
            if over.wait(self._turn()):
                break
            outcome = self._attempt(Outcome(retries), prompt)
            failure = outcome.failure
            if failure is None or not failure.transient or retries == self._settings.retries:
                return outcome
            backoff = min(_FIRST_BACKOFF_SECONDS * 2**retries, _LONGEST_BACKOFF_SECONDS)
            pause = max(failure.retry_after, 0.0) + backoff * random.uniform(0.5, 1.0)
            if time.monotonic() + pause >= deadline:
                return outcome
            over.wait(pause)
        raise _Over

    def read(self, outcome: Outcome, prompt: Prompt) -> Outcome:
        """Fills in the outcome's fields, or its failure, from its reply."""
        try:
            if isinstance(outcome.reply, BaseException):
                raise from_exception(outcome.reply)
            outcome.fields |= self._agent.read(outcome.reply, prompt)
        except CallError as failure:
            if failure.blame == "policy":
                outcome.fields |= read_fields({"finish_reason": "content_filter"}, {})
            else:
                outcome.failure = failure
        return outcome

    def _turn(self) -> float:
        """The seconds until the rate limit allows another attempt."""
        if self._settings.calls_per_minute is None:
            return 0.0
        with self._pace:
            now = time.monotonic()
            turn = max(now, self._next_turn)
            self._next_turn = turn + 60 / self._settings.calls_per_minute
        return turn - now

    def _attempt(self, outcome: Outcome, prompt: Prompt) -> Outcome:
        start = time.perf_counter()
        reply = self._wait(self._threads.submit(self._agent.ask, prompt), start)
        if inspect.isawaitable(reply):
            awaited = self._awaited(reply, self._job.over)
            reply = self._wait(asyncio.run_coroutine_threadsafe(awaited, self._loop), start)
        if isinstance(reply, KeyboardInterrupt):
            raise reply
        outcome.fields["latency_ms"] = round(1000 * (time.perf_counter() - start), 1)
        outcome.reply = reply
        return self.read(outcome, prompt)

    def _wait(self, asked: futures.Future[object], start: float) -> object:
        """The agent's reply, or the exception in its place."""
        try:
            error = asked.exception(start + self._timeout - time.perf_counter())
        except futures.TimeoutError:
            asked.cancel()
            detail = f"no answer in {self._settings.timeout}"
            return CallError("timeout", detail, "service", transient=self._agent.repeatable)
        except futures.CancelledError as cancelled:
            return cancelled
        return asked.result() if error is None else error

    async def _awaited(self, reply: Awaitable[object], over: threading.Event) -> object:
        """An exception is returned, since `sys.exit` in an agent would stop the loop."""
        if over.is_set():
            if inspect.iscoroutine(reply):
                reply.close()
            raise asyncio.CancelledError
        task = asyncio.current_task()
        assert task
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            return await reply
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            return error

    def _cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _finished(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)
