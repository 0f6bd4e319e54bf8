"""Small projects for the tests of `canary run`."""

import json
import sys
import textwrap
from pathlib import Path

DEDRIFT = [sys.executable, "-m", "dedrift"]
RUN = ("canary", "run")


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {toml(item)}' for key, item in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def project(canaries=2, repetitions=1, directory=".", **agent):
    """Canary `qN` asks "qN"."""
    suite = [{"id": f"q{n}", "family": f"f{n % 2}", "input": f"q{n}"} for n in range(canaries)]
    Path(directory, "canaries.yaml").write_text(json.dumps({"canaries": suite}))
    keys = "".join(f"{key} = {toml(value)}\n" for key, value in agent.items())
    config = f"[project]\ncanary_repetitions = {repetitions}\n[agent]\n{keys}"
    Path(directory, "dedrift.toml").write_text(config)


def configure(canaries, repetitions=1, **sections):
    """A suite of these canaries, and a config with these sections."""
    Path("canaries.yaml").write_text(json.dumps({"canaries": canaries}))
    sections["project"] = {"canary_repetitions": repetitions}
    Path("dedrift.toml").write_text("".join(f"{k} = {toml(v)}\n" for k, v in sections.items()))


def python_agent(source, directory=".", **settings):
    """`source` defines `answer`."""
    header = "import asyncio, os, sys, threading, time\nfrom pathlib import Path\n"
    Path(directory, "scripted_agent.py").write_text(header + textwrap.dedent(source))
    project(directory=directory, callable="scripted_agent:answer", **settings)


def records(dedrift, *options):
    return [json.loads(line) for line in dedrift("export", *options).out.splitlines()]
