"""The rate models, by their name in the config."""

from collections.abc import Callable

from dedrift.analysis.anytime.changepoint import Changepoint
from dedrift.analysis.anytime.frozen_cp import FrozenCP
from dedrift.analysis.anytime.model import Model, Terms
from dedrift.analysis.anytime.twosample import TwoSample

MODELS: dict[str, Callable[[Terms], Model]] = {
    "changepoint": Changepoint,
    "twosample": TwoSample,
    "frozen_cp": FrozenCP,
}


def build_model(terms: Terms) -> Model:
    return MODELS[terms.settings.rate_model](terms)
