"""The `[agent]` section: how to reach the agent, and how hard to try."""

from dedrift.model.section import Section


class AgentSettings(Section):
    callable: str | None = None
