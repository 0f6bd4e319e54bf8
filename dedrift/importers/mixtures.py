"""Cycles that mix what should be watched apart: several models, or several questions as one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from dedrift.errors import DedriftError
from dedrift.records.record import Record
from dedrift.suite.canary import input_mapping
from dedrift.text import listed


class Mixtures:
    def __init__(self, allow_models: bool) -> None:
        self._allow_models = allow_models
        self._models: dict[str, list[str]] = {}  # of each cycle that has several
        self._canaries: dict[str, None] = {}  # those with several questions

    def check(self, cycle: str, records: Sequence[Record]) -> None:
        if not self._allow_models:
            self._check_models(cycle, records)
        first: dict[str, Record] = {}
        for record in (record for record in records if "input" in record):
            other = first.setdefault(record["canary_id"], record)
            if other["input"] != record["input"] and _question(other) != _question(record):
                self._canaries[record["canary_id"]] = None

    def _check_models(self, cycle: str, records: Sequence[Record]) -> None:
        """Several models that answer the same canaries are several agents, not one cycle."""
        by_canary = defaultdict(set)
        for record in records:
            if "model" in record and "errors" not in record:  # a failed call names only an alias
                by_canary[record["canary_id"]].add(record["model"])
        models = sorted(set().union(*by_canary.values()))
        if sum(len(names) > 1 for names in by_canary.values()) * 2 > len(by_canary):
            raise DedriftError(
                f"Cycle {cycle!r} mixes the models {listed(models, 10)}. Choose one with --where"
                " model=NAME, or add --mixed-models if the agent really uses them all."
            )
        if len(models) > 1:
            self._models[cycle] = models

    def notes(self) -> list[str]:
        notes = []
        if self._canaries:
            notes.append(
                "Warning: one id holds several different questions in a cycle, so their answers"
                f" count as repetitions of one: {listed(map(repr, self._canaries))}. If they are"
                " separate canaries, import again with --replace and --map canary_id=COLUMN."
            )
        if self._models:
            models = listed(sorted(set().union(*self._models.values())))
            notes.append(f"Mixed models ({models}) in the cycles {listed(self._models)}.")
        return notes


def _question(record: Record) -> Any:
    given = input_mapping(record["input"])
    asked = given.get("text") or given.get("messages")
    return asked or {key: value for key, value in given.items() if key != "metadata"}
