"""The `[agent]` and `[judge]` sections: how to reach a model or a program, and how hard to try."""

import json
import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    ValidationInfo,
    field_validator,
    model_validator,
)

from dedrift.config.section import EnvName, Section
from dedrift.errors import did_you_mean
from dedrift.times import parse_duration

Provider = Literal[
    "openai", "azure", "anthropic", "gemini", "bedrock", "openrouter", "ollama", "vllm"
]
PROVIDERS: dict[Provider, tuple[str | None, str | None]] = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "azure": (None, "AZURE_OPENAI_API_KEY"),
    "anthropic": ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "gemini": ("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "bedrock": (None, "AWS_BEARER_TOKEN_BEDROCK"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "ollama": ("http://localhost:11434/v1", None),
    "vllm": ("http://localhost:8000/v1", None),
}
"""The default `base_url` and `api_key_env` of each."""
OWN_ADDRESS = {
    "azure": "https://RESOURCE.openai.azure.com/openai/v1",
    "bedrock": "https://bedrock-runtime.REGION.amazonaws.com",
}
PLACEHOLDER = re.compile(r"\{\{ *([\w.-]+) *\}\}")

_ASKING = ("text", "messages", "input")
_PLACEHOLDERS = (*_ASKING, "history", "session", "model", "system_prompt", "tools")
_ALTERNATIVES = (
    ("callable", "command", "base_url", "url"),
    ("callable", "command", "provider", "url"),
    ("system_prompt", "system_prompt_file"),
    ("tools", "tools_file"),
)
_FOR_SERVICES = ("body", "answer", "tool_calls")
_FOR_ENDPOINTS = ("api", "headers", "headers_env", "parameters")
_RESERVED_PARAMETERS = ("model", "messages", "tools", "stream")
_LONGEST_SECONDS = 30 * 86400


def _is_duration(value: object) -> object:
    if parse_duration(str(value)) > _LONGEST_SECONDS:
        raise ValueError("the limit is 30d")
    return value


Duration = Annotated[str, BeforeValidator(_is_duration)]
JsonObject = dict[str, JsonValue]


class AgentSettings(Section):
    callable: str | None = None
    command: list[str] | None = Field(None, min_length=1)
    provider: Provider | None = None
    base_url: str | None = None
    url: str | None = None
    api: Literal["chat", "responses"] | None = None

    body: JsonObject | None = None
    answer: str | None = None
    tool_calls: str | None = None

    model: str | None = Field(None, min_length=1)
    system_prompt: str | None = None
    system_prompt_file: str | None = None
    tools: list[JsonObject] | None = None
    tools_file: str | None = None
    tags: JsonObject = {}
    allow_side_effects: bool = False

    api_key_env: EnvName | None = None
    headers: dict[str, str] = {}
    headers_env: dict[str, EnvName] = {}
    parameters: JsonObject = {}

    concurrency: int = Field(8, ge=1, le=256)
    calls_per_minute: float | None = Field(None, ge=0.01)
    retries: int = Field(3, ge=0, le=20)
    max_steps: int = Field(10, ge=1, le=100)
    timeout: Duration = "2m"
    deadline: Duration = "50m"
    resume_within: Duration = "2h"

    @property
    def is_set(self) -> bool:
        return any((self.callable, self.command, self.provider, self.base_url, self.url))

    @field_validator("body")
    @classmethod
    def _has_placeholders(cls, body: JsonObject) -> JsonObject:
        names = [name.partition(".")[0] for name in PLACEHOLDER.findall(json.dumps(body))]
        for name in names:
            if name not in _PLACEHOLDERS:
                hint = did_you_mean(name, _PLACEHOLDERS).rstrip("?")
                known = ", ".join(_PLACEHOLDERS)
                raise ValueError(f"{{{{{name}}}}} is no placeholder.{hint or f' They are {known}'}")
        if set(names).isdisjoint(_ASKING):
            raise ValueError("it never holds the canary. Put {{text}} or {{messages}} in a value")
        return body

    @field_validator("base_url", "url")
    @classmethod
    def _is_url(cls, url: str, info: ValidationInfo) -> str:
        """The messages never quote the URL, which may hold a password."""
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not url.isprintable() or " " in url:
            raise ValueError("give a URL such as http://localhost:8000/v1")
        if info.field_name == "base_url" and parts.path.rstrip("/").endswith("/chat/completions"):
            raise ValueError("leave out /chat/completions, which is added to it")
        if info.field_name == "base_url" and parts.path.rstrip("/").endswith("/responses"):
            raise ValueError('leave out /responses, and set api = "responses"')
        return url

    @field_validator("headers", "headers_env")
    @classmethod
    def _names_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        if not all(re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) for name in headers):
            raise ValueError("each key must be the name of an HTTP header")
        return headers

    @field_validator("parameters")
    @classmethod
    def _leaves_the_request_alone(cls, parameters: JsonObject) -> JsonObject:
        for name in _RESERVED_PARAMETERS:
            if name in parameters:
                raise ValueError(f"remove {name!r}: dedrift sets it, from [agent] and the canary")
        return parameters

    @model_validator(mode="after")
    def _is_one_agent(self) -> "AgentSettings":
        for keys in _ALTERNATIVES:
            given = [key for key in keys if getattr(self, key) is not None]
            if len(given) > 1:
                raise ValueError(f"set only one of {' and '.join(given)}")
        unused = [key for key in _FOR_ENDPOINTS if getattr(self, key)]
        if unused and not (self.base_url or self.url or self.provider):
            raise ValueError(f"{unused[0]} is sent only to an endpoint, and base_url is not set")
        for key in _FOR_SERVICES:
            if getattr(self, key) is not None and not self.url:
                raise ValueError(f"{key} describes a service, and url is not set")
        if self.api and self.provider == "bedrock":
            raise ValueError("remove api: bedrock is asked through Converse")
        if self.api == "responses" and "input" in self.parameters:
            raise ValueError("remove 'input' from parameters: dedrift sets it, from the canary")
        if self.provider in OWN_ADDRESS and not self.base_url:
            raise ValueError(f"{self.provider} needs base_url, as {OWN_ADDRESS[self.provider]}")
        return self
