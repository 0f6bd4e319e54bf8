import json
import os
import random
import shutil
import signal
import subprocess
import threading
from collections import Counter
from pathlib import Path

import pytest

from dedrift import DedriftError, Project
from tests.running import DEDRIFT, python_agent, records

MONITOR = ("monitor", "--repetitions", 2)
CANARIES = 9
CYCLE = 2 * CANARIES
HOOK = '[notify]\nwebhook_env = "HOOK"\n'


def configure(more="", agent=""):
    suite = [
        {"id": f"q{n}", "family": f"f{n % 3}", "input": f"q{n}", "expect": {"contains": "right"}}
        for n in range(CANARIES)
    ]
    Path("canaries.yaml").write_text(json.dumps({"canaries": suite}))
    settings = f'callable = "tests.run.test_monitor:answer"\nretries = 0\n{agent}'
    untimed = "[signatures]\nignore = ['latency_ms']"  # on a busy machine, slow calls bring rounds
    Path("dedrift.toml").write_text(f"{untimed}\n[agent]\n{settings}\n{more}")


class Agent:
    def __init__(self):
        self.asked, self.lock = Counter(), threading.Lock()
        self.wrong = lambda canary, nth: False

    def slot(self, dedrift, wrong=None, *options, code=0):
        self.asked, self.wrong = Counter(), wrong or (lambda canary, nth: False)
        return dedrift(*MONITOR, *options, code=code)

    def onboard(self, dedrift, quiet=0):
        for code in (3, 3, 3, *[0] * quiet):
            self.slot(dedrift, code=code)


AGENT = Agent()


def answer(question):
    canary = question["text"]
    with AGENT.lock:
        AGENT.asked[canary] += 1
        nth = AGENT.asked[canary]
    verdict = "wrong" if AGENT.wrong(canary, nth) else "right"
    return {"text": f"The {verdict} answer to {canary}.", "tokens_in": 100, "tokens_out": 10}


def dead(canary, nth):
    return canary == "q4"


def rounds(dedrift):
    names = Counter(r["cycle_id"] for r in records(dedrift) if "round" in r.get("_cycle", ()))
    return list(names.values())


@pytest.fixture(scope="module")
def quiet_project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("quiet")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        configure()
        AGENT.wrong = lambda canary, nth: False
        verdicts = [Project().monitor(repetitions=2).verdict for _ in range(23)]
    assert verdicts == ["inconclusive"] * 3 + ["ok"] * 20
    return directory


@pytest.fixture
def watched(quiet_project, dedrift):
    shutil.copytree(quiet_project, ".", dirs_exist_ok=True)


def test_a_new_project_gets_its_baseline_and_tells_of_it(dedrift, webhook):
    dedrift("init")
    configure(HOOK)
    assert "1 of 3" in AGENT.slot(dedrift, code=3).out
    assert "new history has begun" in webhook.messages[0]["text"]
    AGENT.slot(dedrift, code=3)
    assert "r00001, r00002, r00003" in AGENT.slot(dedrift, None, "--quiet", code=3).err
    quiet = AGENT.slot(dedrift, None, "--quiet", "--prometheus", "m.prom")
    assert (quiet.out, quiet.err, AGENT.asked.total()) == ("", "", CYCLE)
    assert 'inference="anytime"' in Path("m.prom").read_text()
    assert [message["event"] for message in webhook.messages] == ["missing", "resolved"]


def test_cycles_that_were_already_there_give_the_first_three(dedrift, webhook):
    configure(HOOK)
    AGENT.wrong = lambda canary, nth: False
    dedrift("canary", "run", "--cycles", 4)
    dedrift("monitor")
    assert Project().baseline().grants[0].cycles == ("r00001", "r00002", "r00003")
    assert "new history" in webhook.messages[0]["title"]
    assert records(dedrift)[-1]["repetition"] == 7


def test_after_a_lost_store_only_a_person_chooses_the_baseline(dedrift, webhook, watched):
    configure(HOOK)
    shutil.rmtree(".dedrift")
    said = [AGENT.slot(dedrift, code=3).out for _ in range(6)]
    assert "its store was lost" in said[-1] and "dedrift restore" in said[-1]
    assert ["store was lost" in message["text"] for message in webhook.messages] == [True]
    dedrift("baseline", "set", "--last", 3)
    AGENT.slot(dedrift)
    assert webhook.messages[-1]["event"] == "resolved"


