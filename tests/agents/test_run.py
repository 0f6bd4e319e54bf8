"""`canary run` with Python functions and with commands."""

import asyncio
import json
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from pydantic import BaseModel

from dedrift.errors import DedriftError
from dedrift.run.cycles import run
from dedrift.run.request import RunRequest
from tests.running import RUN, project, python_agent, records

EXAMPLE = Path(__file__).parents[2] / "examples" / "agent" / "shop_agent.py"


class Order(BaseModel):
    number: int


def run_with(function, **request):
    return list(run(Path(), RunRequest(agent=function, **request)))


def command(source, **settings):
    project(command=[sys.executable, "-I", "-S", "-c", "import sys, json\n" + source], **settings)


def test_the_example_passes_the_starter_suite_and_its_regression_is_caught(dedrift, monkeypatch):
    dedrift("init")
    shutil.copy(EXAMPLE, ".")
    Path("dedrift.toml").write_text('[agent]\ncallable = "shop_agent:answer"\nconcurrency = 64\n')
    assert dedrift(*RUN, "--cycles", 3).out.count("126 calls, 0 failed") == 3
    rows = dedrift("signatures", "--by", "canary", "--json").json
    assert {row["values"].get("passed") for row in rows} == {1.0, None}
    dedrift("baseline", "set", "--first", 3)
    monkeypatch.setenv("SHOP_AGENT_WARY", "1")
    dedrift(*RUN, "--candidate", "wary")
    findings = dedrift("compare", "wary", "--json", code=2).json["findings"]
    assert "refusal" in {finding["signature"] for finding in findings}
    dedrift("check", code=3)  # the history has no cycle after the baseline


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_function_gets_its_own_copy_of_the_input(dedrift, kind):
    python_agent(f"{kind} answer(question): return question.pop('text') + '!'", repetitions=2)
    dedrift(*RUN, "--model", "m1")
    seen = [
        (r["input"], r["repetition"], r["output"]["text"], r["model"]) for r in records(dedrift)
    ]
    assert seen == [({"text": q}, n, q + "!", "m1") for q in ("q0", "q1") for n in (1, 2)]


def test_flags_alone_make_a_project(dedrift):
    python_agent("def answer(question): return 'hi'")
    Path("dedrift.toml").unlink()
    Path("canaries.yaml").rename("other.yaml")
    result = dedrift(*RUN, "--suite", "other.yaml", "--agent", "scripted_agent:answer", "--quiet")
    assert (result.out, len(records(dedrift))) == ("", 14)
    assert result.err.startswith("Started a new history")


def test_calls_overlap_up_to_the_concurrency(dedrift):
    project(canaries=16)
    together, lock, active, seen = threading.Barrier(8, timeout=30), threading.Lock(), [], []

    def agent(question):
        with lock:
            active.append(question)
            seen.append(len(active))
        together.wait()
        active.remove(question)
        return "hi"

    assert run_with(agent)[0].cycle.failed == 0
    assert max(seen) == 8


def test_it_runs_from_inside_an_event_loop_and_agents_keep_one_loop(dedrift):
    project()
    loops = set()

    async def agent(question):
        loops.add(asyncio.get_running_loop())
        return "hi"

    async def notebook():
        return run_with(agent) + run_with(agent)

    assert [summary.cycle.id for summary in asyncio.run(notebook())] == ["r00001", "r00002"]
    assert len(loops) == 1


