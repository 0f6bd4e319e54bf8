"""Ids for drafted canaries. Pages quote them, so they must not hold a customer's name.

No rule can tell a name from a word, in every language and letter case. So an id takes from its
question only words of a fixed list, and otherwise its family's name.
"""

import re
from collections.abc import Iterator, Sequence

from dedrift.importers.draft.example import Specimen
from dedrift.suite.canary import digest

_TOPICS = """
    access account address api appointment approve backup balance benefit billing booking broken
    bug buy calendar cancel card change charge charged checkout claim classify compare complaint
    contract cost coupon create customer damaged data database deadline delay delete deliver
    delivery deploy deposit discount document download email error exchange expense export extract
    fee file flight help holiday hotel hours import install insurance invoice item laptop late
    leave license limit loan login lost luggage meeting membership missing notice open order
    package parcel password pay payment payroll permission plan policy prescription privacy product
    quote receipt refund remote renew repair replace report reservation reset return salary
    schedule search security setting ship shipping size status stock subscription summarise
    summarize summary support tax ticket track training transfer translate travel trial update
    upgrade upload vacation voucher vpn warranty weather when where why
"""
_KNOWN = {word + ending for word in _TOPICS.split() for ending in ("", "s")}
_MOST_WORDS = 3
_LONGEST_NAME = 40


def ids_of(examples: Sequence[Specimen]) -> Iterator[str]:
    """Such as `cancel-order-3fa2c1`. A question gets the same id in every draft."""
    taken = set()
    for example in examples:
        question = [example.asked, example.beside] if example.beside else example.asked
        name, mark = _name(example), digest(question)
        yield f"{name}-{mark if (name, mark[:6]) in taken else mark[:6]}"
        taken.add((name, mark[:6]))


def _name(example: Specimen) -> str:
    words = re.findall(r"\w+", re.sub(r"(?<!\S)\S*@\S*", "", example.words[:2000].lower()))
    topics = list(dict.fromkeys(word for word in words if word in _KNOWN))[:_MOST_WORDS]
    name = "-".join(topics or re.findall(r"[^\W_]+", example.family.lower()))
    return name[:_LONGEST_NAME].rstrip("-") or "ask"
