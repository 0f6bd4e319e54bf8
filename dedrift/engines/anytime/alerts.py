"""What stands after a page, until its canaries are seen to be well again.

An alert keeps its canaries' quiet levels, so no change becomes normal however long it lasts.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from dedrift.engines.anytime import tuning
from dedrift.engines.anytime.lanes import FALL, Lane
from dedrift.engines.anytime.model import Shift, State
from dedrift.engines.anytime.rules import Rules
from dedrift.engines.anytime.windows import SUM, TRIALS, Windows
from dedrift.stats.arrays import Floats, Ints

_MOST_LIKELY = 0.97  # that an answer of a broken canary shows it


@dataclass
class Alert:
    """Falls are turned, as in a window. Arrays have a place for each of its canaries."""

    lane: Lane
    side: int
    group: int
    canaries: Ints
    weights: Floats  # for its evidence, and for its figures
    quiet: Floats  # the mean sum and the mean value before it, and a rate less its luck
    onsets: list[int]  # the likeliest, the earliest and the latest
    log_wealth: float
    steady: bool
    baseline: float
    gate: float  # the least move that would still count
    faded: float  # and the least that it is taken to have faded to
    noise: float  # the variance of one answer, and that of a cycle's wobble
    wobble: float
    cycles_to_confirm: int  # its recovery: more for a fault that comes and goes
    length: int
    moves: list[float]  # lately, by each of the two weights
    faint: bool = False  # it is only a notice, and stands in the way of no test
    recovery: float = 0.0  # Page's CUSUM of the evidence for a recovery
    well: list[list[float]] = field(default_factory=list)  # the moves that this rests on
    again: bool = False  # it came soon after another on its topic

    def follow(self, sums: Floats) -> bool:
        """Weigh a cycle's sums for its canaries. Returns whether it is over."""
        trials = sums[TRIALS]
        if not trials.any():
            return False  # missing data is no recovery
        excess = sums[[SUM, -1]] - trials * self.quiet[:2]
        moves = (self.weights * excess).sum(axis=1) / (self.weights @ trials)
        self.length += 1
        self.well.append(moves.tolist())
        needed = tuning.RECOVERED + math.log(self.length)
        gain = self._for_recovery(trials, sums[SUM], moves[0])
        self.recovery = min(self.recovery + gain, needed)
        if self.recovery <= 0 or gain < -tuning.RELAPSE:
            if gain < -tuning.RELAPSE:
                self.relapse(len(self.well))
            for each in self.well:  # it was no recovery, so they tell of the change after all
                self.moves = (each + tuning.FADE * np.subtract(self.moves, each)).tolist()
            self.recovery, self.well = 0.0, []
        return self.recovery >= needed and len(self.well) >= self.cycles_to_confirm

    def relapse(self, cycles: int) -> None:
        """The change is back, so many cycles after it was last seen. It may well do so again."""
        if cycles > tuning.WELL_CYCLES - 1:
            self.cycles_to_confirm = max(
                self.cycles_to_confirm, min(3 * cycles, tuning.MOST_WELL_CYCLES)
            )

    def follows(self, last_bad: int, again: bool) -> None:
        """An alert on its topic has lately ended, which may itself have come `again`."""
        self.again, gap = True, self.onsets[0] - last_bad
        if again or gap <= tuning.RELAPSE_CYCLES:
            self.relapse(gap)

    def ends_with(self, wider: "Alert") -> bool:
        """A faint part of a change could take far longer than the whole to show that it is over."""
        alike = (self.lane, self.side) == (wider.lane, wider.side)
        return (
            alike
            and len(self.well) >= wider.cycles_to_confirm
            and np.isin(self.canaries, wider.canaries).all().item()
        )

    def _for_recovery(self, trials: Floats, sums: Floats, move: float) -> float:
        """The log likelihood ratio of the quiet level against what may be left of the change."""
        weight, is_rate = self.weights[0], self.lane.entry.unit == "rate"
        mass, change = weight @ trials, max(self.moves[0], self.gate, self.faded)
        variance = self.noise * (weight**2 @ trials) / mass**2 + self.wobble
        deviation = math.sqrt(variance + is_rate / trials.sum() ** 2)
        plain = (
            tuning.REMAINDER * deviation,
            tuning.LEAST_LEFT * change,
            tuning.GATES_LEFT * self.gate,
        )
        left = min(change, max(plain))
        if not is_rate:
            return float(left * (left / 2 - move) / max(deviation, left / tuning.REMAINDER) ** 2)
        quiet = self.quiet[2].clip(self.gate / 8 + 1e-4, 1 - 1e-4)
        room = weight @ (trials * (1 - quiet)) / mass
        share = min((left if move > 0 else change) / room, _MOST_LIKELY)
        changed = quiet + share * (1 - quiet)
        return float(sums @ np.log(quiet / changed) - (trials - sums).sum() * np.log1p(-share))

    def state(self) -> State:
        return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in vars(self).items()}

    @classmethod
    def restored(cls, state: State, canaries: Ints) -> "Alert":
        """`canaries` has the new place of each saved one, or -1 if it has left."""
        places = canaries[state["canaries"]]
        arrays = {name: np.array(state[name])[:, places >= 0] for name in ("weights", "quiet")}
        fields: State = state | arrays | {"canaries": places[places >= 0]}
        return cls(**fields)

    def shift(self) -> Shift:
        values = np.array([self.baseline, self.baseline + max(self.moves[1], 1e-9)])
        is_rate = self.lane.entry.unit == "rate"
        values = is_rate - values if self.side == FALL else values
        old, new = (values.clip(0, 1) if is_rate else values).round(9).tolist()
        onset, first, last = self.onsets
        rest = onset, (first, last), self.log_wealth, self.steady, self.lane.trait, self.faint
        return Shift(self.lane.signature, self.group, old + 0.0, new + 0.0, *rest)


