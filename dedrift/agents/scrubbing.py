"""Keeping secrets out of the store and the output."""

import json
import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from dedrift.records.secrets import MASK, URL_PASSWORD

SECRET_NAME = re.compile(
    r"(key|token|secret|password|authorization|cookie|sig|signature)$", re.IGNORECASE
)

# Local servers take keys such as "none" or "ollama", which are ordinary words in an answer.
_SHORTEST_IN_ANSWERS = 8
_SHORTEST_GUESS = 12


class Scrubber:
    """Masks the named secrets, and the values of variables such as `MY_TOKEN` or `X_API_KEY`."""

    def __init__(self, named: Iterable[str]) -> None:
        secrets = set(filter(None, named)) | {
            value.strip()
            for name, value in os.environ.items()
            if SECRET_NAME.search(name) and len(value.strip()) >= _SHORTEST_GUESS
        }
        forms = {form for secret in secrets for form in _spellings(secret)}
        ranked = sorted(forms, key=len, reverse=True)
        self._long = [form for form in ranked if len(form) >= _SHORTEST_IN_ANSWERS]
        self._short = ranked[len(self._long) :]

    def data(self, value: Any) -> Any:
        """A copy of JSON data, with its keys and its texts masked."""
        if isinstance(value, dict):
            return {self.data(key): self.data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if isinstance(value, str):
            for secret in self._long:
                value = value.replace(secret, MASK)
        return value

    def error(self, text: str) -> str:
        text = URL_PASSWORD.sub(MASK, self.data(text))
        for secret in self._short:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
        return text


def _spellings(secret: str) -> set[str]:
    """As it is, and as an echo in JSON or in a URL would have it."""
    in_json = json.dumps(secret)[1:-1]
    return {secret, in_json, in_json.replace("/", r"\/"), quote(secret, "", errors="replace")}
