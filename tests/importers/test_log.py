import json
from pathlib import Path

import pytest

from dedrift import Project
from dedrift.errors import DedriftError
from dedrift.importers import merge
from dedrift.project.workspace import open_workspace
from dedrift.store import spool
from dedrift.store.codec import pack_json
from tests.histories import MODES, check, cycle, feed, onboard, refuses, sql, write

BARE = {"cycle_id": "a", "canary_id": "q", "output": "Paris"}


def exported(dedrift, *options):
    return [json.loads(line) for line in dedrift("export", *options).out.splitlines()]


def test_a_second_import_adds_nothing(dedrift):
    assert "126 records into 2 cycles" in feed(dedrift, [1, 2]).out
    assert "0 records" in dedrift("log", "log.jsonl").out
    assert len(exported(dedrift)) == 126


def test_equal_answers_are_separate_repetitions_and_a_growing_log_adds_only_its_tail(dedrift):
    dedrift("log", write([BARE] * 3))
    assert "Imported 2 records" in dedrift("log", write([BARE] * 5)).out
    assert [record["repetition"] for record in exported(dedrift)] == [1, 2, 3, 4, 5]


def test_rows_in_any_order_give_the_same_signatures(dedrift):
    records = cycle(1) + cycle(2) + cycle(3)
    dedrift("log", write(records), "--project", "a")
    shuffled = sorted(records, key=lambda record: (record["canary_id"], -record["ts"]))
    dedrift("log", write(shuffled), "--project", "b")
    one, other = (dedrift("signatures", "--json", "--project", name).json for name in "ab")
    assert [row["cycle"] for row in other] == [row["cycle"] for row in one]
    assert [row["values"] for row in other] == [pytest.approx(row["values"]) for row in one]


def test_a_bad_row_in_any_file_leaves_nothing_behind(dedrift):
    bad = write([BARE, {**BARE, "latency_ms": "slow"}], "bad.jsonl")
    error = dedrift("log", write(cycle(1)), bad, code=1).err
    assert all(part in error for part in ("bad.jsonl", "line 2", "latency_ms"))
    assert not Path(".dedrift").exists()


def test_the_same_calls_under_another_map_do_not_count_twice(dedrift):
    path = write([{**BARE, "good": True}, {**BARE, "good": False}])
    dedrift("log", path)
    assert "--replace" in dedrift("log", path, "--map", "passed=good", code=1).err
    dedrift("log", path, "--map", "passed=good", "--replace")
    assert [record["passed"] for record in exported(dedrift)] == [True, False]


def test_one_repetition_cannot_have_two_answers(dedrift):
    rows = [{**BARE, "repetition": 1}, {**BARE, "repetition": 1, "output": "Lyon"}]
    assert "line 2" in dedrift("log", write(rows), code=1).err


def test_a_used_cycle_takes_no_more_records(dedrift):
    onboard(dedrift, 4)
    check(dedrift)
    late = {**cycle(4)[0], "repetition": 99}
    path = write([late, *cycle(5)])
    assert "'c004' is closed" in dedrift("log", path, code=1).err
    assert dedrift("status", "--json").json["cycles"] == 4
    assert "1 late record" in dedrift("log", path, "--skip-closed").err
    assert dedrift("status", "--json").json["records"] == 5 * 63


def test_keep_open_holds_the_newest_cycle_back(dedrift):
    onboard(dedrift, 4)
    dedrift("log", write(cycle(5)[:10]), "--keep-open")
    assert [check(dedrift, mode)["cycle"] for mode in MODES] == ["c004", "c004"]
    assert "held" in dedrift("baseline", "set", "c005", code=1).err
    dedrift("log", write(cycle(5)))
    assert check(dedrift)["cycle"] == "c005"


@pytest.mark.parametrize("command", ["log", "bursts"])
def test_a_spreadsheets_day_counts_are_not_read_as_seconds(dedrift, command):
    assert "count of days" in dedrift(command, write([{**BARE, "ts": 46023.25}]), code=1).err


def test_mixed_models_are_named(dedrift):
    path = write([{**BARE, "model": "alpha"}, {**BARE, "model": "beta"}])
    assert "alpha, beta" in dedrift("log", path, code=1).err
    dedrift("log", path, "--where", "model=beta")
    routed = [{**BARE, "cycle_id": "b", "canary_id": name, "model": name} for name in "xy"]
    assert "Mixed models (x, y)" in dedrift("log", write(routed)).err


def test_cycles_without_time_stamps_keep_the_order_of_import(dedrift):
    for name in ("z", "a", "m"):
        dedrift("log", write([{**BARE, "cycle_id": name}]))
    assert [row["cycle"] for row in dedrift("signatures", "--json").json] == ["z", "a", "m"]


def test_the_suite_gives_imported_records_their_expectations(dedrift):
    Path("canaries.yaml").write_text(
        "canaries:\n- {id: q, family: geo, input: Capital?, expect: {equals: Paris}}\n"
    )
    dedrift("log", write([BARE, {**BARE, "output": "Lyon"}]))
    (row,) = dedrift("signatures", "--by", "canary", "--json").json
    assert (row["family"], row["n"], row["values"]["passed"]) == ("geo", 2, 0.5)
    assert "0 records" in dedrift("log", "log.jsonl").out


