"""What the SAE sandbox reads before any model is loaded: its texts, and the description of a saved autoencoder."""

import json
import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from carnet.base import disk, limits
from carnet.base.errors import BadInput, NotFound, TooLarge
from carnet.base.model import Model, validated
from carnet.base.progress import Watcher
from carnet.base.tables import TABLES, Table, read_table
from carnet.core.notebook import Study
from carnet.features.analyze.examples import toy_texts
from carnet.features.analyze.probe_table import readable_file
from carnet.features.analyze.requests import Output, Sandbox
from carnet.features.models import hub

CONFIG, WEIGHTS = "cfg.json", "sae_weights.safetensors"
FEWEST_TEXTS = 10
_TEXT_BYTES = 64 * limits.MIB
_ON_THE_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/([^@]*))?(?:@([\w./-]+))?", re.ASCII)
# What a hook reads, and what to add to its layer. The stream after a layer is the stream before the next.
_HOOKS: dict[str, tuple[Output, int]] = {
    r"blocks\.(\d+)\.hook_resid_pre": ("residual", 0),
    r"blocks\.(\d+)\.hook_resid_post|\w+\.(?:layers|h)\.(\d+)": ("residual", 1),
    r"blocks\.(\d+)\.hook_attn_out": ("attention", 0),
    r"blocks\.(\d+)\.hook_mlp_out|\w+\.(?:layers|h)\.(\d+)\.(?:mlp|post_feedforward_layernorm)": ("mlp", 0),
}


class Hook(NamedTuple):
    stream: Output
    layer: int


class SaeConfig(Model):
    """The fields of SAELens's cfg.json that change the arithmetic, under the names of its version 6."""

    architecture: Literal["standard", "jumprelu", "topk"] = "standard"
    d_in: int = Field(ge=1)
    d_sae: int = Field(ge=1)
    k: int | None = Field(None, ge=1)
    apply_b_dec_to_input: bool = True
    rescale_acts_by_decoder_norm: bool = False
    normalize_activations: Literal["none", False] | None = None
    activation_fn: Literal["relu", "topk"] = "relu"
    hook_name: str
    model_name: str | None = None
    prepend_bos: bool | None = None
    center_writing_weights: bool | None = None

    @property
    def hook(self) -> Hook:
        for pattern, (stream, shift) in _HOOKS.items():
            if found := re.fullmatch(pattern, self.hook_name):
                return Hook(stream, int(found[found.lastindex or 1]) + shift)
        raise BadInput(
            f"The autoencoder reads {self.hook_name}, which Carnet cannot.",
            "Choose one on the residual stream between layers, or on the output of an attention or an MLP.",
        )


def read_config(folder: Path) -> SaeConfig:
    if missing := [name for name in (CONFIG, WEIGHTS) if not (folder / name).is_file()]:
        raise BadInput(f"{folder} has no {missing[0]}.", f"Name a folder that SAELens saved: {CONFIG} and {WEIGHTS}.")
    with disk.explained(f"read {CONFIG}"), (folder / CONFIG).open("rb") as file:
        try:
            config = validated(SaeConfig, _flat(json.loads(file.read(limits.MIB))))
        except (ValueError, TypeError, AttributeError, RecursionError, BadInput) as error:
            raise BadInput(f"{folder / CONFIG} describes no autoencoder that Carnet can run. {error}") from None
    if config.architecture == "topk" and not 1 <= (config.k or 0) <= config.d_sae:
        raise BadInput(f"{folder / CONFIG} describes a TopK autoencoder without a k from 1 to {config.d_sae}.")
    return config


def _flat(saved: dict[str, Any]) -> dict[str, Any]:
    """Files before version 6 have no metadata, other names, and TopK as an activation function."""
    older = {"hook_point": "hook_name", "activation_fn_str": "activation_fn"}
    fields = {older.get(name, name): value for name, value in (saved | (saved.get("metadata") or {})).items()}
    fields |= fields.get("model_from_pretrained_kwargs") or {}
    if fields.get("activation_fn") == "topk" or fields.get("architecture") == "topk":
        return fields | {
            "architecture": "topk",
            "k": fields.get("k") or fields.get("activation_fn_kwargs", {}).get("k"),
        }
    return fields | {"k": None}


def gather_inputs(study: Study, request: Sandbox, watch: Watcher) -> dict[str, Any]:
    table = _table(readable_file(study, request.texts), request) if request.texts else toy_texts()
    cells = table.column(request.text_column) if table.columns != ["text"] else table.column("text")
    # A text that came twice could be both trained on and held out.
    texts = list(dict.fromkeys(filter(str.strip, cells)))
    if len(texts) < FEWEST_TEXTS:
        raise BadInput(
            f"{table.name} has {len(texts)} different texts, and at least {FEWEST_TEXTS} are needed to hold some out.",
            "Give one in each row, or in each line.",
        )
    left_out = [f"{len(cells) - len(texts):,} empty or repeated texts are left out."] * (len(cells) > len(texts))
    inputs: dict[str, Any] = {"texts": texts, "notes": [*table.notes, *left_out]}
    if request.hub or request.folder:
        folder, origin = _fetch(request.hub, watch) if request.hub else (Path(str(request.folder)), None)
        hook = read_config(folder).hook
        if request.layer not in (None, hook.layer) or request.stream not in (None, hook.stream):
            raise BadInput(
                f"This autoencoder was trained on {hook.stream} {hook.layer}.", "Leave the layer and the stream out."
            )
        inputs |= {"folder": str(folder), "origin": origin}
    return inputs


def _table(path: Path, request: Sandbox) -> Table:
    with disk.explained(f"read {path.name}"):
        if path.stat().st_size > _TEXT_BYTES:
            raise TooLarge(f"{path.name} is larger than {_TEXT_BYTES // limits.MIB} MiB.", "Give a sample of it.")
        if path.suffix.lower() in (*TABLES, ".json"):
            return read_table(path, sheet=request.sheet, as_shown=True)
        try:
            lines = path.read_text(encoding="utf-8-sig").split("\n")
        except UnicodeDecodeError:
            raise BadInput(f"{path.name} is not UTF-8 text.", "Save it as UTF-8.") from None
    return Table(path.name, ["text"], [[line.strip()] for line in lines if line.strip()])


def _fetch(typed: str, watch: Watcher) -> tuple[Path, str]:
    """The folder, and its name with the commit."""
    if not (name := _ON_THE_HUB.fullmatch(typed.strip())):
        raise BadInput(f"{typed} is not a name on the hub.", "Write it as owner/repository/folder[@revision].")
    repo, inner = name[1], Path(name[2] or "")
    commit = hub.find_commit(repo, name[3], watch)
    files = {Path(file.path): file for file in commit.files}
    if inner / CONFIG not in files or inner / WEIGHTS not in files:
        others = [str(path.parent) for path in files if path.name == WEIGHTS]
        raise NotFound(
            f"{repo} has no {inner / WEIGHTS} with a {CONFIG}.",
            f"Its autoencoders are in: {', '.join(others[:30])}." if others else "It holds none in SAELens's format.",
        )
    with hub.downloading(commit, watch):
        hub.fetch(commit, [files[inner / CONFIG], files[inner / WEIGHTS]], watch)
    return commit.folder / inner, f"{Path(repo, inner)}@{commit.revision}"
