"""How large and how deep a record may be."""

MAX_RECORD_CHARS = 16 << 20
MAX_VALUES = 1_000_000  # counted by their commas: each takes many times its size in memory
MAX_DEPTH = 100

TOO_LARGE = "the record is past the limit of 16 MiB or a million values. Shorten or remove it"
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
