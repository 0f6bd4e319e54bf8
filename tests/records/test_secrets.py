import json
import os
import string
import tempfile
import time
from base64 import b64encode
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from dedrift.records.secrets import MASK, Masker
from tests.histories import check, feed, on, write
from tests.planted import noise, stored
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


def logged(dedrift, outputs):
    rows = [{"cycle_id": "c", "canary_id": f"q{n:03}", "output": o} for n, o in enumerate(outputs)]
    dedrift("log", write(rows))
    return [record["output"]["text"] for record in records(dedrift)]


FORMS = [
    *(
        "**API key:** <>",
        "**Password**: <>",
        "`token`: <>",
        "- Access token: <>",
        "密码 token：<>。请保管",
    ),
    *("The API key is <>", "Your password was <> until now", "Log in with password <> today"),
    *("The API key for the staging account is <> now", "I have reset your password to <> today"),
    *("Use <> as your API key.", "**Client secret**\n```text\n<>\n```", "api_key:\n  <>"),
    *("<password><></password>", "<td>API key</td><td><></td>", "<b>Token:</b> <>"),
    *('<add key="ApiKey" value="<>"/>', "password:     <>", "secret\t= <>", "'token' => '<>'"),
    *("| api_key | <> |", "| **Password** | <> | active |", "env['MY_TOKEN'] = '<>'"),
    "| Service | API key | Since |\n|---|:-:|---|\n| mail | none | 2024 |\n| maps | `<>` | 2025 |",
    *("next=%2Fv1%3Fapi_key%3D<>", "{&quot;token&quot;:&quot;<>&quot;}", "mysql -u root -p<> shop"),
]


def test_a_secret_goes_from_markup_and_prose_and_the_words_around_it_stay(dedrift):
    for n, secret in enumerate([noise(32), noise(40, "0123456789abcdef")]):
        os.chdir(tempfile.mkdtemp(str(n), dir="."))
        texts = logged(dedrift, [form.replace("<>", secret) for form in FORMS])
        assert texts == [form.replace("<>", MASK) for form in FORMS]


def test_logins_and_private_keys_go_whole(dedrift):
    edge = "-----{} {} PRIVATE KEY{}-----".format
    body = f"\n{noise(64)}\n{noise(63)}=\n"
    headers = f"\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,{noise(32, 'ABC123')}\n"
    secrets = {
        "curl -s \\\n  -u <> localhost": "me:opensesame",
        "curl --user '<>' localhost": f"{noise(20)}:",
        "postgres://<>@localhost/db": f"app:a/b+{noise(9)}",
        "Password: <>, then": "a1&b;c(defgh",
        'Set "password": "<>"': "correct-horse-battery-staple",
        "A <> B": edge("BEGIN", "RSA", "") + headers + body + edge("END", "RSA", ""),
        "C <> D": edge("BEGIN", "PGP", " BLOCK") + body + edge("END", "PGP", " BLOCK"),
    }
    texts = logged(dedrift, [form.replace("<>", secret) for form, secret in secrets.items()])
    assert texts == [form.replace("<>", MASK) for form in secrets]


def test_a_token_is_known_by_its_shape_wherever_it_stands(dedrift):
    hexadecimal = noise(32, string.hexdigits[:16])
    starts = "gl|pat- np|m_ ya|29. wh|sec_ pp|lx- r|8_ nv|api- tv|ly- pc|sk_ hv|s. lin|_api_ nt|n_"
    tokens = [start.replace("|", "") + noise(44) for start in starts.split()]
    tokens += [start + hexadecimal for start in ("da" + "pi", "shp" + "at_", "ls" + "v2_pt_", "SK")]
    tokens += [".".join(["SG", noise(22), noise(43)]), "123456789:A" + noise(34)]
    tokens += ["\u2011".join(["sk", "proj", noise(40)])]
    places = ["See <>.", "(`<>`)", "密钥是<>。", r"line\n<>\n", "a%3D<>", "/v1/<>?x"]
    texts = logged(dedrift, [place.replace("<>", token) for token in tokens for place in places])
    assert texts == [place.replace("<>", MASK) for place in places] * len(tokens)


