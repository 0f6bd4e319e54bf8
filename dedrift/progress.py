"""How long work reports its progress, without knowing who listens."""

from collections.abc import Callable

Progress = Callable[[int, int | None], None]
"""Called with the units done so far, and the total where it is known."""


def silent(done: int, total: int | None) -> None:
    """Progress that nobody watches."""
