"""The tutorial's own commands, against its stand-in service."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
ADDRESS = "http://127.0.0.1:9000/ask"


def test_the_quick_start_works_as_written(dedrift, monkeypatch):
    page = (ROOT / "docs/quickstart.md").read_text()
    blocks = re.findall(r"^```sh\n(.*?)\n```", page, re.MULTILINE | re.DOTALL)
    _, drafting, staging, verdict, breaking, cron = blocks
    shutil.copytree(ROOT / "examples/quickstart", ".", dirs_exist_ok=True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(block):
        results = []
        for line in re.split("[\n;]", block.replace(ADDRESS, address)):
            program, *arguments = shlex.split(line)
            if program == "dedrift":
                results.append(dedrift(*arguments, code=None))
            else:
                subprocess.run(line, shell=True, check=True)
        return results

    command = [sys.executable, "agent.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            address = service.stdout.readline().split()[-1]
            first = run(drafting)
            assert "6 canaries" in first[0].out
            assert "staging" in dedrift("canary", "try", code=1).err
            first += run(staging) + run(verdict)
            assert [result.code for result in first] == [0] * 6, first
            _, check, _ = results = run(breaking)
            assert [result.code for result in results] == [0, 2, 0], results
            assert "where-order-" in check.out + Path("report.md").read_text()
            assert [result.code for result in run(cron)] == [2]
        finally:
            service.terminate()
