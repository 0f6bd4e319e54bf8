"""The text that is to be forgotten: whether it is fit for that, and where else it is held."""

import json
import re
import sqlite3
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from dedrift.baseline.grant import Release
from dedrift.config import Config
from dedrift.errors import DedriftError
from dedrift.incidents.incident import Incident
from dedrift.notify.page_book import BOOK
from dedrift.project.edits import Edit
from dedrift.project.forgotten import folded, joined, may_be_split, plain
from dedrift.project.judge_moved import JudgeMove
from dedrift.records.record import Record
from dedrift.signatures.registry import SIGNATURES
from dedrift.signatures.traits.trait import RULES
from dedrift.signatures.verdicts import LITERAL_KEYS, UNMASKED
from dedrift.store import copies
from dedrift.verdict.result import Notice, Reason

_FEWEST_BYTES, _FEWEST_DIGITS, _LONGEST = 4, 6, 1000
_SHORTEST_WORD = 3
# Those that give the store its structure, and that no schema below spells out.
_MORE_OWN_WORDS = (
    "role content user assistant system turns metadata tool_results tool_schemas not_calls rubric"
    " python refuses strict true false null properties required object string array integer"
    " boolean extractor embedder since event title message summary severity dedrift"
)


class Wanted:
    def __init__(self, text: str) -> None:
        self.text = folded(text).strip()
        self._letters = letters = joined(self.text)
        if len(letters.encode()) < (_FEWEST_DIGITS if letters.isdigit() else _FEWEST_BYTES):
            raise DedriftError(
                f"That text is too short to forget: give at least {_FEWEST_BYTES} letters, or"
                f" {_FEWEST_DIGITS} digits."
            )
        if len(self.text) > _LONGEST:
            raise DedriftError(f"That text is too long: give at most {_LONGEST:,} characters.")
        if any(self.text in word for word in _own_words()):
            raise DedriftError(
                "That text is too general, as the store itself uses it in a word. Give more of it,"
                " such as the full name."
            )
        words = list(dict.fromkeys(self.text.split()))
        self.longest_word = max(words, key=len)
        self._clue = self.longest_word if self.longest_word.isalpha() else ""
        self._form = joined if may_be_split(self.text) else plain
        own = {word for words in _own_words() for word in words.split()} | {self.text}
        self.words = [word for word in words if len(word) >= _SHORTEST_WORD and word not in own]
        """Those of a text that has several. A trait is named after a single word."""

    def is_in(self, text: str) -> bool:
        readings = [text, text.replace("\\", " ")] if "\\" in text else [text]
        return any(self._clue in plain(r) and self._letters in self._form(r) for r in readings)

    def words_in(self, text: str) -> set[str]:
        searched = plain(text) if self.words else ""
        alone = r"{0}(?<![^\W_]{0})(?![^\W_])"
        return {word for word in self.words if re.search(alone.format(word), searched)}

    def longer_words_in(self, text: str) -> set[str]:
        """The ordinary words of which it is only a part."""
        searched = plain(text) if self.text.isalpha() else ""
        return {w for w in re.findall("[a-z]+", searched) if self.text in w and w != self.text}

    def lines_in(self, file: Path) -> list[int]:
        """Where it begins, since YAML may fold it over two."""
        text = plain(file.read_text(errors="replace").replace("\\n", " "))
        pattern = (r"[\W_]*" * may_be_split(self.text)).join(map(re.escape, self._letters))
        return sorted({text.count("\n", 0, at.start()) + 1 for at in re.finditer(pattern, text)})

    def is_in_backup(self, file: Path) -> bool:
        try:
            return any(self.is_in(each.decode(errors="replace")) for each in copies.contents(file))
        except sqlite3.DatabaseError as error:
            raise OSError(str(error)) from error


@cache
def _own_words() -> set[str]:
    kinds = Incident, Record, Notice, Reason, Release, Edit, JudgeMove, Config, BOOK.type
    schemas = json.dumps([TypeAdapter(kind).json_schema() for kind in kinds])
    named = re.findall(r'"([a-z_]+)"', schemas)
    others = *SIGNATURES, *RULES, *LITERAL_KEYS, UNMASKED, *_MORE_OWN_WORDS.split()
    return set(map(folded, (*named, *others)))
