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
    server_options: tuple[tuple[str, object], ...] = ()
    has_plugin: bool = False
    """Whether `hooks_file` is a plugin of Carnet's, which sends the events."""


SESSION_START = "SessionStart"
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
        # Unless a server is required, Codex starts without the tools of one that is not ready at once.
        server_options=(("required", True), ("startup_timeout_sec", 60)),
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
    "opencode": Host(
        title="opencode",
        servers_file="opencode.json",
        servers_key="mcp",
        server_options=(("type", "local"), ("timeout", 60_000)),
        hooks_file=".opencode/plugins/carnet.js",
        has_plugin=True,
        before="PreToolUse",
        after=("PostToolUse",),
        shell_tool="bash",
        edit_tools=("write", "edit", "apply_patch"),
        timeout=10_000,
        then="Start it in the project's folder.",
    ),
}
