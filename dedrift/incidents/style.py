"""Telling how things are said, and what they cost, from what is said or done."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.golden import Baseline
from dedrift.baseline.sentences import clause
from dedrift.baseline.table import Table
from dedrift.signatures.registry import theme_of
from dedrift.signatures.signature import TEXT
from dedrift.signatures.traits.trait import Trait

_TELLS_OF_FAILURE = re.compile(r"error|exception|traceback", re.IGNORECASE).search


def measures_style(signature: str) -> bool:
    return signature == "tokens_cached" or (
        theme_of(signature) == TEXT and signature != "off_topic"
    )


class Style:
    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline

    def includes(self, finding: Finding) -> bool:
        """A finding that `is_about_substance` may yet be more than that."""
        if finding.is_grave:
            return False
        if not finding.trait:
            return measures_style(finding.signature) or finding.signature == "off_topic"
        trait = Trait.of(finding.trait)
        if finding.signature == "fields":
            is_new_field = (trait.rule, finding.direction) == ("has", "up")
            is_new_field &= not _TELLS_OF_FAILURE(trait.subject)
            return is_new_field or trait.rule == "indented" or self._is_free_text(trait)
        return theme_of(finding.signature) == TEXT and finding.direction != finding.entry.worse

    def harmed_in(self, tables: Sequence[Table]) -> dict[tuple[str, str], str]:
        """By theme and canary, a harm that these cycles show and no golden answer did.

        A field that is lost now and then may be no finding yet.
        """
        sides, canaries = (self._baseline.golden.tables, tables), self._baseline.layout.canaries
        harmed = {}
        for name in sorted({name for side in sides for t in side for name in t.traits.names}):
            trait = Trait.of(name)
            if (worse := trait.entry.worse) and not self._is_free_text(trait):
                (had, before), (has, after) = (
                    np.sum([table.traits.split(name, len(canaries)) for table in side], axis=0)
                    for side in sides
                )
                before, after = (before, after) if worse == "up" else (had - before, has - after)
                for place in np.flatnonzero((had > 0) & (before == 0) & (after > 0)):
                    key = theme_of(trait.signature), canaries[place]
                    harmed[key] = clause(trait, worse, "some")
        return harmed

    def _is_free_text(self, trait: Trait) -> bool:
        """Whether it tells of the words in a field that held sentences."""
        of_words = trait.entry.topic == "content" and trait.rule not in ("stuck", "copy")
        return of_words and not trait.prefix and trait.subject in self._with_sentences

    @cached_property
    def _with_sentences(self) -> set[str]:
        names = {name for table in self._baseline.golden.tables for name in table.traits.names}
        lengths = (trait for trait in map(Trait.of, names) if trait.rule == "length")
        return {trait.subject for trait in lengths if int(trait.value) and not trait.prefix}
