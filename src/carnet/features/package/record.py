"""The record of an evidence package."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field

from carnet.base.unpacking import Unsearchable
from carnet.base.wording import counted
from carnet.core.description import Shown, aside
from carnet.core.items import Surroundings
from carnet.core.jobs import JobItem
from carnet.core.notebook import Notebook
from carnet.store.record import Record
from carnet.views.labels import label

PACKAGE, PACKAGES = "package", "packages"
NO_VERDICT = (
    "Matching bytes do not make a finding right. They show that this is what its author packaged, "
    "and nothing about the design, the analysis or the conclusion."
)


class Package(JobItem):
    name: str = Field(description="Its file's name.")
    records: int
    standings: dict[str, int] = Field(description="How many of its files had each standing.")
    gaps: int
    arguments: bool = Field(description="Whether it holds commands' arguments.")
    approval: dict[str, Any]
    size: int | None = None
    sha256: str | None = Field(None, description="Of the ZIP. Null until it is built.")
    contents_sha256: str | None = Field(None, description="Of its checksums, so it holds once the ZIP is unpacked too.")
    path: str | None = Field(description="Where it was just written, or the copy that the page offers.")

    def shown(self) -> dict[str, Shown]:
        files = ", ".join(f"{count:,} {label(standing).lower()}" for standing, count in self.standings.items())
        packed = self.standings.get("as-cited", 0) + self.standings.get("current", 0)
        counts = counted(self.records, "record"), counted(packed, "file"), counted(self.gaps, "gap")
        size, arguments = self.size and f"{self.size:,} bytes", self.arguments and "with commands’ arguments"
        # Its path is this machine's, and has no place in an export.
        left_out = dict.fromkeys(["standings", "size", "records", "gaps", "arguments", "path"])
        return {"name": aside(self.name, size, *counts, arguments), "files_in_it": files, **left_out}

    @classmethod
    def derived_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        kept = kept_at(around.notebook, record.id)
        return super().derived_fields(record, around) | {"path": str(kept) if kept.is_file() else None}


def kept_at(notebook: Notebook, package_id: str) -> Path:
    """Where a package goes that was given no place of its own."""
    return notebook.store.layout.local("packages", f"{package_id}.zip")


def _records_in(path: Path) -> Iterator[bytes]:
    try:
        with zipfile.ZipFile(path) as package, package.open("records.json") as records:
            yield from records
    except (zipfile.BadZipFile, KeyError):
        raise Unsearchable from None


KEPT = "packages/*.zip", _records_in
