import json
from itertools import islice

import pytest
from click.testing import CliRunner

from tests.benchmarks import drills, monitor
from tests.benchmarks.drill_agent import DRILLS, GOLDEN_CYCLES
from tests.benchmarks.drills import first_page


def run(script, *options, code=0):
    result = CliRunner().invoke(script.main, list(map(str, options)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stderr if code else result.stdout


@pytest.mark.parametrize(
    ("name", "signature", "detail"),
    [
        ("blank", "blank", ""),
        ("stray_word", "stray_script", " script"),
        ("template_token", "template_token", ""),
        ("loops", "loop", ""),
        ("gibberish", "off_topic", ""),
        ("yes_to_no", "words", 'lost "yes"'),
        ("wrong_argument", "arguments", "look_up.region"),
        ("lost_context", "tokens_in", ""),
        ("slow_tail", "slow_call", ""),
    ],
)
def test_a_break_pages_within_its_bar_and_is_named(name, signature, detail):
    drill = DRILLS[name]
    page = first_page(islice(drill.cycles(seed=7), GOLDEN_CYCLES + drill.quiet + int(drill.bar)))
    assert page.cycle > drill.quiet
    assert any(f.signature == signature and detail in f.detail for f in page.findings)


@pytest.mark.parametrize("name", ["nothing", "two_backends", "dates_and_quotes"])
def test_a_stable_agent_is_not_paged(name):
    assert first_page(islice(DRILLS[name].cycles(seed=4), 50)) is None


def test_the_command_prints_each_figure_beside_its_bar():
    options = "--runs", 1, "--cycles", 2, "--only", "outage", "--only", "nothing"
    outage, nothing = run(drills, *options).splitlines()
    assert outage.split()[-5:] == ["delay", "1", "bar", "1", "met"]
    assert "0 of 1 paged" in nothing
    assert "blank" in run(drills, "--only", "blanc", code=1)


def test_sampled_answers_are_dealt_from_a_folder(tmp_path):
    for name, text, count in (("base", "Paris", 161), ("larger", "Lyon", 21)):
        answers = {prompt: [f"It is {text}, {n % 3}" for n in range(count)] for prompt in "abcd"}
        (tmp_path / f"{name}.json").write_text(json.dumps(answers))
    command = drills, "--runs", 1, "--only", "larger"
    (result,) = json.loads(run(*command, "--answers", tmp_path, "--json"))["drills"]
    assert result["median_delay"] <= 3 and result["false_pages"] == 0
    assert "--answers" in run(*command, code=1)
    (tmp_path / "larger.json").write_text('{"a": 1}')
    assert "must map each prompt" in run(*command, "--answers", tmp_path, code=1)


def test_the_monitor_benchmark_prints_delay_against_calls():
    options = "--repetitions", 2, "--runs", 1, "--stable", 1, "--slots", 24, "--json"
    (row,) = json.loads(run(monitor, *options))["rows"]
    assert (row["first_slot"], row["stable_paged"], row["paged_early"]) == (1, 0, 0)
    assert 36 <= row["calls"] < 50 and row["fail_7_delay"] <= 12
