"""An agent behind HTTP: a chat endpoint, or any service that takes JSON."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from dedrift import web
from dedrift.agents import streams
from dedrift.agents.access import Access
from dedrift.agents.agent import (
    MAX_REPLY_BYTES,
    Agent,
    Prompt,
    check_size,
    from_text,
    read_fields,
)
from dedrift.agents.bedrock import converse_request
from dedrift.agents.responses import responses_input, responses_request, responses_tools
from dedrift.config.agent import PLACEHOLDER, AgentSettings
from dedrift.records import replies
from dedrift.records.failures import CallError, from_status
from dedrift.records.messages import role_of
from dedrift.records.plain import members
from dedrift.records.reading import asks_json
from dedrift.records.replies import Fields
from dedrift.records.usage import COUNTS
from dedrift.tabular.columns import at
from dedrift.times import parse_duration

_CHAT = "/chat/completions"
_MAX_STREAM_BYTES = 32 << 20  # each token comes in its own envelope
_PIECES = ("delta", "token", "text", "content", "answer")  # of a stream, without agent.answer
_WANTS_RESPONSES = re.compile(r"HTTP 4.*(v1/responses|Responses API)", re.IGNORECASE).match
_IS_LATIN = re.compile(r'charset="?(iso-8859-1|latin-?1|windows-1252)').search
_BESIDE = ("tool_calls", "finish_reason", "model", *COUNTS)
_UNKNOWN_SHAPE = (
    "Warning: the service's replies have an unknown shape, so their whole JSON is counted as the"
    ' answer. Set agent.answer to the path of the answer, or to "" if it is the whole reply.'
)


class Received(NamedTuple):
    text: str
    content_type: str
    cached: bool


class NoAnswerAtPath(CallError):
    """The service replied, and another agent.answer could read that reply."""


class ServiceAgent(Agent):
    repeatable = True

    def __init__(self, settings: AgentSettings, access: Access, tools: list[Any]) -> None:
        self._settings, self._access, self._tools = settings, access, tools
        self._path = "" if settings.url else _model_path(settings)
        url = access.url + self._path + (access.query and f"?{access.query}")
        seconds = parse_duration(settings.timeout) + 1  # the runner's own limit comes first
        self._endpoint = web.Endpoint(url, seconds, access.headers)

    def ask(self, prompt: Prompt) -> Received:
        body = self._service_body(prompt) if self._settings.url else self._model_body(prompt)
        try:
            return self._endpoint.post(body, _receive)
        except CallError as error:
            if self._path == _CHAT and error.blame == "setup" and _WANTS_RESPONSES(str(error)):
                raise CallError('this may need api = "responses"', str(error), "setup") from None
            raise

    def close(self) -> None:
        self._endpoint.close()

    def _model_body(self, prompt: Prompt) -> Any:
        model, parameters, tools = self._settings.model, self._settings.parameters, self._tools
        if self._settings.provider == "bedrock":
            return converse_request(prompt, tools, parameters)
        if self._settings.api == "responses":
            return responses_request(model, prompt, tools, parameters)
        body = {"model": model, "messages": [*prompt.preamble, *prompt.messages], **parameters}
        return body | ({"tools": tools} if tools else {})

    def _service_body(self, prompt: Prompt) -> Any:
        settings, messages, tools = self._settings, prompt.messages, self._tools
        if settings.body is None:
            return prompt.question | settings.parameters
        by_address = settings.api is None and self._access.url.endswith("/v1/responses")
        if settings.api == "responses" or by_address:
            messages, tools = responses_input(prompt), responses_tools(tools)
        if "system_prompt" not in PLACEHOLDER.findall(json.dumps(settings.body)):
            messages = [*prompt.preamble, *messages]
        last = max((n for n, m in enumerate(messages) if role_of(m) == "user"), default=-1)
        values = {
            "text": prompt.question.get("text", messages[last].get("content")),
            "messages": messages,
            "history": messages[:last],
            "session": prompt.session,
            "input": prompt.question,
            "model": settings.model,
            "system_prompt": prompt.system or "",
            "tools": tools,
        }
        return filled(settings.body, values) | settings.parameters

    def read(self, reply: Received, prompt: Prompt) -> Fields:
        settings = self._settings
        events = streams.events_of(reply.text, reply.content_type)
        body = _json(reply) if events is None else streams.joined(events)
        if not settings.url:
            return _completion(body, reply.text, prompt) | {"cached": reply.cached}
        row: Any
        if events is not None:
            row = {"output": body} if body else self._streamed(events, reply.text)
        elif settings.answer is not None or settings.tool_calls:
            row = self._picked(body, reply.text)
        elif members(body).get("error"):
            raise replies.error_within(body)
        else:
            row = body if isinstance(body, str) else from_text(reply.text)
        fields = read_fields(row, prompt.expect) | {"cached": reply.cached}
        as_it_came = isinstance(body, dict | list) and at(fields, "output.text") == reply.text
        if as_it_came and not asks_json(prompt.expect):
            fields["notes"] = [_UNKNOWN_SHAPE]
        return fields

    def _picked(self, body: Any, text: str) -> Fields:
        path = self._settings.answer or ""
        answer, calls = at(body, path), at(body, self._settings.tool_calls or "tool_calls")
        if (known := _known(body)) and answer in (None, members(known, "output").get("text")):
            if answer is not None or known["tool_calls"] or known["refusal"]:
                return {"output": body, "tool_calls": calls}
        elif path and not answer and members(body).get("error"):
            raise replies.error_within(body)
        if answer is None and not calls:
            raise self._no_answer(text)
        beside = replies.read_beside(_around(body, path))
        if known:
            beside |= {key: known[key] for key in _BESIDE if known.get(key) is not None}
        return beside | {"output": answer} | ({"tool_calls": calls} if calls else {})

    def _streamed(self, events: list[Any], text: str) -> Fields:
        answer, calls_path = self._settings.answer, self._settings.tool_calls or "tool_calls"
        events = [event for event in events if event != streams.DONE]
        plain_text = all(isinstance(event, str) for event in events)
        found = [call for event in events if (call := at(event, calls_path))]
        calls = [call for each in found for call in (each if isinstance(each, list) else [each])]
        beside = replies.read_beside([*filter(None, map(members, reversed(events)))])
        beside |= {"tool_calls": calls} if calls else {}
        for path in [answer] if answer else [""] if plain_text else _PIECES:
            if pieces := [piece for event in events if isinstance(piece := at(event, path), str)]:
                return beside | {"output": streams.concatenated(pieces)}
        if not calls:
            raise self._no_answer(text)
        return beside

    def _no_answer(self, text: str) -> CallError:
        path = self._settings.answer
        problem = f"nothing is at {path!r}, which `answer` names" if path else "set `answer`"
        return NoAnswerAtPath("no answer", f"{problem}. The reply: {' '.join(text.split())}")


def _model_path(settings: AgentSettings) -> str:
    if settings.provider == "bedrock":
        return f"/model/{quote(settings.model or '', safe='')}/converse"
    return "/responses" if settings.api == "responses" else _CHAT


def _receive(response: web.Response) -> Received:
    kind = response.headers.get("content-type", "").lower()
    streamed = "event-stream" in kind or "ndjson" in kind
    body = bytearray()
    for chunk in response.chunks:
        body += chunk
        check_size(len(body), _MAX_STREAM_BYTES if streamed else MAX_REPLY_BYTES)
        if streamed and body[-32:].rstrip().endswith(b"data: [DONE]"):
            break  # some servers then keep the connection open
    text = body.decode("cp1252" if _IS_LATIN(kind) else "utf-8-sig", errors="replace")
    if not 200 <= response.status < 300:
        raise from_status(response.status, text, response.headers)
    cached = any(_is_cache_hit(name.lower(), value) for name, value in response.headers.items())
    return Received(text, kind, cached)


def _is_cache_hit(name: str, value: str) -> bool:
    """As Cloudflare, Helicone, Portkey, Kong, LiteLLM and plain HTTP caches say it."""
    if "cache" not in name or "prompt" in name:
        return False
    flagged = name.endswith(("hit", "cached")) and value.lower() in ("true", "1")
    hit = re.search(r"(?<![a-z])hit\b", value.lower())
    return bool(hit) or flagged or (name == "x-litellm-cache-key" and bool(value))


def _json(reply: Received) -> Any:
    """The body's JSON, or its text if it does not set out to be JSON or a gateway's page."""
    with suppress(ValueError, RecursionError):
        return json.loads(reply.text)
    page = re.match(r"\s*<(!doctype html|html)", reply.text, re.IGNORECASE)
    if "json" in reply.content_type or page or not reply.text:
        raise replies.malformed("it is not JSON", reply.text)
    return reply.text


def _completion(body: Any, text: str, prompt: Prompt) -> Fields:
    """A model's reply must be in a known envelope. The usual ones show that as they are read."""
    with suppress(CallError):
        if "verbatim" in (fields := read_fields({"output": body}, prompt.expect)):
            return fields
    if not _known(body):
        raise replies.malformed("it is no chat completion", text)
    return read_fields({"output": body}, prompt.expect)


def _known(body: Any) -> Fields | None:
    try:
        return replies.read_reply(body)
    except ValueError as error:
        raise CallError("bad reply", str(error)) from None


def _around(body: Any, path: str) -> list[dict[str, Any]]:
    """The objects that a path passes through, the innermost first."""
    keys = path.split(".") if path else []
    return [members(at(body, ".".join(keys[:depth]))) for depth in reversed(range(len(keys)))]


def filled(template: Any, values: dict[str, Any]) -> Any:
    """Each placeholder is filled once. One that stands alone keeps the type of its value.

    >>> filled({"q": "Say: {{text}}", "all": "{{input}}"}, {"text": "{{input}}", "input": [1]})
    {'q': 'Say: {{input}}', 'all': [1]}
    """
    if isinstance(template, dict):
        return {key: filled(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [filled(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if alone := PLACEHOLDER.fullmatch(template):
        return at(values, alone[1])

    def as_text(found: re.Match[str]) -> str:
        value = at(values, found[1])
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return PLACEHOLDER.sub(as_text, template)
