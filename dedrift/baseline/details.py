"""What a finding is about, in the agent's own words: the field, the mark or the phrase."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from dedrift.baseline.finding import Finding
from dedrift.baseline.golden import Baseline
from dedrift.baseline.levels import scope_of, values_of
from dedrift.baseline.phrases import phrase_of, telling_word
from dedrift.baseline.reference import History
from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.signatures.answer import answer_text
from dedrift.signatures.dates import without_dates
from dedrift.signatures.extract import Extractor
from dedrift.signatures.registry import theme_of
from dedrift.signatures.signature import TEXT
from dedrift.signatures.traits.trait import Trait
from dedrift.text import shortened

_LONGEST = 60
_MOST_ANSWERS, _MOST_CYCLES = 60, 6
# A finding leaves the machine in notifications, so what could be part of a key does not go in it.
_KEY_LIKE = re.compile(r"[^\W_]{24,}|(?=[^\W_]*\d)[^\W_]{6,}|(?<=\")[^\W_]{16,}")


def harmless(text: str) -> str:
    return shortened(_KEY_LIKE.sub("…", text), _LONGEST)


def has_trait(baseline: Baseline, record: Record, finding: Finding) -> float:
    """1 or 0, or NaN for an answer that could not have it."""
    table = baseline.table("", Extractor(embedder=None).frame([record]))
    return float(next(iter(values_of(finding, baseline.layout, table)), "nan"))


class Details:
    """Names findings from the answers of these cycles, the newest first."""

    def __init__(self, baseline: Baseline, history: History, cycles: Iterable[Cycle]) -> None:
        self._baseline, self._history, self._given = baseline, history, cycles

    @cached_property
    def _cycles(self) -> list[Cycle]:
        return list(islice(self._given, _MOST_CYCLES))

    def named(self, finding: Finding) -> Finding:
        baseline = self._baseline
        if finding.trait:
            return self._of_trait(finding, Trait.of(finding.trait))
        if (
            theme_of(finding.signature) == TEXT
            and finding.entry.only == "up"
            and not finding.entry.worse
        ):
            return replace(finding, detail=self._wording(finding))
        frame, scope = self._history.frame(self._cycles[0]), scope_of(finding, baseline.layout)
        seen = Counter(baseline.details(finding.signature, frame, scope))
        return replace(finding, detail=harmless(seen.most_common(1)[0][0])) if seen else finding

    def _of_trait(self, finding: Finding, trait: Trait) -> Finding:
        if finding.signature == "words":
            sides = ([], []) if trait.rule == "verdict" else self._sides(finding)
            quote = harmless(
                phrase_of(trait.value, *sides[:: 1 if finding.direction == "up" else -1])
            )
            verb = "gained" if finding.direction == "up" else "lost"
            return replace(finding, detail=f'{verb} "{quote.casefold()}"', quote=quote)
        quote = ""
        if trait.rule == "usual" and finding.canary and not trait.prefix:
            canary = self._baseline.layout.canaries.index(finding.canary)
            quote = self._baseline.traits.usual_value(canary, finding.trait)
        elif (
            finding.signature == "layout" and finding.direction == "up" and not finding.entry.worse
        ):
            new, old = self._sides(finding, holders=True)
            word, share = telling_word(new, old)
            quote = phrase_of(word, new, old) if share > 0.8 and len(new) > 2 else ""
        detail = (
            trait.path
            if trait.subject and trait.rule != "before"
            else harmless(trait.value or trait.rule)
        )
        return replace(finding, detail=shortened(detail, 2 * _LONGEST), quote=harmless(quote))

    def _wording(self, finding: Finding) -> str:
        """The phrase that was most gained or lost."""
        new, old = (list(map(without_dates, side)) for side in self._sides(finding))
        (gained, more), (lost, less) = telling_word(new, old), telling_word(old, new)
        if not (gained or lost):
            return ""
        if more >= less:
            return f'gained "{harmless(phrase_of(gained, new, old))}"'
        return f'lost "{harmless(phrase_of(lost, old, new))}"'

    def _sides(self, finding: Finding, *, holders: bool = False) -> tuple[list[str], list[str]]:
        """Answers since the onset, and golden ones of the same canaries."""
        baseline, history = self._baseline, self._history
        layout, onset = baseline.layout, history.cycle(finding.onset).position
        inside, new = scope_of(finding, layout), list[Record]()
        for cycle in (c for c in self._cycles if c.position >= onset or c is self._cycles[0]):
            table = baseline.table(cycle.id, history.frame(cycle))
            rows = inside[table.canary]
            if finding.trait and finding.direction == "up":
                rows &= values_of(finding, layout, table) > 0
            new += _some(history.records(cycle), {layout.canaries[n] for n in table.canary[rows]})
            if len(new) >= _MOST_ANSWERS or (new and not finding.trait):
                break
        if holders:
            new = [r for r in new[:_MOST_ANSWERS] if has_trait(baseline, r, finding) == 1]
        names = {record["canary_id"] for record in new}
        golden = [history.cycle(table.cycle) for table in baseline.golden.tables[-_MOST_CYCLES:]]
        old = [record for cycle in golden for record in _some(history.records(cycle), names)]
        return list(map(answer_text, new)), list(map(answer_text, old))


def _some(records: Sequence[Record], canaries: set[str]) -> list[Record]:
    chosen = set(sorted(canaries)[:_MOST_ANSWERS])
    own = (r for r in records if r["canary_id"] in chosen and "errors" not in r)
    return list(islice(own, 10 * _MOST_ANSWERS))
