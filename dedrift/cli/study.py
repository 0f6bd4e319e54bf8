import math
from typing import Any

import click

from dedrift.cli import common
from dedrift.cli.study_bursts import bursts
from dedrift.errors import DedriftError

_MOST = 1_000_000
_GIVEN = click.core.ParameterSource.COMMANDLINE
# The default runs, quiet cycles and cycles watched.
_STABLE, _SHIFTED = (500, 0, 2000), (200, 10, 400)


class _Number(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


class _Studies(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in ("drills", "monitor"):
            raise DedriftError(
                f"`study {cmd_name}` is now a benchmark. In a clone of dedrift, run"
                f" `python -m tests.benchmarks.{cmd_name}`, which takes the same options."
            )
        return super().get_command(ctx, cmd_name)


def _now_an_audit(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    if value is not None:
        raise DedriftError(
            f"`study --{param.name}` is gone. `dedrift suite audit` says what your own suite would"
            " catch, and what more repetitions would buy."
        )


@click.group(cls=_Studies, invoke_without_command=True)
@click.option("--project", hidden=True, expose_value=False, callback=_now_an_audit)
@click.option("--repetitions", hidden=True, expose_value=False, callback=_now_an_audit)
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
    help="Simulated agents (default: 500; 200 with --shift).",
)
@click.option(
    "--quiet",
    type=click.IntRange(0, _MOST),
    help="Cycles before the change (default: 10 with --shift).",
)
@click.option(
    "--cycles",
    type=click.IntRange(1, _MOST),
    help="Cycles watched after those (default: 2,000; 400 with --shift).",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Fixes the runs."
)
@common.json_option
@click.pass_context
def study(ctx: click.Context, /, seed: int, as_json: bool, **options: Any) -> None:
    """Measure anytime mode's false alerts and detection delay by simulation.

    Without --shift, the agents are stable and every alert is false. This is the published scenario:
    for your own suite, use `suite audit`.
    """
    if ctx.invoked_subcommand:
        if any(ctx.get_parameter_source(name) is _GIVEN for name in ctx.params):
            raise click.UsageError(f"Put the options after `{ctx.invoked_subcommand}`.")
        return
    from dedrift.engines.anytime.counts import anytime_settings
    from dedrift.study.results import Plan, Scenario, scenario_document, scenario_lines
    from dedrift.study.scenario import study_scenario

    given = {name: value for name, value in options.items() if value is not None}
    settings: dict[str, Any] = {
        name: given.pop(name) for name in ("rate_model", "wobble", "alpha") if name in given
    }
    defaults = _SHIFTED if given.get("shift") else _STABLE
    runs, quiet, cycles = map(given.pop, ("runs", "quiet", "cycles"), defaults)
    plan = Plan(runs, quiet, cycles, seed)
    with common.progress_bar("Simulating") as progress:
        result = study_scenario(Scenario(**given), anytime_settings(**settings), plan, progress)
    if as_json:
        common.say_json(scenario_document(result))
    else:
        common.say(*scenario_lines(result))


study.add_command(bursts)
