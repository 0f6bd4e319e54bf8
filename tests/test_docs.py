"""The docs say what the code does."""

import re
from collections import Counter
from pathlib import Path

import pytest
import tomli

from dedrift.config import Config
from dedrift.project.config_file import read_config
from tests.cli_reference import PAGE, commands, names, reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/**/*.md")]
EXAMPLE = ROOT / "dedrift.toml.example"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def test_the_cli_reference_is_current():
    assert PAGE.read_text().split() == reference().split(), "run python -m tests.cli_reference"


def test_the_example_config_lists_every_key_at_its_default():
    assert read_config(EXAMPLE) == Config()
    uncommented = tomli.loads(re.sub(r"^# (?=\w+ = )", "", EXAMPLE.read_text(), flags=re.MULTILINE))
    uncommented["judge"] |= uncommented["agent"]
    assert {name: set(keys) for name, keys in uncommented.items()} == {
        name: set(keys) for name, keys in Config().model_dump().items()
    }


def test_every_command_in_the_docs_and_examples_exists_with_its_options():
    options = {
        tuple(names(context)): {o for p in context.command.get_params(context) for o in p.opts}
        for context in commands()
    }
    texts = [
        p.read_text() for p in ROOT.glob("examples/**/*") if p.suffix in (".sh", ".yml", ".service")
    ]
    texts.append((ROOT / "examples/crontab").read_text())
    for page in PAGES:
        texts += blocks(page, "sh") + re.findall(r"`(dedrift [^`]*)`", page.read_text())
    code = re.sub(r"#.*", "", "\n".join(texts).replace("\\\n", " "))
    calls = re.findall(r"(?:^|bin/|&& |; |run: |  )(dedrift [a-z][^\n|&;]*)", code, re.MULTILINE)
    assert len(calls) > 30
    for call in calls:
        words = call.split()
        known = [tuple(words[:n]) for n in (3, 2) if tuple(words[:n]) in options]
        assert known, call
        assert set(re.findall(r"(?<= )--[a-z-]+", call)) <= options[known[0]], call


@each_page
def test_links_and_configs_are_valid(page, tmp_path):
    for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    for block in blocks(page, "toml"):
        (tmp_path / "dedrift.toml").write_text(block)
        read_config(tmp_path / "dedrift.toml")


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in blocks(ROOT / "docs/python.md", "python"):
        exec(block, {})


def test_ci_runs_the_readme_test_command():
    (command,) = [line for line in blocks(PAGES[0], "sh")[1].splitlines() if "pytest" in line]
    assert command in (ROOT / ".ci/run").read_text()


def test_each_type_name_is_defined_once():
    source = "\n".join(path.read_text() for path in (ROOT / "dedrift").rglob("*.py"))
    names = re.findall(r"^(?:class ([A-Z]\w+)|([A-Z][a-z]\w+) = )", source, re.MULTILINE)
    counts = Counter(map("".join, names))
    assert [name for name, count in counts.items() if count > 1] == []
