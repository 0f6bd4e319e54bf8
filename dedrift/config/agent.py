"""The `[agent]` section: how to reach the agent, and how hard to try."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, JsonValue, field_validator, model_validator

from dedrift.config.section import EnvName, Section
from dedrift.times import parse_duration

_WAYS = ("callable", "command", "base_url")
_FOR_ENDPOINTS = ("headers", "headers_env", "parameters")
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
    base_url: str | None = None

    model: str | None = Field(None, min_length=1)
    system_prompt: str | None = None
    system_prompt_file: str | None = None
    tools: list[JsonObject] | None = None
    tools_file: str | None = None
    tags: JsonObject = {}

    api_key_env: EnvName | None = None
    headers: dict[str, str] = {}
    headers_env: dict[str, EnvName] = {}
    parameters: JsonObject = {}

    concurrency: int = Field(8, ge=1, le=256)
    calls_per_minute: float | None = Field(None, ge=0.01)
    retries: int = Field(3, ge=0, le=20)
    timeout: Duration = "2m"
    deadline: Duration = "50m"
    resume_within: Duration = "2h"

    @field_validator("base_url")
    @classmethod
    def _is_url(cls, url: str) -> str:
        """The messages never quote the URL, which may hold a password."""
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not url.isprintable() or " " in url:
            raise ValueError("give a URL such as http://localhost:8000/v1")
        if parts.path.rstrip("/").endswith("/chat/completions"):
            raise ValueError("leave out /chat/completions, which is added to it")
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
        for keys in (_WAYS, ("system_prompt", "system_prompt_file"), ("tools", "tools_file")):
            given = [key for key in keys if getattr(self, key) is not None]
            if len(given) > 1:
                raise ValueError(f"set only one of {' and '.join(given)}")
        unused = [key for key in _FOR_ENDPOINTS if getattr(self, key)]
        if unused and self.base_url is None:
            raise ValueError(f"{unused[0]} is sent only to an endpoint, and base_url is not set")
        return self
