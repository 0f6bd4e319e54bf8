"""The releases that a project has announced."""

from dataclasses import replace

from dedrift.baseline.grant import Release
from dedrift.records.cycle import RELEASE, Cycle
from dedrift.store import Store
from dedrift.store.meta import MetaKey

RELEASES = MetaKey[list[Release]]("releases", list[Release], [])
ANNOUNCED = MetaKey[Release | None]("announced release", Release | None, None)
_FOLLOWED = 8


def begun_releases(store: Store, most: int | None = _FOLLOWED) -> list[Release]:
    """The latest ones, oldest first."""
    return [
        each
        for each in store.load(RELEASES)[-most if most else 0 :]
        if store.cycles.get(each.cycle)
    ]


def release_field(store: Store, cycle: Cycle, *, is_newest: bool) -> dict[str, str]:
    """For the stack of a cycle that is being stored. An announced release begins with it."""
    if is_newest and not cycle.calls and (announced := store.load(ANNOUNCED)):
        store.keep(RELEASES, [*store.load(RELEASES), replace(announced, cycle=cycle.id)])
        store.keep(ANNOUNCED, None)
        return {RELEASE: announced.name}
    return {RELEASE: cycle.stack[RELEASE]} if RELEASE in cycle.stack else {}
