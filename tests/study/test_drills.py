import json
from itertools import islice

import pytest

from dedrift.study.drill_agent import DRILLS, GOLDEN_CYCLES
from dedrift.study.drills import first_page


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


def test_the_command_prints_each_figure_beside_its_bar(dedrift):
    options = "--runs", 1, "--cycles", 2, "--only", "outage", "--only", "nothing"
    outage, nothing = dedrift("study", "drills", *options).out.splitlines()
    assert outage.split()[-5:] == ["delay", "1", "bar", "1", "met"]
    assert "0 of 1 paged" in nothing
    assert "blank" in dedrift("study", "drills", "--only", "blanc", code=1).err


def test_sampled_answers_are_dealt_from_a_folder(dedrift, tmp_path):
    for name, text, count in (("base", "Paris", 161), ("larger", "Lyon", 21)):
        answers = {prompt: [f"It is {text}, {n % 3}" for n in range(count)] for prompt in "abcd"}
        (tmp_path / f"{name}.json").write_text(json.dumps(answers))
    command = "study", "drills", "--runs", 1, "--only", "larger"
    (result,) = dedrift(*command, "--answers", tmp_path, "--json").json["drills"]
    assert result["median_delay"] <= 3 and result["false_pages"] == 0
    assert "--answers" in dedrift(*command, code=1).err
    (tmp_path / "larger.json").write_text('{"a": 1}')
    assert "must map each prompt" in dedrift(*command, "--answers", tmp_path, code=1).err
