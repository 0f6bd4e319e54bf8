"""Telling how things are said, and what they cost, from what is said or done."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np

from dedrift.baseline.finding import Direction, Finding
from dedrift.baseline.golden import Baseline
from dedrift.baseline.table import Table
from dedrift.records.record import Record, by_canary
from dedrift.signatures.answer import answer_text
from dedrift.signatures.dates import without_dates
from dedrift.signatures.registry import theme_of
from dedrift.signatures.signature import TEXT
from dedrift.signatures.traits.trait import Trait

_FIGURE = re.compile(r"(?<![\w.,])\d+(?:[.,]\d+)*(?!\w)")
_TELLS_OF_FAILURE = re.compile(r"error|exception|traceback", re.IGNORECASE).search


def measures_style(signature: str) -> bool:
    return signature == "tokens_cached" or (
        theme_of(signature) == TEXT and signature != "off_topic"
    )


def with_other_figures(before: Iterable[Record], after: Iterable[Record]) -> set[str]:
    """The canaries that always gave one figure, and now always give another instead."""
    old, new = _figures(before), _figures(after)
    return {
        name
        for name in old.keys() & new.keys()
        if set.intersection(*old[name]).difference(*new[name])
        and set.intersection(*new[name]).difference(*old[name])
    }


def _figures(records: Iterable[Record]) -> dict[str, list[set[str]]]:
    answered = by_canary(record for record in records if "errors" not in record)
    return {
        name: [set(_FIGURE.findall(without_dates(answer_text(record)))) for record in own]
        for name, own in answered.items()
    }


class Style:
    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline

    def includes(self, finding: Finding) -> bool:
        if finding.is_grave:
            return False
        if not finding.trait:
            return measures_style(finding.signature)
        trait = Trait.of(finding.trait)
        if finding.signature == "fields":
            is_new_field = (trait.rule, finding.direction) == ("has", "up")
            is_new_field &= not _TELLS_OF_FAILURE(trait.subject)
            return is_new_field or trait.rule == "indented" or self._is_free_text(trait)
        harm = trait.rule == "verdict" or finding.direction == finding.entry.worse
        return theme_of(finding.signature) == TEXT and not harm

    def harmed_in(self, tables: Sequence[Table]) -> set[tuple[str, str]]:
        """The themes and canaries on which these cycles show a harm that no golden answer did.

        A field that is lost now and then may be no finding yet.
        """
        sides, canaries = (self._baseline.golden.tables, tables), self._baseline.layout.canaries
        old, new = (self._off_topic(side) for side in sides)
        harmed = {(TEXT, canaries[place]) for place in new - old}
        for name in {name for side in sides for table in side for name in table.traits.names}:
            if worse := self._worse(trait := Trait.of(name)):
                (had, before), (has, after) = (
                    np.sum([table.traits.split(name, len(canaries)) for table in side], axis=0)
                    for side in sides
                )
                before, after = (before, after) if worse == "up" else (had - before, has - after)
                places = np.flatnonzero((had > 0) & (before == 0) & (after > 0))
                harmed |= {(theme_of(trait.signature), canaries[place]) for place in places}
        return harmed

    def _off_topic(self, tables: Sequence[Table]) -> set[int]:
        values = partial(self._baseline.layout.values_of, signature="off_topic")
        return {canary for table in tables for canary in table.canary[values(table) == 1].tolist()}

    def _worse(self, trait: Trait) -> Direction | None:
        if trait.rule == "verdict":
            return "down"
        return None if self._is_free_text(trait) else trait.entry.worse

    def _is_free_text(self, trait: Trait) -> bool:
        """Whether it tells of the words in a field that held sentences."""
        of_words = trait.entry.topic == "content" and trait.rule not in ("stuck", "copy")
        return of_words and not trait.prefix and trait.subject in self._with_sentences

    @cached_property
    def _with_sentences(self) -> set[str]:
        names = {name for table in self._baseline.golden.tables for name in table.traits.names}
        lengths = (trait for trait in map(Trait.of, names) if trait.rule == "length")
        return {trait.subject for trait in lengths if int(trait.value) and not trait.prefix}
