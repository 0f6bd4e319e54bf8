from pathlib import Path

from tests.histories import check, configure, feed, refuses

KEY = "sk-" + "a1b2" * 6


def test_a_reason_is_masked_before_it_is_stored(dedrift, monkeypatch):
    monkeypatch.setenv("GATEWAY", "https://gate.example/T0/hush")
    configure("[agent]\napi_key_env = 'GATEWAY'\n")
    reason = ("--reason", f"rotated {KEY} and https://gate.example/T0/hush today")
    feed(dedrift, range(1, 9))
    dedrift("baseline", "set", "--first", 3, *reason)
    feed(dedrift, range(9, 14), refuses("faq-1"))
    check(dedrift, code=2)
    for action in "ack", "undo", "accept":
        dedrift("incident", action, "INC-1", *reason)
    masked = "rotated [secret] and [secret] today"
    assert dedrift("incident", "list", "--json").out.count(masked) == 3
    assert dedrift("baseline", "show").out.count(masked) == 2
    stored = Path(".dedrift/state.db").read_bytes()
    assert b"a1b2" not in stored and b"hush" not in stored
