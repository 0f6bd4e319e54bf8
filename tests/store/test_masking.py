"""Opening a store of an older format masks the secrets in it, and changes nothing else."""

import gzip
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from dedrift.store.codec import pack, unpack
from tests.histories import HOOK, MODES, both, check, configure, feed, on, refuses, sql, states
from tests.planted import noise, stored

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORE = Path(".dedrift/state.db")
TOKEN = "gl" + "pat-" + noise(20)
CANARIES = dict.fromkeys(("pay", "link", "faq"), "shop")


def agent(token=TOKEN, decision="approved_by_the_issuer", repaired=False):
    """The fixture is 12 cycles of this, with the token PLANTED, as release 1.1 stored them.

    INC-1 is acknowledged, and its page is still queued. PLANTED is also in the reason for that.
    """

    def change(record):
        broken = record["cycle_id"] >= "c009"
        record["config"] = {"deploy": token if broken else "first"}
        if record["canary_id"] == "pay":
            record["output"] = json.dumps({"authorization": decision})
        elif record["canary_id"] == "link":
            record |= {"input": f"Is {token} mine?", "expect": {"contains": token[-7:]}}
            record["output"] = f"Yes, {token} is yours."
        elif broken and not repaired:
            refuses("faq")(record)

    return change


def load(fixture, planted):
    """With TOKEN in the place of `planted`, and in free pages too."""

    def with_token(text):
        return text.replace(f'"contains":"{planted}', f'"contains":"{TOKEN[-7:]}').replace(
            planted, TOKEN
        )

    STORE.parent.mkdir()
    with closing(sqlite3.connect(STORE, isolation_level=None)) as db:
        db.execute("PRAGMA secure_delete = OFF")
        db.executescript(with_token(gzip.decompress((FIXTURES / fixture).read_bytes()).decode()))
        db.create_function(
            "plant", 1, lambda blob: pack(with_token(unpack(blob).decode()).encode())
        )
        db.executescript(
            f"""UPDATE records SET body = plant(body); UPDATE incidents SET body = plant(body);
            INSERT INTO meta VALUES ('gone', '{TOKEN * 9000}');
            DELETE FROM meta WHERE key = 'gone'"""
        )
    configure('[detection]\nstale_after = "off"\n' + HOOK)
    assert TOKEN in stored()


@pytest.fixture
def old(dedrift, webhook):
    load("store_format_2.sql.gz", "PLANTED")


def test_no_trace_is_left_and_the_queued_page_goes_out_masked(dedrift, old, webhook):
    (incident,) = dedrift("incident", "list", "--json").json
    assert TOKEN[6:] not in stored()
    assert (incident["state"], incident["actions"][0]["reason"]) == ("acknowledged", "By [secret]")
    assert [(e["before"], e["after"]) for e in incident["config_events"]] == [("first", "[secret]")]
    exported = dedrift("export").out
    assert (exported.count("\n"), exported.count("Yes, [secret] is yours.")) == (12 * 21, 12 * 7)
    check(dedrift)
    (page,) = webhook.messages
    assert "deploy changed from first to [secret]" in page["text"]
    assert sql("SELECT count(*) FROM frames") == [(12,)]


def test_a_store_of_format_1_is_masked_too(dedrift, webhook):
    load("store_format_1_incidents.sql.gz", "shortly")
    assert len(dedrift("incident", "list", "--json").json) == 3
    assert TOKEN[6:] not in stored()
    assert "we will act [secret]" in dedrift("export").out


@pytest.mark.parametrize("mode", MODES)
def test_an_unchanged_agent_is_not_paged_for_the_change_of_rules(dedrift, old, webhook, mode):
    for last in (13, 16, 22):
        feed(dedrift, range(1, last), agent(), canaries=CANARIES)  # a log that grows
        result = check(dedrift, mode)
        assert {finding["canary"] for finding in result["findings"]} <= {"faq", None}
        assert states(result) == {"INC-1": "acknowledged"}
    assert len(webhook.messages) == 1
    assert dedrift("export").out.count("\n") == 21 * 21
    rows = dedrift("signatures", "--by", "canary", "--json").json
    assert {row["values"]["passed"] for row in rows if row["canary"] == "link"} == {1}


