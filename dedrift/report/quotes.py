"""A canary's question, and its answers before and after a change, as a reader is shown them."""

import json
import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import accumulate, chain, pairwise, takewhile
from typing import Any

from dedrift.baseline.finding import Finding
from dedrift.baseline.sentences import sentence
from dedrift.records.record import Record
from dedrift.render import wording
from dedrift.report.examples import Affected, Side
from dedrift.signatures.answer import answer_text
from dedrift.signatures.registry import theme_of, unit_of
from dedrift.signatures.signature import TOOLS
from dedrift.signatures.traits.trait import ITEMS, Trait
from dedrift.text import counted, shortened

_QUESTION_CHARS = 200
_PIECE = re.compile(r"\w+|\s+|.", re.DOTALL)
_ALIKE, _MOST_MARKS = 0.5, 8  # answers that differ more than this would be marked all over


@dataclass(frozen=True)
class Quote:
    title: str
    text: str
    marked: tuple[tuple[int, int], ...] = ()  # the spans in which it differs from the other side

    @property
    def pieces(self) -> list[tuple[str, bool]]:
        """The text, cut into what is marked and what is not."""
        edges = [0, *chain(*self.marked), len(self.text)]
        cuts = enumerate(pairwise(edges))
        return [(self.text[a:b], n % 2 == 1) for n, (a, b) in cuts if a < b]


@dataclass(frozen=True)
class Example:
    canary: str
    change: str
    question: str
    before: Quote | None
    after: Quote
    remarks: list[Quote]  # what was expected, and what a judge said


def example(affected: Affected, most: int) -> Example:
    finding, before, after = affected.finding, affected.before, affected.after
    signature, label = finding.signature, wording.label(finding.signature)
    now = wording.value(signature, after.level)
    change = f"{label} is {now}"
    old = ""
    if before:
        change = f"{label} went from {wording.value(signature, before.level)} to {now}"
        old = _answer(signature, before.shown, most)
    if before and finding.trait:
        change = sentence(replace(finding, baseline=before.level, current=after.level))
    sign = _sign(finding)
    old, new = _excerpts(old, _answer(signature, after.shown, most), sign, most)
    marks = _differences(old, new, sign) if before else ((), ())
    return Example(
        wording.name(affected.canary),
        change,
        question(after.shown),
        Quote(_title("before", signature, before), old, marks[0]) if before else None,
        Quote(_title("after" if before else "answer", signature, after), new, marks[1]),
        _remarks(after.shown, most) if signature == "passed" else [],
    )


def _sign(finding: Finding) -> str:
    """What to look for in the answers: the phrase, the field's key or the mark."""
    if not finding.trait:
        return finding.detail.partition('"')[2].removesuffix('"') or finding.detail
    trait = Trait.of(finding.trait)
    if trait.subject:
        return '"' + trait.subject.rpartition(".")[2].removesuffix(ITEMS) + '"'
    return finding.quote or trait.tool or trait.value


_Spans = tuple[tuple[int, int], ...]


def _differences(before: str, after: str, sign: str) -> tuple[_Spans, _Spans]:
    """Where two answers differ, or where the sign is, if they have little else in common."""
    pieces = [_PIECE.findall(text) for text in (before, after)]
    matcher = SequenceMatcher(None, pieces[0], pieces[1], autojunk=False)
    changes = [change for change in matcher.get_opcodes() if change[0] != "equal"]
    if matcher.ratio() < _ALIKE or len(changes) > _MOST_MARKS:
        # A key is marked with its value.
        pattern = re.escape(sign) + (r"(?:\s*:\s*[^,}\n]{0,60})?" if sign[:1] == '"' else "")
        found = (re.search(pattern, text) if sign.strip() else None for text in (before, after))
        spans = [(match.span(),) if match else () for match in found]
        return spans[0], spans[1]
    ends = [list(accumulate(map(len, own), initial=0)) for own in pieces]
    old = tuple((ends[0][a], ends[0][b]) for _, a, b, _, _ in changes if a < b)
    return old, tuple((ends[1][a], ends[1][b]) for _, _, _, a, b in changes if a < b)


