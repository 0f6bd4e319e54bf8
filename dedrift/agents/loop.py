"""An event loop and threads that never keep the process alive."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import Context
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class DaemonThreads(ThreadPoolExecutor):
    """Each task starts at once, on an idle thread or a new one.

    The standard pool queues tasks behind those that hang, and waits for them at exit.
    """

    def __init__(self) -> None:
        super().__init__()
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()
        self._tasks.put(partial(_settle, future, partial(fn, *args, **kwargs)))
        return future

    def shutdown(self, wait: bool = False, *, cancel_futures: bool = False) -> None:
        """Each thread ends once it is idle. Nothing waits for that."""
        self._tasks.put(None)

    def _work(self) -> None:
        while task := self._tasks.get():
            Context().run(task)  # so that no call sees the context variables of the one before
            self._idle.release()
        self._tasks.put(None)  # for the next thread


def _settle(future: Future[T], function: Callable[[], T]) -> None:
    try:
        future.set_result(function())
    except StopIteration:  # an asyncio future cannot carry it
        future.set_exception(RuntimeError("the function raised StopIteration"))
    except BaseException as error:
        future.set_exception(error)


@cache
def agent_loop() -> asyncio.AbstractEventLoop:
    """Where async agents run. It outlives a run, since an agent's own client is bound to it."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(DaemonThreads())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
