"""An answer with nothing in it."""

from dedrift.signatures.answer import Call
from dedrift.signatures.signature import Signature

_INVISIBLE = " \t\r\n\0\u200b\u200c\u200d\u2060\ufeff"


def _is_blank(call: Call) -> bool | None:
    if call.answer is None:
        return None
    return not (call.answer.text.strip(_INVISIBLE) or call.tools or call.refused)


BLANK = Signature(
    "blank",
    "rate",
    _is_blank,
    label="the share of answers that are empty",
    rank=1,
    worse="up",
    failure=True,
)
