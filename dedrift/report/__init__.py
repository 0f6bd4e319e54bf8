"""The weekly review: its figures, words, charts and templates."""

from typing import Literal

Format = Literal["markdown", "html"]
