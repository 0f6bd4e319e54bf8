"""One call, with the verdict on each key of its expectation, and why."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dedrift.records.record import Record
from dedrift.records.secrets import Masker
from dedrift.signatures.answer import Call, answer_text, read_answer, tools_of
from dedrift.signatures.frame import Frame
from dedrift.signatures.registry import entry_of
from dedrift.signatures.shortfall import shortfall, tool_calls
from dedrift.signatures.verdicts import LITERAL_KEYS, UNMASKED, meets
from dedrift.stats.arrays import Bools
from dedrift.suite.expectation import JUDGED_KEYS

_FLAWS = {
    "format_valid": "it is not valid JSON",
    "schema_ok": "it does not fit its schema, or a tool's arguments are broken",
    "truncated": "it is cut off",
}


@dataclass(frozen=True)
class Checked:
    key: str
    wanted: Any
    passed: bool | None  # None if there is no verdict
    why: str  # how it fell short, or what a judge said


@dataclass(frozen=True)
class Trial:
    canary: str
    answer: str = ""
    tool_calls: tuple[str, ...] = ()
    passed: bool | None = None  # None without an expectation or a verdict
    error: str | None = None  # of the call, or of a judge
    checks: tuple[Checked, ...] = ()
    flaws: tuple[str, ...] = ()  # what fails an answer whatever is expected, as being cut off does


def failures(frame: Frame) -> dict[str, Bools]:
    """By signature, the calls that failed at their job."""
    entries = (entry for entry in map(entry_of, frame.names) if entry.failure)
    return {entry.name: frame.column(entry.name) == (entry.worse == "up") for entry in entries}


def trial(record: Record, frame: Frame, row: int, masker: Masker) -> Trial:
    """`row` is the record's in the frame."""
    if "errors" in record:
        return Trial(record["canary_id"], error=record["errors"][0])
    values = dict(zip(frame.names, frame.values[row].tolist(), strict=True))
    refused = values.get("refusal") == 1
    call = Call(record, record.get("expect", {}), read_answer(record), tools_of(record), refused)
    # A record keeps its patterns as they were typed, and they may spell out a secret.
    checks = tuple(
        Checked(key, masker.data(wanted, speech=True), passed, masker.data(why, speech=True))
        for key, wanted, passed, why in _checks(call)
    )
    errors = (said["error"] for said in record.get("judgements", {}).values() if "error" in said)
    failed = any(check.passed is False for check in checks)
    flaws = (name for name, rows in failures(frame).items() if rows[row] and name != "passed")
    return Trial(
        canary=record["canary_id"],
        answer=answer_text(record),
        tool_calls=tuple(tool_calls(record)),
        passed=False if failed else values.get("passed") == 1 or None,
        error=next(errors, None),
        checks=checks,
        flaws=() if failed else tuple(_FLAWS.get(f, f"it shows the fault `{f}`") for f in flaws),
    )


def _checks(call: Call) -> Iterator[tuple[str, Any, bool | None, str]]:
    judgements = call.record.get("judgements", {})
    if "passed" in call.record:
        given = call.record["passed"]
        yield "passed", True, given, "" if given else "it came marked as failed"
    for key, wanted in call.expect.items():
        verdict = meets(call, key, wanted)
        if key in JUDGED_KEYS and call.answer:
            said = judgements.get(key, {})
            yield key, wanted, verdict, said.get("error") or said.get("reason", "")
        elif "passed" not in call.record:  # which stands in the place of these keys
            yield key, wanted, verdict, _why_not(call, key) if verdict is False else ""


def _why_not(call: Call, key: str) -> str:
    if key in LITERAL_KEYS and UNMASKED in call.record.get("judgements", {}):
        together = " or ".join(each for each in call.expect if each in LITERAL_KEYS)
        return f"it failed {together} before a secret was masked"
    return shortfall(call, key, call.expect[key])
