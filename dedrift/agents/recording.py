"""Turning the outcome of a call into its record."""

from typing import Any, cast

from dedrift.agents.judge import CallKey, call_key
from dedrift.agents.runner import Outcome
from dedrift.agents.setup import Setup
from dedrift.records.record import FIELD_ORDER, Record
from dedrift.records.secrets import holds_mask
from dedrift.signatures.verdicts import awaits_judge, check_and_mask
from dedrift.suite.canary import Canary
from dedrift.text import shortened

_LONGEST_ERROR = 600
_SERVED = {"served_model": "model", "system_fingerprint": "system_fingerprint"}


class Recorder:
    """`config` is what each record says of the stack, beyond the agent's own settings."""

    def __init__(self, setup: Setup, config: dict[str, str]) -> None:
        self._masker = setup.masker
        self._model = setup.settings.model
        self._identity = setup.identity() | config
        self.notes: dict[str, None] = {}
        self.real: dict[CallKey, Record] = {}
        """The records that held a secret, as they were. For the judges, and never stored."""

    def record(self, outcome: Outcome, canary: Canary, **call: Any) -> Record:
        """`call` holds the fields that say which of the canary's calls this was."""
        fields = dict(outcome.fields)
        self.notes |= dict.fromkeys(map(self._masker.error, fields.get("notes", ())))
        if outcome.failure:
            # Masked before it is cut, since half a secret would no longer be known.
            error = self._masker.error(str(outcome.failure))
            fields.pop("latency_ms", None)
            fields["errors"] = [shortened(error, _LONGEST_ERROR)]
        if fields.get("tool_calls") and fields.get("output") == {"text": ""}:
            del fields["output"]
        served = {key: fields[name] for key, name in _SERVED.items() if fields.get(name)}
        fields |= {
            **canary.record_fields(),
            **call,
            "id": fields.get("id", fields.get("response_id")),
            "replayed": fields.get("cached") or None,
            "ts": round(outcome.ts, 6),
            "retries": fields.get("retries", 0) + outcome.retries,
            "config": fields.get("config", {}) | served | self._identity,
            "model": self._model,
        }
        real = cast(Record, {k: fields[k] for k in FIELD_ORDER if fields.get(k) is not None})
        record = check_and_mask(real.copy(), self._masker)
        if awaits_judge(record) and holds_mask(record):
            self.real[call_key(record)] = real
        return record
