"""Turning the outcome of a call into its record."""

from dataclasses import dataclass
from typing import Any, cast

from dedrift.agents.replies import read_reply, unread_fields
from dedrift.agents.runner import Outcome
from dedrift.agents.setup import Setup
from dedrift.records.failures import CallError
from dedrift.records.record import Record
from dedrift.text import shortened

_LONGEST_ERROR = 600
_BLOCKED = {"refusal": True, "finish_reason": "content_filter"}


@dataclass(frozen=True)
class Recorded:
    record: Record
    failure: CallError | None


class Recorder:
    def __init__(self, setup: Setup) -> None:
        self._masker = setup.masker
        self._model = setup.settings.model
        self._identity = setup.identity()
        self.unread: set[str] = set()  # keys of replies that are no field of a record

    def record(self, outcome: Outcome, call: dict[str, Any]) -> Recorded:
        """`call` holds the fields that say which call this was."""
        failure = None
        try:
            fields = self._answer(outcome)
        except CallError as error:
            failure = error
            fields = {"errors": [shortened(self._masker.error(str(error)), _LONGEST_ERROR)]}
        config = fields.pop("config", {}) | {"served_model": fields.pop("model", None)}
        config = {key: value for key, value in config.items() if value is not None}
        record = {
            **fields,
            **call,
            "ts": round(outcome.ts, 6),
            "retries": fields.get("retries", 0) + outcome.retries,
            "config": config | self._identity,
            **({"model": self._model} if self._model else {}),
        }
        return Recorded(cast(Record, record), failure)

    def _answer(self, outcome: Outcome) -> dict[str, Any]:
        if outcome.failure is None:
            self.unread |= set(map(self._masker.error, unread_fields(outcome.reply)))
            return {"latency_ms": outcome.latency_ms, **read_reply(outcome.reply, self._masker)}
        if outcome.failure.blame == "policy":
            return read_reply(_BLOCKED, self._masker)
        raise outcome.failure
