"""A project of the first release goes on whole under a new engine and a new extractor."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.histories import both, check, configure, feed, ledger, on, refuses, sql

FIXTURE = Path(__file__).parents[1] / "fixtures" / "store_format_1_incidents.sql.gz"
WARMER = (
    "Certainly! It is our great pleasure to walk you through every step of this matter, which our"
    " friendly team will settle for you"
)
STATES = {"INC-1": "accepted", "INC-2": "acknowledged", "INC-3": "open"}


def warmer(record):
    if record["canary_id"] == "billing-1":
        record["output"] = WARMER + record["output"][-10:]


AS_STORED = both(warmer, refuses("orders-1"), on("faq-1", output=""))  # since c021, c029 and c036


@pytest.fixture(autouse=True)
def stored(dedrift, webhook):
    """41 hourly cycles, each checked in anytime mode."""
    Path(".dedrift").mkdir()
    with closing(sqlite3.connect(".dedrift/state.db")) as db:
        db.executescript(gzip.decompress(FIXTURE.read_bytes()).decode())
    configure('[detection]\nstale_after = "off"\n[notify]\nwebhook_env = "HOOK"')


def states(dedrift):
    return {each["id"]: each["state"] for each in dedrift("incident", "list", "--json").json}


@pytest.mark.parametrize("waiting", [0, 2])
def test_the_incidents_stand_as_they_were_and_nobody_is_paged(dedrift, webhook, waiting):
    before = ledger()
    assert states(dedrift) == STATES
    for numbers in (range(42, 42 + waiting), range(42 + waiting, 50)):
        if numbers:
            feed(dedrift, numbers, AS_STORED)
        result = check(dedrift, code=2)
        assert not result["reasons"]
    check(dedrift, "fixed", code=2)
    assert states(dedrift) == STATES
    assert ledger()[: len(before)] == before
    assert len(ledger()) == len(before) + 8
    assert webhook.messages == []


def test_new_signatures_are_read_from_the_stored_records(dedrift):
    feed(dedrift, 42, AS_STORED)
    (blank,) = [
        finding
        for finding in check(dedrift, code=2)["findings"]
        if (finding["signature"], finding["canary"]) == ("blank", "faq-1")
    ]
    assert (blank["incident"], blank["onset"]) == ("INC-3", "c036")


def test_a_repair_and_a_new_break_are_told_once(dedrift, webhook):
    feed(dedrift, range(42, 50), both(warmer, refuses("orders-1")))
    check(dedrift)
    feed(dedrift, range(50, 53), both(warmer, refuses("orders-1"), refuses("billing-2")))
    check(dedrift, code=2)
    told = [(message["event"], message["incident"]["id"]) for message in webhook.messages]
    assert told == [("resolved", "INC-3"), ("opened", "INC-4")]


@pytest.mark.parametrize("model", ["changepoint", "twosample"])
def test_state_that_cannot_be_read_is_rebuilt_from_the_records(dedrift, model):
    configure(f'[anytime]\nrate_model = "{model}"')
    for project in ("kept", "rebuilt"):
        Path(project).mkdir()
        Path(project, "dedrift.toml").write_text(Path("dedrift.toml").read_text())

        def there(*arguments, project=project, **options):
            return dedrift(*arguments, "--project", project, **options)

        feed(there, range(1, 21))
        there("baseline", "set", "--first", 3)
        check(there)
        if project == "rebuilt":
            sql("UPDATE epochs SET monitor = NULL", project=project)
        feed(there, range(21, 25), refuses("faq-1"))
        check(there, code=None)
    assert ledger("kept") == ledger("rebuilt")
