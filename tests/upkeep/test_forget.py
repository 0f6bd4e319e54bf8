"""`forget`: the text is in no value and no free page afterwards, and nothing is found for it."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from dedrift import Project
from dedrift.store.codec import unpack
from tests import running
from tests.histories import (
    HOOK,
    MODES,
    check,
    configure,
    cycle,
    feed,
    finish,
    on,
    onboard,
    spawn,
    sql,
    states,
    write,
)

STORE = Path(".dedrift/state.db")
NAME = "Adaezé Okonkwo"
PIECES = re.compile(b"adaez|okonkwo", re.IGNORECASE)


def holders(pattern=PIECES):
    """The files and the tables that hold it, with every packed value unpacked."""
    files = [file for file in STORE.parent.iterdir() if file.is_file()]
    found = {file.name for file in files if pattern.search(file.read_bytes())}
    with closing(sqlite3.connect(STORE)) as db:
        for (table,) in db.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table'"
        ).fetchall():
            for value in (value for row in db.execute(f"SELECT * FROM {table}") for value in row):
                if pattern.search(unpack(value) if type(value) is bytes else str(value).encode()):
                    found.add(table)
    return found


def everywhere(record):
    if record["canary_id"] == "faq-1":
        record.update(
            canary_id="for-adaeze-okonkwo",
            input=f"I am {NAME}. Where is my order?",
            output=f"Dear {NAME.upper()}, {record['output']}",
            tool_calls=[{"name": "find", "arguments": json.dumps({"who": NAME})}],
            expect={"contains": ["dear ada", NAME]},
            critical=True,
        )
    if record["canary_id"] == "faq-2":
        record["output"] = json.dumps({"customer": NAME, NAME: "Adaeze\u0301\nOkonkwo"})
    if record["canary_id"] == "faq-3" and not record["repetition"]:
        record.update(output=None, error=f"No account for {NAME}")
    record["config"] = {"tenant": NAME}


def test_it_leaves_the_store_and_causes_no_finding_while_the_agent_goes_on(dedrift):
    feed(dedrift, range(1, 31), everywhere)
    dedrift("baseline", "set", "--first", 3, "--reason", f"for {NAME}", "--by", NAME)
    dedrift("release", f"{NAME}'s fix")
    check(dedrift)
    dedrift("prune", "--older-than", "1d")
    data = STORE.read_bytes()
    assert "Would remove the text from 819 records" in dedrift("forget", NAME, "--dry-run").out
    assert STORE.read_bytes() == data
    assert holders() >= {"state.db", "records", "frames", "grants", "epochs", "meta", "cycles"}
    assert "Removed the text from 819 records of 13" in dedrift("forget", "adaeze okonkwo").out
    assert holders() == set()
    for number in range(31, 39):
        feed(dedrift, range(number - 3, number + 1), everywhere)
        for mode in MODES:
            result = check(dedrift, mode)
            assert not result["incidents"] + result["notices"]
            assert not result["coverage"]["warming"]
    assert holders() == set()
    answers = {record["canary_id"]: record for record in running.records(dedrift)}
    assert json.loads(answers["faq-2"]["output"]["text"])["customer"] == "Xxxxxx Xxxxxxx"
    assert answers["for-xxxxxx-xxxxxxx"]["tool_calls"]
    assert "does not hold the text" in dedrift("forget", NAME).out
    assert len(json.loads(sql("SELECT value FROM meta WHERE key = 'forgotten'")[0][0])) == 1


@pytest.mark.parametrize("mode", MODES)
def test_an_incident_about_the_name_loses_it_and_goes_on(dedrift, webhook, mode):
    def leaks(record):
        record["output"] += f" Regards to {NAME} and family."

    configure(HOOK)
    onboard(dedrift)
    feed(dedrift, range(9, 14), leaks)
    webhook.status = 500
    assert "okonkwo" in dedrift("check", "--inference", mode, "--json", code=2).out.lower()
    dedrift("incident", "ack", "INC-1", "--reason", f"{NAME} was told")
    assert holders() >= {"incidents", "actions", "outbox"}
    Project().forget(NAME)
    assert holders() == set()
    webhook.status = 200
    feed(dedrift, 14, leaks)
    assert states(check(dedrift, mode)) == {"INC-1": "acknowledged"}
    assert not PIECES.search(f"{webhook.messages} {Project().report()}".encode())
    for number in range(15, 27):
        feed(dedrift, number)
        check(dedrift, mode)
    assert [incident.state for incident in Project().incidents()] == ["resolved"]


def test_monitor_goes_on_with_a_suite_that_holds_it(dedrift):
    running.python_agent(
        """
        def answer(question):
            sorry = Path("broken").exists() and "Okonkwo" in question["text"]
            return {"text": "No." if sorry else "You said: " + question["text"], "latency_ms": 5}
        """
    )
    configure("[project]\ncanary_repetitions = 3\n[agent]\ncallable = 'scripted_agent:answer'")
    Path("canaries.yaml").write_text(
        "canaries:\n"
        "- {id: other, input: Hello}\n"
        "- id: okonkwo\n"
        "  input: I am Mrs Okonkwo\n"
        "  expect: {regex: 'Mrs Oko\\w+'}\n"
    )
    dedrift("canary", "run", "--cycles", 3)
    dedrift("baseline", "set", "--first", 3)
    assert "canaries.yaml still holds it, on lines 3, 4." in dedrift("forget", "Okonkwo").out
    for _ in range(4):
        assert dedrift("monitor", "--json").json["coverage"]["missing"] == []
    Path("broken").touch()
    result = dedrift("monitor", "--json", code=None).json
    assert (result["verdict"], result["rounds"] > 0) == ("drift", True)
    assert holders() == set()


def test_an_edit_from_before_is_still_followed(dedrift):
    def asks(phrase):
        return on("faq-1", input=f"I am {NAME}", expect={"contains": phrase})

    feed(dedrift, range(1, 6), asks("know"))
    dedrift("baseline", "set", "--first", 3)
    feed(dedrift, 6, asks("need"))
    check(dedrift)
    dedrift("forget", NAME)
    assert not dedrift("status", "--json").json["reasons"]
    feed(dedrift, 7, asks("need"))
    assert not check(dedrift)["coverage"]["warming"]


def test_it_names_the_backups_and_the_words_that_remain(dedrift):
    onboard(dedrift)
    dedrift("backup", "clean.db")
    feed(dedrift, 9, on("faq-1", output=f"Hello {NAME}"))
    feed(dedrift, 10, on("faq-1", output="Hello Mrs Okonkwo"))
    Path("far").mkdir()
    dedrift("backup", "far/nightly")
    dedrift("restore", "far/nightly")
    done = Project().forget(NAME)
    assert sorted(file.name[:7] for file in done.backups) == ["nightly", "replace"]
    assert done.words_left == ["okonkwo"]
    dedrift("backup", "far/nightly")
    assert "nightly" not in dedrift("forget", NAME).out


@pytest.mark.parametrize(
    ("text", "given", "left"),
    [
        ("Rachel Roe", r"C:\Users\rachel.roe\x", r"C:\Users\xxxxxx.xxx\x"),
        ("5551234567", {"phone": 5551234567}, {"phone": 9999999999}),
        ("jo@example.org", "Ask JO@Example.org!", "Ask XX@Xxxxxxx.xxx!"),
        ("王小明", json.dumps(json.dumps("给王小明")), json.dumps('"\\u7ed9xxx"')),
        ("Hauptstraße 12", "HAUPTSTRASSE  12.", "XXXXXXXXXXXX  99."),
        ("Soren Walesa", "Søren Wałęsa", "Xxxxx Xxxxxx"),
        ("xxxxxx", "axxxxxx", "azzzzzz"),
        ("Jane Roe", "Ask @JaneRoe", "Ask @XxxxXxx"),
        ("555 123 4567", "(555) 1234-567, 5551234567", "(999) 9999-999, 9999999999"),
        ("SW1A1AA", "At SW1A 1AA", "At XX9X 9XX"),
        ("Isabella", "Isabella is a bella", "Xxxxxxxx is a bella"),
        ("Erin", "Erin's ordering, AskErin, merin@x.io", "Xxxx's ordering, AskXxxx, mxxxx@x.io"),
    ],
)
def test_the_forms_of_a_text(dedrift, text, given, left):
    dedrift("log", write(cycle(1, on("faq-1", input=given))))
    dedrift("forget", text)
    feed(dedrift, 2, on("faq-1", input=given))
    asked = [r["input"] for r in running.records(dedrift) if r["canary_id"] == "faq-1"]
    assert asked == [left] * 14


def test_two_canaries_never_get_one_id(dedrift):
    feed(dedrift, 1, canaries={"to-anna": "faq", "to-bert": "faq"})
    dedrift("forget", "Anna")
    dedrift("forget", "Bert")
    assert {r["canary_id"] for r in running.records(dedrift)} == {"to-xxxx", "to-zzzz"}


@pytest.mark.parametrize(
    ("text", "why"),
    [
        *((text, "too short") for text in ("", "  ", "the", "....", "2026")),
        ("need", "too common"),
        ("passed", "the store itself uses"),
        ("c001", "the name of cycle"),
        ("a" * 2000, "too long"),
    ],
)
def test_an_absurd_text_is_refused(dedrift, text, why):
    onboard(dedrift, 4)
    before = running.records(dedrift)
    assert why in dedrift("forget", text, code=1).err
    assert running.records(dedrift) == before
    assert not sql("SELECT 1 FROM meta WHERE key = 'forgotten'")


def test_a_mask_fails_no_schema_and_is_no_gibberish(dedrift):
    address = "Flat Twelve, Upper Wellington Street, Little Snoring, Norfolk, United Kingdom"
    schema = {"type": "object", "properties": {"to": {"pattern": "^Flat"}}}
    calls = [{"name": "ship", "arguments": {"to": address}}]
    shipping = {
        "output": address,
        "tool_calls": calls,
        "expect": {"tool_schemas": {"ship": schema}},
    }
    feed(dedrift, 1, on(None, **shipping))
    dedrift("forget", address)
    feed(dedrift, 2, on(None, **shipping))
    for row in Project().signatures():
        assert [row.values[name] for name in ("passed", "schema_ok", "gibberish")] == [1, 1, 0]


def test_a_judge_is_not_blamed_for_what_it_makes_of_a_mask(dedrift):
    running.python_agent(
        """
        def answer(question):
            return "Dear Okonkwo, it is " + ("lost." if Path("broken").exists() else "here.")

        def judge(record):
            return record["output"]["text"] == "Dear Okonkwo, it is here."
        """
    )
    suite = [{"id": "q", "input": "Where?", "expect": {"python": "scripted_agent:judge"}}]
    running.configure(suite, 7, agent={"callable": "scripted_agent:answer"})
    dedrift("canary", "run", "--cycles", 4)
    dedrift("baseline", "set", "--first", 3)
    dedrift("forget", "Okonkwo")
    Path("broken").touch()
    dedrift("canary", "run", "--cycles", 3)
    result = check(dedrift, code=2)
    assert "passed" in result["incidents"][0]["signatures"] and not result["reasons"]


def test_a_run_masks_each_answer_as_it_saves_it(dedrift):
    running.python_agent(
        """
        def answer(question):
            if Path("asked").exists():
                time.sleep(1)
                os._exit(9)
            Path("asked").touch()
            return "Dear Okonkwo"
        """,
        concurrency=1,
    )
    feed(dedrift, 1)
    dedrift("forget", "Okonkwo")
    assert finish(spawn("canary", "run"))[0] == 9
    assert sql("SELECT count(*) FROM records") == [(2,)]
    assert holders() == set()


def test_it_leaves_other_people_who_share_a_word_of_it(dedrift):
    onboard(dedrift)
    feed(dedrift, range(9, 13), on("faq-1", output="No."))
    check(dedrift, code=2)
    dedrift("incident", "ack", "INC-1", "--by", "Jane Miller", "--reason", "Smith is on it")
    dedrift("forget", "Jane Smith")
    assert re.search("Jane Miller.*Smith is on it", dedrift("incident", "list").out)


def test_it_names_the_ordinary_words_that_hold_a_short_name(dedrift):
    feed(dedrift, 1, on("faq-1", output="Erin is ordering it."))
    assert "part of 'ordering'" in dedrift("forget", "Erin", "--dry-run").out


def test_a_name_may_be_forgotten_after_its_surname(dedrift):
    feed(dedrift, 1, on("faq-1", output="Ask Jane Okonkwo."))
    dedrift("forget", "Okonkwo")
    dedrift("forget", "Jane Okonkwo")
    feed(dedrift, 2, on("faq-1", output="Ask Jane Okonkwo."))
    own = (r for r in running.records(dedrift) if r["canary_id"] == "faq-1")
    assert {record["output"]["text"] for record in own} == {"Ask Xxxx Xxxxxxx."}