def test_a_new_baseline_watches_what_the_older_rules_hid(dedrift, old):
    feed(dedrift, range(13, 21), agent(repaired=True), canaries=CANARIES)
    check(dedrift)
    dedrift("baseline", "set", "--last", 3)
    feed(dedrift, range(21, 24), agent(repaired=True), canaries=CANARIES)
    check(dedrift)
    denying = agent(decision="denied_for_lack_of_funds", repaired=True)
    feed(dedrift, range(24, 30), denying, canaries=CANARIES)
    assert "pay" in {finding["canary"] for finding in check(dedrift, code=2)["findings"]}


def test_a_restored_backup_is_masked_before_it_is_put_in_place(dedrift, old):
    shutil.move(STORE, "old.db")
    dedrift("restore", "old.db")
    assert TOKEN[6:] not in stored()


def test_a_damaged_cycle_does_not_keep_the_others_from_being_exported(dedrift, old):
    sql("UPDATE records SET body = x'00' WHERE cycle = 2")
    assert dedrift("export", code=1).out.count("Yes, [secret] is yours.") == 11 * 7


def test_an_encrypted_key_of_which_only_the_head_was_masked_goes_whole(dedrift, old):
    rest = f"[secret]-Type: 4,ENCRYPTED\n\n{noise(64)}\n-----END RSA PRIVATE" + " KEY-----"
    record = {"cycle_id": "c001", "canary_id": "a", "output": {"text": f"Here: {rest} Bye"}}
    sql("UPDATE records SET body = ? WHERE cycle = 1", pack(json.dumps([record] * 21).encode()))
    assert (
        json.loads(dedrift("export").out.split("\n")[0])["output"]["text"] == "Here: [secret] Bye"
    )


@pytest.mark.parametrize(
    ("was_stored", "answer"),
    [
        ("Password: [secret]&xyz", "Password: a1bcdefg&xyz"),
        ("Token: [secret]", f"Token: `{TOKEN}`."),
    ],
    ids=["less", "more"],
)
def test_a_mask_that_took_more_or_less_along_is_no_change(dedrift, old, was_stored, answer):
    for part, body in sql("SELECT part, body FROM records"):
        text = unpack(body).decode().replace(f"Yes, {TOKEN} is yours.", was_stored)
        text = text.replace(f'"expect":{{"contains":"{TOKEN[-7:]}"}}', '"expect":{"contains":":"}')
        sql("UPDATE records SET body = ? WHERE part = ?", pack(text.encode()), part)
    change = both(agent(), on("link", output=answer, expect={"contains": ":"}))
    feed(dedrift, range(13, 19), change, canaries=CANARIES)
    assert states(check(dedrift)) == {"INC-1": "acknowledged"}


KILLED_AT = """
import os, sqlite3, sys
from dedrift.cli import run
def connect(*arguments, real=sqlite3.connect, **options):
    db = real(*arguments, **options)
    db.executescript("PRAGMA cache_size = 1; PRAGMA secure_delete = OFF")
    db.set_trace_callback(lambda statement: sys.argv[1] in statement and os.kill(os.getpid(), 9))
    return db
sqlite3.connect = connect
run(["incident", "list"])
"""


@pytest.mark.parametrize(
    "statement", ["UPDATE incidents", "COMMIT", "VACUUM", "DELETE FROM meta WHERE key = "]
)
def test_the_next_command_finishes_an_upgrade_that_was_killed(dedrift, old, statement):
    shutil.copytree(STORE.parent, "unharmed/.dedrift")
    environment = os.environ | {"PYTHONPATH": str(FIXTURES.parents[1])}
    killed = subprocess.run([sys.executable, "-c", KILLED_AT, statement], env=environment)
    assert killed.returncode == -signal.SIGKILL
    assert dedrift("export").out == dedrift("export", "--project", "unharmed").out
    assert TOKEN[6:] not in stored()
    assert sql("PRAGMA integrity_check") == [("ok",)]
