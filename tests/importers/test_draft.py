import json
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dedrift import DedriftError, Project
from dedrift.importers.draft import choice, naming
from dedrift.suite.reading import read_suite
from tests.histories import write
from tests.importers.test_traces import current

TOPICS = ["Where is my parcel?", "Can I pay by invoice?", "你们几点开门？", "How do refunds work?"]


def drafted(dedrift, rows, *options):
    return yaml.safe_load(dedrift("suite", "from", write(rows), *options).out)["canaries"]


def test_a_trace_becomes_a_canary_with_its_tool_results_and_suggestions(dedrift):
    result = dedrift("suite", "from", write(current()), "--out", "canaries.yaml")
    assert "users' own words" in result.err
    text = Path("canaries.yaml").read_text()
    [entry] = yaml.safe_load(text)["canaries"]
    assert entry.pop("id").startswith("where-")
    assert entry == {
        "family": "track",
        "input": "Where is 7?",
        "called_tools": ["track"],
        "tool_results": {"track": {"city": "Ghent"}},
    }
    Path("canaries.yaml").write_text(text.replace("    # ", "    "))
    [canary] = read_suite(Path("canaries.yaml")).canaries
    assert "track" in canary.expect["calls"]
    Path("canaries.yaml").write_text(Path("canaries.yaml").read_text().replace(canary.id, "parcel"))
    dedrift("log", "log.jsonl")
    assert dedrift("signatures", "--json").json[0]["values"]["passed"] == 1


def test_it_never_overwrites(dedrift):
    Path("canaries.yaml").write_text("mine")
    error = dedrift("suite", "from", write(current()), "--out", "canaries.yaml", code=1).err
    assert "never overwritten" in error and Path("canaries.yaml").read_text() == "mine"


def test_near_duplicates_do_not_crowd_out_rare_questions(dedrift):
    common = [f"Where is order {n}{end}" for n in range(50) for end in ("?", " now?", ", please")]
    rows = [{"question": text} for text in common + TOPICS[1:]]
    asked = [entry["input"] for entry in drafted(dedrift, rows)]
    assert asked == ["Where is order 0?", *TOPICS[1:]]
    assert len(drafted(dedrift, rows, "-n", 2)) == 2


def test_a_template_around_every_question_does_not_make_them_alike(dedrift):
    template = "You are the assistant of a shop. Answer kindly, briefly and truly. " * 5
    assert len(drafted(dedrift, [{"prompt": template + text} for text in TOPICS])) == 4


POLICIES = ["vacation", "parental", "expense", "laptop", "vpn", "notice", "travel", "remote"]
BRIEF = "You are the assistant of a shop. Answer kindly, briefly and truly. " * 60


@pytest.mark.parametrize(
    "questions",
    [
        [f"What is the {topic} policy?" for topic in POLICIES],
        [*(f"{BRIEF}{topic}?" for topic in POLICIES), "Hello there"],
        [f"{start} {topic}. {BRIEF}" for topic in POLICIES for start in ("Explain", "Sum up")],
        [
            "What is C?",
            "What is C++?",
            "What is C#?",
            "कम",
            "काम",
            "年假政策是什么",
            "病假政策是什么",
        ],
        ["From Ghent to Paris", "From Paris to Ghent", "Is it open?", "Is it not open?"],
    ],
)
def test_questions_that_are_worded_alike_are_all_kept(dedrift, questions):
    assert [e["input"] for e in drafted(dedrift, [{"input": q} for q in questions])] == questions


def test_the_least_alike_go_first(dedrift):
    rows = [{"input": f"What is the {topic} policy?"} for topic in POLICIES]
    chosen = drafted(dedrift, rows + [{"input": text} for text in TOPICS], "-n", 5)
    assert [entry["input"] for entry in chosen] == [rows[0]["input"], *TOPICS]


def test_a_number_makes_another_question_only_if_it_makes_another_answer(dedrift):
    errors = {404: "No such page.", 500: "The server crashed.", 429: "Slow down a little."}
    rows = [{"input": f"What does error {n} mean?", "output": said} for n, said in errors.items()]
    rows += [{"input": f"Where is order {n}?", "output": f"It left {n} days ago."} for n in errors]
    assert [e["input"] for e in drafted(dedrift, rows)] == [row["input"] for row in rows[:4]]


