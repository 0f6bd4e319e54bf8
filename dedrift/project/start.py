"""`init`: the files of a new project."""

import json
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from dedrift.errors import DedriftError
from dedrift.project.config_file import parse_config
from dedrift.project.workspace import CONFIG_FILE, STORE_FILE, open_workspace


def starter(name: str) -> bytes:
    return (files("dedrift") / "starter" / name).read_bytes()


def init(directory: Path, agent: Mapping[str, Any] | None = None) -> dict[Path, bool]:
    """Each file of a project, and whether it had to be written. `agent` holds keys of [agent]."""
    config = _config_for(agent) if agent else starter("dedrift.toml")
    if agent and (directory / CONFIG_FILE).exists():
        raise DedriftError(f"{directory / CONFIG_FILE} exists. Set the agent there, under [agent].")
    store = directory / STORE_FILE
    written = {store: not store.exists()}
    with open_workspace(directory, create=True) as workspace:
        texts = {CONFIG_FILE: config, workspace.config.project.suite: starter("canaries.yaml")}
    for name, text in texts.items():
        path = directory / name
        written[path] = not path.exists()
        if written[path]:
            path.write_bytes(text)
    return written


def _config_for(agent: Mapping[str, Any]) -> bytes:
    """The starter, with these keys in place of its suggestions."""
    if "url" in agent:
        agent = {
            **agent,
            "body": agent.get("body", {"text": "{{text}}", "messages": "{{messages}}"}),
        }
    elif "model" not in agent or agent.keys().isdisjoint(("provider", "base_url")):
        raise DedriftError("Give --url for a service, or --model with --provider or --base-url.")
    head = starter("dedrift.toml").decode().partition("[agent]\n")
    text = "".join([*head[:2], *(f"{key} = {_toml(value)}\n" for key, value in agent.items())])
    parse_config(text, "The options")
    return text.encode()


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_toml(key)} = {_toml(item)}" for key, item in value.items())
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
