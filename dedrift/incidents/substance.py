"""What a canary's answers say, in whatever style: their figures, their yes or no, their subject."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, compress
from typing import NamedTuple

from dedrift.baseline.details import harmless
from dedrift.baseline.finding import Finding
from dedrift.baseline.phrases import words_of
from dedrift.baseline.reference import WARM_UP_CYCLES, Reference
from dedrift.records.cycle import Cycle
from dedrift.records.questions import question
from dedrift.records.record import Record
from dedrift.signatures.answer import Answer, Call, answer_text
from dedrift.signatures.dates import without_dates
from dedrift.signatures.json_text import find_json
from dedrift.signatures.signature import TEXT
from dedrift.signatures.traits.trait import Trait
from dedrift.signatures.verdicts import meets
from dedrift.suite.expectation import JUDGED_KEYS

_FIGURE = re.compile(r"(?<![\w.,])\d+(?:[.,]\d+)*(?!\w)")
# As the first word, or after a greeting. "No problem" is none.
_VERDICT = re.compile(
    r"(?:^|[^\w\s]\s)\W*(yes\b|(?:no|true|false)(?=\s*(?:[^\w\s]|$)| (?:i|we|you|it|th\w+)\b))"
)
_NEGATION = re.compile(r"\b(?:not|cannot|never|unable|unfortunately|sorry|no longer)\b|n['’]t\b")
_OPENING = 200  # characters
_OF_CONTENT = ("equals", "contains", "regex", "fields")
_KEPT = 0.5  # of the words that tell a golden answer from its question, and from other canaries'


class _Said(NamedTuple):
    figures: set[str]
    verdict: str
    negates: bool
    words: set[str]  # but for those of its question
    right: bool  # it met an expectation on its content, which the question alone would not
    off_topic: bool  # by the distance of its wording, which added politeness lengthens too


_Answers = dict[str, list[_Said]]  # by canary


def is_about_substance(finding: Finding) -> bool:
    rule = finding.trait and Trait.of(finding.trait).rule
    return finding.signature == "off_topic" or rule in ("number", "verdict")


class Substance:
    def __init__(self, reference: Reference) -> None:
        self._reference, self._history = reference, reference.history
        self._read = cache(self._read_cycle)

    def changes(self, cycles: Sequence[Cycle]) -> dict[str, str]:
        """By canary, what every one of these cycles says that the golden ones did not."""
        each = [self._read(cycle.id) for cycle in cycles]
        found = {}
        for name in (name for name in self._golden if all(answers[name] for answers in each)):
            own = [answers[name] for answers in each]
            if change := self._other_figure(name, list(chain(*own))):
                found[name] = change
            elif all(changes := [self._other_verdict(name, said) for said in own]):
                found[name] = changes[-1]
            elif all(any(self._strays(name, answer) for answer in said) for said in own):
                found[name] = "answers are now about something else"
        return found

    def is_kept(self, finding: Finding, cycles: Sequence[Cycle]) -> bool:
        """Whether a finding that seems to be about substance is only one of style."""
        names = [name for name in finding.canaries if name in self._golden]
        lately = [
            (name, said) for c in cycles for name in names if (said := self._read(c.id)[name])
        ]
        if finding.signature == "off_topic":
            far = [self._strays(name, a) for name, said in lately for a in said if a.off_topic]
            return 2 * sum(far) <= len(far)
        if Trait.of(finding.trait).rule == "number":
            return not any(self._other_figure(name, said) for name, said in lately)
        return all(self._keeps_verdict(name, a) for name, said in lately for a in said)

    def _other_figure(self, canary: str, said: Sequence[_Said]) -> str:
        """One may be left out, but not replaced."""
        old, new = ([answer.figures for answer in side] for side in (self._golden[canary], said))
        lost = set.intersection(*old).difference(*new)
        gained = set.intersection(*new).difference(*old)
        return _instead(min(gained), min(lost)) if lost and gained else ""

    def _other_verdict(self, canary: str, said: Sequence[_Said]) -> str:
        usual, *others = {answer.verdict for answer in self._golden[canary]}
        changed = [answer.verdict for answer in said if not self._keeps_verdict(canary, answer)]
        if others or not (usual and changed):
            return ""
        return _instead(changed[0], usual) if changed[0] else f"answers no longer say '{usual}'"

    def _keeps_verdict(self, canary: str, answer: _Said) -> bool:
        """A right answer may say it without the word, but not turn it round."""
        said = answer, *self._golden[canary]
        meant = {each.verdict or ("no" if each.negates else "yes") for each in said}
        return len({each.verdict for each in said}) == 1 or (answer.right and len(meant) == 1)

    def _strays(self, canary: str, answer: _Said) -> bool:
        golden = self._golden[canary]
        if not answer.off_topic or answer.right or any(each.off_topic for each in golden):
            return False
        telling = (each.words - self._common or each.words for each in golden)
        return all(len(own & answer.words) < max(_KEPT * len(own), 1) for own in telling)

    @cached_property
    def _common(self) -> set[str]:
        """The words that most canaries have used."""
        used = (
            {word for answer in said for word in answer.words} for said in self._golden.values()
        )
        most = max(len(self._golden) / 2, 1)
        return {word for word, count in Counter(chain(*used)).items() if count > most}

    @cached_property
    def _golden(self) -> _Answers:
        baseline = self._reference.baseline
        owners = zip(baseline.canaries, baseline.owners([TEXT])[:, 0].tolist(), strict=True)
        cycles = {name: baseline.grants[owner].cycles[-WARM_UP_CYCLES:] for name, owner in owners}
        said = {name: [a for c in own for a in self._read(c)[name]] for name, own in cycles.items()}
        return {name: answers for name, answers in said.items() if answers}

    def _read_cycle(self, name: str) -> _Answers:
        found: _Answers = defaultdict(list)
        for canary, said in self._answers(self._history.cycle(name)):
            found[canary].append(said)
        return found

    def _answers(self, cycle: Cycle) -> Iterator[tuple[str, _Said]]:
        baseline, frame = self._reference.baseline, self._history.frame(cycle)
        table = baseline.table(cycle.id, frame)
        records = compress(self._history.records(cycle), baseline.locate(frame) >= 0)
        passed, far = (baseline.layout.values_of(table, s) == 1 for s in ("passed", "off_topic"))
        for record, right, off_topic in zip(records, passed.tolist(), far.tolist(), strict=True):
            if "errors" in record:
                continue
            text = without_dates(answer_text(record)).casefold()
            asked = str(question(record.get("input")) or "")
            verdict = _VERDICT.search(text[:_OPENING])
            yield (
                record["canary_id"],
                _Said(
                    figures=set(_FIGURE.findall(text)),
                    verdict=verdict[1] if verdict else "",
                    negates=bool(_NEGATION.search(text[:_OPENING])),
                    words=set(words_of(text)).difference(words_of(asked)),
                    right=right and _tests_content(record, asked),
                    off_topic=off_topic,
                ),
            )


def _tests_content(record: Record, asked: str) -> bool:
    """Whether a mere echo of the question would have failed. A log's own verdict is trusted."""
    expect = record.get("expect")
    if not expect or any(key in expect for key in JUDGED_KEYS):
        return True
    echo = Call({**record, "judgements": {}}, {}, Answer(asked, find_json(asked)), (), False)
    return not all(meets(echo, key, expect[key]) for key in _OF_CONTENT if key in expect)


def _instead(new: str, old: str) -> str:
    return f"answers now say '{harmless(new)}' where they always said '{harmless(old)}'"
