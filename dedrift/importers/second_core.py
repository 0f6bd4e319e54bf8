"""A large import's signatures, computed in a second process while the first reads and stores.

The helper only ever saves time. It is handed masked records, touches no file, and ends with its
pipes. Whatever it has not delivered, for any reason, the import computes itself. It takes the
newest cycles and the import the oldest, so that the two finish together.
"""

import gc
import os
import pickle
import select
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from dedrift.store.codec import pack_frame
from dedrift.store.spool import Spool, unspooled

if TYPE_CHECKING:
    from dedrift.signatures.extract import Extractor

WORTH_BYTES = 2 << 20  # of waiting records: fewer are done before a process has started
_JOB_BYTES, _JOB_CYCLES = 1 << 19, 32
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve()"


def serve() -> None:
    """The helper's life: an extractor comes, then lists of spooled cycles, and frames go back."""
    gc.set_threshold(100_000)
    jobs, results = sys.stdin.buffer, os.fdopen(int(sys.argv[1]), "wb")
    extractor: Extractor = pickle.load(jobs)
    frames: list[bytes] = []  # the first, empty result says that it is ready
    while True:
        pickle.dump(frames, results)
        results.flush()
        cycles = ([record for _, record in unspooled(bodies)] for bodies in pickle.load(jobs))
        frames = [pack_frame(extractor.frame(records)) for records in cycles]


def is_available() -> bool:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    is_python = Path(sys.executable or "").name.startswith("python")  # not a program that embeds it
    return os.name == "posix" and is_python and (cores or 1) > 1


class _Helper:
    """It has one job at a time, so neither side ever writes while the other does."""

    def __init__(self, extractor: "Extractor") -> None:
        import subprocess

        self.job: dict[str, int] | None = {}  # each cycle's size. None while it is idle
        ours, theirs = os.pipe()  # not its standard output, where Python's start-up may print
        with ExitStack() as stack, os.fdopen(theirs, "wb"):
            self._results = stack.enter_context(os.fdopen(ours, "rb"))
            self._process = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-c", _PROGRAM, str(theirs), *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    pass_fds=[theirs],
                )
            )
            stack.callback(self._process.kill)
            self._jobs = cast(IO[bytes], self._process.stdin)
            self.send(extractor)
            self._stack = stack.pop_all()

    def send(self, value: object) -> None:
        pickle.dump(value, self._jobs)
        self._jobs.flush()

    def has_result(self) -> bool:
        return bool(select.select([self._results], [], [], 0)[0])

    def result(self) -> list[bytes]:
        return cast(list[bytes], pickle.load(self._results))

    def stop(self) -> None:
        with suppress(OSError):
            self._stack.close()


class SecondCore:
    def __init__(self, spool: Spool, extractor: Callable[[], "Extractor"]) -> None:
        self._spool = spool
        self._extractor = extractor
        self._usable = is_available()
        self._helper: _Helper | None = None
        self._waiting: dict[str, int] = {}  # with their sizes
        self._offered_bytes = 0
        self._sent: dict[str, int] = {}  # each cycle's size at the time

    def offer(self, *names: str) -> None:
        """These cycles are probably complete. One that the store has will be merged, so is left."""
        for name in names if self._usable else ():
            size = self._spool.size(name)
            if name not in self._spool.stored and self._sent.get(name) != size:
                self._offered_bytes += size - self._waiting.get(name, 0)
                self._waiting[name] = size
        self._exchange()

    def frame(self, name: str) -> bytes | None:
        """The packed frame of all that the spool holds of a cycle, if the helper has made it."""
        self._waiting.pop(name, None)
        self._exchange(needed=name)
        return self._spool.frame(name)

    def close(self) -> None:
        if self._helper:
            self._helper.stop()
        self._usable, self._helper = False, None

    def _exchange(self, needed: str | None = None) -> None:
        try:
            if self._helper:
                self._take(self._helper, needed)
                self._give(self._helper)
            elif self._usable and self._offered_bytes > WORTH_BYTES and len(self._waiting) > 1:
                self._usable = (extractor := self._extractor()).is_portable
                self._helper = _Helper(extractor) if self._usable else None
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.close()

    def _take(self, helper: _Helper, needed: str | None) -> None:
        if helper.job is not None and (needed in helper.job or helper.has_result()):
            for (name, size), frame in zip(helper.job.items(), helper.result(), strict=True):
                self._spool.keep_frame(name, size, frame)
            helper.job = None

    def _give(self, helper: _Helper) -> None:
        if helper.job is None and self._waiting:
            job: dict[str, int] = {}
            while self._waiting and sum(job.values()) < _JOB_BYTES and len(job) < _JOB_CYCLES:
                name = self._waiting.popitem()[0]
                job[name] = self._sent[name] = self._spool.size(name)
            helper.job = job
            helper.send([self._spool.bodies(name) for name in job])
