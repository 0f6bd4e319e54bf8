from importlib.resources import files
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from dedrift.errors import DedriftError
from dedrift.suite.expectation import validate_expectation
from dedrift.suite.reading import MAX_SUITE_BYTES, read_suite

STARTER = Path(str(files("dedrift") / "starter" / "canaries.yaml"))
KINDS = "equals contains not_contains regex json strict fields schema refuses calls not_calls"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("suite") / "canaries.yaml"

    def read(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_suite(path)

    return read


def one(rest):
    return f"canaries:\n  - {{id: a, input: Hi, {rest}}}\n"


def test_the_starter_suite_shows_each_kind_of_expectation():
    canaries = read_suite(STARTER).canaries
    assert (len(canaries), len({canary.family for canary in canaries})) == (18, 6)
    assert not any(canary.critical for canary in canaries)
    shown = {key for canary in canaries for key in canary.expect}
    assert shown == {*KINDS.split(), "tool_schemas"}


def test_an_older_suite_loads_unchanged(data):
    path = data / "compat" / "canaries.yaml"
    entries = yaml.safe_load(path.read_text())["canaries"]
    for canary, entry in zip(read_suite(path).canaries, entries, strict=True):
        assert (canary.id, canary.family) == (entry["id"], entry["family"])
        assert (canary.input, canary.expect.get("fields")) == (
            entry["input"],
            entry.get("expected"),
        )


def test_record_fields_leave_out_what_is_not_set(read):
    plain = {"canary_id": "a", "family": "default", "input": {"text": "Hi"}}
    assert read(one("expect: {}")).canaries[0].record_fields() == plain
    critical = read(one("critical: yes, expect: {refuses: no}")).canaries[0].record_fields()
    assert critical == plain | {"critical": True, "expect": {"refuses": False}}


def test_unquoted_values_mean_what_was_typed(read):
    (canary,) = read("""
canaries:
  - id: 1.10
    family: no
    input: {text: 007, temperature: 0.50, stream: false, day: 2025-01-02}
    expect:
      equals: [no, 1.10, true, 12:30]
      fields: {country: NO, version: 1.10, zip: 01234, qty: 3, price: 2.5, ok: true, note: null}
      schema: {enum: [no, 1.10], additionalProperties: false}
""").canaries
    assert (canary.id, canary.family) == ("1.10", "no")
    assert canary.input == {"text": "007", "temperature": 0.5, "stream": False, "day": "2025-01-02"}
    assert canary.expect == {
        "equals": ["no", "1.10", "true", "12:30"],
        "fields": {"country": "NO", "version": "1.10", "zip": "01234"}
        | {"qty": 3, "price": 2.5, "ok": True, "note": None},
        "schema": {"enum": ["no", 1.1], "additionalProperties": False},
    }


def test_anchors_merges_and_a_file_saved_on_windows(read):
    text = "\ufeffanchors: [&safe {family: safety, input: x}]\r\ncanaries:\r\n"
    text += "  - {<<: *safe, id: a, input: [{role: user, content: 42}]}\r\n"
    (canary,) = read(text).canaries
    assert canary.family == "safety"
    assert canary.input == {"messages": [{"role": "user", "content": "42"}]}


def test_the_fingerprint_follows_content_alone(read):
    a, b = "  - {id: a, input: Hi}\n", "  - {id: b, input: Yo, expect: {contains: x}}\n"
    fingerprint = read("canaries:\n" + a + b).fingerprint
    respelled = b.replace("Yo", "{text: Yo}").replace(" x}", " [x]}, critical: true")
    assert read("canaries:  # reordered\n" + respelled + a).fingerprint == fingerprint
    for old, new in [
        ("id: b", "id: c"),
        ("Yo", "Yo!"),
        (" x", " y"),
        ("id: b", "id: b, family: f"),
    ]:
        assert read("canaries:\n" + a + b.replace(old, new)).fingerprint != fingerprint


ALIAS_BOMB = "anchors:\n  - &a0 [x, x]\n" + "".join(
    f"  - &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30)
)
ALIAS_TOWER = "anchors:\n  - &a0 [x]\n" + "".join(f"  - &a{n + 1} [*a{n}]\n" for n in range(99))
FAULTS = [
    ("", "starts with `canaries:`"),
    ("canaries: []", "at least one"),
    ("canarys: []", "Did you mean 'canaries'"),
    ("canaries: [hello]", "canary 1 must be a mapping"),
    ("canaries: [{input: Hi}]", "canary 1: `id`"),
    ("canaries: [{id: a}]", "canary 'a': `input`"),
    ("canaries: [{id: a, input: {txt: Hi}}]", "Did you mean 'text'"),
    ("canaries: [{id: a, input: [Hi]}]", "needs a role"),
    ("canaries: [{id: a, input: {text: Hello, world}}]", "'world' has no value"),
    ("canaries:\n  - id: a\n    input: Où est order #1042?", "line 3: # would start a comment"),
    (one("family: f") + "  - {id: a, input: Yo}", "line 3: canary 'a': line 2 has the same id"),
    (one("id: b"), "'id' is given twice"),
    (one("famly: f"), "Did you mean 'family'"),
    (one("expect: {contain: x}"), "'expect.contain'. Did you mean 'contains'"),
    (one("expect: refund"), "expect must be a mapping"),
    (one("expected: 30"), "Did you mean 'expect'"),
    (one("expect: {refuses: maybe}"), "expect.refuses: must be true or false"),
    (one("expect: {contains: ''}"), "must not be empty"),
    (one("critical: true"), "no expectation"),
    (one("expect: {regex: '('}"), "expect.regex: '(' is not a valid"),
    (one("expect: {regex: '((a{999}){999}){999}'}"), "repeats"),
    (one("expect: {schema: {type: strng}}"), "not a valid JSON Schema at $.type"),
    (one("expect: {schema: {items: {pattern: '['}}}"), "not a valid regular expression"),
    (one("expect: {schema: {$ref: other.json}}"), "nothing is fetched"),
    (one("expect: {tool_schemas: {find: {$ref: '#/no'}}}"), "tool_schemas: find: the reference"),
    (one("family: !!python/name:print x"), "is not supported"),
    ("canaries:\n\t- id: a", "line 2: not valid YAML: it is indented with a tab"),
    ("version:\xa01\ncanaries: []", "line 1: not valid YAML: it has a no-break space"),
    ("canaries:\n  - id: a\x07", "line 2: YAML does not allow"),
    (one("family: f") + "---\n" + one("family: g"), "a second document"),
    ("canaries: &a [*a]", "no finished anchor"),
    (ALIAS_BOMB, "with aliases written out"),
    (f"anchors: [&long {{text: {'x' * 100_000}}}{', *long' * 700}]", "64 MiB"),
    (ALIAS_TOWER, "64 levels"),
    ("canaries: " + "[" * 70 + "]" * 70, "64 levels"),
    ("canaries: " + "[" * 100_000, "nest"),
    ("canaries: é".encode("utf-16"), "not UTF-8"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_named(read, text, message):
    with pytest.raises(DedriftError) as caught:
        read(text)
    assert message in str(caught.value)
    assert "canaries.yaml" in str(caught.value)


def test_a_missing_or_huge_file_is_refused(tmp_path):
    path = tmp_path / "suite.yaml"
    with pytest.raises(DedriftError, match="no suite at"):
        read_suite(path)
    with path.open("wb") as file:
        file.truncate(MAX_SUITE_BYTES + 1)
    with pytest.raises(DedriftError, match="limit of 32 MiB"):
        read_suite(path)


WORDS = f"""{KINDS} tool_schemas text messages role content type $ref $schema $id $defs # pattern
    properties patternProperties items object true no 1.10 ( << http://json-schema.org/draft-04/schema#"""
words = st.sampled_from(WORDS.split()) | st.text(max_size=4)
values = st.recursive(
    words | st.none() | st.booleans() | st.integers(-2, 2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.sampled_from(["id", "family", "input", "expect", "expected", "critical"]), values)
def test_any_value_loads_or_is_refused_clearly(read, key, value):
    try:
        assert read(
            yaml.safe_dump({"canaries": [{"id": "a", "input": "x", key: value}]})
        ).fingerprint
    except DedriftError as error:
        assert "line" in str(error)


@settings(max_examples=150)
@given(
    st.integers(0, 3500), st.integers(0, 9), st.text("\n\t :-[]{},&*!#'\"|>?%\\\x85é1", max_size=4)
)
def test_any_slip_loads_or_is_refused_clearly(read, at, removed, typed):
    text = STARTER.read_text()
    try:
        assert read(text[:at] + typed + text[at + removed :]).fingerprint
    except DedriftError as error:
        assert "line" in str(error)


@settings(max_examples=150)
@given(st.sampled_from([*KINDS.split(), "tool_schemas"]), values)
def test_an_expectation_from_a_log_is_stable_or_names_its_key(key, value):
    try:
        expectation = validate_expectation({key: value})
    except ValueError as error:
        assert f"expect.{key}" in str(error)
    else:
        assert validate_expectation(expectation) == expectation
