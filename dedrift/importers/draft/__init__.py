"""`dedrift suite from`: a suite drafted from what users really asked."""

from collections.abc import Sequence
from dataclasses import dataclass

from dedrift.errors import DedriftError
from dedrift.importers.draft.choice import Shortlist
from dedrift.importers.draft.example import example_of
from dedrift.importers.draft.writing import as_yaml
from dedrift.importers.origin import Origin
from dedrift.records.secrets import Masker
from dedrift.text import counted, listed


@dataclass(frozen=True)
class Draft:
    text: str
    canaries: int
    notes: list[str]


def draft(sources: Sequence[Origin], size: int) -> Draft:
    pool, masker = Shortlist(), Masker()
    questions = silent = 0
    for source in sources:
        for _, record in source:
            if found := example_of(masker.record(record)):
                questions += 1
                pool.add(found)
            else:
                silent += 1
    notes = [note for source in sources for note in source.notes]
    advice = "Name the column that holds it with --map input=COLUMN."
    if not (chosen := pool.choose(size)):
        raise DedriftError(" ".join([*notes, f"No record holds a user's question. {advice}"]))
    if silent:
        notes.append(f"Left out {counted(silent, 'record')} with no question. {advice}")
    if not any(each.record.keys() & {"output", "tool_calls", "errors"} for each in chosen):
        notes.append("No answers were read. If the log has them, add --map output=COLUMN.")
    if len(chosen) < min(size, questions):
        notes.append(
            f"Drafted only {counted(len(chosen), 'canary')}: the other questions are repeats."
        )
    if tools := dict.fromkeys(tool for each in chosen for tool in each.called):
        notes.append(
            f"Some of these canaries called tools: {listed(tools)}. An agent that runs its own"
            " tools would do so again, for real. Point [agent] at a staging copy, and then set"
            " allow_side_effects = true."
        )
    return Draft(as_yaml(chosen), len(chosen), notes)
