"""Small typed records, each kept under a key as JSON."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


@dataclass(frozen=True)
class MetaKey(Generic[T]):
    """Declared by the module that owns the record. `default` stands for one that is not there."""

    name: str
    type: Any
    default: T

    @property
    def adapter(self) -> TypeAdapter[T]:
        return _adapter(self.type)


_adapter = cache(TypeAdapter[Any])
