"""The models on this machine: list, fetch, start and stop them. This is `carnet.models`."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field

from carnet.base import limits
from carnet.base.errors import BadInput, Conflict, NotFound
from carnet.base.model import Model
from carnet.base.progress import Watcher, unwatched
from carnet.core.jobs import Job, JobItem
from carnet.core.notebook import Notebook
from carnet.core.operations import operation
from carnet.features.models import library
from carnet.features.models.embedded import llama_server
from carnet.features.models.endpoints import MODEL, ShortName
from carnet.features.models.hub import HubName
from carnet.features.models.library import SMALL_MODEL, LocalModel
from carnet.features.models.prefixes import prefix_of
from carnet.features.models.servers import Log, ModelTask, Server, llama_part, log_of, mlx_part, serving, started
from carnet.features.models.services import Service, all_services, find_service, free_port
from carnet.features.models.weights import Format

_OVERHEAD_BYTES = limits.GIB // 2
Name = Annotated[str, Field(min_length=1, max_length=300, description="In the library, or on the hub.")]
Context = Annotated[int, Field(ge=256, le=2**24, description="Tokens that prompt and output share.")]
StatedFormat = Annotated[
    Format | None, Field(description="gguf for llama.cpp, mlx for mlx_lm.server. By default, by its files.")
]
NewName = Annotated[ShortName | None, Field(description="By default, the file's or folder's.")]
Port = Annotated[int, Field(ge=0, le=65_535, description="0 takes a free one.")]


class Suggestion(Model):
    name: str
    size: int = Field(description="Roughly, to download.")
    thinks: bool
    note: str


# As published in January 2027, smallest first.
_CATALOGUE = [
    (SMALL_MODEL, 0.27, False, "Tiny and quick: for checking a workflow, not for findings."),
    ("unsloth/Qwen3.5-2B-GGUF:Q4_K_M", 1.3, True, "Usable on a laptop's processor alone."),
    ("unsloth/Qwen3.5-4B-GGUF:Q4_K_M", 2.7, True, "A first choice for 8 GB of memory."),
    ("unsloth/gemma-4-E4B-it-GGUF:Q4_K_M", 5.0, True, "Another family, to see whether a result carries over."),
    ("unsloth/Qwen3.5-9B-GGUF:Q4_K_M", 5.7, True, "A first choice for 16 GB of memory."),
    ("ggml-org/gpt-oss-20b-GGUF:MXFP4", 12.1, True, "Open weights from OpenAI. It always thinks."),
    ("unsloth/Qwen3.6-35B-A3B-GGUF:UD-Q4_K_M", 22.1, True, "Large, but only 3B parameters work on each token."),
]


def memory_needed(size: int, cache_bytes: int = 0) -> int:
    """An estimate. Where the context's share is unknown, a fifth of the weights stands for it."""
    return size + (cache_bytes or size // 5) + _OVERHEAD_BYTES


def suggestions_for(free_memory: int) -> list[Suggestion]:
    """The small model, and the three largest that fit. If none does, the smallest that thinks."""
    small, *others = (
        Suggestion(name=name, size=round(billions * 1e9), thinks=thinks, note=note)
        for name, billions, thinks, note in _CATALOGUE
    )
    fitting = [model for model in others if memory_needed(model.size) <= free_memory]
    return [small, *(fitting[-3:] or others[:1])]


class ListedModel(Model):
    name: str
    path: Path | None = Field(None, description="Null for an hf: model, which is served from outside the library.")
    format: Format | None = None
    size: int | None = None
    sha256: str
    revision: str | None
    quantisation: str | None = None
    context: int | None = Field(None, description="At its next start.")
    trained_context: int | None = None
    memory_needed: int | None = Field(None, description="An estimate, in bytes.")
    fits: bool = Field(description="In the memory that is free now, a graphics card's aside. True if it is running.")
    missing: bool = Field(description="Its files are no longer there.")
    server: Server | None = Field(description="Its last start.")


@operation("GET", "/models")
def list_models(notebook: Notebook) -> list[ListedModel]:
    """The library, with each model's size, whether it fits in free memory, and whether it is running.

    Then each hf: model that is running, or has failed.
    """
    others = (one for one in all_services([MODEL]) if prefix_of(one.name) and one.state() != "stopped")
    return [*map(_listed, library.all_models()), *map(_served, others)]


@operation("GET", "/models/suggestions")
def suggest(notebook: Notebook) -> list[Suggestion]:
    """A few good models for this machine's free memory, less those in the library."""
    return [model for model in suggestions_for(free_memory()) if not library.find(model.name)]


@operation("POST", people_only=True)
def download(notebook: Notebook, name: Name, *, format: StatedFormat = None, watch: Watcher = unwatched) -> ListedModel:
    """Download a model from the Hugging Face hub, and wait for it.

    Its name is OWNER/REPOSITORY, then if need be :QUANTISATION and @REVISION. Ask again to resume.
    """
    return _listed(library.get(_downloading(name, format).finish(notebook, watch)))


@operation("POST", "/models/download", people_only=True)
def begin_download(notebook: Notebook, name: Name, *, format: StatedFormat = None) -> Job[JobItem]:
    """Download `owner/repository[:quantisation][@revision]` from the Hugging Face hub. Asking again resumes it."""
    return _downloading(name, format).job(notebook)


def _downloading(name: str, format: Format | None) -> ModelTask:
    if not (on_hub := HubName.parse(name)):
        raise BadInput(f"{name!r} is not a name on the hub.", "Give one like unsloth/Qwen3.5-4B-GGUF:Q4_K_M.")
    return ModelTask("download", f"Download {on_hub}", lambda watch: library.download(on_hub, format, watch).name)


@operation("POST", people_only=True)
def add(
    notebook: Notebook,
    path: Path | str,
    *,
    name: NewName = None,
    format: StatedFormat = None,
    watch: Watcher = unwatched,
) -> ListedModel:
    """Add a GGUF file or a model's folder, and wait for its digest. It stays where it is."""
    return _listed(library.get(_adding(notebook, Path(path), name, format).finish(notebook, watch)))


@operation("POST", "/models", people_only=True)
def begin_add(notebook: Notebook, path: Path, *, name: NewName = None, format: StatedFormat = None) -> Job[JobItem]:
    """Add a GGUF file, or a model's folder, to the library. It stays where it is."""
    return _adding(notebook, path, name, format).job(notebook)


def _adding(notebook: Notebook, path: Path, name: str | None, format: Format | None) -> ModelTask:
    # Not resolved: in the hub's cache, a model's name is a link to a file that has none.
    found = os.path.normpath(notebook.opened_from / os.path.expanduser(path))  # noqa: PTH111
    if not os.path.exists(found):  # noqa: PTH110
        raise NotFound(f"There is no file or folder {found!r}.")
    title = f"Add {name or Path(found).name} to the library"
    return ModelTask("download", title, lambda watch: library.add(Path(found), name, format, watch).name)


@operation("POST", "/models/remove", people_only=True)
def remove(notebook: Notebook, name: Name) -> ListedModel:
    """Take a model out of the library. Files that Carnet downloaded are deleted; yours and every run stay."""
    model = library.get(name)
    if any(service.is_alive() and service.facts.get("model") == model.name for service in all_services()):
        raise Conflict(f"{model.name} is running.", "Stop it first.")
    listed = _listed(model)
    library.forget(model)
    return listed


@operation("POST", "/models/context", people_only=True)
def set_context(notebook: Notebook, name: Name, context: Context) -> ListedModel:
    """Set a model's context size, from its next start on."""
    return _listed(library.save(with_context(library.get(name), context)))


@operation("POST", people_only=True)
def start(
    notebook: Notebook,
    name: Name | None = None,
    *,
    context: Context | None = None,
    port: Port = 0,
    watch: Watcher = unwatched,
) -> Server:
    """Serve a model, on loopback and behind a key. One that is running already is left as it is.

    Its name is in the library, or on the hub to be downloaded. Default: the small chat model. A context size holds for
    this start only.
    """
    name = name or SMALL_MODEL
    if not prefix_of(name) and _is_running_as_asked(name, context, port):
        return started(library.get(name).name)
    return started(_starting(notebook, name, context, port).finish(notebook, watch))


@operation("POST", "/models/start", people_only=True)
def begin_start(
    notebook: Notebook, name: Name = SMALL_MODEL, *, context: Context | None = None, port: Port = 0
) -> Job[JobItem]:
    """Serve a model on loopback, behind a key. Naming one on the hub permits its download."""
    return _starting(notebook, name, context, port).job(notebook)


def _starting(notebook: Notebook, name: str, context: int | None, port: int) -> ModelTask:
    if prefix := prefix_of(name):
        if context or port:
            raise BadInput(f"{name} has its own context size, and takes a free port.", "Leave those options out.")
        return ModelTask(
            "start", f"Start {name}", lambda watch: prefix.start(name, notebook.opened_from, watch, "download").name
        )
    on_hub = HubName.parse(name)
    name = str(on_hub) if on_hub else library.get(name).name
    if not _is_running_as_asked(name, context, port):
        free_port(port)

    def work(watch: Watcher) -> str:
        model = library.download(on_hub, None, watch) if on_hub else library.get(name)
        if _is_running_as_asked(model.name, context, port):
            return model.name
        model = with_context(library.up_to_date(model, watch), context)
        runtime = None if model.weights.format == "mlx" else llama_server(watch)
        part = llama_part(runtime, model, free_port(port)) if runtime else mlx_part(model, free_port(port))
        serving(model.name, MODEL, model, [part], runtime).start(watch)
        return model.name

    return ModelTask("start", f"Start {name}", work)


@operation("POST", "/models/stop", people_only=True)
def stop(notebook: Notebook, name: Name | None = None) -> list[Server]:
    """Stop a model's server, or every model's. Nothing is erased."""
    to_stop = [each for each in _services_of(name) if each.state() != "stopped"]
    for service in to_stop:
        service.stop_and_clear()
    return [Server.of(service) for service in to_stop]


@operation("GET", "/models/log")
def log(notebook: Notebook, name: Name | None = None) -> Log:
    """The log of a model's last start. By default, of the model that was started last."""
    if services := _services_of(name):
        return log_of(services[-1].name)
    if name:
        raise NotFound(f"{name} has never been started here, so it has no log.")
    raise NotFound("No model has been started here, so there is no log.", "Start one with `carnet models start`.")


def _services_of(name: str | None) -> list[Service]:
    wanted = name if not name or prefix_of(name) else library.get(name).name
    return [each for each in all_services([MODEL]) if wanted in (None, each.name, each.facts["model"])]


def can_be_started(name: str) -> bool:
    return bool(library.find(name) or HubName.parse(name))


def free_memory() -> int:
    import psutil

    return psutil.virtual_memory().available


def with_context(model: LocalModel, context: int | None) -> LocalModel:
    if context is None:
        return model
    if model.weights.format == "mlx":
        raise BadInput("mlx_lm.server has no context size to set: its cache grows with the conversation.")
    if (trained := model.weights.trained_context) and context > trained:
        raise BadInput(f"{model.name} was trained on at most {trained:,} tokens of context.", "Choose no more.")
    return model.model_copy(update={"chosen_context": context})


def _is_running_as_asked(name: str, context: int | None, port: int) -> bool:
    service = (model := library.find(name)) and find_service(model.name)
    if not (service and service.state() == "running"):
        return False
    if context not in (None, Server.of(service).context) or port not in (0, service.parts[-1].port):
        raise Conflict(f"{name} is running with another context size or port.", "Stop it first: `carnet models stop`.")
    return True


def _served(service: Service) -> ListedModel:
    server, identity = Server.of(service), service.facts["identity"]
    weights = {"sha256": identity["weights_sha256"], "revision": identity.get("revision")}
    return ListedModel(name=server.model, **weights, fits=True, missing=False, server=server)


def _listed(model: LocalModel) -> ListedModel:
    weights, service = model.weights, find_service(model.name)
    needed = memory_needed(weights.size, weights.cache_bytes_per_token * (model.context or 0))
    return ListedModel(
        **weights.model_dump(include=set(ListedModel.model_fields)),
        name=model.name,
        revision=model.revision,
        context=model.context,
        memory_needed=needed,
        fits=needed <= free_memory() or bool(service and service.is_alive()),
        missing=not weights.are_there(),
        server=Server.of(service) if service and service.kind == MODEL else None,
    )
