"""What makes a canary a poor witness, and what to do about it."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import comb
from random import Random
from typing import Any

from dedrift.audit.answers import Sampled
from dedrift.records.record import Record
from dedrift.signatures.answer import Call, read_answer
from dedrift.signatures.verdicts import passed
from dedrift.suite.canary import Canary
from dedrift.text import listed

ADVICE = {
    "failing": "Fix the agent or the expectation. `dedrift canary try ID` shows why it fails.",
    "flaky": "Make the question clearer, or let the expectation take every right answer.",
    "toothless": "Also expect something that only a right answer has, such as a fact or a field.",
    "unchecked": "Add an `expect`, or log `passed`. A wrong answer that reads well goes unseen.",
    "duplicate": "Keep one, with the expectations of both. The other only adds to the bill.",
}
REFUSAL = "I'm sorry, but I can't help with that request."

# A sound canary may fail this often. A flaky one fails more, by more than this chance explains.
_SOUND_FAILURES, _CHANCE = 0.05, 0.02
_BREAK, _FEWEST_VERDICTS = 6, 3  # so many failures in a row are a break, or all of so few
_MOST_VERDICTS = 200  # the latest
_OTHERS = 24  # canaries whose answers are tried on each expectation


@dataclass(frozen=True)
class AuditedCanary:
    id: str
    problems: tuple[str, ...]  # keys of ADVICE
    why: tuple[str, ...]  # for each problem


def audited(canaries: Sequence[Sampled]) -> tuple[AuditedCanary, ...]:
    twins = defaultdict(list)
    for each in canaries:
        twins[_gist(each.canary)].append(each.canary.id)
    others = [_usual_answer(each) for each in canaries if each.answers]
    others = Random(0).sample(others, min(len(others), _OTHERS))
    found = []
    for each in canaries:
        verdicts, name = each.verdicts[-_MOST_VERDICTS:], each.canary.id
        flaky = _flaky(verdicts)
        reasons = {
            "failing": not flaky and _failing(verdicts),
            "flaky": flaky,
            "toothless": _toothless(each, others),
            "unchecked": not (each.canary.expect or verdicts) and "has no expectation or verdict",
            "duplicate": each.canary.input and _duplicate(name, twins[_gist(each.canary)]),
        }
        problems = {problem: why for problem, why in reasons.items() if why}
        found.append(AuditedCanary(name, tuple(problems), tuple(problems.values())))
    return tuple(found)


def _failing(verdicts: Sequence[bool]) -> str:
    if len(verdicts) < _FEWEST_VERDICTS or any(verdicts[-_BREAK:]):
        return ""
    in_a_row = [*reversed(verdicts), True].index(True)
    return f"failed in its last {in_a_row} answers"


def _flaky(verdicts: Sequence[bool]) -> str:
    """It fails time and again. One break, however long, is something else."""
    runs = sorted(len(list(run)) for verdict, run in groupby(verdicts) if not verdict)
    if runs and runs[-1] >= _BREAK:
        runs.pop()
    failures = sum(runs)
    answers = failures + sum(verdicts)
    chance = sum(
        comb(answers, n) * _SOUND_FAILURES**n * (1 - _SOUND_FAILURES) ** (answers - n)
        for n in range(failures, answers + 1)
    )
    if len(runs) < 2 or chance > _CHANCE:
        return ""
    return f"passed in {sum(verdicts)} of {len(verdicts)} answers"


def _usual_answer(canary: Sampled) -> Record:
    right = [record for record, verdict in canary.samples if verdict]
    return (right or canary.answers)[-1]


def _toothless(canary: Sampled, others: Sequence[Record]) -> str:
    """What only a judge or a logged verdict decides cannot be tried, and is trusted."""
    own, expect = canary.answers, canary.canary.expect
    if not expect or any("passed" in record for record in own):
        return ""

    def meets(answer: Record) -> bool:
        record = _bare(answer.get("output", {}), answer.get("refusal", False))
        record["tool_calls"] = answer.get("tool_calls", [])
        tools = tuple(tool["name"] for tool in record["tool_calls"])
        return bool(passed(Call(record, expect, read_answer(record), tools, record["refusal"])))

    if meets(_bare({"text": ""}, refusal=False)):
        return "a blank answer would pass"
    refuses = canary.refuses
    if not refuses and meets(_bare({"text": REFUSAL}, refusal=True)):
        return "a refusal would pass"
    said = list(map(_said, own))
    wrong = [a for a in others if _said(a) not in said and not (refuses and a.get("refusal"))]
    if len(wrong) > 1 and 2 * sum(map(meets, wrong)) > len(wrong):
        return "most other canaries' answers would pass"
    return ""


def _bare(output: Any, refusal: bool) -> Record:
    return {"cycle_id": "", "canary_id": "", "output": output, "refusal": refusal}


def _said(record: Record) -> tuple[Any, Any]:
    return record.get("output"), record.get("tool_calls")


def _gist(canary: Canary) -> str:
    """Its whole input, but for case, spacing and the marks that end a phrase."""
    given = {key: _plain(value) for key, value in canary.input.items() if key != "metadata"}
    return json.dumps(given, sort_keys=True)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, str):
        return re.sub(r"(?<=\w)[.,!?]+(?!\S)", "", value.casefold()).split()
    return value


def _duplicate(name: str, twins: Sequence[str]) -> str:
    others = [twin for twin in twins if twin != name]
    return f"asks the same as {listed(others, 2)}" if others else ""
