"""Replies that a wrong agent.answer could not read. They are paid for, so they are kept."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from dedrift.agents.agent import Prompt
from dedrift.agents.runner import Outcome, Runner
from dedrift.agents.service import NoAnswerAtPath, Received
from dedrift.agents.setup import Setup
from dedrift.run.plan import PlannedCall, RunPlan
from dedrift.store import Store
from dedrift.store.meta import MetaKey
from dedrift.times import parse_duration


class _Kept(NamedTuple):
    requests: str
    terms: str
    since: float
    replies: dict[str, Any]  # by call: its time, its latency, and what was received


_KEPT = MetaKey[_Kept | None]("replies that agent.answer could not read", _Kept | None, None)


class UnreadReplies:
    """Takes over those of the run before, if only the way to read them has changed since."""

    def __init__(self, store: Store, plan: RunPlan, setup: Setup) -> None:
        self._store, self._plan, self._masker = store, plan, setup.masker
        self._earlier: dict[str, Any] = {}
        self.new: dict[str, Any] = {}
        if kept := store.load(_KEPT):
            self.keep()
            recent = 0 <= time.time() - kept.since <= parse_duration(setup.settings.resume_within)
            if recent and kept.requests == plan.requests and kept.terms != plan.terms:
                self._earlier = kept.replies

    def asker(self, call: PlannedCall, runner: Runner) -> Callable[[Prompt], Outcome]:
        """`runner.ask`, but a reply that was kept for this call answers its first request."""

        def ask(prompt: Prompt) -> Outcome:
            if call.key not in self._earlier:
                return runner.ask(prompt)
            ts, latency, *reply = self._earlier.pop(call.key)
            outcome = Outcome(0, ts, {"latency_ms": latency}, reply=Received(*reply))
            return runner.read(outcome, prompt)

        return ask

    def note(self, call: PlannedCall, outcome: Outcome) -> None:
        """A reply that holds a secret can be neither stored nor graded masked: it is asked anew."""
        if isinstance(outcome.failure, NoAnswerAtPath) and outcome.reply:
            reply = list(outcome.reply)
            if self._masker.data(reply, speech=True) == reply:
                self.new[call.key] = [outcome.ts, outcome.fields["latency_ms"], *reply]

    def keep(self) -> None:
        """The new ones, in place of any that were stored."""
        kept = _Kept(self._plan.requests, self._plan.terms, time.time(), self.new)
        with self._store.writing():
            self._store.keep(_KEPT, kept if self.new else None)
