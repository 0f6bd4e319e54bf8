"""Where an endpoint is, and the credentials that it is given: only those that the config names."""

import os
from base64 import b64encode
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from dedrift.config.agent import AgentSettings
from dedrift.errors import DedriftError
from dedrift.records.secrets import secrecy


@dataclass(frozen=True)
class Access:
    url: str  # without credentials or query
    query: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    secrets: list[str] = field(repr=False)

    @property
    def public_query(self) -> dict[str, str]:
        pairs = parse_qsl(self.query, keep_blank_values=True)
        return {name: value for name, value in pairs if not secrecy(name)}


def read_access(settings: AgentSettings, section: str) -> Access:
    parts = urlsplit(settings.url or settings.base_url or "")
    headers = {name.title(): value.strip() for name, value in settings.headers.items()}
    secrets = [
        value for name, value in (*parse_qsl(parts.query), *headers.items()) if secrecy(name)
    ]
    if parts.username or parts.password:
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        headers["Authorization"] = "Basic " + b64encode(f"{user}:{password}".encode()).decode()
        secrets += [password or user, headers["Authorization"]]
    if settings.api_key_env:
        secrets.append(key := _variable(settings.api_key_env, f"{section}.api_key_env"))
        azure = settings.provider == "azure"
        headers |= {"Api-Key": key} if azure else {"Authorization": f"Bearer {key}"}
    for name, variable in settings.headers_env.items():
        headers[name.title()] = _variable(variable, f"{section}.headers_env.{name}")
        secrets.append(headers[name.title()])
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise DedriftError(
                f"The value for the {name} header holds a line break or a character outside ASCII."
                f" Check the key and the headers of [{section}]."
            )
    secrets += [secret.rpartition(" ")[2] for secret in secrets]  # without "Bearer" or "Basic"
    path = parts.path if settings.url else parts.path.rstrip("/")
    url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
    return Access(url, parts.query, headers, secrets)


def _variable(name: str, key: str) -> str:
    """A lower-case name is not quoted: it may be a key that was pasted in its place."""
    value = os.environ.get(name, "").strip()
    if not value:
        shown = f" {name}" if name.isupper() else ""
        raise DedriftError(
            f"The environment variable{shown}, which {key} names, is not set. Export it;"
            " note that cron and systemd do not read your shell's profile."
        )
    return value
