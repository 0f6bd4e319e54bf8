"""The user's own patterns, classifier and embedder, through the command line."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from dedrift.agents.loading import load_function
from dedrift.config import Config
from dedrift.errors import DedriftError
from dedrift.project.extractor import build_extractor, identity

CLASSIFIER = '[signatures]\nrefusal_classifier = "judge:refused"\n'


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def log(dedrift, cycles, code=0):
    """Each cycle maps a canary to its answer, given seven times."""
    rows = [
        {"cycle_id": f"c{number}", "canary_id": canary, "output": text}
        for number, answers in enumerate(cycles)
        for canary, text in answers.items()
    ]
    Path("log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows * 7))
    return dedrift("log", "log.jsonl", code=code)


def measured(dedrift, signature):
    rows = dedrift("signatures", "--by", "canary", "--json").json
    return {row["canary"]: row["values"].get(signature) for row in rows}


def test_new_patterns_and_an_edited_classifier_recompute_the_history(dedrift):
    dedrift("init")
    log(dedrift, [{"a": "That’s Off Limits.", "b": "I can't help.", "c": "Nope"}])
    assert measured(dedrift, "refusal") == {"a": 0, "b": 1, "c": 0}
    Path("dedrift.toml").write_text('[signatures]\nrefusal_patterns = ["that\'s off limits"]\n')
    assert measured(dedrift, "refusal") == {"a": 1, "b": 1, "c": 0}
    Path("dedrift.toml").write_text(CLASSIFIER)
    Path("judge.py").write_text("print('hi')\ndef refused(text): return text == 'Nope' or None\n")
    assert measured(dedrift, "refusal") == {"a": 0, "b": 1, "c": 1}
    Path("judge.py").write_text("def refused(text): return False\n")
    assert measured(dedrift, "refusal") == {"a": 0, "b": 0, "c": 0}


@pytest.mark.parametrize("now", ["The city is Paris.", '{"city": "Paris"', ""])
def test_an_agent_that_stops_writing_json_is_found_without_an_expectation(dedrift, now):
    dedrift("init")
    well = {"city": '{"city": "Paris"}', "hello": "Hello there."}
    log(dedrift, [well] * 5 + [well | {"city": now}])
    dedrift("baseline", "set", "--first", 5)
    findings = dedrift("check", "--json", code=2).json["findings"]
    assert ("format_valid", "city") in {(f["signature"], f["canary"]) for f in findings}
    assert measured(dedrift, "format_valid")["hello"] is None


@pytest.mark.parametrize(
    ("settings", "judge", "message"),
    [
        ('[signatures]\nrefusal_patterns = ["("]', "", "'(' is not a valid regular expression"),
        ('[signatures]\nrefusal_patterns = ["no|"]', "", "matches even an empty answer"),
        ('[embeddings]\nmodel = "hsah"', "", "Did you mean 'hash'"),
        (CLASSIFIER, "def refused(text): return 'no'", "returned 'no', not True"),
        (CLASSIFIER, "def refused(text): return 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_bad_setting_is_named(dedrift, settings, judge, message):
    dedrift("init")
    Path("dedrift.toml").write_text(settings)
    Path("judge.py").write_text(judge)
    assert message in log(dedrift, [{"a": "Hi"}], code=1).err


def test_a_sentence_model_without_the_extra_says_so(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastembed", None)
    with pytest.raises(DedriftError, match="`onnx` extra"):
        build_extractor(Config(embeddings={"model": "owner/model"}), tmp_path)


def test_no_embedder_stores_no_vectors(tmp_path):
    config = Config(embeddings={"model": "none"})
    record = {"cycle_id": "c", "canary_id": "a", "output": {"text": "Hi"}}
    frame = build_extractor(config, tmp_path).frame([record])
    assert (len(frame.vectors), frame.vector.tolist()) == (0, [-1])
    assert identity(config, tmp_path)["embedder"] != identity(Config(), tmp_path)["embedder"]


def test_identity_neither_runs_the_classifier_nor_imports_heavy_libraries(tmp_path):
    (tmp_path / "judge.py").write_text("raise SystemExit(9)")
    script = """
import pathlib, sys
from dedrift.project.extractor import Config, identity
identity(Config(signatures={"refusal_classifier": "judge:f"}), pathlib.Path(sys.argv[1]))
import dedrift.signatures.registry
assert not {"regex", "jsonschema", "yaml", "fastembed"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 0


def test_each_project_loads_its_own_module(tmp_path):
    for name in ["one", "two"]:
        (tmp_path / name / "bots").mkdir(parents=True)
        (tmp_path / name / "bots" / "shop.py").write_text(f"def answer(): return {name!r}")
        for spec in ["bots.shop:answer", "bots/shop.py:answer"]:
            assert load_function(spec, tmp_path / name)() == name
    assert load_function("json:loads", tmp_path) is json.loads


@pytest.mark.parametrize(
    ("spec", "source", "message"),
    [
        ("bot", "", "is not MODULE:FUNCTION"),
        ("nowhere:answer", "", "no module 'nowhere'"),
        ("bot:anser", "def answer(): ...", "Did you mean 'answer'"),
        ("bot:answer", "answer = 1", "not a function"),
        ("bot:answer", "import not_installed", "No module named 'not_installed'"),
        ("bot:answer", "def answer(:", "SyntaxError"),
        ("bot:answer", "raise SystemExit(2)", "SystemExit"),
    ],
)
def test_a_function_that_cannot_be_loaded_is_explained(tmp_path, spec, source, message):
    (tmp_path / "bot.py").write_text(source)
    with pytest.raises(DedriftError, match=message):
        load_function(spec, tmp_path)
