"""Reading the files that people have, as records."""

from dedrift.importers.records import to_record

__all__ = ["to_record"]
