"""The example crontab and systemd units, with their command lines run as written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path

import pytest

from tests.histories import HOOK, configure, events
from tests.running import python_agent

EXAMPLES = Path(__file__).parents[2] / "examples"
AGENT = """
def answer(question):
    return {"text": "About " + question["text"] + os.environ["MY_API_KEY"][:0], "latency_ms": 9}
"""


@pytest.fixture
def installed(dedrift, webhook, tmp_path, monkeypatch):
    """Gives an example's text, with its two directories moved here."""
    python_agent(AGENT, repetitions=3)
    configure(Path("dedrift.toml").read_text() + HOOK)
    monkeypatch.setenv("MY_API_KEY", "k")
    dedrift("canary", "run", "--cycles", 3)
    dedrift("baseline", "set", "--first", 3)
    Path("secrets.env").write_text(f"MY_API_KEY=k\nHOOK={os.environ['HOOK']}\n")
    program = tmp_path / "opt/bin/dedrift"
    program.parent.mkdir(parents=True)
    python = shlex.join([f"PYTHONPATH={EXAMPLES.parent}", sys.executable])
    program.write_text(f'#!/bin/sh\nexec env {python} -m dedrift "$@"\n')
    program.chmod(0o700)

    def text_of(name):
        text = (EXAMPLES / name).read_text().replace("/opt/dedrift", str(tmp_path / "opt"))
        return text.replace("/srv/my-agent", str(tmp_path))

    return text_of


def revoke_the_key():
    Path("secrets.env").write_text(f"HOOK={os.environ['HOOK']}\n")


def test_the_crontab_is_silent_until_something_is_wrong(installed, webhook):
    text = installed("crontab")
    variables = dict(re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE))
    jobs = re.findall(r"^(?:[\d*/,-]+ ){5}(.*)$", text, re.MULTILINE)
    assert not any("%" in job for job in jobs), "cron reads % as a new line"

    def cron(job):
        done = subprocess.run(["/bin/sh", "-c", job], env=variables, cwd="/", capture_output=True)
        return done.returncode, done.stdout + done.stderr

    assert [cron(job) for job in jobs] == [(0, b"")] * 4
    assert {Path(name).stat().st_mode & 0o777 for name in ("report.html", "backup.db")} == {0o600}
    (setting,) = re.findall(r"^# +DEDRIFT_WEBHOOK=(.*)$", text, re.MULTILINE)
    Path("secrets.env").write_text("HOOK=" + re.sub(r"https://[^?]*", os.environ["HOOK"], setting))
    assert "&" in setting
    code, mail = cron(jobs[0])
    assert (code, b"MY_API_KEY" in mail, events(webhook)) == (3, True, ["outage"])


def test_the_service_checks_even_when_its_run_fails(installed, webhook):
    unit = ConfigParser(interpolation=None)
    unit.read_string(installed("systemd/dedrift.service"))
    service = unit["Service"]
    assert not re.search(r"(?<!\$)\$(?!\$)|%", service["ExecStart"].replace("$$", ""))

    def start():
        lines = Path(service["EnvironmentFile"]).read_text().splitlines()
        return subprocess.run(
            shlex.split(service["ExecStart"].replace("$$", "$")),
            env={"PATH": "/usr/bin:/bin", **dict(line.split("=", 1) for line in lines)},
            cwd=service["WorkingDirectory"],
            capture_output=True,
        ).returncode

    assert start() == 0
    revoke_the_key()
    assert (start(), events(webhook)) == (3, ["outage"])


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_units(installed):
    units = [Path(unit.name).absolute() for unit in (EXAMPLES / "systemd").iterdir()]
    for unit in units:
        unit.write_text(installed(f"systemd/{unit.name}"))
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (done.returncode, "dedrift." in done.stderr) == (0, False), done.stderr
