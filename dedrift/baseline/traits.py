"""A cycle's traits as the baseline watches them."""

import re
from collections.abc import Callable, Collection
from functools import cached_property

import numpy as np

from dedrift.baseline.values import Values
from dedrift.signatures.ruler import GoldenRows
from dedrift.signatures.traits.of_layout import PROSE
from dedrift.signatures.traits.tally import Tally
from dedrift.signatures.traits.trait import ANY_TOOL, ARGUMENT, RULES, TOOL, Trait, named
from dedrift.stats.arrays import Bools, Floats, Ints

_RULES = {name: number for number, name in enumerate(RULES)}
_SIGNATURES = sorted({rule.signature for rule in RULES.values()})
_SIGNATURE_OF = np.array([_SIGNATURES.index(rule.signature) for rule in RULES.values()])
_IS_STYLE = np.array([rule.base == "prose" or name == "prose" for name, rule in RULES.items()])
_MAKE_VALUES = np.array(
    [np.isin(list(RULES), [p + "is", p + "type", p + "year"]) for p in ("", ARGUMENT)]
)
_IS_VALUE = np.array([name.removeprefix(ARGUMENT) in ("is", "year") for name in RULES])
_WORDINGS, _WORD = named("wordings"), _RULES["word"]
_FREE_TEXT = 15  # words, from which the same answer is seldom worded the same way twice
_CACHED = 0.8  # of the canaries with free text
_REWORDED = 3  # words lost, and as many gained
_VARIED, _ENOUGH_ANSWERS = 0.9, 6  # the share of a cycle's golden answers that differ


def rules_of(tally: Tally) -> Ints:
    """Per cell, its rule's place in `RULES`."""
    return np.array([_RULES[name.partition("|")[0]] for name in tally.names], int)[tally.trait]


def on_canaries(tally: Tally, numbers: Ints) -> Tally:
    """`numbers` has the baseline's number for each of the frame's canaries, or -1."""
    return tally._replace(canary=numbers[tally.canary]).only(numbers[tally.canary] >= 0)


