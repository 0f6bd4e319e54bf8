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
        self.has_classifier = classifier is not None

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
        if (self._patterns and self._matches(answer.text)) or is_refusal(answer.text):
            return True
        fields = answer.json.value
        return isinstance(fields, dict) and any(map(is_refusal, _spoken(fields)))

    def _matches(self, text: str) -> bool:
        spellings = {text, text.replace("’", "'")}
        return any(found(pattern, spelling) for spelling in spellings for pattern in self._patterns)


def _spoken(fields: dict[str, object]) -> list[str]:
    """The fields of a JSON answer that speak to the user. The others are data."""
    return [text for key in _SPOKEN if isinstance(text := fields.get(key), str)]
