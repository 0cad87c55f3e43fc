"""The tools that every agent has, and the MCP server that offers them."""

from carnet.core.features import Feature

FEATURE = Feature(
    commands={"Agents": {"mcp": ".commands:mcp"}},
)
