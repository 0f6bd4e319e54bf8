"""Whether the golden cycles agree with one another."""

from dedrift.baseline.finding import Finding
from dedrift.baseline.table import Golden
from dedrift.config import Config
from dedrift.engines.fixed.decision import battery
from dedrift.engines.fixed.facts import changed_facts

_MOST_CYCLES = 10


def odd_cycle(golden: Golden, config: Config) -> Finding | None:
    """The surest difference of one cycle from the rest, with that cycle as its onset.

    A few cycles cannot show how they wobble, so none is allowed for.
    """
    tables = golden.tables
    if len(tables) < 2:
        return None
    tested = (
        tables
        if len(tables) <= _MOST_CYCLES
        else (*tables[: _MOST_CYCLES // 2], *tables[-_MOST_CYCLES // 2 :])
    )
    settings = {"cycle_effect": "off", "fdr_q": config.detection.fdr_q / len(tested)}
    config = config.model_copy(update={"detection": config.detection.model_copy(update=settings)})
    found: list[Finding] = []
    for table in tested:
        rest = Golden(golden.layout, tuple(other for other in tables if other is not table))
        found += battery(rest, [], [table], config, shapes=False).findings
        found += changed_facts(rest, [table], config)
    return min(found, key=lambda finding: finding.p_value or 0, default=None)
