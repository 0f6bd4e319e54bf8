"""What `canary try` shows."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby

from dedrift.render.documents import SCHEMA, Document
from dedrift.signatures.shortfall import spelled
from dedrift.signatures.trial import Trial
from dedrift.text import counted, shortened

_LONGEST_ANSWER = 4000
_LONGEST_REMARK = 300
_VERDICTS = {True: "pass", False: "FAIL", None: "none"}


def document(trial: Trial) -> Document:
    return {"schema": SCHEMA, **asdict(trial)}


def lines(trials: Sequence[Trial]) -> Iterator[str]:
    for trial in trials:
        yield from _told(trial)
        yield ""
    outcomes = list(map(_outcome, trials))
    tally = (f"{outcomes.count(outcome):,} {outcome}" for outcome in sorted(set(outcomes)))
    yield f"{counted(len(trials), 'canary')}: {', '.join(tally)}. Nothing was stored."


def _outcome(trial: Trial) -> str:
    if trial.passed is False:
        return "failed"
    if trial.error:
        return "without a verdict" if trial.checks else "not answered"
    return "passed" if trial.passed else "unchecked"


def _told(trial: Trial) -> Iterator[str]:
    """The answer is set off by a bar, so that none of its lines can pass for one of ours."""
    yield f"{trial.canary}: {_outcome(trial)}"
    yield from (f"  tool  {shortened(call, _LONGEST_REMARK)}" for call in trial.tool_calls)
    yield from (f"  | {line}" for line in shortened(trial.answer, _LONGEST_ANSWER).splitlines())
    is_strict = any(check.key == "strict" for check in trial.checks)  # which covers `json`
    shown = (check for check in trial.checks if not (is_strict and check.key == "json"))
    for why, checks in groupby(shown, lambda check: check.why):
        for check in checks:
            wanted = shortened(spelled(check.wanted), _LONGEST_REMARK)
            yield f"  {_VERDICTS[check.passed]}  {check.key}: {wanted}"
        if why:
            yield f"        {shortened(why, _LONGEST_REMARK)}"
    yield from (f"  flaw  {flaw}" for flaw in trial.flaws)
    if trial.error and not trial.checks:
        yield f"  error {trial.error}"
