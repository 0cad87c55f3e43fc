"""What Kady stores, and the digest that it takes of it."""

import hashlib
import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from carnet.core.entries import Confidence, Execution
from carnet.core.hypotheses import Outcome, Relation
from carnet.features.importers.documents import Foreign, Milliseconds
from carnet.features.importers.source import Source
from carnet.store.record import Author, Sha256

KADY = "Kady"
YOU = Author(name="you", role="person")
Name = Annotated[str, Field(min_length=1)]


class Row(NamedTuple):
    where: str
    session: str
    fields: Any


class Sidecar(NamedTuple):
    """All of one chat's annotations."""

    where: str
    annotations: list[Any]
    written: float = 0
    """When they were last saved, if that is known."""


class Project(NamedTuple):
    """A project, however it was given."""

    title: str
    about: dict[str, Any]
    rows: Callable[[], Iterator[Row]]
    sidecars: dict[str, Sidecar]
    sandbox: Source | None = None


class Reference(Foreign):
    entry_id: Name
    session_id: Name | None = None


class Evidence(Reference):
    relation: Relation
    rationale: str | None = None


class Snapshot(Foreign):
    path: Name
    timing: str | None = None
    sha256: Sha256 | None = None
    size: int | None = Field(None, ge=0, lt=2**63)


class Result(Foreign):
    tool_call_id: Name
    session_id: Name | None = None
    sha256: str | None = None
    child_local: bool = False


class Code(Foreign):
    source: str
    lang: str | None = None


class Report(Foreign):
    status: Execution
    evidence: str | None = None


class Entry(Foreign):
    id: Name
    timestamp: Milliseconds
    role: Name = "agent"
    run_id: str | None = None
    type: Literal["hypothesis", "method", "observation", "decision", "note"] = "note"
    title: str = ""
    body: str = ""
    code: Code | None = None
    confidence: Confidence | None = None
    tags: list[str] = Field(default_factory=list)
    evidence: list[Any] = Field(default_factory=list)
    relates_to: Name | None = None
    stance: Literal["supports", "refutes", "neutral"] = "neutral"
    supersedes: Name | None = None
    outcome: Outcome | None = None
    execution: Report | None = None
    limitations: list[str] = Field(default_factory=list)
    scope: str = ""
    revisit_when: str = ""
    artifacts: list[Name] = Field(default_factory=list)
    artifact_snapshots: list[Snapshot] = Field(default_factory=list)
    results: list[Result] = Field(default_factory=list)
    result_snapshots: list[Result] = Field(default_factory=list)

    @property
    def author(self) -> Author:
        return (
            YOU
            if self.role == YOU.name
            else Author(name=self.role, role="agent" if self.role == "agent" else "specialist")
        )


class Annotation(Foreign):
    id: Name
    kind: Literal["pin", "comment", "note"]
    created_at: Milliseconds
    entry_id: Name | None = None
    title: str | None = None
    body: str | None = None


def digest(value: Any) -> str:
    return hashlib.sha256(_canonical(value).encode()).hexdigest()


def _canonical(value: Any) -> str:
    """JSON as JavaScript writes it, with keys in the order of `localeCompare`."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: (key.lower(), key.swapcase()))
        return "{" + ",".join(f"{_canonical(key)}:{_canonical(value[key])}" for key in keys) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_canonical, value)) + "]"
    if isinstance(value, float):
        return format(Decimal(repr(value)).normalize(), "f" if 1e-6 <= abs(value) < 1e21 else "e") if value else "0"
    return json.dumps(value, ensure_ascii=False)
