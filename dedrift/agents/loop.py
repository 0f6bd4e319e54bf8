"""An event loop and threads that never keep the process alive."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


def in_background(function: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


class _DaemonExecutor(ThreadPoolExecutor):
    """A thread for each task. The standard pool queues tasks, and waits for them at exit."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def work() -> None:
            try:
                future.set_result(fn(*args, **kwargs))
            except StopIteration:  # an asyncio future cannot carry it
                future.set_exception(RuntimeError("the function raised StopIteration"))
            except BaseException as error:
                future.set_exception(error)

        in_background(work)
        return future


@cache
def agent_loop() -> asyncio.AbstractEventLoop:
    """Where agents run. It outlives a run, since an agent's own async client is bound to it."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_DaemonExecutor())
    in_background(loop.run_forever)
    return loop