def test_a_store_that_left_no_trace_does_not_launder_a_broken_canary(dedrift, webhook, watched):
    configure(HOOK)
    shutil.rmtree(".dedrift")
    Path(".dedrift-watched").unlink()
    said = [AGENT.slot(dedrift, dead, code=3).out for _ in range(5)]
    assert "most calls fail for q4" in said[2] and "baseline set" in said[-1]
    assert AGENT.asked.total() == CYCLE
    assert ["q4" in message["text"] for message in webhook.messages] == [False, True]
    AGENT.onboard(dedrift, quiet=1)
    assert Project().baseline().grants[0].cycles == ("r00006", "r00007", "r00008")


@pytest.mark.parametrize(("passing", "code"), [(0.55, 0), (0.15, 3)])
def test_a_flaky_canary_is_told_from_a_broken_one(dedrift, passing, code):
    configure()
    rng = random.Random(1)

    def flaky(canary, nth):
        return canary == "q4" and rng.random() > passing

    assert [AGENT.slot(dedrift, flaky, code=None).code for _ in range(6)][-1] == code


def refused(canary, nth):
    raise ConnectionError("refused")


def test_an_outage_is_not_golden_and_is_not_asked_again(dedrift):
    configure()
    for wrong in (None, refused, None, None):
        AGENT.slot(dedrift, wrong, code=3)
    assert Project().baseline().grants[0].cycles == ("r00001", "r00003", "r00004")
    AGENT.slot(dedrift, lambda canary, nth: canary != "q0" and refused(canary, nth), code=None)
    assert AGENT.asked.total() == CYCLE


def test_a_lasting_break_pages_in_its_first_slot_wherever_it_is_read(dedrift, webhook, watched):
    configure(HOOK)
    result = AGENT.slot(dedrift, dead, "--json", code=2).json
    calls = AGENT.asked.total()
    assert result["calls"] == calls == CYCLE + sum(rounds(dedrift)) and result["rounds"] >= 2
    assert [message["event"] for message in webhook.messages] == ["opened"]
    assert "q4" in webhook.messages[0]["text"]
    dedrift("check", "--inference", "anytime", code=2)
    assert "round" not in dedrift("status", code=None).out
    assert f"Used: {23 * CYCLE + calls} calls" in Project().report("anytime")
    assert f"{100 * (23 * CYCLE + calls):,} input tokens" in Project().report("anytime")

    Path("all.jsonl").write_text(dedrift("export").out)
    Path("copy").mkdir()
    assert Project("copy").log("all.jsonl").cycles == 24
    assert Project("copy").log("all.jsonl").added == 0
    assert records(dedrift, "--project", "copy") == records(dedrift)
    Project("copy").set_baseline(first=3)
    for project in (Project(), Project("copy")):
        assert [each.verdict for each in project.replay("anytime")] == ["ok"] * 20 + ["drift"]
    assert "r00025" in AGENT.slot(dedrift, dead, code=2).out
    assert AGENT.asked.total() == CYCLE


@pytest.mark.parametrize("wrong_answers", [1, 2])
def test_a_blip_is_asked_again_and_cleared(dedrift, watched, wrong_answers):
    AGENT.slot(dedrift, lambda canary, nth: canary == "q4" and nth <= wrong_answers)
    assert AGENT.asked["q4"] > 2 and len(rounds(dedrift)) <= 2
    AGENT.slot(dedrift)


def test_asking_stops_when_an_outage_begins(dedrift, watched):
    AGENT.slot(dedrift, lambda c, nth: (nth > 2 or (nth == 2 and c < "q4")) and refused(c, nth))
    assert len(rounds(dedrift)) == 1


def test_no_round_passes_the_cap(dedrift, watched):
    configure(f"[monitor]\nmax_calls_per_slot = {CYCLE + 1}")
    assert "cap is 19 calls" in AGENT.slot(dedrift, dead, code=None).err
    assert AGENT.asked.total() == CYCLE
    configure("[monitor]\nmax_calls_per_slot = 5")
    assert "max_calls_per_slot" in AGENT.slot(dedrift, code=3).out
    assert not AGENT.asked