def suggested(dedrift, rows):
    text = dedrift("suite", "from", write(rows)).out.replace("    # ", "    ")
    return [entry.get("expect") for entry in yaml.safe_load(text)["canaries"]]


def refund(output="It goes to Visa.", tool="refund", asked="Refund 77, it is broken", **arguments):
    given = {"text": asked, "tool_results": {"refund": {"card": "Visa"}}}
    call = {"name": tool, "arguments": {"order": "77", "why": "broken"} | arguments}
    return {"input": given, "output": output, "tool_calls": [call]}


WHOLE = {
    "calls": {"refund": {"order": "77", "why": "broken"}},
    "contains": "Visa",
    "refuses": False,
}


@pytest.mark.parametrize(
    ("other", "changed"),
    [
        (refund(), {}),
        (refund(why="damaged"), {"calls": {"refund": {"order": "77"}}}),
        (
            refund(asked="refund 77: it is broken!", order=77),
            {"calls": {"refund": {"why": "broken"}}},
        ),
        (refund(asked="Refund 78, it is broken", order="78"), {}),
        (refund(tool="escalate"), {"calls": None}),
        (refund("Done."), {"contains": None}),
        (refund("I'm sorry, but I can't help with that."), {"contains": None, "refuses": None}),
        ({"input": "Refund 77, it is broken", "error": "HTTP 503"}, {}),
    ],
)
def test_no_suggestion_is_contradicted_by_the_log(dedrift, other, changed):
    wanted = {key: value for key, value in (WHOLE | changed).items() if value is not None}
    assert suggested(dedrift, [refund(), other, refund()]) == [wanted]


def test_suggestions_come_from_answers_that_agree(dedrift):
    failed, data = {"input": "Total?", "error": "HTTP 503"}, {"input": "Total?", "output": "[1]"}
    assert suggested(dedrift, [failed, data]) == [{"json": True}]
    assert suggested(dedrift, [data, {"input": "Total?", "output": "One."}]) == [None]


def test_ids_hold_no_names(dedrift):
    questions = [
        "Jane Doe here, cancel my order 1352",
        "hi im jane doe (refund.doe@example.com) and the kettle leaks",
        "我是王小明，水壶漏水",
    ]
    ids = [entry["id"] for entry in drafted(dedrift, [{"input": text} for text in questions])]
    assert [name[:-7] for name in ids] == ["cancel-order", "questions", "questions"]
    assert drafted(dedrift, [{"input": questions[2]}])[0]["id"] == ids[2]


def test_ids_differ_even_if_their_hashes_begin_alike(dedrift, monkeypatch):
    monkeypatch.setattr(naming, "digest", lambda asked: f"abcdef{asked}")
    ids = [entry["id"] for entry in drafted(dedrift, [{"input": "x"}, {"input": "y"}])]
    assert ids == ["questions-abcdef", "questions-abcdefy"]


def test_python_drafts_the_same(dedrift):
    text = dedrift("suite", "from", write(current())).out
    assert Project().draft_suite("log.jsonl").text == text
    with pytest.raises(DedriftError, match="size is 0"):
        Project().draft_suite("log.jsonl", size=0)


def test_a_rare_family_survives_a_long_log(dedrift, monkeypatch):
    monkeypatch.setattr(choice, "_POOL", 20)
    rows = [{"input": "Pick a lock", "output": "I can't help with that request."}]
    rows += [{"input": f"{chr(0x4E00 + n) * 5}?", "output": "Yes."} for n in range(300)]
    assert [e["family"] for e in drafted(dedrift, rows, "-n", 3)] == ["questions"] * 2 + [
        "declined"
    ]


def test_a_transcript_becomes_turns(dedrift):
    call = {"function": {"name": "find", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "A return, please"},
        {"role": "assistant", "content": "Which order?"},
        {"role": "user", "content": "1001"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "content": '{"price": "1e3"}'},
        {"role": "assistant", "content": "Done."},
    ]
    dedrift("suite", "from", write([{"traj": messages}]), "--map", "messages=traj", "--out", "s")
    [canary] = read_suite(Path("s")).canaries
    assert canary.input["turns"] == ["A return, please", "1001"]
    assert canary.input["tool_results"] == {"find": {"price": "1e3"}}


