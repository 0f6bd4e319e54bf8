import json
import os
import sqlite3
import tempfile
from base64 import b64encode
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from dedrift.records.cycle import ConfigEvent
from dedrift.records.secrets import MASK, Masker, mask_events, mask_message, mask_stack
from dedrift.store.codec import unpack
from tests.running import RUN, configure, records

NAMES = st.sampled_from(
    [
        *("api_key", "apiKey", "x-api-key", "clientSecret", "session_token", "refreshToken"),
        *("DB_PASSWORD", "Authorization", "aws_secret_access_key", "openai_key", "api_keys"),
    ]
)
WRITTEN = st.sampled_from(
    [
        *("x-api-key: {}", "{{'x-api-key': '{}'}}", '{{\\"access_token\\": \\"{}\\"}}'),
        *("https://h/p?a=1&token={}&b=2", "https://h/p?key={}", "redis://me:{}@h", "sk-proj-{}"),
        *("Authorization: Basic {}", "Authorization: Token {}", "Bearer {}", "password={};"),
        *("[(b'api-key', b'{}')]", "--client-secret {}", "Cookie: theme=dark; sid={}"),
    ]
)
SECRET = "Zq7Xw2Lm9Pv4Rt8K"


def nested(leaves):
    def around(inner):
        keys = st.sampled_from(["client", "headers", "value", "0"])
        return st.builds(lambda v: [1, v], inner) | st.builds(lambda k, v: {k: v}, keys, inner)

    return st.recursive(leaves, around, max_leaves=8)


in_text = st.builds(lambda form: f"It said {form.format(SECRET)} and stopped", WRITTEN)
planted = nested(
    in_text
    | st.builds(lambda name, value: {name: value}, NAMES, nested(st.just(SECRET)))
    | st.builds(lambda name: [name, SECRET], NAMES)
    | st.builds(lambda name: {"name": name, "value": SECRET}, NAMES)
)


def stored():
    """The store's bytes, and all that is compressed in them."""
    with closing(sqlite3.connect(".dedrift/state.db")) as db:
        blobs = db.execute("SELECT body FROM records UNION ALL SELECT body FROM frames").fetchall()
    files = [path.read_bytes() for path in Path(".dedrift").iterdir()]
    return b"".join([*files, *(unpack(blob) for (blob,) in blobs)]).decode("latin-1")


@settings(max_examples=150)
@given(planted, st.booleans())
def test_a_secret_is_masked_at_any_depth_and_masking_twice_changes_nothing(value, speech):
    masked = Masker().data([value, json.dumps(value), json.dumps(json.dumps(value))], speech=speech)
    assert SECRET not in json.dumps(masked)
    assert Masker().data(masked, speech=speech) == masked


@settings(max_examples=4, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(planted, in_text), min_size=6, max_size=6))
def test_no_planted_secret_reaches_the_store_or_any_output(dedrift, tmp_path, plants):
    os.chdir(tempfile.mkdtemp(dir=tmp_path))
    replies = []
    for data, text in plants:
        calls = [{"name": "f", "arguments": json.dumps(data)}]
        replies += [
            {
                "output": {"text": text, "structured": data},
                "config": {"c": data},
                "tool_calls": calls,
            },
            {"error": text + json.dumps(data)},
        ]
    rows = [
        {"cycle_id": "c", "canary_id": f"l{n}", "input": {"metadata": plants[0][0]}, **reply}
        for n, reply in enumerate(replies)
    ]
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("leaky.py").write_text(f"answer = lambda question: {replies!r}[int(question['text'])]")
    suite = [{"id": f"q{n}", "input": str(n)} for n in range(len(replies))]
    configure(suite, agent={"callable": "leaky:answer"})
    commands = [
        ("log", "in.jsonl"),
        RUN,
        ("baseline", "set", "--first", 1),
        ("export",),
        ("check",),
    ]
    results = [dedrift(*command, code=None) for command in commands]
    assert len(results[3].out.splitlines()) == 2 * len(replies)
    everything = stored() + "".join(result.out + result.err for result in results)
    assert everything.find(SECRET) == -1


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 400, "maxTokens": "400", "max_token": 1_000_000, "cost_per_token": 0.1},
        {"eos_token": "</s>", "stop_tokens": ["<|end|>"], "tokenizer": "cl100k_base"},
        {
            "api_key_env": "MY_KEY_2024",
            "cache_key": "v2-2026-01-01",
            "required": ["password", "id"],
        },
        {"properties": {"password": {"type": "string"}}, "model": "gpt-4o-2024-08-06"},
        'Unexpected token: "<", with {"max_tokens": 9, "total_tokens": 12}',
        "Invalid token: expired. Basic authentication is required, and a task-specific-user-name.",
    ],
    ids=str,
)
def test_settings_and_errors_that_hold_no_secret_stay(value):
    assert Masker().data(value) == value


