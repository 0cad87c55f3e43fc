"""What was said in the turns of a chat. It is content of those records, though never shared."""

from pathlib import Path
from typing import TYPE_CHECKING

from carnet.base import disk

if TYPE_CHECKING:
    from carnet.core.notebook import Notebook


def transcript_file(notebook: "Notebook", turn: str) -> Path:
    return notebook.store.layout.local("transcripts", f"{turn}.jsonl")


def drop_summaries(transcript: Path) -> None:
    """A compaction may repeat any earlier turn. Without it, the chat goes on from the turns that are left."""
    lines = transcript.read_bytes().splitlines(keepends=True) if transcript.is_file() else []
    if (kept := [line for line in lines if not line.startswith(b'{"type":"compaction"')]) != lines:
        disk.write_whole(transcript, b"".join(kept))