class TraitView:
    """`golden_for` gives the rows that are golden for a signature."""

    def __init__(self, golden_for: Callable[[str], GoldenRows], ignore: Collection[str]) -> None:
        self._golden_for, self._ignore = golden_for, ignore
        self._canaries = golden_for("words").canaries

    def _golden(self, signature: str) -> list[Tally]:
        tallies = []
        for frame, rows in self._golden_for(signature).cycles:
            numbers = np.full(len(frame.canaries), -1)
            numbers[frame.canary] = rows
            tallies.append(on_canaries(frame.traits, numbers))
        return tallies

    def read(
        self, tally: Tally, hour: int, own: int | None, owned: Callable[[str], Bools]
    ) -> Tally:
        """`own` is its place in the golden cycles. `owned` marks a signature's canaries to keep."""
        rules = rules_of(tally)
        silent = self._says_nothing_of_style(tally, rules)[tally.canary]
        usual = self._of_values(tally, rules, hour, own)
        kept = np.append(~_IS_VALUE[rules] & ~(_IS_STYLE[rules] & silent), usual.count > 0)
        signatures = _SIGNATURE_OF[np.append(rules, rules_of(usual))]
        both = tally.joined(usual)
        kept &= np.array([owned(name) for name in _SIGNATURES])[signatures, both.canary]
        return both.only(kept)

    @cached_property
    def _values(self) -> list[Values]:
        found = []
        for signature, rule in (("fields", "is"), ("arguments", ARGUMENT + "is")):
            hours = (frame.hour for frame, _ in self._golden_for(signature).cycles)
            values = (t.only(rules_of(t) == _RULES[rule]) for t in self._golden(signature))
            found.append(Values(list(zip(hours, values, strict=True))))
        return found

    def usual_value(self, canary: int, name: str) -> str:
        return self._values[0].usual(canary, name)

    def _of_values(self, tally: Tally, rules: Ints, hour: int, own: int | None) -> Tally:
        index: dict[str, int] = {}
        cells = [
            (index.setdefault(name, len(index)), canary, count)
            for side, made in enumerate(_MAKE_VALUES[:, rules])
            if made.any()
            for name, canary, count in self._values[side].read(tally.only(made), hour, own)
        ]
        return Tally(list(index), *np.array(cells, int).reshape(-1, 3).T)

    def _says_nothing_of_style(self, tally: Tally, rules: Ints) -> Bools:
        """One cached text cannot show how answers vary, whether it is golden or has come since."""
        answers, wordings = (
            tally.counts(name, self._canaries) for name in (named("text"), _WORDINGS)
        )
        silent: Bools = self.varied & (answers > 1) & (wordings == 1)
        if self._only_words:
            words = tally.only(rules == _WORD)
            known = np.array(
                [name in self._only_words.get(c, ()) for name, c, _ in words.cells()], bool
            )
            everywhere = words.count == tally.counts(PROSE, self._canaries)[words.canary]
            still, new = (
                np.bincount(words.canary, each, self._canaries)
                for each in (known & everywhere, ~known)
            )
            for canary, usual in self._only_words.items():
                silent[canary] = min(len(usual) - still[canary], new[canary]) >= _REWORDED
        return silent

    @cached_property
    def _golden_texts(self) -> Floats:
        """Per canary: its answers after the first of each cycle, and those that were different."""
        texts = np.zeros((2, self._canaries))
        for tally in self._golden("words"):
            texts += [
                np.maximum(tally.counts(n, self._canaries) - 1, 0)
                for n in (named("text"), _WORDINGS)
            ]
        return texts

    @cached_property
    def varied(self) -> Bools:
        """The canaries whose golden answers nearly all differed."""
        answers, different = self._golden_texts
        varied: Bools = (answers >= _ENOUGH_ANSWERS / 2) & (different >= _VARIED * answers)
        return varied

    @cached_property
    def _only_words(self) -> dict[int, set[str]]:
        """The words of the canaries whose golden answers, of several cycles, are one free text."""
        golden, found = self._golden("words"), {}
        answers = np.sum([tally.counts(PROSE, self._canaries) for tally in golden], axis=0)
        for canary in np.flatnonzero((self._golden_texts[1] == 0) & (answers > 2)).tolist():
            each = [
                {
                    name
                    for n in tally.trait[tally.canary == canary].tolist()
                    if (name := tally.names[n]).startswith("word|")
                }
                for tally in golden
            ]
            texts = {frozenset(words) for words in each if words}
            if len(texts) == 1 and len(usual := texts.pop()) >= _FREE_TEXT:
                found[canary] = set(usual)
        # Where only some agree, they may have done so by chance.
        words = sum(
            np.bincount(t.canary, t.count * (rules_of(t) == _WORD), len(answers)) for t in golden
        )
        free = (answers > 2) & (words >= _FREE_TEXT * answers)
        return found if len(found) >= _CACHED * free.sum() else {}

    @cached_property
    def _known_tools(self) -> set[str]:
        names = (
            tally.names[n] for tally in self._golden(ANY_TOOL) for n in set(tally.trait.tolist())
        )
        return {Trait.of(name).tool for name in names if name.startswith("called|")}

    def watches(self, name: str) -> bool:
        """`signatures.ignore` may name its signature, or after a colon its field, word or mark."""
        if not self._ignore:
            return True
        trait = Trait.of(name)
        signature = trait.signature
        if signature in self._ignore or (signature == "words" and "semantic" in self._ignore):
            return False
        if signature.startswith(TOOL):
            return ANY_TOOL not in self._ignore or trait.tool in self._known_tools
        details = [
            rest for kind, _, rest in (i.partition(":") for i in self._ignore) if kind == signature
        ]
        if signature in ("fields", "arguments") and trait.path:
            return not any(is_within(trait.path, detail) for detail in details)
        if signature == "words":
            return not any(
                trait.value in re.findall(r"\w+", detail.casefold()) for detail in details
            )
        return trait.value not in details and trait.rule not in details


def is_within(path: str, field: str) -> bool:
    return path == field or path.startswith((f"{field}.", f"{field}[]"))
