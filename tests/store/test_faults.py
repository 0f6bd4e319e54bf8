"""What cron does to a program, with real processes."""

import os
import random
import resource
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from dedrift.store import database
from tests.histories import (
    ANYTIME,
    check,
    configure,
    cycle,
    feed,
    finish,
    ledger,
    onboard,
    refuses,
    spawn,
    sql,
    write,
)

KILLS = int(os.environ.get("DEDRIFT_KILLS", 8))
STORE = Path(".dedrift/state.db")
FIXTURE = Path(__file__).parents[1] / "fixtures" / "store_format_1.sql"

AGENT = """
def answer(question):
    return {"text": "About " + question["text"], "latency_ms": 100}
"""


def wait_for_the_store(process, project):
    """Until the process has touched the store: killing it during its imports shows nothing."""
    store = Path(project, STORE).resolve()
    while process.poll() is None:
        with suppress(OSError):  # files close while they are listed
            if store in [link.readlink() for link in Path(f"/proc/{process.pid}/fd").iterdir()]:
                return
        time.sleep(0.002)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
@pytest.mark.parametrize("victim", ["log", "canary", "baseline", "check"])
def test_after_kill_9_a_rerun_ends_with_the_same_wealth(dedrift, victim):
    Path("start").mkdir()
    path = write(r for n in range(1, 41) for r in cycle(n, refuses("faq-1") if n > 30 else None))
    steps = [("log", path), ("baseline", "set", "--first", 3), ("check", *ANYTIME)]
    dedrift("init", "--project", "start")
    if victim == "canary":
        Path("start/steady.py").write_text(AGENT)
        suite = "".join(f"- {{id: q{n}, input: Question {n}}}\n" for n in range(20))
        Path("start/canaries.yaml").write_text("canaries:\n" + suite)
        run = ("canary", "run", "--agent", "steady:answer")
        steps = [(*run, "--cycles", 3), steps[1], run, steps[2]]
    index = max(i for i, step in enumerate(steps) if step[0] == victim)
    for step in steps[:index]:
        dedrift(*step, "--project", "start")

    def attempt(project, patience):
        shutil.copytree("start", project)
        process = spawn(*steps[index], "--project", project)
        wait_for_the_store(process, project)
        began = time.monotonic()
        try:
            process.wait(patience)
        except subprocess.TimeoutExpired:
            process.kill()
        finish(process)
        took = time.monotonic() - began
        assert sql("PRAGMA integrity_check", project=project) == [("ok",)]
        ((closed,),) = sql("SELECT count(*) FROM cycles WHERE state = 'closed'", project=project)
        for step in steps[index + (victim == "canary" and closed == 4) :]:
            assert dedrift(*step, "--project", project, code=None).code in (0, 2)
        return took, [row[1:] for row in ledger(project)]

    duration, undisturbed = attempt("undisturbed", None)
    assert undisturbed
    rng = random.Random(victim)
    for number in range(KILLS // 4):
        assert attempt(f"killed-{number}", rng.uniform(0, duration))[1] == undisturbed


def test_eight_checks_beside_a_log_and_a_report(dedrift, webhook):
    configure("[notify]\nwebhook_env = 'HOOK'")
    onboard(dedrift)
    feed(dedrift, [9, 10, 11], refuses("faq-1"))
    more = write(r for n in (12, 13) for r in cycle(n, refuses("faq-1")))
    processes = [spawn("check", *ANYTIME) for _ in range(8)] + [spawn("log", more), spawn("report")]
    results = [finish(process) for process in processes]
    assert [(code, err) for code, _, err in results] == [(2, "")] * 8 + [(0, "")] * 2
    check(dedrift, code=2)
    assert [row[0] for row in ledger()] == [f"c{number:03d}" for number in range(4, 14)]
    assert [message["event"] for message in webhook.messages] == ["opened"]


def test_an_import_that_waits_on_its_pipe_blocks_no_check(dedrift, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 1)
    onboard(dedrift)
    process = spawn("log", "-", stdin=subprocess.PIPE)
    rows = Path(write(record for number in range(9, 40) for record in cycle(number))).read_text()
    process.stdin.write(rows)  # more than a pipe holds, so the import is under way
    process.stdin.flush()
    assert check(dedrift)["cycle"] == "c008"
    assert finish(process)[0] == 0


def test_a_full_disk_is_named_and_loses_nothing(dedrift):
    onboard(dedrift)
    before, size = dedrift("export").out, STORE.stat().st_size
    path = write(record for number in range(9, 60) for record in cycle(number))

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    code, _, err = finish(spawn("log", path, preexec_fn=limit_file_size))
    assert (code, "full" in err, "Traceback" in err) == (1, True, False)
    assert dedrift("export").out == before
    dedrift("log", path)


def test_a_read_only_project_can_be_read_and_says_why_it_cannot_be_written(dedrift, monkeypatch):
    onboard(dedrift)
    STORE.chmod(0o400)
    STORE.parent.chmod(0o500)
    if os.geteuid() == 0:  # permissions do not bind root, so ask SQLite for the same refusal
        connect = sqlite3.connect
        monkeypatch.setattr(
            sqlite3,
            "connect",
            lambda path, **more: connect(f"file:{path}?mode=ro", uri=True, **more),
        )
    assert "read-only" in dedrift("check", *ANYTIME, code=1).err
    assert "c008" in dedrift("report").out
    STORE.parent.chmod(0o700)


@pytest.mark.parametrize("damage", ["header", "truncation", "value"])
def test_a_corrupt_store_is_named_and_left_alone(dedrift, damage):
    onboard(dedrift)
    whole = STORE.read_bytes()
    if damage == "value":
        sql("UPDATE frames SET body = substr(body, 1, 200)")
    else:
        STORE.write_bytes(b"junk" * 25 + whole[100:] if damage == "header" else whole[:9000])
    damaged = sql("SELECT * FROM frames") if damage == "value" else STORE.read_bytes()
    assert "restore it from a backup" in dedrift("check", code=1).err
    assert damaged == (sql("SELECT * FROM frames") if damage == "value" else STORE.read_bytes())


def test_a_closed_pipe_gives_one_clear_line(dedrift):
    feed(dedrift, range(1, 30))
    process = spawn("export")
    process.stdout.close()
    assert process.stderr.read() == "Error: The output pipe was closed before all was written.\n"
    assert process.wait() == 1
    process.stderr.close()


def test_the_store_is_private(dedrift):
    dedrift("init")
    assert (STORE.stat().st_mode & 0o777, STORE.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_a_store_from_a_newer_version_is_refused_untouched(dedrift):
    onboard(dedrift, 4)
    sql("PRAGMA user_version = 99")
    before = STORE.read_bytes()
    assert "newer version" in dedrift("check", code=1).err
    assert STORE.read_bytes() == before


def test_a_migration_that_fails_changes_nothing(dedrift, monkeypatch):
    onboard(dedrift, 4)
    before = STORE.read_bytes()
    failing = ("CREATE TABLE extra (x)", "INSERT INTO absent VALUES (1)")
    monkeypatch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, failing))
    dedrift("status", code=1)
    assert STORE.read_bytes() == before


