"""`rate_model = "twosample"`: the published default."""

from dedrift.analysis.anytime.model import Terms
from dedrift.analysis.anytime.published import PublishedModel
from dedrift.stats import twosample
from dedrift.stats.arrays import Floats
from dedrift.stats.twosample import Counts


class TwoSample(PublishedModel):
    def __init__(self, terms: Terms) -> None:
        super().__init__(terms, terms.share * terms.settings.alpha)

    def log_e_value(self, cycle: Counts, earlier: Counts, golden: Counts) -> Floats:
        return twosample.log_e_value(cycle, earlier, golden)
