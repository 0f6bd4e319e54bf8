import math
from pathlib import Path
from typing import Any

import click

from dedrift.cli import common
from dedrift.cli.study_bursts import bursts
from dedrift.cli.study_drills import drills
from dedrift.cli.study_monitor import monitor

_MOST = 1_000_000
_GIVEN = click.core.ParameterSource.COMMANDLINE
# The default runs, quiet cycles and cycles watched.
_STABLE, _SHIFTED, _OWN = (500, 0, 2000), (200, 10, 400), (20, 30, 24)


class _Number(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


@click.group(invoke_without_command=True)
@click.option(
    "--project",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Study this project's own suite, baseline and config, not the published scenario.",
)
@click.option(
    "--repetitions",
    type=click.IntRange(1, 1000),
    multiple=True,
    help="With --project: repetitions to try (default: as now, and twice that). Repeatable.",
)
@click.option(
    "--model",
    "--rate-model",
    "rate_model",
    metavar="NAME",
    help="changepoint (the default), twosample or frozen_cp.",
)
@click.option(
    "--wobble", metavar="auto|persistent|none", help="Whether changepoint allows for wobble."
)
@click.option("--alpha", type=float, help="The false-alert budget (default: 0.05).")
@click.option("--shift", type=_Number(-100, 100), help="Points added to the refusal rates.")
@click.option("--sigma", type=_Number(0, 10), help="The agents' wobble, in probits (default: 0).")
@click.option(
    "--phi", type=_Number(0, 1, max_open=True), help="Its AR(1) coefficient (default: 0)."
)
@click.option(
    "--only-refusal-wobbles", is_flag=True, default=None, help="Keep the other signatures still."
)
@click.option(
    "--golden-wobbles/--golden-still",
    default=None,
    help="Whether the golden cycles wobble too (default: they do).",
)
@click.option("--rate", type=_Number(0, 1), help="One rate in place of all the published ones.")
@click.option(
    "--runs",
    type=click.IntRange(1, _MOST),
    help="Simulated agents (default: 500; 200 with --shift; 20 with --project).",
)
@click.option(
    "--quiet",
    type=click.IntRange(0, _MOST),
    help="Cycles before the change (default: 10 with --shift; 30 with --project).",
)
@click.option(
    "--cycles",
    type=click.IntRange(1, _MOST),
    help="Cycles watched after those (default: 2,000; 400 with --shift; 24 with --project).",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Fixes the runs."
)
@common.json_option
@click.pass_context
def study(
    ctx: click.Context,
    /,
    directory: Path | None,
    repetitions: tuple[int, ...],
    seed: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure anytime mode's false alerts and detection delay by simulation.

    Without --shift, the agents are stable and every alert is false. With --project, it shows what
    your own suite would catch, how soon, and what more repetitions would buy.
    """
    if ctx.invoked_subcommand:
        if any(ctx.get_parameter_source(name) is _GIVEN for name in ctx.params):
            raise click.UsageError(f"Put the options after `{ctx.invoked_subcommand}`.")
        return
    from dedrift.engines.anytime.counts import anytime_settings
    from dedrift.study import results as render
    from dedrift.study.results import Plan, Scenario
    from dedrift.study.scenario import study_scenario

    given = {name: value for name, value in options.items() if value is not None}
    settings: dict[str, Any] = {
        name: given.pop(name) for name in ("rate_model", "wobble", "alpha") if name in given
    }
    defaults = _OWN if directory else _SHIFTED if given.get("shift") else _STABLE
    runs, quiet, cycles = map(given.pop, ("runs", "quiet", "cycles"), defaults)
    plan = Plan(runs, quiet, cycles, seed)
    if directory and given:
        flag = "--" + next(iter(given)).replace("_", "-")
        raise click.UsageError(f"{flag} varies the published scenario. Drop it, or --project.")
    if repetitions and not directory:
        raise click.UsageError("--repetitions varies your own suite. Add --project DIR.")
    with common.progress_bar("Simulating") as progress:
        if directory:
            from dedrift.study.project import study_project

            own = study_project(directory, plan, settings, repetitions, progress)
            lines, document = render.suite_lines(own), render.suite_document(own)
        else:
            result = study_scenario(Scenario(**given), anytime_settings(**settings), plan, progress)
            lines, document = render.scenario_lines(result), render.scenario_document(result)
    if as_json:
        common.say_json(document)
    else:
        common.say(*lines)


study.add_command(bursts)
study.add_command(drills)
study.add_command(monitor)
