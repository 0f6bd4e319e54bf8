"""`dedrift study` on a project's own suite."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dedrift.engines.anytime.counts import anytime_settings
from dedrift.progress import Progress
from dedrift.project.workspace import open_workspace
from dedrift.study.own_suite import study_suite
from dedrift.study.results import Plan, SuiteStudy


def study_project(
    directory: Path,
    plan: Plan,
    overrides: Mapping[str, object],
    repetitions: Sequence[int],
    progress: Progress,
) -> SuiteStudy:
    """Changes nothing. By default, tries the baseline's repetitions, and twice as many."""
    with open_workspace(directory) as workspace, workspace.store.reading():
        reference = workspace.latest_reference()
        golden, config = reference.baseline.golden, workspace.config
    settings = anytime_settings(**{**config.anytime.model_dump(), **overrides})
    config = config.model_copy(update={"anytime": settings})
    first = golden.tables[0].canary
    usual = max(1, round(len(first) / len(set(first.tolist()))))
    tried = sorted(set(repetitions or (usual, 2 * usual)))
    return SuiteStudy(
        settings, plan, usual, tuple(study_suite(golden, config, plan, tried, progress))
    )
