"""What a check of a manuscript gives: its places and its problems."""

from typing import Literal

from pydantic import Field

from carnet.base.model import Model
from carnet.features.paper.reading import Form
from carnet.features.paper.reading.prose import Paragraph, SpotKind

ProblemKind = Literal["changed", "earlier-version", "needs-review", "out-of-date", "claim", "undefined", "in-maths"]


class Located(Model):
    key: str = Field(description="Names it to `dismiss` and `tie`, for as long as its sentence stays the same.")
    file: str
    line: int = Field(description="In Word, the number of the paragraph or the table's row.")
    column: int
    sentence: str
    name: str = Field(description="Of the value, the file or the claim. Empty for a number that is not tied.")


class Problem(Located):
    kind: ProblemKind
    old: str | None = Field(None, description="As the paper prints it.")
    new: str | None = Field(None, description="As it should.")
    text: str
    remedy: str
    dismissed: str | None = Field(None, description="The reason, if it was.")


class CheckedPlace(Located):
    kind: SpotKind
    span: tuple[int, int] = Field(description="In the file's text, with each line ending as one character.")
    paragraph: int = Field(description="Its position in `paragraphs`.")
    at: tuple[int, int] = Field(description="In that paragraph's text.")
    sentence_at: tuple[int, int]
    text: str = Field(description="As printed. Empty for a figure, an included file or a mark.")
    tie: str | None = Field(description="The id of the value, the claim or the step that it rests on.")
    standing: Literal["current", "untied", "dismissed", "not-checked"] | ProblemKind


class Check(Model):
    ok: bool
    manuscript: str
    id: str | None = Field(description="Of its record, once it has been checked.")
    form: Form
    files: list[str]
    problems: list[Problem]
    dismissed: list[Problem]
    numbers: int = Field(description="Typed numbers and printed values, without years, sections and citations.")
    tied: int
    places: list[CheckedPlace] = Field(description="In reading order.")
    paragraphs: list[Paragraph]
    unread: list[str] = Field(description="Included files that are not in the project. They fail no check.")
    not_checked: list[str] = Field(description="Why, for each value whose newest version is not in this clone.")
    lost: list[str] = Field(description="A sentence for each tie whose number is no longer found. They fail no check.")
    contested: list[str] = Field(description="Mixed hypotheses that a marked claim supports. They fail no check.")

    @property
    def notices(self) -> list[str]:
        return [*self.not_checked, *self.unread, *self.lost, *self.contested]

    @property
    def untied(self) -> list[CheckedPlace]:
        """Numbers, and figures that no recorded step made."""
        return [place for place in self.places if not place.tie and place.kind in ("number", "figure")]
