"""Attachments: files that are copied into a study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from carnet.base import limits
from carnet.base.errors import BadInput
from carnet.base.model import Input, validated
from carnet.base.progress import Watcher, unwatched
from carnet.core.entries import ABOUT
from carnet.core.files.uploads import Upload
from carnet.core.items import Item, read_as
from carnet.core.notebook import Notebook, Study
from carnet.core.operations import OneOrMany, Prose, Ref, Tag
from carnet.store.record import STUDY, Link

ATTACHMENT = "attachment"
Tags = Annotated[Sequence[Tag], Field(max_length=limits.TAGS, description="A tag."), OneOrMany]
About = Annotated[Ref | None, Field(description="The entry or run that this is about.")]


class Attachment(Item):
    """One file. Its title is the name that it came with."""


class Caption(Input):
    body: Annotated[Prose, Field(description="A note on the file, in Markdown.")] = ""
    on: About = None
    tags: Tags = ()


def attach(
    study: Study,
    path: str | Path,
    *,
    name: Annotated[str | None, Field(description="Its label. By default, the file's name.")] = None,
    watch: Watcher = unwatched,
    **caption: Annotated[object, Caption],
) -> Attachment:
    """Copy a file into a study."""
    return attach_upload(study, Upload.of_file(study.notebook, path, watch, name), validated(Caption, caption))


def attach_upload(study: Study, upload: Upload, caption: Caption) -> Attachment:
    links = links_about(study.notebook, caption.on)  # Before the copy, so that a mistyped id leaves nothing behind.
    tags = tuple(dict.fromkeys(caption.tags))
    with study.notebook.store.retaining(study.id, upload.name, upload) as file:
        files = [file.model_copy(update={"origin": upload.origin}) if upload.origin else file]
        [saved] = study.append(
            study.compose(ATTACHMENT, title=file.name, body=caption.body, tags=tags, links=links, files=files)
        )
    return read_as(Attachment, study.notebook, saved)


def links_about(notebook: Notebook, on: str | None) -> list[Link]:
    if on is None:
        return []
    target = notebook.record(on)
    if target.kind == STUDY:
        raise BadInput(f"{target.id} is a study, and a link needs an entry or a run.", "Choose a study with --study.")
    return [Link(rel=ABOUT, to=target.id)]
