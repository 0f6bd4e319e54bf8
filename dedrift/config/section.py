"""What the sections of `dedrift.toml` are built from."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True)


def _names_a_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("give the name of an environment variable, not the secret itself")
    return name


EnvName = Annotated[str, AfterValidator(_names_a_variable)]
Positive = Annotated[float, Field(gt=0)]