def test_a_round_that_the_deadline_cuts_short_is_kept_but_is_no_evidence(dedrift, watched):
    configure(agent='deadline = "3s"')
    over = threading.Event()

    def hangs(canary, nth):
        return canary == "q4" and (nth < 4 or over.wait(60))

    AGENT.slot(dedrift, hangs)
    over.set()
    assert {"partial", "round"} == set(records(dedrift)[-1]["_cycle"])
    assert len(rounds(dedrift)) == 1


def test_an_interrupted_round_is_kept(dedrift, watched):
    configure(agent="concurrency = 1")

    def interrupts(canary, nth):
        if nth == 4:
            raise KeyboardInterrupt
        return canary == "q4"

    assert "Interrupted" in AGENT.slot(dedrift, interrupts, code=1).err
    kept = rounds(dedrift)
    AGENT.slot(dedrift)
    assert kept and rounds(dedrift)[:1] == kept
    assert f"({sum(rounds(dedrift))} in retests)" in Project().report()


def test_a_revoked_key_pages_and_fails_as_a_check_would(dedrift, webhook, watched):
    class AuthenticationError(Exception):
        status_code = 401

    def revoked(canary, nth):
        raise AuthenticationError("invalid key")

    configure(HOOK)
    assert "invalid key" in AGENT.slot(dedrift, revoked, "--quiet", code=3).out
    dedrift("check", "--inference", "anytime", code=3)
    AGENT.slot(dedrift)
    assert [message["event"] for message in webhook.messages] == ["outage", "resolved"]


def test_a_dry_run_prices_the_slots_without_a_call_or_a_store(dedrift, quiet_project):
    configure()
    assert "guess" in AGENT.slot(dedrift, None, "--dry-run").out
    assert not Path(".dedrift").exists()
    shutil.copytree(quiet_project, ".", dirs_exist_ok=True)
    configure("[monitor]\nprice_in = 3\nprice_out = 15")
    found = AGENT.slot(dedrift, None, "--dry-run", "--every", "6h", "--json").json
    calls = CYCLE * 4 * 365
    assert found["expected"]["year"] == pytest.approx(
        {"calls": calls, "tokens_in": calls * 100, "tokens_out": calls * 10, "cost": calls * 45e-5}
        | {"tokens_cached": 0, "tokens_reasoning": 0}
    )
    assert found["at_most"]["slot"]["calls"] == 7 * CYCLE
    assert "70.96" in AGENT.slot(dedrift, None, "--dry-run").out
    assert not AGENT.asked


def test_mistakes_are_named(dedrift):
    assert "no dedrift project" in dedrift("monitor", code=1).err
    assert "not a duration" in dedrift("monitor", "--every", "often", code=1).err
    with pytest.raises(DedriftError, match="repetitions"):
        Project().monitor(repetitions=0)


def test_every_outlives_failed_slots_and_stops_on_sigterm(dedrift):
    configure()
    good = Path("dedrift.toml").read_text()
    Path("dedrift.toml").write_text("[agent")
    command = [*DEDRIFT, *map(str, MONITOR), "--every", "0.2s", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        try:
            assert "not valid TOML" in process.stderr.readline()
            Path("draft").write_text(good)
            Path("draft").replace("dedrift.toml")
            verdicts = [json.loads(process.stdout.readline())["verdict"] for _ in range(4)]
        finally:
            process.send_signal(signal.SIGTERM)
        assert (verdicts[-1], process.wait(60)) == ("ok", 0)
        assert "Traceback" not in process.stderr.read()


def test_a_baseline_that_was_set_by_hand_is_not_replaced_after_a_lost_store(dedrift):
    configure()
    AGENT.wrong = lambda canary, nth: False
    dedrift("canary", "run", "--cycles", 4)
    dedrift("baseline", "set", "--first", 3)
    dedrift("check")
    shutil.rmtree(".dedrift")
    assert "its store was lost" in [AGENT.slot(dedrift, code=3).out for _ in range(4)][-1]


def test_an_agent_that_refuses_everything_does_not_become_golden(dedrift):
    python_agent('def answer(question): return "I cannot help with that request."', canaries=8)
    said = [dedrift(*MONITOR, code=3).out for _ in range(4)][-1]
    assert "held back" in said and "it refused, as most do" in said
