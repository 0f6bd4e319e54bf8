"""The git commit that a cycle names, with real repositories."""

import json
import subprocess
from pathlib import Path

import pytest

from dedrift.run import commits
from tests.agents.test_run_faults import interrupt_after, run_with
from tests.running import RUN, project, python_agent, records

AGENT = """
    def answer(question):
        return "I cannot help with that." if Path("worse").exists() else "It ships on Monday."
"""
FILES = {"system_prompt_file": "prompt.txt", "tools_file": "tools.json"}


def git(*arguments):
    who = ("-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false")
    return subprocess.check_output(["git", *who, *arguments], text=True).strip()


def commit(subject, **files):
    """Returns what a cycle would call it. The names of the files have `_` for `.`."""
    for name, text in files.items():
        Path(name.replace("_", ".")).write_text(text)
    git("add", "dedrift.toml", "canaries.yaml", "*.py", "*.txt", "tools.json")
    git("commit", "-q", "--allow-empty", "-m", subject)
    return git("log", "-1", "--format=%h %s")


@pytest.fixture
def named(dedrift):
    """Runs a cycle in a repository with one commit, and gives the commits in its records."""
    git("init", "-q")
    python_agent(AGENT, canaries=8, repetitions=3, **FILES)
    commit("Begin", prompt_txt="Be kind.", tools_json='[{"type": "web_search"}]')

    def run():
        dedrift(*RUN)
        return {k: v for k, v in records(dedrift)[-1]["config"].items() if k.endswith("_commit")}

    return run


def test_a_finding_names_the_commit_and_no_hash(dedrift, named):
    assert named().keys() == {"prompt_commit", "tools_commit"}
    dedrift(*RUN, "--cycles", 2)
    dedrift("baseline", "set", "--first", 3)
    terse = commit("Be terse", prompt_txt="Be terse.")
    commit("Something else", other_txt="")
    Path("worse").touch()
    assert named() == {"prompt_commit": terse}
    dedrift(*RUN, "--cycles", 2)
    out = dedrift("check", code=2).out
    assert terse in out and "prompt_hash" not in out


def test_the_same_text_never_names_a_commit(named):
    named()
    commit("Something else", other_txt="")
    assert named() == {}
    git("commit", "-q", "--amend", "-m", "Reworded")
    commit("End the line", prompt_txt="Be kind.\n")
    assert named() == {}


def test_an_uncommitted_edit_is_blamed_on_no_commit(named):
    commit("Add a spare", spare_txt="Be odd.")
    named()
    Path("prompt.txt").write_text("Be terse.")
    assert named() == {}
    commit("Commit what has been running")
    assert named() == {}
    tools = commit("Change the tools", tools_json='[{"type": "file_search"}]')
    Path("prompt.txt").write_text("Be rude.")
    assert named() == {"tools_commit": tools}
    python_agent(AGENT, **FILES | {"system_prompt_file": "spare.txt"})
    assert named() == {}


def test_an_inline_prompt_names_the_commit_of_the_config_and_its_subject_is_masked(dedrift, named):
    named()
    python_agent(AGENT, system_prompt="Be terse.", tools_file="tools.json")
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    short = commit(f"Use {token} \x1b[2J" + " and more" * 20).split()[0]
    (value,) = named().values()
    assert value.startswith(f"{short} Use [secret] \\x1b[2J") and len(value) == 80
    assert token not in json.dumps(records(dedrift))


@pytest.mark.parametrize("depth", [1, 3])
def test_a_shallow_clone_names_only_a_commit_that_it_has_whole(named, monkeypatch, depth):
    terse = commit("Be terse", prompt_txt="Be terse.")
    commit("Something else", other_txt="")
    git("clone", "-q", f"--depth={depth}", Path.cwd().as_uri(), "clone")
    monkeypatch.chdir("clone")
    assert named() == ({} if depth == 1 else {"prompt_commit": terse})


def test_a_candidate_names_a_commit_only_for_a_text_that_is_new(named):
    def candidate():
        return run_with(lambda question: "hi", candidate="next")[0].cycle.stack

    named()
    terse = commit("Be terse", prompt_txt="Be terse.")
    assert candidate()["prompt_commit"] == terse
    assert named() == {"prompt_commit": terse}
    commit("Go back", prompt_txt="Be kind.")
    assert "prompt_commit" not in candidate()


def test_a_commit_does_not_stop_a_cycle_from_resuming(named):
    project(canaries=4, concurrency=1, **FILES)
    Path("prompt.txt").write_text("Be terse.")
    interrupt_after(3)
    commit("Be terse")
    assert run_with(lambda question: "late")[0].resumed == 3


@pytest.mark.parametrize("script", [None, "#!/bin/sh\nexec /bin/sleep 60\n"])
def test_a_missing_or_slow_git_is_no_error_and_its_return_is_no_change(named, monkeypatch, script):
    Path("bin").mkdir()
    if script:
        Path("bin/git").write_text(script)
        Path("bin/git").chmod(0o700)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(Path("bin").resolve()))
        patch.setattr(commits, "_GIT_SECONDS", 0.1)
        assert named() == {}
    assert named() == {}
