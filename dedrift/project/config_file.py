"""Reading `dedrift.toml`."""

from collections.abc import Iterable
from pathlib import Path

import tomli
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from dedrift.config import Config
from dedrift.errors import DedriftError, did_you_mean
from dedrift.signatures.registry import METRIC, OF_TRAITS, SIGNATURES
from dedrift.signatures.traits.trait import TOOL

MAX_CONFIG_BYTES = 1 << 20


def read_config(path: Path) -> Config:
    """The settings in the file, or the defaults if there is none."""
    if not path.exists():
        return Config()
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise DedriftError(f"{path} is larger than the limit of 1 MiB.")
    try:
        return parse_config(path.read_text(encoding="utf-8-sig"), path)
    except UnicodeDecodeError as error:
        raise DedriftError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def parse_config(text: str, path: Path | str) -> Config:
    try:
        config = Config.model_validate(tomli.loads(text))
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise DedriftError(f"{path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        problems = " ".join(map(_explain, error.errors()))
        raise DedriftError(f"{path}: {problems}") from None  # the cause would quote any secret
    _check_signatures(path, "signatures.ignore", config.signatures.ignore)
    _check_signatures(path, "materiality.signatures", config.materiality.signatures)
    if "had_error" in config.signatures.ignore:
        raise DedriftError(
            f"{path}: signatures.ignore: had_error cannot be ignored, as nothing else counts a"
            " failed call. Raise its gate in [materiality.signatures] instead."
        )
    return config


def _check_signatures(path: Path | str, key: str, names: Iterable[str]) -> None:
    for name in names:
        signature = name.partition(":")[0] if key == "signatures.ignore" else name
        if not (name in SIGNATURES or signature in OF_TRAITS or name.startswith((TOOL, METRIC))):
            hint = did_you_mean(signature, [*SIGNATURES, *OF_TRAITS])
            raise DedriftError(f"{path}: {key}: no signature is {name!r}.{hint}")


def _keys(model: type[BaseModel] = Config, prefix: str = "") -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        keys.append(prefix + name)
        if isinstance(field.default, BaseModel):
            keys += _keys(type(field.default), f"{name}.")
    return keys


def _explain(problem: ErrorDetails) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        leaf = "." + key.rpartition(".")[2].lower()
        misplaced = [known for known in _keys() if known.endswith(leaf)]
        return f"unknown key {key!r}.{did_you_mean(key.lower(), misplaced or _keys())}"
    message = problem["msg"].removeprefix("Value error, ")
    hint = ""
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].split("'")[1::2]
        hint = did_you_mean(str(problem["input"]).lower(), choices)
    return f"{key}: {message[0].lower()}{message[1:]}.{hint}"
