"""What every type of result card shares. A type adds its fields, and says in `contents` which blocks show them."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, ConfigDict, Field, ValidationInfo
from pydantic.alias_generators import to_camel

from carnet.base import limits
from carnet.base.model import Input
from carnet.core.description import Description, Passage, Section
from carnet.core.items import Displayed
from carnet.core.operations import Prose, Title
from carnet.views.blocks import Cell, Table
from carnet.views.plots import Block


def _cited(path: str, info: ValidationInfo) -> str:
    """Saving validates with a `cite` function as context, and so meets every path of every type."""
    return str(info.context(path)) if callable(info.context) else path


ProjectPath = Annotated[str, Field(min_length=1, max_length=4_096), AfterValidator(_cited)]
Words = Annotated[str, Field(max_length=limits.TITLE_CHARACTERS)]
Count = Annotated[int, Field(ge=0)]


class Fields(Input):
    """Takes `p_value` and also `pValue`, as Kady writes it."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, loc_by_alias=False)


class FileItem(Fields):
    path: ProjectPath
    label: Words | None = None
    description: Words | None = None
    role: Literal["input", "output", "figure", "table", "script", "report", "data", "log", "other"] | None = None


FileItems = Annotated[list[FileItem], Field(max_length=limits.CITATIONS)]


class Card(Displayed, Fields):
    has_plain_summary: ClassVar[bool] = False
    """Whether its summary is Carnet's own plain words, which were escaped to stand as Markdown."""
    implied_keys: ClassVar[tuple[tuple[str, ...], ...]] = ()
    """The paths into its numbers that a pick may leave out."""

    schema_version: Literal[1] = 1
    title: Title
    summary: Prose = Field("", description="Markdown.")
    artifacts: FileItems = Field(default_factory=list, description="Project files that the result rests on.")

    @abstractmethod
    def contents(self) -> Iterator[Block]: ...

    def blocks(self) -> list[Block]:
        return [*self.contents(), *([file_table(self.artifacts)] if self.artifacts else [])]

    def brief(self) -> Iterable[Block]:
        """For a timeline."""
        return self.blocks()

    def latex(self, title: str, id: str) -> str:
        """With the title and the id of its record."""
        from carnet.views.latex import latex_table

        return latex_table(title, self.blocks())

    def numbers(self) -> Any:
        """As JSON, for a value to be picked from."""
        return self.model_dump(mode="json", exclude={"schema_version", "kind", "title", "summary", "artifacts"})

    @property
    def gist(self) -> str:
        """The result in a few words."""
        return ""

    @property
    def finding(self) -> str:
        """What has to differ for a later card of the same job to mark the claims on this one."""
        return self.gist

    def finding_since(self, earlier: "Card") -> str:
        """Without what was only set beside that earlier card's result."""
        return self.finding

    def described(self) -> Description:
        summary = [Section("", Passage(self.summary, "markdown"))] * bool(self.summary)
        return Description("result", self.title, [*summary, Section("", self.blocks())])


def file_table(items: Iterable[FileItem]) -> Table:
    return Table.of(
        {"File": file_cell(item.path), "Label": item.label, "Role": item.role, "Description": item.description}
        for item in items
    )


def file_cell(path: str | None) -> Cell | None:
    return Cell(text=path, file=path) if path else None


def with_unit(text: str, unit: str | None) -> str:
    return f"{text} ({unit})" if unit else text
