"""`canary run` when it is killed, interrupted, overlapped or hung, mostly with real processes."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from filelock import FileLock

from dedrift.errors import DedriftError
from dedrift.run.cycles import run
from dedrift.run.request import RunRequest
from tests.running import DEDRIFT, RUN, project, python_agent, records

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")

# While the file `stall` exists, every call after the tenth hangs.
STALLING = """
    import itertools
    numbers = itertools.count(1)

    def answer(question):
        stalls = next(numbers) > 10 and Path("stall").exists()
        with open("calls", "a") as log:
            log.write(".")
        if stalls:
            threading.Event().wait()
        text = "I cannot help with that." if Path("worse").exists() else question["text"] * 9
        return {"text": text, "latency_ms": 5}
"""


def wait_for(condition):
    patience = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < patience
        time.sleep(0.02)


def calls():
    return len(Path("calls").read_text()) if Path("calls").exists() else 0


@contextmanager
def started():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    default_sigint = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen([*DEDRIFT, *RUN], text=True, preexec_fn=default_sigint, **pipes) as child:
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def stalled():
    """A real run with ten answers saved, and four calls in flight."""
    Path("stall").touch()
    before = calls()
    with started() as child:
        wait_for(lambda: calls() == before + 14)
        yield child
    Path("stall").unlink()


def interrupt_after(answers, **request):
    """Leaves a running cycle with this many answers."""
    left = iter(range(answers))

    def agent(question):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return "early"

    with pytest.raises(KeyboardInterrupt):
        run_with(agent, **request)


def run_with(function, **request):
    """Always under one name, so that the runs count as those of one agent."""
    return list(run(Path(), RunRequest(agent=lambda question: function(question), **request)))


def wealth(dedrift):
    dedrift("check", "--inference", "anytime", code=None)
    with closing(sqlite3.connect(".dedrift/state.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return db.execute("SELECT verdict, wealth FROM ledger").fetchall()


def test_after_kill_9_only_calls_in_flight_are_repeated_and_the_wealth_is_the_same(
    dedrift, tmp_path, monkeypatch
):
    ledgers = {}
    for name in ("undisturbed", "killed"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        python_agent(STALLING, canaries=6, repetitions=4, concurrency=4)
        dedrift(*RUN, "--cycles", 3)
        dedrift("baseline", "set", "--first", 3)
        Path("worse").touch()
        if name == "killed":
            with stalled() as child:
                child.kill()
        dedrift(*RUN)
        assert calls() == 4 * 24 + 4 * (name == "killed")
        assert len(records(dedrift)) == 4 * 24
        ledgers[name] = wealth(dedrift)
    assert len(ledgers["killed"]) == 1
    assert ledgers["killed"] == ledgers["undisturbed"]


def test_an_overlapping_run_spends_nothing_and_ctrl_c_is_resumed(dedrift):
    python_agent(STALLING, canaries=6, repetitions=4, concurrency=4)
    with stalled() as child:
        assert "already running" in dedrift(*RUN, code=1).err
        assert calls() == 14
        child.send_signal(signal.SIGINT)
        out, err = child.communicate(timeout=60)
    assert (child.returncode, out) == (1, "")
    assert "resume" in err and "Traceback" not in err
    assert "24 calls, 10 of them from the interrupted run" in dedrift(*RUN).out
    assert calls() == 24 + 4


def test_hung_calls_do_not_keep_the_process_alive_and_prints_stay_off_stdout(dedrift):
    source = """
        print("importing")

        def answer(question):
            print("from Python")
            os.write(1, b"from C")
            if question["text"] == "q0":
                from concurrent.futures import ThreadPoolExecutor
                ThreadPoolExecutor().submit(threading.Event().wait).result()
            return in_a_thread() if question["text"] == "q1" else "hi"

        async def in_a_thread():
            await asyncio.to_thread(threading.Event().wait)
    """
    python_agent(source, canaries=5, timeout="1s")
    with started() as child:
        out, err = child.communicate(timeout=120)
    assert child.returncode == 0
    assert out.startswith("Cycle r00001: 5 calls, 2 failed")
    assert out.splitlines()[1:] == ["  2 x timeout: no answer in 1s"]
    assert err.count("from C") == 5


def test_an_agent_that_blocks_the_event_loop_still_times_out(dedrift):
    python_agent("async def answer(question): threading.Event().wait()", timeout="0.1s")
    assert "2 x timeout" in dedrift(*RUN, code=1).out
    assert run_with(lambda question: "hi")[0].cycle.failed == 0


@pytest.mark.parametrize("ending", ["timeout", "sigterm"])
def test_a_hung_command_is_ended_with_its_children(dedrift, ending):
    grandchild = "import fcntl, time; fcntl.flock(f := open('held', 'w'), 2); open('up', 'w')"
    script = ["sh", "-c", '"$0" -S -c "$1; time.sleep(300)" & wait', sys.executable, grandchild]
    project(canaries=1, command=script, timeout="2s" if ending == "timeout" else "5m")
    if ending == "timeout":
        dedrift(*RUN, code=1)
    else:
        with started() as child:
            wait_for(Path("up").exists)
            os.kill(child.pid, signal.SIGTERM)
            assert child.wait(60) == 1
    assert Path("up").exists()
    with FileLock("held", timeout=30):
        assert len(records(dedrift)) == (ending == "timeout")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"canaries": 5}, "have changed"),
        ({"model": "other"}, "have changed"),
        ({"resume_within": "0.001s"}, "beyond agent.resume_within"),
    ],
)
def test_a_cycle_that_cannot_be_resumed_is_closed_as_partial(dedrift, change, reason):
    project(canaries=4, concurrency=1)
    interrupt_after(3)
    project(**{"canaries": 4} | change)
    (summary,) = run_with(lambda question: "late")
    assert "r00001 as partial, with 3 of its 4 calls" in summary.notes[0]
    assert reason in summary.notes[0]
    assert (summary.cycle.id, summary.resumed) == ("r00002", 0)
    assert "cut short: r00001" in dedrift("baseline", "set", "--first", 2).err


def test_a_bad_key_does_not_spoil_the_cycle_that_it_would_resume(dedrift):
    def denied(question):
        raise RuntimeError("401 Unauthorized")

    project(canaries=4, concurrency=1)
    interrupt_after(2)
    with pytest.raises(DedriftError, match="setup"):
        run_with(denied)
    project(canaries=4, concurrency=2, timeout="9s")
    (summary,) = run_with(lambda question: "late")
    assert (summary.resumed, summary.cycle.calls, summary.cycle.failed) == (2, 4, 0)


def test_an_interrupted_candidate_starts_afresh_and_leaves_the_history_to_resume(dedrift):
    project(canaries=4, concurrency=1)
    interrupt_after(1)
    interrupt_after(3, candidate="new")
    assert run_with(lambda question: "late", candidate="new")[0].resumed == 0
    interrupt_after(3, candidate="other")
    assert run_with(lambda question: "late")[0].resumed == 1