def test_a_dict_gives_record_fields_but_cannot_rename_the_call(dedrift):
    project(canaries=1, model="asked")
    reply = {
        "structured": Order(number=7),
        "metrics": {"score": np.float32(0.5), "lost": float("nan")},
        "latency_s": 2,
        "passed": False,
        "model": "served",
        "config": {"index": "v2"},
        "canary_id": "other",
        "colour": object(),
    }
    (summary,) = run_with(lambda question: reply)
    assert summary.notes == ("Ignored these fields of the agent's replies: canary_id, colour.",)
    (record,) = records(dedrift)
    assert (record["canary_id"], record["output"]) == ("q0", {"structured": {"number": 7}})
    assert (record["metrics"], record["latency_ms"]) == ({"score": 0.5}, 2000)
    assert (record["passed"], record["model"]) == (False, "asked")
    assert record["config"].items() >= {"served_model": "served", "index": "v2"}.items()


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("return None", "no answer: the agent returned None"),
        ("return 7", "no answer: the agent returned a value of type int"),
        ("return {'answer': 'hi'}", "it has answer"),
        ("return {'text': None, 'tool_calls': []}", "no answer"),
        ("return {'text': 'hi', 'tokens_out': 'many'}", "bad reply: tokens_out"),
        ("return {'text': iter('hi')}", "bad reply: it holds a stream"),
        ("return {'structured': object()}", "bad reply"),
        ("d = {}; d['structured'] = d; return d", "bad reply"),
        ("return 'x' * (3 << 20)", "too large"),
        ("return {'error': ValueError('no stock')}", "ValueError: no stock"),
        ("raise KeyError('k')", "KeyError: 'k'"),
        ("sys.exit(3)", "SystemExit: 3"),
        ("next(iter([]))", "StopIteration"),
        ("raise asyncio.CancelledError", "CancelledError"),
    ],
)
def test_a_call_without_an_answer_is_an_error_that_says_so(dedrift, body, error):
    python_agent(f"def answer(question):\n if question['text'] == 'q1': return ''\n {body}")
    dedrift(*RUN)
    failed, empty = records(dedrift)
    assert error in failed["errors"][0] and "output" not in failed
    assert empty["output"] == {"text": ""}


def test_a_function_that_may_have_acted_is_not_asked_again(dedrift):
    def agent(question):
        if question["text"] == "q0":
            raise RuntimeError("The refund tool gave HTTP 500")
        if question["text"] == "q1":
            return {"error": "HTTP 503"}
        return {"role": "assistant", "text": "hi", "tokens_out": 2}

    project(canaries=3)
    (summary,) = run_with(agent)
    assert (summary.cycle.failed, summary.retries, summary.tokens_out) == (2, 0, 2)
    assert records(dedrift)[1]["errors"] == ["HTTP 503"]


def test_transient_exceptions_are_retried(dedrift):
    class OverloadedError(Exception):
        status_code = 529

    project(canaries=1)
    troubles = [ConnectionResetError(), OverloadedError()]

    def agent(question):
        if troubles:
            raise troubles.pop()
        return {"text": "hi", "retries": 1}

    assert run_with(agent)[0].retries == 3


def test_an_unexplained_failure_is_an_outage_only_once_the_agent_has_worked(dedrift):
    def failing(message):
        def agent(question):
            raise RuntimeError(message)

        return agent

    project(canaries=10)
    with pytest.raises(DedriftError, match="mistake in the setup"):
        run_with(failing("boom"))
    run_with(lambda question: "hi")
    with pytest.raises(DedriftError, match="mistake in the setup"):
        run_with(failing("Incorrect API key provided"))
    with pytest.raises(DedriftError, match="r00002 failed, and it is recorded as an outage"):
        run_with(failing("boom"))
    assert len(records(dedrift)) == 20


def test_quick_failures_do_not_stop_a_run_whose_first_answer_is_slow(dedrift):
    project(canaries=20)
    numbers, failures = iter(range(20)), threading.Semaphore(0)

    def agent(question):
        if next(numbers) == 0:
            assert all(failures.acquire(timeout=30) for _ in range(19))
            return "hi"
        failures.release()
        raise ImportError("no such tool")

    (summary,) = run_with(agent)
    assert (summary.cycle.calls, summary.cycle.failed) == (20, 19)
    assert "outage" in summary.notes[0]


def test_the_deadline_closes_a_partial_cycle_that_covers_every_canary(dedrift):
    project(canaries=3, repetitions=4, concurrency=1, deadline="1s")
    answers = iter("abc")

    async def agent(question):
        return next(answers, None) or await asyncio.sleep(3600)

    (summary,) = run_with(agent)
    assert summary.cycle.partial and "9 calls to go" in summary.notes[0]
    assert [record["canary_id"] for record in records(dedrift)] == ["q0", "q1", "q2"]


def test_secrets_of_the_environment_are_masked(dedrift, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "0123456789abcdef")
    python_agent("""
        def answer(question):
            key = os.environ["SHOP_API_KEY"]
            if question["text"] == "q0":
                raise ValueError("x" * 540 + f" redis://me:hunter2@cache {key * 3}")
            return {"structured": {key: [key]}, key: 1}
    """)
    result = dedrift(*RUN)
    Path("scripted_agent.py").write_text("import os\nraise ValueError(os.environ['SHOP_API_KEY'])")
    everything = result.out + result.err + dedrift(*RUN, code=1).err + dedrift("export").out
    assert "01234567" not in everything and "hunter2" not in everything
    assert records(dedrift)[1]["output"] == {"structured": {"[secret]": ["[secret]"]}}


