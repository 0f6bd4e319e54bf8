"""A cycle's calls in, the tally of their traits out."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations, islice

import numpy as np

from dedrift.signatures.answer import Answer, Call, arguments_of, without_reasoning
from dedrift.signatures.batch import Batch
from dedrift.signatures.embedding import Tokens
from dedrift.signatures.traits.of_json import read_json
from dedrift.signatures.traits.of_layout import read_layout
from dedrift.signatures.traits.of_strays import scripts, template_tokens
from dedrift.signatures.traits.of_words import Counted, read_words
from dedrift.signatures.traits.tally import NO_TRAITS, Tally
from dedrift.signatures.traits.trait import named
from dedrift.stats.arrays import Ints

_MOST_CALLS, _MOST_ORDERED, _LONGEST_NAME = 100, 6, 80
_CUT_OFF = ("length", "max_", "model_length", "model_context")  # these are `truncated`
_REPLY, _CALLS, _FINISHED, _WORDINGS = map(named, ("reply", "calls", "finished", "wordings"))
_OF_ANY_TEXT = (named("text"), named("tokens"))


class TraitReader:
    def __init__(self) -> None:
        self._index: dict[str, int] = {}
        self._cells: list[tuple[Ints, Ints, Ints]] = []

    def read(self, batch: Batch) -> None:
        seen: defaultdict[int, list[str]] = defaultdict(list)  # by canary, once for each call
        known: dict[tuple[int, str], tuple[list[str], str]] = {}
        in_prose = np.zeros(len(batch.texts), int)
        in_json: Counter[tuple[int, str]] = Counter()
        for row, canary, call in batch.calls:
            seen[canary] += _of_call(call)
            if not (call.answer and call.answer.text) or call.refused:
                continue
            if (key := (canary, call.answer.text)) not in known:
                known[key] = _of_answer(call.answer)
                seen[canary].append(_WORDINGS)
            found, prose = known[key]
            seen[canary] += found
            if prose is call.answer.text:
                in_prose[batch.text_of[row]] += 1
            elif prose:
                in_json[canary, prose] += 1
        self._add([_counted(seen)])
        if in_prose.any():
            self._add(read_words(batch.tokens, batch.owner, in_prose))
        if in_json:
            canaries, texts = zip(*in_json, strict=True)
            self._add(read_words(Tokens(texts), np.array(canaries), np.array([*in_json.values()])))

    def _add(self, counted: Iterable[Counted]) -> None:
        index = self._index
        for names, place, canary, count in counted:
            numbers = np.array([index.setdefault(name, len(index)) for name in names], int)
            self._cells.append((numbers[place], canary, count))

    def tally(self) -> Tally:
        """Cells stay in the order in which they were first seen."""
        if not self._cells:
            return NO_TRAITS
        trait, canary, count = (np.concatenate(part) for part in zip(*self._cells, strict=True))
        return Tally(list(self._index), trait, canary, count.astype(int))


def _counted(seen: dict[int, list[str]]) -> Counted:
    names, canaries, counts = list[str](), list[int](), list[int]()
    for canary, traits in seen.items():
        own = Counter(traits)
        names += own
        canaries += [canary] * len(own)
        counts += own.values()
    return names, np.arange(len(names)), np.array(canaries, int), np.array(counts, int)


def _of_call(call: Call) -> dict[str, None]:
    """What surrounds the text: the reply, and the tools."""
    record, found = call.record, dict[str, None]()
    if call.answer or "tool_calls" in record:
        found[_CALLS] = None
    if call.answer:
        found[_REPLY] = None
        text = record.get("output", {}).get("text", "")
        if len(call.answer.text) < len(text) and without_reasoning(text) != text:
            found[named("reasoning")] = None
        if record.get("sources"):
            found[named("sources")] = None
    reason = record.get("finish_reason", "").lower()
    if reason and not (call.refused or reason.startswith(_CUT_OFF)):
        found |= {_FINISHED: None, named("finish", value=reason[:_LONGEST_NAME]): None}
    used: dict[str, None] = {}
    for tool in record.get("tool_calls", ())[:_MOST_CALLS]:
        name, arguments = tool["name"][:_LONGEST_NAME], arguments_of(tool)
        found[named("again" if named("called", name) in found else "called", name)] = None
        if isinstance(arguments, dict):
            found |= read_json(arguments, name)[0]
        used.setdefault(name)
    for pair in combinations(islice(used, _MOST_ORDERED), 2):
        found |= dict.fromkeys((named("with", *pair), named("with", *pair[::-1])))
        found[named("before", *pair)] = None
    return found


def _of_answer(answer: Answer) -> tuple[list[str], str]:
    """Its traits but for its words, and its prose. In JSON, that is the sentences that it holds."""
    found, prose = list(_OF_ANY_TEXT), answer.text
    found += [named("script", value=script) for script in scripts(answer)]
    found += [named("token", value=token) for token in template_tokens(answer)]
    if answer.is_data and answer.json.valid:
        of_fields, sentences = read_json(answer.json.value, None)
        found += of_fields
        if answer.json.form == "fenced":
            found.append(named("wrapped"))
        elif "\n" in answer.text:
            found.append(named("indented"))
        if answer.is_only_json:
            prose = "\n".join(sentences).strip()
    if prose:
        found += sorted(read_layout(prose))
    return found, prose
