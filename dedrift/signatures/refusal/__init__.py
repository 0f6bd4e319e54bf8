"""Whether the agent declined. The first source that has a verdict decides."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from dedrift.records.failures import is_blocked
from dedrift.records.record import Record
from dedrift.signatures.answer import Answer
from dedrift.signatures.refusal.text import is_refusal
from dedrift.suite.pattern import found

Classifier = Callable[[str], bool | None]

_SPOKEN = ("answer", "response", "reply", "message", "refusal", "error")


class Refusals:
    def __init__(self, patterns: Sequence[str] = (), classifier: Classifier | None = None) -> None:
        self._patterns = [f"(?i){pattern}" for pattern in patterns]
        self._classifier = lru_cache(maxsize=256)(classifier) if classifier else None

    def judge(self, record: Record, answer: Answer | None) -> bool | None:
        if "refusal" in record:
            return record["refusal"]
        if is_blocked(record.get("finish_reason")):
            return True
        if answer is None:
            return None
        if not answer.text:
            return False
        if self._classifier and (verdict := self._classifier(answer.text)) is not None:
            return verdict
        return self._matches(answer.text) or any(map(is_refusal, _spoken(answer)))

    def _matches(self, text: str) -> bool:
        spellings = {text, text.replace("’", "'")} if self._patterns else ()
        return any(found(pattern, spelling) for spelling in spellings for pattern in self._patterns)


def _spoken(answer: Answer) -> list[str]:
    """The text, and in JSON the fields that speak to the user. Other fields are data."""
    fields = answer.json.value
    if not isinstance(fields, dict):
        return [answer.text]
    return [answer.text, *(fields[key] for key in _SPOKEN if isinstance(fields.get(key), str))]
