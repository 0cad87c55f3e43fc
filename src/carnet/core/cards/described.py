"""Cards that describe something: images, files, a data set, references, a molecule, and a snapshot of a view."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self
from urllib.parse import quote

from pydantic import AfterValidator, Field, model_validator

from carnet.core.cards.card import Card, Count, Fields, FileItems, ProjectPath, Words, file_cell, file_table, with_unit
from carnet.views.blocks import Cell, Facts, Media, Note, Scalar, Table, WebAddress, as_text
from carnet.views.media import medium_of
from carnet.views.plots import Block

_RESOLVERS = {
    "doi": "https://doi.org/",
    "arxiv": "https://arxiv.org/abs/",
    "pubmed": "https://pubmed.ncbi.nlm.nih.gov/",
}


def _an_image(path: str) -> str:
    if medium_of(path) != "image":
        raise ValueError(f"{path} is not a PNG, JPEG, GIF, WebP, AVIF, BMP or SVG image; list it under artifacts")
    return path


class Image(Fields):
    path: Annotated[ProjectPath, AfterValidator(_an_image)]
    alt: Words
    caption: Words | None = None


class PlotCard(Card):
    kind: Literal["plot"] = "plot"
    images: Annotated[list[Image], Field(min_length=1, max_length=100)]

    def contents(self) -> Iterator[Block]:
        for image in self.images:
            yield Media(medium="image", file=image.path, alt=image.alt, caption=image.caption or "")


class ArtifactListCard(Card):
    kind: Literal["artifact-list"] = "artifact-list"
    items: Annotated[FileItems, Field(min_length=1)]

    def contents(self) -> Iterator[Block]:
        yield file_table(self.items)


class Dimension(Fields):
    name: Words
    size: Count


class DataField(Fields):
    name: Words
    dtype: Words
    unit: Words | None = None
    missing: Scalar = None
    unique: Scalar = None
    description: Words | None = None


class DatasetSchemaCard(Card):
    kind: Literal["dataset-schema"] = "dataset-schema"
    path: ProjectPath | None = None
    format: Words | None = None
    shape: list[Count] = Field(default_factory=list, max_length=64)
    dimensions: list[Dimension] = Field(default_factory=list, max_length=64)
    fields: list[DataField] = Field(default_factory=list, max_length=10_000)
    row_count: Count | None = None
    column_count: Count | None = None

    @model_validator(mode="after")
    def _describes_something(self) -> Self:
        if not (self.path or self.shape or self.dimensions or self.fields):
            raise ValueError("give at least one of path, shape, dimensions and fields")
        return self

    def contents(self) -> Iterator[Block]:
        facts: dict[str, Scalar | Cell] = {
            "File": file_cell(self.path),
            "Format": self.format,
            "Shape": " × ".join(map(str, self.shape)),
            "Dimensions": ", ".join(f"{dimension.name} {dimension.size}" for dimension in self.dimensions),
            "Rows": self.row_count,
            "Columns": self.column_count,
        }
        yield Facts.of(facts.items())
        if self.fields:
            yield Table.of(
                {
                    "Field": field.name,
                    "Type": field.dtype,
                    "Unit": field.unit,
                    "Missing": field.missing,
                    "Unique": field.unique,
                    "Description": field.description,
                }
                for field in self.fields
            )


class Reference(Fields):
    kind: Literal["doi", "arxiv", "pubmed", "url", "other"]
    identifier: Words
    title: Words | None = None
    url: WebAddress | None = None
    authors: list[Words] = Field(default_factory=list, max_length=10_000)
    year: int | None = None
    note: Words | None = None

    def address(self) -> str | None:
        if self.url:
            return self.url
        if self.identifier.startswith(("http://", "https://")):
            address = quote(self.identifier, safe="%/:?#&=+@,;~")
        elif self.kind in _RESOLVERS:
            bare = self.identifier.strip().lower().removeprefix(f"{self.kind}:").removeprefix("pmid:")
            address = _RESOLVERS[self.kind] + quote(bare.strip())
        else:
            return None
        return address if len(address) <= 2_000 and not address.endswith("://") else None


class CitationListCard(Card):
    kind: Literal["citation-list"] = "citation-list"
    entries: Annotated[list[Reference], Field(min_length=1, max_length=10_000)]

    def contents(self) -> Iterator[Block]:
        yield Table.of(
            {
                "Title": reference.title,
                "Authors": ", ".join(reference.authors),
                "Year": reference.year,
                "Identifier": Cell(text=reference.identifier, url=reference.address()),
                "Note": reference.note,
            }
            for reference in self.entries
        )


class Property(Fields):
    name: Words
    value: Scalar = None
    unit: Words | None = None


class MoleculeCard(Card):
    """Shown as its identifiers and properties. Its structure is not drawn."""

    kind: Literal["molecule"] = "molecule"
    path: ProjectPath | None = None
    index: Count | None = Field(None, description="Which molecule of the file.")
    smiles: Annotated[str, Field(max_length=100_000)] | None = None
    inchi: Annotated[str, Field(max_length=100_000)] | None = None
    name: Words | None = None
    formula: Words | None = None
    molecular_weight: float | None = None
    atom_count: Count | None = None
    bond_count: Count | None = None
    properties: list[Property] = Field(default_factory=list, max_length=1_000)

    @model_validator(mode="after")
    def _is_identified(self) -> Self:
        if not (self.path or self.smiles or self.inchi):
            raise ValueError("give at least one of path, smiles and inchi")
        return self

    def contents(self) -> Iterator[Block]:
        facts: dict[str, Scalar | Cell] = {
            "Name": self.name,
            "Formula": self.formula,
            "SMILES": self.smiles,
            "InChI": self.inchi,
            "File": file_cell(self.path),
            "Index in the file": self.index,
            "Molecular weight": self.molecular_weight,
            "Atoms": self.atom_count,
            "Bonds": self.bond_count,
        }
        properties = [(with_unit(one.name, one.unit), as_text(one.value) or "unknown") for one in self.properties]
        yield Facts.of([*facts.items(), *properties])


class SnapshotCard(Card):
    """What a view showed, block by block."""

    kind: Literal["snapshot"] = "snapshot"
    shown: Annotated[list[Block], Field(max_length=100)]
    not_copied: list[str] = Field(default_factory=list, description="Files that it names, and the study lacks.")

    def contents(self) -> Iterator[Block]:
        yield from self.shown
        if self.not_copied:
            yield Note(text=f"Not copied into the study: {', '.join(self.not_copied)}.", warns=True)
