import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock

from tests.histories import (
    ANYTIME,
    HOOK,
    check,
    configure,
    cycle,
    events,
    feed,
    finish,
    ledger,
    onboard,
    refuses,
    spawn,
    sql,
    write,
)

STORE = Path(".dedrift/state.db")
FIXTURE = Path(__file__).parents[1] / "fixtures" / "store_format_1.sql"
VIEWS = (("export",), ("incident", "list", "--json"), ("baseline", "show"))


def kept():
    (path,) = STORE.parent.glob("replaced-*.db")
    return path


@pytest.fixture
def saved(dedrift):
    onboard(dedrift)
    check(dedrift)
    dedrift("backup", "saved.db")
    return Path("saved.db")


def test_a_backup_is_whole_and_private(dedrift):
    onboard(dedrift)
    feed(dedrift, range(9, 13), refuses("faq-1"))
    check(dedrift, code=2)
    dedrift("incident", "ack", "INC-1")
    dedrift("backup", "saved.db")
    assert "12 cycles" in dedrift("restore", "saved.db", "--project", "new/place").out
    for view in VIEWS:
        assert dedrift(*view, "--project", "new/place").out == dedrift(*view).out
    assert ledger("new/place") == ledger()
    dedrift("check", *ANYTIME, "--project", "new/place")
    assert {path.stat().st_mode & 0o777 for path in Path().rglob("*.db")} == {0o600}


def test_a_broken_config_does_not_stop_the_backups(dedrift):
    feed(dedrift, range(1, 3))
    Path("dedrift.toml").write_text("[notify")
    dedrift("backup", "night.db")
    with closing(sqlite3.connect("night.db")) as db:
        assert db.execute("SELECT count(*) FROM cycles").fetchone() == (2,)


def test_backups_and_a_restore_beside_other_commands(dedrift, saved):
    more = write(record for number in range(9, 40) for record in cycle(number))
    busy = [spawn("log", more), spawn("check", *ANYTIME), spawn("restore", saved)]
    sizes = set()
    while any(process.poll() is None for process in busy):
        sizes.add(dedrift("backup", "during.db").out.split()[2])
        time.sleep(0.2)
    assert [finish(process)[0] for process in busy] == [0, 0, 0]
    assert sizes <= {"8", "39"}
    with closing(sqlite3.connect(kept())) as db:
        counts = db.execute("SELECT count(*) FROM cycles").fetchall() + sql(
            "SELECT count(*) FROM cycles"
        )
    assert (39,) in counts
    check(dedrift)


def test_the_replaced_store_is_kept_and_can_be_restored(dedrift, saved):
    feed(dedrift, 9)
    assert "kept as" in dedrift("restore", saved).out
    assert check(dedrift)["cycle"] == "c008"
    dedrift("restore", kept())
    assert check(dedrift)["cycle"] == "c009"


def test_a_journal_left_by_a_crash_is_not_played_into_the_backup(dedrift, saved):
    feed(dedrift, range(9, 20))
    with closing(sqlite3.connect(STORE, isolation_level=None)) as db:
        db.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE records SET body = zeroblob(9000)")
        shutil.copytree(STORE.parent, "crashed/.dedrift")
    assert Path("crashed/.dedrift/state.db-journal").stat().st_size
    assert "8 cycles" in dedrift("restore", saved, "--project", "crashed").out
    assert sql("PRAGMA integrity_check", project="crashed") == [("ok",)]
    assert len(dedrift("export", "--project", "crashed").out.splitlines()) == 8 * 63


@pytest.mark.parametrize("damage", ["header", "truncation"])
def test_a_damaged_store_pages_and_is_kept_when_it_is_replaced(dedrift, saved, webhook, damage):
    configure(HOOK)
    whole = STORE.read_bytes()
    STORE.write_bytes(damaged := b"junk" * 25 + whole[100:] if damage == "header" else whole[:9000])
    dedrift("check", code=1)
    before = saved.read_bytes()
    assert "damaged" in dedrift("backup", saved, code=1).err
    assert saved.read_bytes() == before
    dedrift("restore", saved)
    check(dedrift)
    assert kept().read_bytes() == damaged
    assert events(webhook) == ["missing", "resolved"]


@pytest.mark.parametrize("fault", ["empty", "text", "cut", "value", "foreign", "newer", "absent"])
def test_a_bad_backup_is_refused_and_nothing_changes(dedrift, saved, fault):
    statements = {
        "value": "UPDATE records SET body = substr(body, 1, 99)",
        "foreign": "PRAGMA application_id = 7",
        "newer": "PRAGMA user_version = 99",
    }
    if fault in statements:
        with closing(sqlite3.connect(saved)) as db, db:
            db.execute(statements[fault])
    elif fault == "absent":
        saved.unlink()
    else:
        saved.write_bytes(
            {"empty": b"", "text": b"{}\n" * 99}.get(fault, saved.read_bytes()[:-5000])
        )
    before = STORE.read_bytes()
    assert "saved.db" in dedrift("restore", saved, code=1).err
    assert (STORE.read_bytes(), list(STORE.parent.iterdir())) == (before, [STORE])


