"""What the commands for models, pools and endpoints share."""

from carnet.cli.terminal import inert, styled
from carnet.features.models.servers import Log, Server

_COLOURS = {"running": "green", "ready": "green", "starting": "blue", "failed": "red", "not ready": "red"}


def state_of(state: str) -> str:
    return styled(state, _COLOURS.get(state, "dim"))


def server_line(server: Server) -> str:
    return f"{styled(server.name, 'bold')}  {state_of(server.state)}  {server.url}"


def log_text(log: Log) -> str:
    return inert(log.text)
