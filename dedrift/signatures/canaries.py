"""What a cycle's records say about the canary that they belong to."""

from collections.abc import Sequence
from typing import Any

from dedrift.model.record import DEFAULT_FAMILY, Record
from dedrift.model.suite import digest, input_mapping
from dedrift.signatures.frame import CanaryInfo


def describe(records: Sequence[Record], answers_json: bool) -> CanaryInfo:
    """From one canary's records. One that lacks a field, as a failed call may, has no say in it."""
    family = next((r["family"] for r in records if "family" in r), DEFAULT_FAMILY)
    expect = next((r["expect"] for r in records if "expect" in r), {})
    asked = [_question(record) for record in records if "input" in record]
    agreed = bool(asked and asked[0]) and asked.count(asked[0]) == len(asked)
    version = digest([asked[0], family, expect]) if agreed else ""
    critical = any("critical" in record for record in records)
    return CanaryInfo(records[0]["canary_id"], family, version, critical, answers_json)


def _question(record: Record) -> dict[str, Any]:
    """Beside its text, a logged input may hold what varies by call. A suite's input never does."""
    given = input_mapping(record["input"])
    if len(given) == 1 and "metadata" not in given:
        return given
    spoken = {key: given[key] for key in ("text", "messages") if given.get(key) is not None}
    if spoken and "suite_fingerprint" not in record:
        return spoken
    return {key: value for key, value in given.items() if key != "metadata"}
