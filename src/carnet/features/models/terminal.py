"""Models, pools and endpoints, as their commands print them."""

from typing import TYPE_CHECKING

from carnet.cli.terminal import inert, styled, table

if TYPE_CHECKING:
    from carnet.features.models.models import ListedModel, Suggestion
    from carnet.features.models.pools import ListedPool
    from carnet.features.models.readiness import Readiness
    from carnet.features.models.servers import Log, Server

_COLOURS = {"running": "green", "ready": "green", "starting": "blue", "failed": "red", "not ready": "red"}


def models(found: "list[ListedModel]") -> str:
    return table(list(map(_model_row, found)))


def model(one: "ListedModel") -> str:
    return models([one])


def suggestions(found: "list[Suggestion]") -> str:
    return table([[styled(m.name), _size(m.size), "thinks" if m.thinks else "", styled(m.note, "dim")] for m in found])


def server(one: "Server") -> str:
    return f"{styled(one.name, 'bold')}  {_state(one.state)}  {one.url}\n{styled(one.runs_on, 'dim')}".strip()


def stopped(servers: "list[Server]") -> str:
    return "\n".join(styled(f"Stopped {one.name}.") for one in servers) or "No model was running."


def log(found: "Log") -> str:
    return inert(found.text)


def pools(found: "list[ListedPool]") -> str:
    return "\n\n".join(map(pool, found))


def pool(one: "ListedPool") -> str:
    heading = [styled(one.name, "bold"), styled(one.model), _state(one.server.state if one.server else "stopped")]
    workers = [[f"  worker {n}", styled(each.host), _state(each.state)] for n, each in enumerate(one.workers, 1)]
    reason = styled(one.server.reason, "red") if one.server and one.server.state == "failed" else ""
    return "\n".join(filter(None, ["  ".join(heading), table(workers), reason]))


def endpoints(found: "list[Readiness]") -> str:
    return table(list(map(_endpoint_row, found)))


def endpoint(one: "Readiness") -> str:
    return endpoints([one])


def _model_row(one: "ListedModel") -> list[str]:
    if one.missing:
        fit = styled("files missing", "red")
    elif one.memory_needed is None:
        fit = ""
    else:
        fit = styled("fits", "dim") if one.fits else styled(f"needs {_size(one.memory_needed)} free", "yellow")
    return [
        styled(one.name, "bold"),
        "" if one.size is None else _size(one.size),
        styled(f"{(one.format or '').upper()} {one.quantisation or ''}".strip()),
        f"context {one.context:,}" if one.context else "",
        fit,
        _state(one.server.state) if one.server else "",
    ]


def _endpoint_row(one: "Readiness") -> list[str]:
    return [
        styled(one.name, "bold"),
        styled(one.url),
        styled(one.server or ""),
        _state("ready" if one.ready else "not ready"),
        {True: styled("busy", "yellow"), False: styled("idle", "dim"), None: ""}[one.busy],
        styled(one.reason or ", ".join(one.models)),
    ]


def _state(state: str) -> str:
    return styled(state, _COLOURS.get(state, "dim"))


def _size(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)
