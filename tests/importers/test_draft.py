import json
import re
from pathlib import Path

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dedrift.importers.draft import choice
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
    assert entry.pop("id").startswith("where-is-7")
    assert entry == {
        "family": "track",
        "input": "Where is 7?",
        "tool_results": {"track": {"city": "Ghent"}},
    }
    Path("canaries.yaml").write_text(text.replace("    # ", "    "))
    [canary] = read_suite(Path("canaries.yaml")).canaries
    assert "track" in canary.expect["calls"]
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