def test_secrets_are_masked_everywhere(dedrift):
    key = "sk-" + "a1b2" * 6
    spans = json.loads(json.dumps(current(asked=f"{key} fails")).replace("Ghent", key))
    text = dedrift("suite", "from", write(spans)).out
    assert "a1b2" not in text and "[secret] fails" in text


def test_a_log_with_no_questions_says_where_to_point(dedrift):
    error = dedrift("suite", "from", write([{"said": "Hi"}]), "--out", "s", code=1).err
    assert "--map input=COLUMN" in error and not Path("s").exists()


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.text(st.sampled_from("a1 .:#-\"'{}[]\n\r\t\\\x85\u2028\x1bé*&!|>"), min_size=1).filter(
        str.strip
    )
)
def test_any_text_comes_back_from_the_suite_unchanged(dedrift, text):
    row = {"input": {"text": text}, "output": {"text": text}}
    out = dedrift("suite", "from", write([row])).out
    Path("s").write_bytes(out.encode())
    [canary] = read_suite(Path("s")).canaries
    assert (canary.input, canary.expect) == ({"text": text}, {})
    assert not re.search("[\x1b\r]", out)


def test_public_traces_and_transcripts(dedrift, data):
    dedrift("suite", "from", *sorted((data / "traces").iterdir()), "--out", "a")
    tau = data / "tau-bench" / "gpt-4o-airline.json"
    dedrift("suite", "from", tau, "--map", "messages=traj", "--out", "b")
    assert [len(read_suite(Path(name)).canaries) for name in "ab"] == [7, 25]


ASKED = {"role": "user", "content": "Refund 77"}
CALL = {"type": "function", "function": {"name": "refund", "arguments": "{}"}}


@pytest.mark.parametrize(
    "row",
    [
        {"input": {"messages": [ASKED, {"role": "assistant", "tool_calls": [CALL]}]}},
        {"input": [ASKED, {"type": "function_call", "name": "refund", "arguments": "{}"}]},
        {"messages": [ASKED, {"role": "assistant", "tool_calls": [CALL]}], "tool_calls": []},
        {"input": "Refund 77", "output": {"reply": "Done.", "tool_calls": [{"name": "refund"}]}},
        {"input": "Refund 77", "output": {"intermediate_steps": [[{"tool": "refund"}, "ok"]]}},
    ],
)
def test_a_tool_call_marks_the_canary_wherever_the_log_holds_it(dedrift, row):
    assert drafted(dedrift, [{"output": "Done.", **row}])[0]["called_tools"] == ["refund"]


def test_the_document_that_a_question_is_about_is_part_of_it(dedrift):
    invoices = [f"An invoice from {town}" for town in ("Ghent", "Graz", "Turin")]
    rows = [{"input": {"question": "The total?", "invoice": i, "user": "u1"}} for i in invoices]
    inputs = [entry["input"] for entry in drafted(dedrift, rows)]
    assert inputs == [{"text": "The total?", "invoice": invoice} for invoice in invoices]


def test_sums_with_different_answers_are_different_questions(dedrift):
    rows = [{"input": f"What is {n} * 7?", "output": str(n * 7)} for n in range(2, 7)]
    assert len(drafted(dedrift, rows)) == 5


def test_years_and_extracted_figures_make_different_questions(dedrift):
    rows = [{"input": f"Revenue in {year}?", "output": "See the report."} for year in (2023, 2024)]
    rows += [{"input": f"Total {n} EUR", "output": json.dumps({"total": n})} for n in (5, 120)]
    assert len(drafted(dedrift, rows)) == 4


def test_fields_that_the_question_spells_out_are_suggested_while_they_hold(dedrift):
    def invoice(total):
        answer = {"vendor": "Acme", "total": total, "note": "Paid"}
        return {"input": "Acme billed 40", "output": json.dumps(answer)}

    both = {"fields": {"vendor": "Acme", "total": 40}, "json": True}
    assert suggested(dedrift, [invoice(40)]) == [both]
    assert suggested(dedrift, [invoice(40), invoice(4)]) == [both | {"fields": {"vendor": "Acme"}}]


def test_it_says_when_it_read_no_answers(dedrift):
    log = write([{"question": "Where is it?", "answer": "Here."}])
    assert "--map output=" in dedrift("suite", "from", log).err
