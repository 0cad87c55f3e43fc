"""Which models fit this machine's memory, and a few good ones to download."""

from pydantic import Field

from carnet.base import limits
from carnet.base.model import Model
from carnet.features.models.library import SMALL_MODEL

_OVERHEAD_BYTES = limits.GIB // 2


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
