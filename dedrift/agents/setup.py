"""The `[agent]` or `[judge]` section, with the files and the variables that it names read in."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dedrift.agents.access import read_access
from dedrift.agents.agent import Agent, AgentFunction, FunctionAgent
from dedrift.agents.command import CommandAgent
from dedrift.agents.loading import load_function, module_source
from dedrift.agents.service import ServiceAgent
from dedrift.config.agent import PROVIDERS, AgentSettings
from dedrift.errors import DedriftError
from dedrift.records.secrets import Masker
from dedrift.suite.canary import digest

MAX_FILE_BYTES = 4 << 20
_KEY_HEADERS = {"Authorization", "authorization", "api-key", "x-api-key"}


class Setup:
    """`function` and `model`, where given, take the place of the config's agent and model."""

    def __init__(
        self,
        settings: AgentSettings,
        directory: Path,
        function: str | AgentFunction | None = None,
        model: str | None = None,
        section: str = "agent",
    ) -> None:
        self._section = section
        if function is not None:
            settings = settings.model_copy(update=_only_a_function(function))
        if settings.provider:
            base_url, variable = PROVIDERS[settings.provider]
            named = settings.api_key_env or (
                None if settings.headers_env.keys() & _KEY_HEADERS else variable
            )
            preset = {"base_url": settings.base_url or base_url, "api_key_env": named}
            settings = settings.model_copy(update=preset)
        self.settings = settings = settings.model_copy(update={"model": model or settings.model})
        self._directory = directory
        self._function = function if callable(function) else None
        self.system_prompt = settings.system_prompt
        if settings.system_prompt_file:
            self.system_prompt = _read(directory / settings.system_prompt_file).strip()
        self.tools = settings.tools
        if settings.tools_file:
            self.tools = _read_tools(directory / settings.tools_file)
        self.access = read_access(settings, section)
        self.masker = Masker(self.access.secrets)

    def identity(self) -> dict[str, Any]:
        """What the settings say of the stack, as a record's `config`."""
        settings = self.settings
        request = self.masker.data([self.access.url, settings.body])
        fields = {
            "agent": settings.callable or (settings.command and settings.command[0]),
            "command_hash": settings.command and digest(self.masker.data(settings.command)),
            "base_url": settings.base_url and self.access.url,
            # A service's path may be its secret, as that of a webhook is.
            "service": settings.url and f"{urlsplit(self.access.url).netloc} {digest(request)}",
            "api": settings.api != "chat" and settings.api,
            "answer_path": settings.answer,
            "query_hash": self.access.public_query and digest(self.access.public_query),
            "prompt_hash": self.system_prompt and digest(self.system_prompt),
            "tools_hash": self.tools and digest(self.tools),
            "parameters": settings.parameters,
            "tags": settings.tags,
        }
        identity: dict[str, Any] = self.masker.data({k: v for k, v in fields.items() if v})
        return identity

    def source(self) -> str | None:
        """A hash of the function's module."""
        spec = self.settings.callable
        return spec and digest(module_source(spec, self._directory).hex())

    def connect(self) -> Agent:
        settings, section = self.settings, self._section
        if settings.callable is not None:
            return FunctionAgent(self._function or self._load(settings.callable))
        if settings.command:
            return CommandAgent(settings.command, self._directory)
        if not settings.is_set:
            raise DedriftError(
                "No agent is set. Give [agent] in dedrift.toml a provider, a base_url, a url, a"
                " callable or a command, or add --agent MODULE:FUNCTION."
            )
        if not (settings.model or settings.url):
            flag = ", or add --model NAME" if section == "agent" else ""
            raise DedriftError(f"An endpoint needs a model. Set {section}.model{flag}.")
        return ServiceAgent(settings, self.access, self.tools or [])

    def _load(self, spec: str) -> AgentFunction:
        try:
            return load_function(spec, self._directory)
        except DedriftError as error:
            raise DedriftError(self.masker.error(str(error))) from None


def _only_a_function(function: str | AgentFunction) -> dict[str, Any]:
    if not isinstance(function, str):
        named: Any = function if hasattr(function, "__qualname__") else type(function)
        function = f"{named.__module__}:{named.__qualname__}"
    unset = dict.fromkeys(
        ("command", "base_url", "url", "provider", "api", "answer", "api_key_env")
    )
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
