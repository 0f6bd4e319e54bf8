"""The GitHub Actions and Kubernetes examples: their own scripts, each run in an empty directory."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.chat_server import chat_server
from tests.histories import events
from tests.running import configure

EXAMPLES = Path(__file__).parents[2] / "examples"
REASON = 'On it; "$(touch injected)"'
# Where rclone is not installed: its three commands, between directories.
RCLONE = """#!/bin/sh
case $1 in
mkdir) mkdir -p "$2" ;;
copy) [ ! -e "$2$5" ] || cp "$2$5" "$3" ;;
copyto) cp "$2" "$3" ;;
esac
"""


class Runs:
    """`kept` is the cache or the bucket, and all that one run leaves to the next."""

    def __init__(self, root):
        self.root, self.kept = root, root / "kept"
        programs = root / "bin"
        programs.mkdir()
        python = shlex.join([f"PYTHONPATH={EXAMPLES.parent}", sys.executable])
        scripts = {"dedrift": f'#!/bin/sh\nexec env {python} -m dedrift "$@"\n', "rclone": RCLONE}
        for name, script in scripts.items():
            (programs / name).write_text(script)
            (programs / name).chmod(0o700)
        if shutil.which("rclone"):
            (programs / "rclone").unlink()
        self.variables = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}

    def shell(self, command, directory, variables):
        done = subprocess.run(command, cwd=directory, env=self.variables | variables)
        assert not Path(directory, "injected").exists()
        return done.returncode

    def kubernetes(self, action="monitor", incident="", reason=""):
        *_, cron = yaml.safe_load_all((EXAMPLES / "kubernetes.yml").read_text())
        [container] = cron["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
        [script] = container["args"]
        assert "$(" not in script, "Kubernetes would expand it"
        given = {"ACTION": action.replace("start", "monitor"), "REMOTE": str(self.kept)}
        given |= {"INCIDENT": incident, "REASON": reason, "BY": "ada"}
        command = [*container["command"], script.replace("/project", str(self.root / "project"))]
        return self.shell(command, tempfile.mkdtemp(dir=self.root), given)

    def github(self, action="monitor", incident="", reason=""):
        workflow = yaml.safe_load((EXAMPLES / "github-actions-monitor.yml").read_text())
        steps = workflow["jobs"]["monitor"]["steps"]
        first = next(n for n, step in enumerate(steps) if "cache" in step.get("uses", ""))
        work = Path(tempfile.mkdtemp(dir=self.root))
        shutil.copytree(self.root / "project", work, dirs_exist_ok=True)
        known = {"env.ACTION": action, "inputs.incident": incident, "inputs.reason": reason}
        known |= {f"steps.{step['id']}.outcome": "skipped" for step in steps if "id" in step}
        given = {"ACTION": action, "GITHUB_ACTOR": "ada", "GITHUB_STEP_SUMMARY": "../summary.md"}
        worst = 0
        for step in steps[first:]:
            if not is_due(step.get("if", "True"), known, failed=bool(worst)):
                continue
            if "run" in step:
                assert "${{" not in step["run"], "an input would become code"
                own = {k: known.get(v.strip("${ }"), "") for k, v in step.get("env", {}).items()}
                code = self.shell(["bash", "-ec", step["run"]], work, given | own)
                known[f"steps.{step.get('id')}.outcome"] = "failure" if code else "success"
                worst = worst or code
            elif "save" in step["uses"]:
                self.kept.mkdir(exist_ok=True)
                shutil.copy(work / step["with"]["path"], self.kept)
            elif (cached := self.kept / step["with"]["path"]).exists():
                shutil.copy(cached, work)
        return worst


def is_due(condition, known, failed):
    """GitHub's expressions, as far as the example uses them."""
    code, regardless = re.subn(r"always\(\)|!cancelled\(\)", "True", condition.strip("${ }"))
    code = re.sub(r"\w+(\.\w+)+", lambda name: repr(known[name[0]]), code)
    return (regardless or not failed) and eval(code.replace("&&", "and").replace("||", "or"))


@pytest.fixture
def runs(dedrift, webhook, tmp_path):
    with chat_server(lambda request: {"text": "Right."}) as server:
        suite = [
            {"id": f"q{n}", "input": f"q{n}", "expect": {"contains": "right"}} for n in range(4)
        ]
        suite[0]["critical"] = True
        configure(suite, agent={"url": server.url}, notify={"webhook_env": "HOOK"})
        Path("project").mkdir()
        for name in "canaries.yaml", "dedrift.toml":
            shutil.move(name, "project")
        runs = Runs(tmp_path)
        runs.agent = server
        yield runs


@pytest.mark.parametrize("platform", ["github", "kubernetes"])
def test_a_page_and_its_acknowledgement_outlive_the_disk(dedrift, runs, webhook, platform):
    run = getattr(runs, platform)
    assert [run("start"), run(), run(), run()] == [3, 3, 3, 0]
    webhook.messages.clear()
    runs.agent.respond = lambda request: {
        "text": "Wrong." if "q0" in str(request.body) else "Right."
    }
    assert [run(), run(), events(webhook)] == [2, 2, ["opened"]]
    assert [run("ack", "INC-9"), run("ack", "INC-1", REASON), run()] == [1, 0, 0]
    dedrift("restore", runs.kept / "store.db")
    assert dedrift("status", "--json").json["cycles"] == 7
    incidents = dedrift("incident", "list", "--json").out
    assert json.dumps(REASON) in incidents and '"ada"' in incidents


@pytest.mark.parametrize("platform", ["github", "kubernetes"])
def test_a_store_that_cannot_be_restored_is_not_replaced(runs, platform):
    runs.kept.mkdir()
    (runs.kept / "store.db").write_text("half a download")
    assert getattr(runs, platform)() == 1
    assert ((runs.kept / "store.db").read_text(), runs.agent.requests) == ("half a download", [])


def test_a_cache_miss_begins_no_history(runs):
    assert (runs.github(), runs.kept.exists(), runs.agent.requests) == (1, False, [])


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_accepts_the_workflows():
    subprocess.run(["actionlint", *EXAMPLES.glob("github-actions*.yml")], check=True)