def test_the_unedited_starter_suite_is_not_applied_to_a_namesake(dedrift):
    dedrift("init")
    dedrift("log", write([{**BARE, "canary_id": "vat", "input": "What is a vat?"}]))
    assert "passed" not in dedrift("signatures", "--json").json[0]["values"]


def test_an_export_rebuilds_the_same_signatures_and_verdicts(dedrift):
    onboard(dedrift)
    feed(dedrift, [9, 10, 11], refuses("faq-1"))
    odd = {**BARE, "cycle_id": "c011", "output": "a\u2028b \ud83d", "metrics": {"score": 0.1}}
    dedrift("log", write([odd]))
    Path("all.jsonl").write_text(dedrift("export").out)
    dedrift("log", "all.jsonl", "--project", "copy")
    dedrift("baseline", "set", "--first", 3, "--project", "copy")
    replays = [("replay", "--inference", mode, "--json") for mode in MODES]
    for command in [("export",), ("signatures", "--by", "canary", "--json"), *replays]:
        assert dedrift(*command).out == dedrift(*command, "--project", "copy").out
    assert "0 records" in dedrift("log", "all.jsonl").out


def test_secrets_in_a_logged_config_are_not_stored(dedrift):
    config = {"temperature": 0, "max_tokens": 9, "client": {"api_key": "sk-live-123"}}
    dedrift("log", write([{**BARE, "config": config}]))
    assert "sk-live" not in dedrift("export").out + str(sql("SELECT stack FROM cycles"))
    assert exported(dedrift)[0]["config"]["max_tokens"] == 9


def test_a_cycle_past_the_size_limit_is_refused(dedrift, monkeypatch):
    monkeypatch.setattr(spool, "MAX_CYCLE_BYTES", 1 << 20)
    path = write([{**BARE, "output": "x" * 400_000}] * 3)
    assert "line 3: cycle 'a' is larger than the limit of 1 MiB" in dedrift("log", path, code=1).err


def test_the_store_is_smaller_than_its_input(dedrift):
    feed(dedrift, range(1, 41))
    assert Path(".dedrift/state.db").stat().st_size < Path("log.jsonl").stat().st_size


def test_cycle_names_a_file_that_is_one_run(dedrift):
    Path("monday.csv").write_text("user_input,response\nWhen do you open?,At nine.\n")
    maps = ("--map", "canary_id=user_input", "--map", "output=response")
    assert "--cycle NAME" in dedrift("log", "monday.csv", *maps, code=1).err
    dedrift("log", "monday.csv", *maps, "--cycle", "mon")
    assert exported(dedrift)[0]["cycle_id"] == "mon"
    several = write([BARE, {**BARE, "cycle_id": "b"}])
    assert "'a' and 'b', but --cycle" in dedrift("log", several, "--cycle", "tue", code=1).err


def test_only_the_first_import_says_that_it_starts_a_history(dedrift):
    assert ["new history" in dedrift("log", write([BARE])).err for _ in "12"] == [True, False]
    assert "new history" not in dedrift("log", "absent", "--project", "typo", code=1).err


@pytest.mark.parametrize("more", [{}, {"ts": 1.7e9}])
def test_equal_rows_in_two_shards_are_separate_calls(dedrift, more):
    shards = [write([BARE | more] * 2, name) for name in ("one", "two")]
    assert "Imported 4 records" in dedrift("log", *shards).out
    assert "Imported 0 records" in dedrift("log", *shards, "./one").out


@pytest.mark.parametrize("field", ["id", "ts"])
def test_a_call_that_two_overlapping_logs_hold_counts_once(dedrift, field):
    rows = [{**BARE, field: 1.7e9 + n + 0.25} for n in range(3)]
    assert "Imported 3 records" in dedrift("log", write(rows[:2], "a"), write(rows[1:], "b")).out


def test_a_row_that_may_be_a_copy_or_a_further_call_is_refused(dedrift):
    rows = [{**BARE, "ts": 1.7e9 + n} for n in range(3)]
    error = dedrift("log", write(rows[:2], "a"), write(rows[1:], "b"), code=1).err
    assert "b, line 1 equals a row of another file" in error


def test_the_work_on_a_cycle_grows_with_its_files_and_not_their_square(dedrift, monkeypatch):
    compared, content = [], merge._content
    monkeypatch.setattr(merge, "_content", lambda record: compared.append(1) or content(record))
    dedrift("log", *(write([{**BARE, "id": n}], f"{n}.jsonl") for n in range(200)))
    assert len(exported(dedrift)) == 200 and len(compared) <= 400


def test_one_id_with_several_questions_is_warned_of(dedrift):
    asked = [{**BARE, "input": f"Do you like {fruit}?"} for fruit in ("pears", "figs")]
    assert "several different questions" in dedrift("log", write(asked)).err
    tagged = [{**BARE, "cycle_id": "b", "input": {"text": "Hi", "request": n}} for n in (1, 2)]
    assert not dedrift("log", write(tagged)).err


