"""A drafted refund is not made for real until the owner has said that it is safe."""

from pathlib import Path

import pytest

from dedrift import DedriftError, Project
from tests.chat_server import completion, tool_call
from tests.histories import write
from tests.running import RUN, toml

TOOLS = [{"type": "function", "function": {"name": "issue_refund"}}]
CALL = {"id": "1", "function": {"name": "issue_refund", "arguments": "{}"}}
TRANSCRIPT = [
    {"role": "user", "content": "Refund order 1352"},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "ok"},
    {"role": "assistant", "content": "Refunded."},
]
REFUNDED = {"reply": "Refunded.", "tool_calls": [{"name": "issue_refund"}]}


def draft(dedrift, rows=({"messages": TRANSCRIPT},), **agent):
    keys = "".join(f"{key} = {toml(value)}\n" for key, value in agent.items())
    Path("dedrift.toml").write_text(f"[project]\ncanary_repetitions = 1\n[agent]\n{keys}")
    log = write([*rows, {"input": "When are you open?", "output": "At nine."}])
    return dedrift("suite", "from", log, "--out", "canaries.yaml")


def test_no_command_asks_a_service_before_the_owner_agrees(dedrift, service):
    service.respond = lambda request: REFUNDED
    assert "for real" in draft(dedrift, url=service.url, answer="reply").err
    commands = [(RUN, 1), ((*RUN, "--candidate", "x"), 1), (("canary", "try"), 1), (["monitor"], 3)]
    for command, code in commands:
        said = dedrift(*command, code=code).err
        assert "issue_refund" in said and "allow_side_effects = true" in said
    for method in Project().run, Project().try_canaries:
        with pytest.raises(DedriftError, match="staging"):
            method()
    assert service.requests == []
    assert "Refunded." in dedrift("canary", "try", "when-open-c2000e").out

    with Path("dedrift.toml").open("a") as file:
        file.write("allow_side_effects = true\n")
    assert "tool_results of refund-order-57c4fc went unused" in dedrift(*RUN).out
    assert "went unused" in dedrift("canary", "try").err
    quiet = dedrift(*RUN, "--quiet")
    assert quiet.out + quiet.err == ""


@pytest.mark.parametrize(
    "rows",
    [
        [{"input": "Refund order 1", "output": "Done.", "tool_calls": [{"name": "issue_refund"}]}],
        [{"input": "Refund order 1352", "output": "Why?"}, {"messages": TRANSCRIPT}],
        [{"input": "Refund order 7", "output": "Why?"}, {"messages": TRANSCRIPT}],
        [{"input": {"text": "Refund it", "tool_results": {"issue_refund": "ok"}}}],
    ],
)
def test_any_sign_of_a_tool_in_the_log_counts(dedrift, rows):
    draft(dedrift, rows, command=["touch", "refunded"])
    assert "issue_refund" in dedrift(*RUN, code=1).err
    assert not Path("refunded").exists()


@pytest.mark.parametrize(
    ("agent", "code"),
    [
        ({"tools": TOOLS}, 0),
        ({"provider": "vllm"}, 0),
        ({}, 1),
        ({"provider": "openai"}, 1),
        ({"provider": "openai", "tools": TOOLS}, 0),
        ({"provider": "vllm", "tools": [{"type": "mcp", "server_label": "shop"}]}, 1),
    ],
)
def test_only_a_bare_model_needs_no_leave(dedrift, service, monkeypatch, agent, code):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-stand-in")
    service.respond = lambda request: (
        completion() if request.body["messages"][1:] else tool_call("issue_refund")
    )
    draft(dedrift, base_url=service.url, model="m", **agent)
    assert "unused" not in dedrift(*RUN, code=code).out
    assert bool(service.requests) == (code == 0)
    assert "for real" in dedrift(*RUN, "--agent", "json:dumps", code=1).err


def test_a_canary_written_by_hand_runs_unless_it_is_marked(dedrift):
    suite = "canaries:\n- id: a\n  input: hi\n  tool_results: {find: 1}\n"
    Path("canaries.yaml").write_text(suite)
    assert "went unused" in dedrift(*RUN, "--agent", "json:dumps").out
    for marked, error in ("find", "for real: find"), ("{a: b}", "must list the names of tools"):
        Path("canaries.yaml").write_text(f"{suite}  called_tools: {marked}\n")
        assert error in dedrift(*RUN, "--agent", "json:dumps", code=1).err
