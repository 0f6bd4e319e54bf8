import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path

import pytest

from dedrift.importers import second_core
from dedrift.store.spool import Spool
from dedrift.study.agent import simulate

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the helper needs POSIX pipes")
ROWS = [record for cycle in simulate(8, seed=3, start=1.75e9) for record in cycle]


@pytest.fixture
def delivered(monkeypatch):
    """The cycles that a helper computes. It starts at once, and the import always waits for it."""
    names, keep = [], Spool.keep_frame
    monkeypatch.setattr(second_core, "WORTH_BYTES", 0)
    monkeypatch.setattr(second_core, "is_available", lambda: True)
    monkeypatch.setattr(Connection, "poll", lambda _: True)
    monkeypatch.setattr(Spool, "keep_frame", lambda *a: (names.append(a[1]), keep(*a)))
    return names


def stored(dedrift, project, files, settings=""):
    """Every cycle's records and signatures, as bytes, after one import for each list of rows."""
    Path(project).mkdir()
    dedrift("init", "--project", project)
    Path(project, "dedrift.toml").write_text(settings)
    Path(project, "own.py").write_text("def refuses(text):\n    return 'order' in text\n")
    Path(project, "canaries.yaml").write_text(
        f"canaries: [{{id: {ROWS[0]['canary_id']}, input: Hi, expect: {{contains: hold}}}}]"
    )
    for rows in files:
        Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        dedrift("log", "rows.jsonl", "--project", project)
    with closing(sqlite3.connect(f"{project}/.dedrift/state.db")) as db:
        query = "SELECT cycle, records.body, frames.body FROM records JOIN frames USING (cycle)"
        return sorted(db.execute(query))


def assert_same_as_alone(dedrift, monkeypatch, files, settings=""):
    helped = stored(dedrift, "helped", files, settings)
    monkeypatch.setattr(second_core, "is_available", lambda: False)
    assert len(helped) == 8
    assert helped == stored(dedrift, "alone", files, settings)


@pytest.mark.parametrize(
    "files",
    [
        [[{key: row[key] for key in row if key != "expect"} for row in ROWS]],
        [sorted(ROWS, key=lambda row: row["canary_id"])],
        [[row for n, row in enumerate(ROWS) for _ in range(1 + (n % 300 == 299))]],
        [ROWS[:50], ROWS[50:]],
    ],
    ids=["in order", "by canary", "with copies", "continued"],
)
def test_the_store_is_the_same_with_a_helper(dedrift, monkeypatch, delivered, files):
    assert_same_as_alone(dedrift, monkeypatch, files, "signatures.refusal_patterns = ['refund']")
    assert len(set(delivered)) > 3


@pytest.mark.parametrize("program", ["import sys; sys.exit(1)", "print('Hello')", None])
def test_a_helper_that_fails_costs_only_time(dedrift, monkeypatch, delivered, program):
    if program:
        monkeypatch.setattr(second_core, "_PROGRAM", program)
    else:
        monkeypatch.setattr(sys, "executable", "/no/such/python")
    assert_same_as_alone(dedrift, monkeypatch, [ROWS])
    assert not delivered


def test_a_classifier_of_the_users_stays_in_the_first_process(dedrift, monkeypatch, delivered):
    settings = "signatures.refusal_classifier = 'own:refuses'"
    assert_same_as_alone(dedrift, monkeypatch, [ROWS], settings)
    assert not delivered


UNGUARDED = """
import subprocess
from dedrift import Project
from dedrift.importers import second_core
from dedrift.store.spool import Spool

class Noted(subprocess.Popen):
    def __enter__(self):
        Noted.helper = self.pid
        return self

def pause(*_):
    print(Noted.helper, flush=True)
    input()

second_core.is_available, Spool.keep_frame, subprocess.Popen = lambda: True, pause, Noted
row = {"canary_id": "q", "output": "A long answer. " * 100}
Project().log_records(row | {"cycle_id": n // 20} for n in range(1_000_000))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_script_with_no_main_guard_has_a_helper_that_ends_when_it_is_killed(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, **pipes) as importing:
        helper = Path(f"/proc/{int(importing.stdout.readline())}/exe")
        assert helper.exists()
        importing.kill()
    deadline = time.monotonic() + 30
    while helper.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not helper.exists()