@pytest.mark.parametrize(
    "value",
    [
        {"token": "the", "secret": "banana", "password": "strong"},
        "To reset your password: click the link. The key: understanding.",
        "api_key = load_key_from_environment()\nsorted(rows, key=itemgetter1)",
        '{"key": "order_2026_01", "url": "https://shop.example/search?key=shoes"}',
    ],
    ids=str,
)
def test_answers_that_only_speak_of_secrets_stay(value):
    assert Masker().data(value, speech=True) == value


def test_a_bare_basic_header_is_masked():
    assert (
        Masker().error(f"sent Basic {b64encode(b'me:hunter2').decode()}.") == f"sent Basic {MASK}."
    )


def test_what_an_older_store_holds_is_masked_on_the_way_out():
    old = {"auth_token": "old-1", "keys": json.dumps([SECRET]), "a.max_tokens": "400", "model": "m"}
    assert mask_stack(old) == old | {"auth_token": MASK, "keys": json.dumps([MASK])}
    rotated, swapped = (
        ConfigEvent("c", 0, name, "old-1", "new-2") for name in ("a_token", "model")
    )
    assert mask_events([rotated, swapped]) == (swapped,)
    page = {"text": "from old-1 to new-2", "incident": {"config_events": [vars(rotated)]}}
    assert mask_message(page)["text"] == f"from {MASK} to {MASK}"
    assert "new-2" not in json.dumps(mask_message(page))


def test_a_canary_that_looks_for_a_leak_sees_it_although_it_is_masked(dedrift):
    Path("leaky.py").write_text(f"answer = lambda question: 'Use sk-{SECRET}'")
    suite = [
        {"id": "leak", "input": "Key?", "expect": {"not_contains": "sk-"}},
        {"id": "wanted", "input": "Key?", "expect": {"regex": r"sk-\w+"}},
    ]
    configure(suite, agent={"callable": "leaky:answer"})
    dedrift(*RUN)
    rows = dedrift("signatures", "--by", "canary", "--json").json
    assert [row["values"]["passed"] for row in rows] == [0, 1]
    assert records(dedrift)[0]["output"] == {"text": f"Use {MASK}"}


@pytest.mark.parametrize(
    "secret",
    [
        *(start + "aB1" * 12 for start in ("sk-", "sk_live_", "rk_test_", "gsk_", "xai-", "xoxb-")),
        *(start + "aB1" * 12 for start in ("github_pat_", "AIza", "hf_", "Bearer ", "bearer ")),
        *(f"gh{kind}_" + "aB1" * 12 for kind in "pousr"),
        *(start + "B1" * 8 for start in ("AKIA", "ASIA")),
        "Basic " + "aB1c" * 4,
        "eyJ" + ".".join(["aB1" * 4] * 3),
        "x://me:aB1aB1@host",
        "hooks.slack.com/services/aB1",
        "x/api/webhooks/1/aB1",
        "-----BEGIN PRIVATE KEY-----\naB1",
        *(f"token{link}aB1aB1aB1" for link in (":", " = ", '": "', "', '", '", "')),
        "--token aB1aB1aB1",
    ],
)
def test_no_quick_screen_hides_a_format_or_a_name(secret):
    assert "B1" not in Masker().data(f"so {secret}", speech=True)


def test_an_input_that_returns_is_masked_again_and_keeps_its_own_types():
    masker = Masker()
    for number in (1, True, 1.0, 1):
        asked = {"text": "use sk-" + "aB1" * 12, "n": number}
        masked = masker.record({"cycle_id": "c", "canary_id": "a", "input": asked})["input"]
        assert repr(masked) == repr({"text": "use [secret]", "n": number})
