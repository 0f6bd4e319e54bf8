"""An agent that is an OpenAI-compatible chat endpoint."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import openai

from dedrift.agents.agent import Agent
from dedrift.agents.completions import read_completion
from dedrift.agents.replies import read_bounded
from dedrift.agents.setup import Setup
from dedrift.records.failures import from_status


class EndpointAgent(Agent):
    repeatable = True

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._extra: dict[str, Any] = dict(setup.settings.parameters)
        if setup.tools:
            self._extra["tools"] = setup.tools
        # The client insists on a key. Ours, if there is one, is among the headers.
        self._headers: dict[str, Any] = {"Authorization": openai.Omit(), **setup.access.headers}
        transport = openai.DefaultAsyncHttpxClient(
            follow_redirects=False, event_hooks={"response": [_raise_for_status]}
        )
        with _without_openai_variables():
            self._client = openai.AsyncOpenAI(
                api_key="unused",
                base_url=setup.access.url,
                default_query=setup.access.query,
                http_client=transport,
                max_retries=0,
                timeout=None,
            )
        # The client imports this on first use, which must not count as latency.
        self._completions = self._client.chat.completions.with_streaming_response

    async def ask(self, question: dict[str, Any]) -> object:
        async with self._completions.create(
            model=self._setup.settings.model or "",
            messages=self._messages(question),
            extra_body=self._extra,
            extra_headers=self._headers,
        ) as response:
            return read_completion(await read_bounded(response.iter_bytes()))

    async def close(self) -> None:
        await self._client.close()

    def _messages(self, question: Mapping[str, Any]) -> list[Any]:
        prompt = self._setup.system_prompt
        messages = [{"role": "system", "content": prompt}] if prompt else []
        messages += question.get("messages") or []
        if "text" in question:
            messages.append({"role": "user", "content": question["text"]})
        elif not question.get("messages"):
            messages.append({"role": "user", "content": json.dumps(question, ensure_ascii=False)})
        return messages


async def _raise_for_status(response: Any) -> None:
    """Ahead of the client, which would read an error's body without any bound."""
    if not response.is_success:
        body = await read_bounded(response.aiter_bytes())
        raise from_status(response.status_code, body.decode(errors="replace"), response.headers)


@contextmanager
def _without_openai_variables() -> Iterator[None]:
    """A new client adopts keys, headers and account ids from them, whatever host it is for."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    try:
        yield
    finally:
        os.environ.update(hidden)
