"""What differs between hosts. Each name and unit is from the host's own documentation or source."""

from typing import NamedTuple


class Host(NamedTuple):
    title: str
    servers_file: str
    hooks_file: str
    before: str
    after: tuple[str, ...]
    shell_tool: str
    edit_tools: tuple[str, ...]
    timeout: int
    """Ten seconds, in the host's unit."""
    then: str
    servers_key: str = "mcpServers"
    variables: tuple[str, tuple[str, ...]] | None = None
    """The file and the table that set variables for its commands."""


SESSION_START = "SessionStart"
STUDY_TOOL = "mcp_+carnet_+study"
HOSTS = {
    "claude": Host(
        title="Claude Code",
        servers_file=".mcp.json",
        hooks_file=".claude/settings.json",
        variables=(".claude/settings.json", ("env",)),
        before="PreToolUse",
        after=("PostToolUse", "PostToolUseFailure"),
        shell_tool="Bash",
        edit_tools=("Write", "Edit", "MultiEdit", "NotebookEdit"),
        timeout=10,
        then="Start it in the project's folder, and approve the carnet server when it asks.",
    ),
    "codex": Host(
        title="Codex",
        servers_file=".codex/config.toml",
        servers_key="mcp_servers",
        hooks_file=".codex/hooks.json",
        variables=(".codex/config.toml", ("shell_environment_policy", "set")),
        before="PreToolUse",
        after=("PostToolUse",),
        shell_tool="Bash",
        edit_tools=("apply_patch",),
        timeout=10,
        then="Start it in the project's folder, and trust the project and its hooks when it asks.",
    ),
    # Its settings set no variables, and a .gemini/.env would hide the user's own .env. It marks its commands with
    # GEMINI_CLI, which Carnet takes for CARNET_AGENT=gemini.
    "gemini": Host(
        title="Gemini CLI",
        servers_file=".gemini/settings.json",
        hooks_file=".gemini/settings.json",
        before="BeforeTool",
        after=("AfterTool",),
        shell_tool="run_shell_command",
        edit_tools=("write_file", "replace"),
        timeout=10_000,
        then="Start it in the project's folder, and trust the folder when it asks.",
    ),
}
