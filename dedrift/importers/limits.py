"""How large and how deep a record may be."""

MAX_RECORD_CHARS = 16 << 20
MAX_DEPTH = 100

TOO_LARGE = "the record is larger than the limit of 16 MiB. Shorten it, or leave it out"
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