def alerts_of(windows: Windows, rules: Rules, *, faint: bool = False) -> Iterator[Alert]:
    figures, wobble = rules.figures(windows), windows.after_wobble(rules.wobbles)[1]
    change = figures.new - figures.old
    gate = change * (1 if windows.is_rate else windows.spacing) / np.maximum(figures.gates, 1e-9)
    noise = windows.quiet_noise
    # What is left of a change must also be more than the quiet cycles leave in doubt.
    doubt = windows.total(windows.weight**2 * windows.sides[0][TRIALS])
    doubt /= (windows.mass * ~windows.late).sum(axis=0) ** 2
    doubt = tuning.DOUBT * (np.sqrt(noise * doubt) + windows.is_rate * doubt)
    least = np.minimum(np.maximum(gate / windows.value_scale, doubt), windows.move)
    spacing = windows.cycles / np.maximum(windows.bad_cycles, 1)
    cycles_to_confirm = np.clip(
        np.rint(4 * spacing - 2), tuning.WELL_CYCLES, tuning.MOST_WELL_CYCLES
    )
    onsets, exact = windows.onsets(), windows.exact()
    for n in range(len(windows)):
        own = (windows.members[0] == n) & windows.present
        quiet = windows.quiet[[SUM, -1]][:, own]
        yield Alert(
            lane=windows.view.lanes.all[windows.lane[n]],
            side=int(windows.side[n]),
            group=int(windows.group[n]),
            canaries=windows.members[1][own],
            weights=np.stack([windows.weight[own], figures.weight[own]]),
            quiet=np.vstack([quiet, _shrunk(quiet[0], windows.sides[0][TRIALS][own])]),
            onsets=onsets[:, n].tolist(),
            log_wealth=float(exact[n]),
            steady=bool(figures.steady[n]),
            baseline=float(figures.old[n]),
            gate=float(least[n]),
            faded=tuning.LEAST_FADED * float(windows.move[n]),
            noise=float(noise[n]),
            wobble=float(wobble[n] ** 2 * (noise[n] if windows.is_rate else 1)),
            cycles_to_confirm=int(cycles_to_confirm[n]),
            faint=faint,
            length=int(windows.cycles[n]),
            moves=[float(windows.move[n]), float(change[n])],
        )


def _shrunk(rates: Floats, trials: Floats) -> Floats:
    """Towards their mean, as far as their differences may be luck (empirical Bayes)."""
    mean = rates.mean()
    noise = abs(mean * (1 - mean)) / np.maximum(trials, 1) + 1e-12
    between = max(rates.var() - noise.mean(), 0)
    shrunk: Floats = mean + (rates - mean) * between / (between + noise)
    return shrunk
