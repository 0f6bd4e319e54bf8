from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dedrift.cli import common
from dedrift.times import parse_duration

if TYPE_CHECKING:
    from dedrift.bursts import Episode
    from dedrift.bursts.scan import Scan


def _seconds(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return parse_duration(f"{text}s" if text[-1:].isdigit() else text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _picture(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    """Refused now, since a live pipe cannot be read twice."""
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter("the name must end in .png, .svg or .pdf")
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no directory {str(path.parent)!r}")
    return path


@click.command()
@click.argument("file")
@click.option("--time", metavar="COLUMN", help="The time stamp (default: found by its name).")
@click.option("--count", metavar="COLUMN", help="Each row holds the count of an interval, here.")
@click.option(
    "--events", is_flag=True, help="Each row is one event, even if it looks like a count."
)
@common.where_option
@common.date_format_option
@click.option(
    "--scale",
    type=click.Choice(["guarded", "learning", "held", "limited", "sign"]),
    default="guarded",
    show_default=True,
    help="The detector. All but the first are the published ones, which are too loud to page on.",
)
@click.option(
    "--interval",
    callback=_seconds,
    metavar="TIME",
    help="Between readings, such as 5s or 2m (default: from the stream's cadence).",
)
@click.option(
    "--half-life",
    callback=_seconds,
    metavar="TIME",
    help="Of the fast rate (default: 1.5 intervals).",
)
@click.option("--ratio", type=float, help="The slow half-life over the fast one (default: 256).")
@click.option("--threshold", type=float, help="In learned deviations (default: 6).")
@click.option(
    "--plot",
    type=common.OUTPUT_FILE,
    callback=_picture,
    help="Draw the rate, background, threshold and episodes to a PNG, SVG or PDF file.",
)
@common.json_option
def bursts(
    file: str,
    time: str | None,
    count: str | None,
    events: bool,
    where: dict[str, str],
    date_format: str | None,
    plot: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Find bursts and shifts in a stream of events.

    FILE is CSV or JSONL in time order, or `-` for a live pipe. Exits 2 when there is an episode,
    and 3 when the stream is too short to judge.
    """
    from dedrift.bursts import output
    from dedrift.bursts.events import Events
    from dedrift.bursts.plot import Trace
    from dedrift.bursts.scan import Scan

    if count and events:
        raise click.UsageError("Give --count or --events, not both.")
    stream = Events(
        file, time=time, count=count, guess_count=not events, where=where, date_format=date_format
    )
    scan = Scan(stream, options)
    detector, trace = scan.detector, Trace(scan.detector)
    if stream.count_column and not count:
        common.note(f"Reading {stream.count_column!r} as the count of each row.")
    if plot:
        detector.on_reading = trace.add
    found = 0
    for found, episode in enumerate(_whole_episodes(scan, file, as_json), 1):
        if plot:
            trace.episodes.append(episode)
        if as_json:
            click.echo(output.json_item(episode, first=found == 1), nl=False)
        else:
            common.say(output.sentence(episode, detector))
    if as_json:
        click.echo(output.json_end(found, scan.rows, detector))
    common.note(*stream.notes)
    if not detector.readings:
        common.note(output.too_short(scan.rows, detector))
    elif not as_json:
        common.say(output.summary(found, scan.rows, detector))
    if plot:
        trace.save(plot, stream.name)
    return common.EXIT_CODES["drift" if found else "ok" if detector.readings else "inconclusive"]


def _whole_episodes(scan: "Scan", file: str, as_json: bool) -> Iterator["Episode"]:
    """Each episode once it is over, or the stream is. On a pipe, its start is told at once."""
    from dedrift.bursts.output import opening

    live = file == "-" or not Path(file).is_file()
    tell = common.note if as_json else common.say
    for episode in scan:
        if not episode.ongoing:
            yield episode
        elif live:
            tell(opening(episode, scan.detector))
    if scan.detector.episode:
        yield scan.detector.episode
