"""What is to be run, and what becomes of a run that differs from the config."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from dedrift.agents.agent import AgentFunction
from dedrift.errors import DedriftError
from dedrift.notify.page_book import OPEN_PAGES
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import BASELINE
from dedrift.store.meta import MetaKey

_AS_CONFIGURED = MetaKey[list[bool]]("which runs were as configured", list[bool], [])
_RUNS_REMEMBERED = 9
_TRIAL = "trial"
_KEPT_OUT = (
    "A page is open, and only the configured agent can close it. So this run stays out of the"
    f" history, as the candidate {_TRIAL!r}. To switch for good, edit the config."
)
_JOINS = (
    "This run differs from the config. It joins the history, and may page. To only try something,"
    " add --candidate NAME."
)


@dataclass(frozen=True)
class RunRequest:
    """What is left out defaults to the config's."""

    suite: Path | None = None
    agent: str | AgentFunction | None = None  # MODULE:FUNCTION, or the function itself
    model: str | None = None
    cycles: int = 1
    candidate: str | None = None
    repetitions: int | None = None

    def check(self) -> None:
        name = self.candidate
        if self.cycles < 1:
            raise DedriftError("Run at least one cycle.")
        if name is None:
            return
        if self.cycles > 1:
            raise DedriftError(
                "A candidate is one cycle. Leave out --cycles, or run several names."
            )
        if name in ("", BASELINE) or "," in name or name != name.strip() or not name.isprintable():
            raise DedriftError(
                f"`dedrift compare` could not name the candidate {name!r}. Choose a plain name"
                f" without commas, other than {BASELINE!r}."
            )

    def is_as_configured(self, workspace: Workspace) -> bool:
        settings, suite = workspace.config.agent, workspace.suite_path
        return (
            self.agent in (None, settings.callable)
            and self.model in (None, settings.model)
            and (self.suite or suite).resolve() == suite.resolve()
        )

    def remember(self, workspace: Workspace) -> None:
        """Once it has run, so that a trial can be told from what is usually run."""
        lately = [*workspace.store.load(_AS_CONFIGURED), self.is_as_configured(workspace)]
        workspace.store.keep(_AS_CONFIGURED, lately[-_RUNS_REMEMBERED:])

    def placed(self, workspace: Workspace, tell: Callable[[str], None]) -> "RunRequest":
        """A trial of something else must not pass for the recovery of what is usually run."""
        store = workspace.store
        lately = store.load(_AS_CONFIGURED)
        watched = 2 * sum(lately) > len(lately) and store.baselines.current()
        if self.candidate or not watched or self.is_as_configured(workspace):
            return self
        kept_out = bool(store.load(OPEN_PAGES))
        tell(_KEPT_OUT if kept_out else _JOINS)
        return replace(self, candidate=_TRIAL if kept_out else None)
