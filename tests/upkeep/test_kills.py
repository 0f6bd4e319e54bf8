"""`prune` and `forget` under kill -9."""

import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests import running
from tests.histories import check, feed, finish, on, spawn, sql
from tests.store.test_faults import KILLS, wait_for_the_store


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
@pytest.mark.parametrize("command", [("prune", "--older-than", "1d"), ("forget", "Jane Okonkwo")])
def test_after_kill_9_the_verdict_stands_and_a_rerun_finishes(dedrift, command):
    feed(dedrift, range(1, 41), on("faq-1", output="Dear Jane Okonkwo, it is on its way."))
    dedrift("baseline", "set", "--first", 3)
    check(dedrift)

    def attempt(project, patience):
        shutil.copytree(".dedrift", Path(project, ".dedrift"))
        process = spawn(*command, "--project", project)
        wait_for_the_store(process, project)
        began = time.monotonic()
        try:
            process.wait(patience)
        except subprocess.TimeoutExpired:
            process.kill()
        finish(process)
        took = time.monotonic() - began
        assert sql("PRAGMA integrity_check", project=project) == [("ok",)]
        dedrift("check", "--inference", "anytime", "--project", project)
        dedrift(*command, "--project", project)
        assert sql("PRAGMA freelist_count", project=project) == [(0,)]
        return took, running.records(dedrift, "--project", project)

    duration, undisturbed = attempt("undisturbed", None)
    assert undisturbed != running.records(dedrift)
    rng = random.Random(command[0])
    for number in range(KILLS // 4):
        assert attempt(f"killed-{number}", rng.uniform(0, duration))[1] == undisturbed