def test_a_reply_that_an_earlier_release_stored_unread_is_not_new(dedrift):
    message = json.dumps({"role": "assistant", "content": "Paris"})
    dedrift("log", write([{**BARE, "output": {"text": message}}]))
    assert "Imported 1 record " in dedrift("log", write([{**BARE, "output": message}] * 2)).out


def test_export_goes_on_past_a_damaged_cycle(dedrift):
    feed(dedrift, [1, 2, 3])
    sql("UPDATE records SET body = x'00' WHERE cycle = 2")
    result = dedrift("export", code=1)
    assert {json.loads(line)["cycle_id"] for line in result.out.splitlines()} == {"c001", "c003"}
    assert "lacks 1 cycle: c002" in result.err


def order(project):
    with open_workspace(Path(project)) as workspace:
        return [(c.id, c.state, c.partial) for c in workspace.store.cycles.everything()]


@pytest.mark.parametrize(
    "stamps", [(1.7e9, 4e9, 1.7e9 + 60, 1e9), (None, 1.7e9, None, 1.6e9), (1e9, 1.1e9, 1.2e9, 4e9)]
)
def test_an_export_keeps_the_order_of_cycles_and_the_open_one(dedrift, stamps):
    dedrift("log", write([{**BARE, "cycle_id": name} for name in "dcba"]))
    for seq, ts in enumerate(stamps, 1):  # as runs under a wandering clock leave them
        record = {**BARE, "cycle_id": "dcba"[seq - 1], "output": {"text": "a"}, "repetition": 1}
        body = pack_json([record | ({"ts": ts} if ts else {})]).hex()
        sql(f"UPDATE records SET body = x'{body}' WHERE cycle = {seq}")
        sql(f"UPDATE cycles SET ts = {ts or 'NULL'} WHERE seq = {seq}")
    sql("UPDATE cycles SET state = 'held' WHERE id = 'a'")
    sql("UPDATE cycles SET partial = 1 WHERE id = 'c'")
    Path("all.jsonl").write_text(dedrift("export").out)
    assert "unknown" not in dedrift("log", "all.jsonl", "--project", "copy").err
    Project("program").log_records(Project(".").export())
    assert order("copy") == order("program") == order(".")


@pytest.mark.parametrize("rows", [[BARE | {"steps": "x"}], [BARE | {"model": m} for m in "ab"]])
@pytest.mark.parametrize("project", [".", "new/agent"])
def test_a_failed_first_import_leaves_nothing_behind(dedrift, rows, project):
    assert "new history" not in dedrift("log", write(rows), "--project", project, code=1).err
    assert [path.name for path in Path().iterdir()] == ["log.jsonl"]
    assert "Started a new history" in dedrift("log", write([BARE]), "--project", project).err
    dedrift("log", write(rows), "--project", project, code=1)
    assert len(exported(dedrift, "--project", project)) == 1


def test_an_import_cannot_write_to_a_store_that_another_has_taken_back(dedrift):
    def rows():
        Path(".dedrift/state.db").unlink()
        yield BARE

    with pytest.raises(DedriftError, match="cannot be opened for writing"):
        Project(".").log_records(rows())


COUNTS = {"tokens_in": 100, "tokens_cached": 0, "tokens_apart": 94, "tokens_out": 30}
COUNTS |= {"tokens_reasoning": 20, "cost": 0.0025, "sources": 2}


def test_counts_survive_a_spreadsheet_and_an_export(dedrift):
    header = "cycle_id;canary_id;Tokens In;tokensCached;tokens apart;out;think;Cost;Sources"
    Path("calls.csv").write_text(f"{header}\na;q;100;0;94;30;20;0,0025;2\n")
    dedrift("log", "calls.csv", "--map", "tokens_out=out", "--map", "tokens_reasoning=think")
    [record] = exported(dedrift)
    assert record.items() >= COUNTS.items()
    dedrift("log", write([record]), "--project", "other")
    assert exported(dedrift, "--project", "other") == [record]


def test_a_log_that_was_stored_without_the_newer_counts_is_still_known(dedrift):
    dedrift("log", write([BARE | {"tokens_in": 6, "tokens_out": 30}]))
    sql("UPDATE cycles SET state = 'closed'")
    grown = write([BARE | COUNTS, BARE | COUNTS | {"cycle_id": "b"}])
    assert "1 record into 1 cycle. 1 were already stored" in dedrift("log", grown).out


@pytest.mark.parametrize("counts", [{}, COUNTS])
def test_numbered_calls_that_an_earlier_release_masked_more_are_still_known(dedrift, counts):
    def rows(token, more):
        output = json.dumps({"token": token})
        return write([BARE | more | {"output": output, "repetition": n} for n in (1, 2)])

    dedrift("log", rows("[secret]", {"tokens_in": 6, "tokens_out": 30} if counts else {}))
    assert "2 were already stored" in dedrift("log", rows("order_status_2", counts)).out
