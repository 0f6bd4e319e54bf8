"""A large import's signatures, computed in a second process while the first reads and stores.

The helper only ever saves time. It is handed masked records, touches no file, and ends with its
pipe. Whatever it has not delivered, for any reason, the import computes itself. It takes the
newest cycles and the import the oldest, so that the two finish together.

A pool of `concurrent.futures` would not do: its workers outlive a kill -9, and either are forked
with the store open or run the caller's main module again.
"""

import gc
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from dedrift.store.codec import pack_frame
from dedrift.store.spool import Spool, unspooled

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from dedrift.signatures.extract import Extractor

WORTH_BYTES = 2 << 20  # of waiting records: fewer are done before a process has started
_JOB_BYTES, _JOB_CYCLES = 1 << 19, 32
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve()"


def serve() -> None:
    """The helper's life: an extractor comes, then lists of spooled cycles, and frames go back."""
    from multiprocessing.connection import Connection

    gc.set_threshold(100_000)
    pipe = Connection(int(sys.argv[1]))
    extractor: Extractor = pipe.recv()
    pipe.send([])  # it is ready
    while True:
        cycles = ([record for _, record in unspooled(bodies)] for bodies in pipe.recv())
        pipe.send([pack_frame(extractor.frame(records)) for records in cycles])


def is_available() -> bool:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    is_python = Path(sys.executable or "").name.startswith("python")  # not a program that embeds it
    return os.name == "posix" and is_python and (cores or 1) > 1


class SecondCore:
    """The helper has one job at a time, so neither side ever writes while the other does."""

    def __init__(self, spool: Spool, extractor: Callable[[], "Extractor"]) -> None:
        self._spool = spool
        self._extractor = extractor
        self._usable = is_available()
        self._pipe: Connection | None = None
        self._cleanup = ExitStack()
        self._offered_bytes = 0
        # These hold cycles with their sizes, since a frame is of no use once its cycle has grown.
        self._offered: dict[str, int] = {}
        self._waiting: dict[str, int] = {}
        self._job: dict[str, int] | None = {}  # None while the helper is idle

    def offer(self, *names: str) -> None:
        """These cycles are probably complete. One that the store has will be merged, so is left."""
        for name in names if self._usable else ():
            size, before = self._spool.size(name), self._offered.get(name, 0)
            if size > before and name not in self._spool.stored:
                self._offered_bytes += size - before
                self._offered[name] = self._waiting[name] = size
        self._exchange()

    def frame(self, name: str) -> bytes | None:
        """The packed frame of all that the spool holds of a cycle, if the helper has made it."""
        self._waiting.pop(name, None)
        self._exchange(needed=name)
        return self._spool.frame(name)

    def close(self) -> None:
        self._usable, self._pipe = False, None
        self._cleanup.close()

    def _exchange(self, needed: str | None = None) -> None:
        try:
            if self._pipe:
                self._take(self._pipe, needed)
                self._give(self._pipe)
            elif self._usable and self._offered_bytes > WORTH_BYTES and len(self._waiting) > 1:
                self._start(self._extractor())
        except (OSError, EOFError, ValueError):
            self.close()

    def _start(self, extractor: "Extractor") -> None:
        from multiprocessing import Pipe
        from subprocess import DEVNULL, Popen

        if not extractor.is_portable:
            self._usable = False
            return
        ours, theirs = Pipe()
        self._pipe = self._cleanup.enter_context(ours)
        with theirs:
            end = theirs.fileno()
            command = [sys.executable, "-c", _PROGRAM, str(end), *map(str, sys.path)]
            helper = Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, pass_fds=[end])
        self._cleanup.enter_context(helper)
        self._cleanup.callback(helper.kill)
        ours.send(extractor)

    def _take(self, pipe: "Connection", needed: str | None) -> None:
        if self._job is not None and (needed in self._job or pipe.poll()):
            for (name, size), frame in zip(self._job.items(), pipe.recv(), strict=True):
                self._spool.keep_frame(name, size, frame)
            self._job = None

    def _give(self, pipe: "Connection") -> None:
        if self._job is None and self._waiting:
            job: dict[str, int] = {}
            while self._waiting and sum(job.values()) < _JOB_BYTES and len(job) < _JOB_CYCLES:
                name = self._waiting.popitem()[0]
                job[name] = self._offered[name] = self._spool.size(name)
            self._job = job
            pipe.send([self._spool.bodies(name) for name in job])
