"""Draws docs/delay.svg: the delay for a 20-point shift against the quiet cycles before it.

python tests/benchmarks/anytime_delay.py
"""

from pathlib import Path
from statistics import median_high

import matplotlib as mpl
from matplotlib.figure import Figure

from dedrift.config import AnytimeSettings
from dedrift.study.results import Plan, Scenario
from dedrift.study.scenario import study_scenario

MODELS = {"changepoint": "o-", "twosample": "s--", "frozen_cp": "^:"}
QUIETS = [1, 10, 30, 100, 300, 1000]
RUNS, HORIZON, NEVER, SEED = 30, 400, 900, 2027


def delay(model, quiet):
    """The median over all runs, the missed ones included."""
    plan = Plan(RUNS, quiet, HORIZON, SEED)
    caught = study_scenario(
        Scenario(shift=20), AnytimeSettings(rate_model=model), plan
    ).alerts.delays
    return median_high([*caught, *[NEVER] * (RUNS - len(caught))])


if __name__ == "__main__":
    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "dedrift"})
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for model, style in MODELS.items():
        delays = [delay(model, quiet) for quiet in QUIETS]
        print(model, delays, flush=True)
        axes.loglog(QUIETS, delays, style, label=model)
    axes.set_xticks(QUIETS, [f"{quiet:,}" for quiet in QUIETS])
    axes.set_yticks([1, 3, 10, 30, 100, 400, NEVER], [1, 3, 10, 30, 100, 400, "missed"])
    axes.set(xlabel="Quiet cycles before a 20-point shift", ylabel="Median delay in cycles")
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(Path(__file__).parents[2] / "docs/delay.svg", metadata={"Date": None})