def test_a_candidate_stays_out_of_the_history_and_is_replaced_by_its_name(dedrift):
    project()
    run_with(lambda question: "old")
    for text in ("first", "second"):
        run_with(lambda question, text=text: text, candidate="r00002")
    run_with(lambda question: "new")
    texts = [record["output"]["text"] for record in records(dedrift, "--candidate", "r00002")]
    assert texts == ["second", "second"]
    assert {record["cycle_id"] for record in records(dedrift)} == {"r00001", "r00003"}
    for name in ("r00001", "baseline", "a,b", ""):
        with pytest.raises(DedriftError, match="candidate"):
            run_with(lambda question: "hi", candidate=name)
    assert len(records(dedrift)) == 4


def test_a_run_survives_export_and_log(dedrift):
    project(repetitions=3)
    run_with(lambda question: {"text": "caf\xe9 \ud800\u2028", "id": "same"}, cycles=2)
    Path("all.jsonl").write_text(dedrift("export").out)
    dedrift("log", "all.jsonl", "--project", "copy")
    assert records(dedrift, "--project", "copy") == records(dedrift)


@pytest.mark.parametrize(
    ("printed", "output"),
    [
        ("json.load(sys.stdin)['text']", "q0"),
        ("json.dumps({'text': 'hi', 'steps': 2})", "hi"),
        ("json.dumps({'city': 'Paris'})", '{"city": "Paris"}'),
        ("sys.argv[1]", "$HOME; `id`"),
    ],
)
def test_a_command_answers_in_text_or_json(dedrift, printed, output):
    source = f"import sys, json; print('chatter', file=sys.stderr); print({printed})"
    project(canaries=1, command=[sys.executable, "-S", "-c", source, "$HOME; `id`"])
    assert "chatter" not in dedrift(*RUN).err
    assert records(dedrift)[0]["output"] == {"text": output}


@pytest.mark.parametrize(
    ("source", "error", "retries"),
    [
        ("sys.exit('no stock')", "exit 1: no stock", 0),
        ("sys.exit(75)", "exit 75", 1),
        ("pass", "no answer: the command printed nothing", 0),
        ("sys.stdout.buffer.write(b'\\xff')", "bad reply: the command's output is not UTF-8", 0),
        ("while True: print('x' * 9999)", "too large: the reply is over the limit of 2 MiB", 0),
    ],
)
def test_a_command_that_fails(dedrift, source, error, retries):
    command(f"if 'q1' in input(): print('hi'); sys.exit()\n{source}", retries=1)
    dedrift(*RUN)
    failed = records(dedrift)[0]
    assert (failed["errors"], failed["retries"]) == ([error], retries)


def test_the_example_works_as_a_command_from_another_directory(dedrift):
    Path("shop").mkdir()
    shutil.copy(EXAMPLE, "shop")
    project(canaries=1, directory="shop", command=[sys.executable, "shop_agent.py"])
    assert "0 failed" in dedrift(*RUN, "--project", "shop").out


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "No agent is set"),
        ({"callable": "absent:answer"}, "no module 'absent'"),
        ({"command": ["./absent"]}, "cannot start: ./absent"),
        ({"command": "agent --json"}, "agent.command"),
        ({"callable": "a:b", "command": ["c"]}, "only one of callable and command"),
        ({"callable": "a:b", "parameters": {"seed": 1}}, "base_url is not set"),
        ({"callable": "a:b", "system_prompt_file": "absent.txt"}, "absent.txt"),
        ({"callable": "a:b", "tools_file": "canaries.yaml"}, "JSON list of tools"),
        ({"base_url": "localhost:8000"}, "give a URL"),
        ({"base_url": "http://localhost/v1/chat/completions"}, "leave out"),
        ({"base_url": "http://localhost/v1"}, "needs a model"),
        ({"base_url": "http://localhost/v1", "parameters": {"stream": True}}, "remove 'stream'"),
        ({"timeout": "soon"}, "not a duration"),
        ({"timeout": 30}, "not a duration"),
        ({"concurency": 2}, "agent.concurrency"),
    ],
    ids=json.dumps,
)
def test_a_mistake_in_the_settings_is_named(dedrift, settings, message):
    project(**settings)
    assert message in dedrift(*RUN, code=1).err
