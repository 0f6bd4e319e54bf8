"""The burst study's results as Markdown tables."""

from collections.abc import Iterable, Sequence

from dedrift.render.bursts import spell_rate
from dedrift.simulation.bursts import BURSTS, RATE, RISES, Row, Setting, Share, Study


def lines(study: Study) -> list[str]:
    oracle = ["oracle", "", "", "", *(f"{study.oracle[size]:.1f}" for size in BURSTS)]
    rises = [f"{rise:.0%} {when}" for rise in RISES for when in ("fresh", "settled")]
    return [
        f"{study.streams} Poisson streams at {RATE:g} events a second.",
        *_table(
            "The learned scale, and the variance formula",
            ["R", "sqrt(v)", "Formula"],
            (
                [str(row.setting.ratio), f"{row.deviation:.3f}", f"{row.formula:.3f}"]
                for row in study.rows
                if row.setting.scale == "learning"
            ),
        ),
        *_table(
            "Horizon in seconds, by the size of the burst",
            ["Scale", "R", "z", "L*", *(f"{size:,}" for size in BURSTS)],
            [oracle, *map(_horizons, study.rows)],
        ),
        *_table(
            "Percent of readings alarmed, with standard errors, by the rise per 1,000 s",
            ["Scale", "R", "z", "Still", *rises],
            map(_shares, study.rows),
        ),
        *_table(
            "False episodes at the paging defaults, on still streams",
            ["Rate", "Days", "Episodes"],
            ([spell_rate(p.rate), f"{p.days:g}", str(p.episodes)] for p in study.paging),
        ),
    ]


def _name(setting: Setting) -> list[str]:
    limit = (
        "" if setting.scale != "limited" else f" {setting.limit:g} s" if setting.limit else " L*"
    )
    return [setting.scale + limit, str(setting.ratio), f"{setting.z:g}"]


def _horizons(row: Row) -> list[str]:
    ceiling = "" if row.setting.scale == "guarded" else f"{row.ceiling:.1f}"
    return [*_name(row.setting), ceiling, *(f"{row.horizons[size]:.1f}" for size in BURSTS)]


def _shares(row: Row) -> list[str]:
    shares: list[Share] = [row.still]
    for rise in RISES:
        shares += [row.fresh_rise[rise], row.settled_rise[rise]]
    return [*_name(row.setting), *(f"{100 * s.mean:.1f} ± {100 * s.error:.1f}" for s in shares)]


def _table(title: str, heading: list[str], body: Iterable[Sequence[str]]) -> list[str]:
    rows = [heading, ["---"] * len(heading), *body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["", f"{title}:", "", *(f"| {' | '.join(map(str.ljust, r, widths))} |" for r in rows)]
