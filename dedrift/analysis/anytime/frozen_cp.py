"""`rate_model = "frozen_cp"`: the published ablation."""

import numpy as np

from dedrift.analysis.anytime.model import Terms
from dedrift.analysis.anytime.published import PublishedModel
from dedrift.stats import frozen_cp
from dedrift.stats.arrays import Floats
from dedrift.stats.twosample import Counts


class FrozenCP(PublishedModel):
    def __init__(self, terms: Terms) -> None:
        settings = terms.settings
        super().__init__(terms, terms.share * (settings.alpha - settings.gamma_total))
        self._tilts = settings.tilts
        self._gamma = terms.share * settings.gamma_total / self.processes
        self._known: tuple[Counts, tuple[Floats, Floats]] | None = None

    def log_e_value(self, cycle: Counts, earlier: Counts, golden: Counts) -> Floats:
        # The golden counts change only when canaries go missing or come back.
        if self._known is None or not np.array_equal(self._known[0], golden):
            self._known = golden, frozen_cp.clopper_pearson(golden, self._gamma)
        return frozen_cp.log_e_value(cycle, *self._known[1], self._tilts)
