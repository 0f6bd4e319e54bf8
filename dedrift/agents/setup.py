"""The `[agent]` section, with the files and the variables that it names read in."""

import json
from pathlib import Path
from typing import Any

from dedrift.agents.access import read_access
from dedrift.agents.agent import Agent, AgentFunction, FunctionAgent
from dedrift.agents.command import CommandAgent
from dedrift.agents.loading import load_function
from dedrift.config.agent import AgentSettings
from dedrift.errors import DedriftError
from dedrift.records.secrets import Masker
from dedrift.suite.canary import digest

MAX_FILE_BYTES = 4 << 20


class Setup:
    """`function` and `model`, where given, take the place of the config's agent and model."""

    def __init__(
        self,
        settings: AgentSettings,
        directory: Path,
        function: str | AgentFunction | None = None,
        model: str | None = None,
    ) -> None:
        if function is not None:
            settings = settings.model_copy(update=_only_a_function(function))
        self.settings = settings = settings.model_copy(update={"model": model or settings.model})
        self._directory = directory
        self._function = function if callable(function) else None
        self.system_prompt = settings.system_prompt
        if settings.system_prompt_file:
            self.system_prompt = _read(directory / settings.system_prompt_file).strip()
        self.tools = settings.tools
        if settings.tools_file:
            self.tools = _read_tools(directory / settings.tools_file)
        self.access = read_access(settings)
        self.masker = Masker(self.access.secrets)

    def identity(self) -> dict[str, Any]:
        """What the settings say of the stack, as a record's `config`."""
        settings = self.settings
        fields = {
            "agent": settings.callable or (settings.command and settings.command[0]),
            "command_hash": settings.command and digest(settings.command),
            "base_url": settings.base_url and self.access.url,
            "query_hash": self.access.public_query and digest(self.access.public_query),
            "prompt_hash": self.system_prompt and digest(self.system_prompt),
            "tools_hash": self.tools and digest(self.tools),
            "parameters": settings.parameters,
            "tags": settings.tags,
        }
        identity: dict[str, Any] = self.masker.data({k: v for k, v in fields.items() if v})
        return identity

    def connect(self) -> Agent:
        settings = self.settings
        if settings.callable is not None:
            return FunctionAgent(self._function or self._load(settings.callable))
        if settings.command:
            return CommandAgent(settings.command, self._directory)
        if not settings.base_url:
            raise DedriftError(
                "No agent is set. Give [agent] in dedrift.toml a callable, a command or a base_url,"
                " or add --agent MODULE:FUNCTION."
            )
        if not settings.model:
            raise DedriftError("An endpoint needs a model. Set agent.model, or add --model NAME.")
        from dedrift.agents.endpoint import EndpointAgent

        return EndpointAgent(self)

    def _load(self, spec: str) -> AgentFunction:
        try:
            return load_function(spec, self._directory)
        except DedriftError as error:
            raise DedriftError(self.masker.error(str(error))) from None


def _only_a_function(function: str | AgentFunction) -> dict[str, Any]:
    if not isinstance(function, str):
        named: Any = function if hasattr(function, "__qualname__") else type(function)
        function = f"{named.__module__}:{named.__qualname__}"
    unset = {"command": None, "base_url": None, "api_key_env": None}
    return {"callable": function, **unset, "headers_env": {}, "parameters": {}}


def _read(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DedriftError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DedriftError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _read_tools(path: Path) -> list[Any]:
    try:
        tools = json.loads(_read(path))
    except (ValueError, RecursionError) as error:
        raise DedriftError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise DedriftError(f"{path} must hold a JSON list of tools, as a chat request does.")
    return tools
