"""What an acknowledgement covers, and what is news beyond it."""

import math
from collections import defaultdict
from collections.abc import Sequence

from dedrift.baseline.finding import Finding
from dedrift.baseline.levels import change_of
from dedrift.baseline.reference import History
from dedrift.incidents.incident import Incident, Mark
from dedrift.incidents.marks import footprint
from dedrift.signatures.registry import is_logarithmic, unit_of

# For rates and distances, by scope. Other signatures must double.
_MUCH_WORSE = {"suite": 0.2, "family": 0.4, "canary": 0.4}


def has_news(incident: Incident, marks: Sequence[Mark], history: History) -> bool:
    """Whether a mark is much worse than what was acknowledged, or began elsewhere since."""
    if incident.acknowledged_at is None:
        return False
    known_until = history.cycle(incident.acknowledged_at).position
    covered = footprint(incident.acknowledged)
    sizes: defaultdict[str, list[float]] = defaultdict(list)
    for mark in incident.acknowledged:
        sizes[mark.finding.signature].append(abs(change_of(mark.finding)))
    largest = {signature: max(each) for signature, each in sizes.items()}

    def is_news(mark: Mark) -> bool:
        finding = mark.finding
        worse = _much_worse(finding, largest.get(finding.signature, 0.0))
        if history.cycle(finding.onset).position > known_until:
            return worse or not footprint([mark]) <= covered
        return worse and finding.signature in largest

    return any(is_news(mark) for mark in marks if not mark.echo)


def _much_worse(finding: Finding, known: float) -> bool:
    size = abs(change_of(finding))
    if unit_of(finding.signature) in ("rate", "distance"):
        return size > known + _MUCH_WORSE[finding.scope]
    return size > (known + math.log(2) if is_logarithmic(finding.signature) else 2 * known)