def _title(when: str, signature: str, side: Side) -> str:
    """Only what most answers are like is called typical."""
    count = f" ({side.alike:,} of {counted(side.calls, 'call')})"
    if side.calls == 1:
        return when.capitalize()
    if side.alike * 2 <= side.calls:
        return when.capitalize() + count
    return f"Typical {when}" + (count if unit_of(signature) == "rate" else "")


def _remarks(record: Record, most: int) -> list[Quote]:
    expected = "; ".join(f"{key}: {_spelled(v)}" for key, v in record.get("expect", {}).items())
    remarks = [("Expected", expected)]
    for kind, said in record.get("judgements", {}).items():
        verdict = {True: "passed it", False: "failed it", None: "gave no verdict"}[
            said.get("passed")
        ]
        who = "The judge" if kind == "rubric" else "Your own check"
        remarks.append((f"{who} {verdict}", said.get("error") or said.get("reason", "")))
    return [Quote(title, shortened(text, most)) for title, text in remarks if text]


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def question(record: Record, most: int = _QUESTION_CHARS) -> str:
    """The canary's text, its turns, its last message, or else whatever it was given."""
    given = record.get("input", "")
    if isinstance(given, dict):
        given = given.get("text") or given.get("turns") or given.get("messages") or given or ""
    if isinstance(given, list) and given and isinstance(given[-1], dict):
        given = given[-1].get("content") or given[-1].get("text") or given
    if isinstance(given, list):
        parts = (part.get("text", part) if isinstance(part, dict) else part for part in given)
        given = " → ".join(map(_spelled, parts))
    return shortened(" ".join(_spelled(given)[: 20 * most].split()), most)


def _answer(signature: str, record: Record, most: int) -> str:
    if "errors" in record:
        return f"(failed) {record['errors'][0]}"
    text = record.get("output", {}).get("text", "").strip() if signature == "reply" else ""
    text = text or answer_text(record)
    if signature == "reply":
        around = (f"{key}: {record.get(key, 'none')}" for key in ("finish_reason", "sources"))
        text = f"({', '.join(around)}) {text}"
    calls = ", ".join(
        f"{call['name']} {_spelled(call.get('arguments', ''))}".strip()
        for call in record.get("tool_calls", ())
    )
    if calls or theme_of(signature) == TOOLS:
        text = f"(calls {shortened(calls, most * 2 // 3) or 'no tool'}) {text}".strip()
    if theme_of(signature) == "latency_ms" and "latency_ms" in record:
        text = f"(took {wording.value('latency_ms', record['latency_ms'])}) {text}"
    if isinstance(tokens := record.get(signature), int | float) and unit_of(signature) == "length":
        text = f"({counted(round(tokens), 'token')}) {text}"
    return text or "(empty)"


def _excerpts(before: str, after: str, detail: str, most: int) -> tuple[str, str]:
    """A long answer is shown around what is new in it, or else by its beginning and its end."""
    shared = sum(takewhile(bool, map(str.__eq__, before, after)))
    parting = shared if before != after and shared > most // 2 else None
    usual = set(before)  # a finding names a stray script, which the text itself does not spell
    foreign = next((c for c in after if not c.isascii() and c not in usual), "")

    def excerpt(text: str) -> str:
        if len(text) <= most:
            return text
        signs = (text.find(sign) for sign in (detail, foreign * bool(detail)) if sign)
        start = next((at for at in signs if at >= 0), parting)
        if start is None:
            return f"{text[: most * 2 // 3]} … {text[3 - most // 3 :]}"
        return shortened(text if start < most // 2 else "…" + text[start - most // 4 :], most)

    return excerpt(before), excerpt(after)