def test_neither_command_overwrites_what_it_should_not(dedrift, saved):
    assert "store itself" in dedrift("backup", STORE, code=1).err
    assert "store itself" in dedrift("restore", STORE, code=1).err
    assert "not a backup" in dedrift("backup", "log.jsonl", code=1).err
    with closing(sqlite3.connect("customers.db")) as db:
        db.execute("CREATE TABLE customers (name)")
    assert "not a backup" in dedrift("backup", "customers.db", code=1).err
    assert "Cannot write" in dedrift("backup", "no/such/place.db", code=1).err
    with FileLock(STORE.with_name("run.lock")):
        assert "is running" in dedrift("restore", saved, code=1).err


def test_restoring_an_older_backup_is_no_recovery(dedrift, saved, webhook):
    configure(HOOK)
    feed(dedrift, range(9, 13), refuses("faq-1"))
    check(dedrift, code=2)
    dedrift("restore", saved)
    assert "predates INC-1" in check(dedrift, code=3)["reasons"][0]
    for number in range(13, 18):
        feed(dedrift, number, refuses("faq-1"))
        assert check(dedrift, code=None)["verdict"] != "ok"
    feed(dedrift, range(18, 24))
    check(dedrift)
    assert events(webhook) == ["opened", "resolved"]


def test_a_copy_of_format_1_is_restored_and_left_as_it_is(dedrift):
    with closing(sqlite3.connect("old.db")) as db:
        db.executescript(FIXTURE.read_text())
    before = Path("old.db").read_bytes()
    dedrift("restore", "old.db")
    assert dedrift("incident", "list", "--json").json[0]["state"] == "acknowledged"
    assert Path("old.db").read_bytes() == before


def assert_left_alone(dedrift, file):
    before = file.read_bytes()
    assert "--replace" in dedrift("backup", file, code=1).err
    assert file.read_bytes() == before


@pytest.mark.parametrize("cycles", [1, 8, 20])
@pytest.mark.parametrize("used", [True, False])
def test_a_new_history_does_not_replace_the_backup_of_the_lost_one(dedrift, cycles, used):
    onboard(dedrift) if used else feed(dedrift, range(1, 9))
    dedrift("backup", "saved.db")
    shutil.rmtree(STORE.parent)
    feed(dedrift, range(1, cycles + 1))
    assert_left_alone(dedrift, Path("saved.db"))
    assert f"{cycles} cycle" in dedrift("backup", "saved.db", "--replace").out
    dedrift("backup", "saved.db")


@pytest.mark.parametrize("since", [(), (9, 10, 11), (21, 22, 23)])
def test_a_restored_history_does_not_replace_a_backup_that_went_further(dedrift, saved, since):
    feed(dedrift, (9, 10))
    check(dedrift)
    dedrift("backup", "later.db")
    dedrift("restore", saved)
    for number in since:
        feed(dedrift, number)
    assert_left_alone(dedrift, Path("later.db"))
    dedrift("backup", saved)


def test_a_backup_with_a_decision_that_the_store_lacks_is_left_alone(dedrift, saved):
    dedrift("baseline", "set", "--last", 3)
    dedrift("backup", "later.db")
    dedrift("restore", saved)
    assert_left_alone(dedrift, Path("later.db"))


def test_a_damaged_backup_may_be_the_only_one_so_it_is_left_alone(dedrift, saved):
    saved.write_bytes(saved.read_bytes()[:5000])
    assert_left_alone(dedrift, saved)


def test_each_backup_of_a_growing_history_replaces_the_last(dedrift, saved):
    for rows in (cycle(9)[:20], cycle(9), cycle(10)):
        dedrift("log", write(rows))
        dedrift("backup", saved)
    dedrift("log", write(cycle(10)[:7]), "--replace")
    assert "10 cycles" in dedrift("backup", saved).out


def test_a_backup_of_an_older_format_gives_way_only_to_its_own_history(dedrift):
    with closing(sqlite3.connect("old.db")) as db:
        db.executescript(FIXTURE.read_text())
    onboard(dedrift, 12)
    assert_left_alone(dedrift, Path("old.db"))
    dedrift("restore", "old.db")
    dedrift("backup", "old.db")


def test_if_exists_passes_over_a_missing_file_and_nothing_else(dedrift, saved):
    there = ("--if-exists", "--project", "new")
    assert "nothing was restored" in dedrift("restore", "none.db", *there).err
    assert not Path("new").exists()
    Path("empty.db").touch()
    dedrift("restore", "empty.db", *there, code=1)
    assert "8 cycles" in dedrift("restore", saved, *there).out


def test_another_break_is_paged_although_it_gets_the_id_of_a_lost_one(dedrift, saved, webhook):
    configure(HOOK)
    feed(dedrift, range(9, 13), refuses("faq-1"))
    check(dedrift, code=2)
    dedrift("restore", saved)
    feed(dedrift, range(13, 17), refuses("orders-1"))
    check(dedrift, code=2)
    assert events(webhook) == ["opened", "widened"]
    assert "orders-1" in webhook.messages[-1]["text"]


def test_a_restore_does_not_resolve_what_was_acknowledged(dedrift, saved, webhook):
    configure(HOOK)
    feed(dedrift, range(9, 13), refuses("faq-1"))
    check(dedrift, code=2)
    dedrift("incident", "ack", "INC-1")
    dedrift("restore", saved)
    check(dedrift, code=3)
    assert events(webhook) == ["opened"]
