"""A canary that once made an agent issue a refund may do so again, in every call."""

from collections.abc import Sequence

from dedrift.agents.setup import Setup
from dedrift.config.agent import PROVIDERS, AgentSettings
from dedrift.errors import DedriftError
from dedrift.records.messages import role_of
from dedrift.records.plain import items, members
from dedrift.records.record import Record
from dedrift.suite.canary import Canary
from dedrift.text import counted, listed


def refuse_side_effects(canaries: Sequence[Canary], setup: Setup) -> None:
    acting = [canary for canary in canaries if canary.called_tools]
    if not acting or setup.settings.allow_side_effects or _is_bare_model(setup):
        return
    tools = dict.fromkeys(tool for canary in acting for tool in canary.called_tools)
    raise DedriftError(
        "Point [agent] in dedrift.toml at a staging copy, whose tools do no harm, and add"
        " `allow_side_effects = true` there. Until then no call is made, as this agent may run its"
        f" own tools for real: {listed(tools)}. Canned tool_results do not stop that. In the log,"
        f" {counted(len(acting), 'canary')} called them: {listed((c.id for c in acting), 2)}."
    )


def _is_bare_model(setup: Setup) -> bool:
    """Whether tool calls come back to dedrift. An endpoint that is given no tools has its own."""
    settings, tools = setup.settings, setup.tools or []
    if any(tool.get("type") == "mcp" for tool in tools) or "mcp_servers" in settings.parameters:
        return False
    return bool(settings.base_url and tools) or _is_the_providers_own(settings)


def _is_the_providers_own(settings: AgentSettings) -> bool:
    """At another address, a hosted provider's name says only which API the service speaks."""
    if not settings.provider:
        return False
    usual_url, key = PROVIDERS[settings.provider]
    return not (usual_url and key) or settings.base_url == usual_url


def unused_results(records: Sequence[Record]) -> tuple[str, ...]:
    """The canaries that were answered without dedrift ever being asked for a tool's result."""
    canned = [r for r in records if "errors" not in r and members(r, "input", "tool_results")]
    used = {r["canary_id"] for r in canned if _results(r) > _results(r["input"])}
    return tuple(dict.fromkeys(r["canary_id"] for r in canned if r["canary_id"] not in used))


def _results(holder: object) -> int:
    return sum(role_of(message) == "tool" for message in items(holder, "messages"))
