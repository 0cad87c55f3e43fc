"""What models and pools share: the command that serves a model, and its start as a job."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from carnet.base.errors import CarnetError, NotFound, Unavailable
from carnet.base.model import Model
from carnet.base.progress import Watcher
from carnet.base.settings import load_settings
from carnet.core.jobs import Job, JobItem, Result
from carnet.core.notebook import Notebook, Scope
from carnet.core.studies import inbox_id
from carnet.features.models.embedded import known_build, users_program
from carnet.features.models.library import LocalModel
from carnet.features.models.services import Part, Service, State, find_service
from carnet.store.record import PART_OF, Link


class Server(Model):
    """A model or a pool that Carnet started."""

    name: str
    model: str
    url: str
    state: State
    reason: str = Field("", description="Why it ended.")
    context: int | None = None

    @classmethod
    def of(cls, service: Service) -> "Server":
        return cls(
            name=service.name,
            model=service.facts["model"],
            url=f"{service.url}/v1",
            state=service.state(),
            reason=service.why_ended().strip(),
            context=service.facts["context"],
        )


class Log(Model):
    name: str
    text: str = Field(description="The end of each of its programs' logs.")


def log_of(name: str) -> Log:
    if not (service := find_service(name)):
        raise NotFound(f"{name} has never been started here, so it has no log.")
    logs = {part.name: service.log_of(number) for number, part in enumerate(service.parts)}
    headed = (f"── {part} ──\n{text}" if len(logs) > 1 else text for part, text in logs.items())
    return Log(name=name, text="\n".join([*headed, service.status().ended or ""]).strip())


def llama_part(program: Path, model: LocalModel, port: int, *more: str) -> Part:
    command = [str(program), "--model", str(model.weights.path), "--alias", model.name]
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", str(model.context), "--offline", *more]
    # Left alone, its cache of past prompts grows to 8 GiB. A variable, unlike a flag, does no harm to older builds.
    defaults = {"LLAMA_ARG_CACHE_RAM": "1024"}
    if (os.cpu_count() or 1) <= 2:
        # Its threads wait for each other, so when they have every core, any other work slows it several times over.
        defaults["LLAMA_ARG_THREADS"] = "1"
    # --no-webui is the older name of --no-ui, which builds of both ages know.
    return Part(name="llama-server", command=[*command, "--no-webui"], defaults=defaults, port=port, health="/health")


def mlx_part(model: LocalModel, port: int) -> Part:
    if not (program := users_program("mlx_server", "mlx_lm.server")):
        raise Unavailable(
            f"{model.name} is served by mlx_lm.server, which is not installed.",
            "Install it with `pip install mlx-lm` or `uv tool install mlx-lm`, or name one in the setting mlx_server.",
        )
    source = Path(__file__).with_name("keyed_mlx.py").read_text("utf-8")
    command = [_python_of(program), "-u", "-c", source, model.name, "--model", str(model.weights.path)]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    return Part(name="mlx_lm.server", command=command, port=port, health="/health")


def _python_of(script: Path) -> str:
    with script.open("rb") as opened:
        interpreter = opened.readline(4096).decode(errors="replace").removeprefix("#!").strip()
    # Where that path would be too long, installers write a shell's there, and Python is beside the script.
    return interpreter if Path(interpreter).name.startswith("python") else str(script.resolve().with_name("python"))


def serving(name: str, kind: str, model: LocalModel, parts: Sequence[Part], **facts: object) -> Service:
    identity = {
        "weights_sha256": model.weights.sha256,
        "repo": model.repo,
        "revision": model.revision,
        "quantisation": model.weights.quantisation,
        "server_build": known_build(Path(parts[-1].command[0])),
    }
    return Service(
        name=name,
        kind=kind,
        parts=list(parts),
        idle_seconds=60 * load_settings().idle_minutes,
        key_variable="LLAMA_API_KEY" if model.weights.format == "gguf" else "CARNET_SERVICE_KEY",
        facts={
            "model": model.name,
            "context": model.context,
            "identity": {name: v for name, v in identity.items() if v},
            **facts,
        },
    )


class ModelTask(NamedTuple):
    """Work on the user's library or servers, which is on no study's timeline."""

    kind: str
    title: str
    work: Callable[[Watcher], str]
    """It gives the name of what it was done for."""

    def job(self, scope: Scope) -> Job[JobItem]:
        """It is a part of the study, or else of the Inbox, and so on no timeline."""
        study = scope.notebook.study(scope.study_id or inbox_id(scope.notebook))
        intent = study.compose(self.kind, title=self.title, links=[Link(rel=PART_OF, to=study.id)])
        return Job(study, intent, JobItem, lambda job: Result("completed", {"data": {"name": self.work(job.tell)}}))

    def finish(self, notebook: Notebook, watch: Watcher) -> str:
        """For a caller who waits. Where there is no notebook, nobody could list the job, and none is made for it."""
        if not notebook.folder.is_dir():
            return self.work(watch)
        if (done := self.job(notebook).run(watch)).state != "completed":
            raise CarnetError(done.error or f"“{done.title}” was {done.state}.")
        return str(done.other["name"])


def started(name: str) -> Server:
    if not (service := find_service(name)):
        raise NotFound(f"{name} has not been started.")
    return Server.of(service)