def test_a_store_of_format_1_opens_whole(dedrift):
    STORE.parent.mkdir()
    with closing(sqlite3.connect(STORE)) as db:
        db.executescript(FIXTURE.read_text())
    assert len(dedrift("export").out.splitlines()) == 8 * 14
    assert dedrift("baseline", "show", "--json").json["cycles"] == ["c001", "c002", "c003"]
    (incident,) = dedrift("incident", "list", "--json").json
    assert (incident["state"], incident["actions"][0]["reason"]) == ("acknowledged", "looking")
    stored = ledger()
    feed(dedrift, 9, refuses("faq-1"), canaries={"faq-1": "faq", "faq-2": "faq"})
    assert check(dedrift)["incidents"][0]["id"] == "INC-1"
    assert ledger()[:-1] == stored
    assert "faq-1" in dedrift("report").out


def test_a_read_only_store_of_format_1_can_still_be_read(dedrift, monkeypatch):
    STORE.parent.mkdir()
    with closing(sqlite3.connect(STORE)) as db:
        db.executescript(FIXTURE.read_text())
    connect = sqlite3.connect

    def read_only(path, **more):
        return connect(f"file:{path}?mode=ro" if path else "", uri=True, **more)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    assert "INC-1 [acknowledged]" in dedrift("incident", "list").out
    assert "read-only" in dedrift("check", code=1).err
