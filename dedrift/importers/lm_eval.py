"""lm-evaluation-harness's `--log_samples` files: a document is a canary, and a run a cycle."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from dedrift.importers.results import Outline, ResultRow, Results
from dedrift.records.plain import items, members
from dedrift.tabular.rows import Rows
from dedrift.tabular.values import parse_number
from dedrift.text import listed

_FILE_NAME = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(?:\.\d+)?)\.json").match
_VERDICTS = ("exact_match", "acc", "em", "pass@1", "pass_at_1", "prompt_level_strict_acc")


class LmEvalSamples(Results):
    names = ("lm-eval", "lm-evaluation-harness", "lm-eval-harness", "lm-harness", "lmeval")

    @staticmethod
    def recognises(outline: Outline) -> bool:
        return ("doc_id",) in outline and bool(outline & {("resps",), ("filtered_resps",)})

    def rows(self, stream: io.BufferedReader) -> Iterator[ResultRow]:
        file = _FILE_NAME(PurePath(self.name).name)
        task, stamp = file.groups() if file else (None, None)
        ts = stamp and stamp[:11] + stamp[11:].replace("-", ":")
        rows = Rows(self.name)
        for line, sample in rows.read(stream):
            number = sample.get("doc_id")
            fields = {
                "cycle_id": stamp,
                "canary_id": f"{task}-{number}" if task and number is not None else number,
                "family": task,
                "ts": ts,
                "input": sample.get("doc"),  # the prompt around it is part of the agent
                "output": _answer(sample),
                **_scores(sample),
            }
            own = {key: value for key, value in sample.items() if key != "metrics"}
            yield rows.place(line), fields | own
        self.notes += rows.notes

    def evidence(self, rows: Iterable[ResultRow]) -> Iterator[ResultRow]:
        """Each answer is written once for every filter that grades it."""
        filters: dict[str, None] = {}
        for place, row in rows:
            filters[name := str(row.get("filter"))] = None
            if name == next(iter(filters)):
                yield place, row
        if len(filters) > 1:
            first, *others = filters
            self.notes.append(
                f"{self.name}: each answer counts once, as graded by the filter {first!r}. Choose"
                f" another with --where filter=NAME: {listed(others)}."
            )


def _answer(sample: dict[str, Any]) -> Any:
    """The generated text, or of several choices the one that the model found likeliest."""
    replies = [
        reply[0] if isinstance(reply, list) and reply else reply
        for reply in items(sample, "resps") or items(sample, "filtered_resps")
    ]
    if not replies or not isinstance(replies[0], list):
        return {"text": replies[0]} if replies else None
    given = sample.get("arguments")
    requests = list(members(given).values()) or items(given)
    try:
        request = requests[max(range(len(replies)), key=lambda n: float(replies[n][0]))]
        choice = request["arg_1"] if isinstance(request, dict) else request[1]
    except (ValueError, TypeError, LookupError, OverflowError):
        return None
    return {"text": choice} if len(replies) > 1 else None


def _scores(sample: dict[str, Any]) -> dict[str, Any]:
    """Older files do not list their metrics."""
    names = [name for name in items(sample, "metrics") if isinstance(name, str)]
    numeric = (key for key, value in sample.items() if isinstance(value, (int, float)))
    scores = {}
    for name in names or (key for key in numeric if key not in ("doc_id", "target", "cycle_id")):
        with suppress(ValueError):  # a corpus-wide metric, such as BLEU, has no number yet
            scores[name] = parse_number(sample.get(name))
    verdict = next((scores[name] for name in _VERDICTS if name in scores), None)
    return {"passed": verdict if verdict in (0, 1) else None, "metrics": scores}
