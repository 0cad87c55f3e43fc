"""Sample notebooks of other products, and ways to change them as those products would."""

import json
import shutil
from pathlib import Path

from carnet.store.selection import Selection

SAMPLES = Path(__file__).parents[1] / "importers" / "samples"
DYNO_STUDY = "DB5B5FAB-8F4D-4E27-9DA1-494C73CF256D"
LOAM, SAND = "5bc8fbbc-bde5-4099-8164-d8399f767c45", "87b0b125-ec1d-4da0-a6eb-8c9ebd69fe29"
KADY_EXPORT = SAMPLES / "kady-export" / "lab-notebook-biochar-pots.json"


def copied(sample, folder):
    return shutil.copytree(SAMPLES / sample, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("expected.json"))


def expected(sample):
    return json.loads((SAMPLES / sample / "expected.json").read_text())


def bytes_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".carnet" not in path.parts}


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def append_rows(sandbox, session, *rows):
    chat = sandbox / ".kady" / "notebook" / f"{session}.jsonl"
    chat.parent.mkdir(parents=True, exist_ok=True)
    with chat.open("a") as file:
        for row in rows:
            file.write(
                json.dumps({"type": "note", "title": row["id"], "timestamp": 1788343e6, "role": "agent"} | row) + "\n"
            )


def by_origin(notebook):
    """The timeline's items by their id in the source, with their chat if they have one. Of two, the later."""
    items = notebook.entries(limit=10_000) + notebook.entries(limit=10_000, archived=True)
    items = sorted((item for item in items if "imported" in item.other), key=lambda item: item.at)
    return {(item.chat, id) if item.chat else id: item for item in items for id in [item.other["imported"]["id"]]}


def records(notebook):
    return notebook.refreshed().select(Selection(parts=True), oldest_first=True)
