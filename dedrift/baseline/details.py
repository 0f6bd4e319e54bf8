"""What a finding is about: the token, word, tool or argument."""

import re
from collections import Counter
from dataclasses import replace

from dedrift.baseline.finding import Finding
from dedrift.baseline.golden import Baseline
from dedrift.baseline.levels import scope_of
from dedrift.signatures.frame import Frame
from dedrift.signatures.tools import NEW_TOOL, TOOL
from dedrift.text import shortened

_LONGEST = 48
# A finding leaves the machine in notifications, so what could be part of a key does not go in it.
_KEY_LIKE = re.compile(r"[^\W_]{24,}|(?=[^\W_]*\d)[^\W_]{6,}|(?<=\")[^\W_]{16,}")


def with_detail(finding: Finding, baseline: Baseline, frame: Frame) -> Finding:
    """With what its canaries show most in this cycle. "Any new tool" takes that tool's name."""
    seen = Counter(baseline.details(finding.signature, frame, scope_of(finding, baseline.layout)))
    if not seen:
        return finding
    commonest = seen.most_common(1)[0][0]
    if finding.signature == NEW_TOOL:
        return replace(finding, signature=TOOL + commonest)
    return replace(finding, detail=shortened(_KEY_LIKE.sub("…", commonest), _LONGEST))