def test_a_known_secret_is_masked_as_json_and_urls_escape_it(dedrift, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", secret := 'open "se/sa\\me" é')
    in_json = json.dumps(secret)[1:-1]
    spellings = [secret, in_json, in_json.replace("/", "\\/"), quote(secret, "")]
    assert logged(dedrift, [f"Got {each} back" for each in spellings]) == [f"Got {MASK} back"] * 4


def test_what_only_stands_near_a_telling_name_stays(dedrift):
    texts = [
        "Your password is case-insensitive, and the token limit for gpt-4o-2024-08-06 is 16384.",
        "The authorization for your order is ORD-2026-000123456.",
        f'{{"authorization": "approved", "charge": "ch_{noise(24)}"}}',
        f"Read about the token at https://example.com/docs/{noise(24)}",
        "| Plan | Token | Price |\n|---|---|---|\n| professional2026 | not_included_here | 10 |",
        "Call hf_hub_download_with_retries, or set npm_config_registry_for_the_team.",
        "password = db.Column(db.String(60), nullable=False)",
        "docker run -u 1000:1000 app, and see http://localhost:8080/users/@me",
    ]
    assert logged(dedrift, texts) == texts


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("authorization", "approved_by_the_issuer", "denied_for_lack_of_funds"),
        ("token", "validUntilFurtherNotice", "revokedByAdministrator"),
        ("credentials", "verified-by-2fa", "rejected-code-51"),
    ],
)
def test_a_mask_hides_no_change_in_an_ordinary_value(dedrift, name, before, after):
    feed(dedrift, range(1, 7), on("faq-1", output=json.dumps({name: before})))
    dedrift("baseline", "set", "--first", 3)
    feed(dedrift, range(7, 13), on("faq-1", output=json.dumps({name: after})))
    assert "faq-1" in {finding["canary"] for finding in check(dedrift, code=2)["findings"]}
    assert MASK not in dedrift("export").out


def test_a_logged_answer_meets_its_expectation_before_it_is_masked(dedrift):
    expects = [{"not_contains": "sk-"}, {"contains": SECRET}, {"equals": f"Use sk-{SECRET[::-1]}"}]
    configure([{"id": f"q{n:03}", "input": "Key?", "expect": e} for n, e in enumerate(expects)])
    logged(dedrift, [f"Use sk-{SECRET}"] * 3)
    rows = dedrift("signatures", "--by", "canary", "--json").json
    assert [row["values"]["passed"] for row in rows] == [0, 1, 0]
    assert SECRET[::-1] not in stored()
    dedrift("log", "log.jsonl")
    assert len(records(dedrift)) == 3


@pytest.mark.parametrize(
    "piece", ["token ", "key1", "|", "token|\n-\n", "curl -u", "://a:@", "eyJ", "_", "password: a1"]
)
def test_no_text_takes_quadratic_time(piece):
    start = time.process_time()
    Masker().error("token | " + piece * (100_000 // len(piece)))
    assert time.process_time() - start < 3


@pytest.mark.parametrize("colour", ["\x1b[1m", "\x1b[0;31m"])
def test_a_key_that_follows_a_colour_code_is_masked(colour):
    key = "ghp_" + "a1B2c3" * 6
    assert key not in Masker().data(f"It is {colour}{key}", speech=True)


def test_a_key_that_follows_a_unicode_escape_is_masked(dedrift):
    key = "ghp_" + noise(36)
    answer = json.dumps({"note": f"Use “{key}”"})
    assert logged(dedrift, [answer]) == [answer.replace(key, MASK)]


def test_a_known_secret_that_begins_with_another_goes_whole(dedrift, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "open sesame please")
    monkeypatch.setenv("BANK_PASSWORD", "open sesame please and hurry")
    assert logged(dedrift, ["Say open sesame please and hurry now"]) == [f"Say {MASK} now"]


def test_a_password_that_is_a_number_goes_from_the_config(dedrift):
    config = {"db_password": 48151623, "max_tokens": 1_000_000}
    dedrift("log", write([{"cycle_id": "c", "canary_id": "q", "output": "Hi", "config": config}]))
    assert records(dedrift)[0]["config"] == {"db_password": MASK, "max_tokens": 1_000_000}


def test_the_signature_of_a_signed_link_is_masked(dedrift):
    link = "Get it at https://files.example/a.pdf?X-Amz-Expires=300&X-Amz-Signature={} today"
    assert logged(dedrift, [link.format(noise(64, "0123456789abcdef"))]) == [link.format(MASK)]
