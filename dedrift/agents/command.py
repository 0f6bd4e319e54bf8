"""An agent that is a program: JSON on standard input, text or JSON on standard output."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from pathlib import Path

from dedrift.agents.agent import Agent, Prompt, check_size, from_text
from dedrift.records.failures import CallError, from_message

_TRY_AGAIN = 75  # EX_TEMPFAIL in sysexits.h
_CHUNK_BYTES = 1 << 16
_LINES_QUOTED = 5


class CommandAgent(Agent):
    def __init__(self, command: Sequence[str], directory: Path) -> None:
        self._command = command
        self._directory = directory

    async def ask(self, prompt: Prompt) -> object:
        process = await self._start()
        assert process.stdin and process.stdout and process.stderr
        complaint = asyncio.create_task(_last_lines(process.stderr))
        try:
            process.stdin.write(json.dumps(prompt.question).encode() + b"\n")
            process.stdin.close()
            output = bytearray()
            async for chunk in _chunks(process.stdout):
                output += chunk
                check_size(len(output))
            detail = await complaint
            code = await process.wait()
        except BaseException:
            complaint.cancel()
            await _kill(process)
            raise
        if code == _TRY_AGAIN:
            raise CallError(f"exit {code}", detail, "service", transient=True)
        if code:
            failure = from_message(f"exit {code}" if code > 0 else f"signal {-code}", detail)
            failure.transient = False  # it may have acted, and did not ask for a retry
            raise failure
        return _reply(output)

    async def _start(self) -> asyncio.subprocess.Process:
        """In its own session, so that Ctrl-C does not reach it and pass for a failed call."""
        pipe = asyncio.subprocess.PIPE
        try:
            return await asyncio.create_subprocess_exec(
                *self._command,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=self._directory,
                start_new_session=True,
            )
        except OSError as error:
            detail = f"{self._command[0]}: {error.strerror}"
            raise CallError("cannot start", detail, "setup") from None


async def _chunks(stream: asyncio.StreamReader) -> AsyncIterator[bytes]:
    while chunk := await stream.read(_CHUNK_BYTES):
        yield chunk


async def _last_lines(stream: asyncio.StreamReader) -> str:
    tail = b""
    async for chunk in _chunks(stream):
        tail = (tail + chunk)[-_CHUNK_BYTES:]
    lines = tail.decode(errors="replace").strip().splitlines()
    return " ".join(map(str.strip, lines[-_LINES_QUOTED:]))


async def _kill(process: asyncio.subprocess.Process) -> None:
    """End it, with whatever it started, and empty its pipe so that the pipe closes."""
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    assert process.stdout
    await _last_lines(process.stdout)
    await process.wait()


def _reply(output: bytearray) -> object:
    try:
        text = output.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise CallError("bad reply", "the command's output is not UTF-8") from None
    if not text:
        raise CallError("no answer", "the command printed nothing")
    return from_text(text)
