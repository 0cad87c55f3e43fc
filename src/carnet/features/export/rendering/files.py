"""A record's files, as one document can reach them."""

from pathlib import PurePosixPath

from carnet.core.description import Description, Passage
from carnet.core.items import CheckedCitation, Item
from carnet.features.export.archive import safe_name
from carnet.features.export.rendering.reading import Options
from carnet.store.record import Citation, File
from carnet.views.blocks import Media
from carnet.views.media import medium_of

_PICTURES = 8


def address_of(item: Item, file: Citation | File | None, options: Options) -> str | None:
    return options.address(item.study, file) if file and options.address else None


def is_as_recorded(file: Citation | File | None) -> bool:
    """Whether the bytes at its address are those on record. With no copy, they can only be the current ones."""
    return not isinstance(file, CheckedCitation) or file.retained or file.freshness == "unchanged"


def label_of(file: Citation | File) -> str:
    return file.path if isinstance(file, Citation) else file.name


def file_name(file: Citation | File) -> str:
    """For its copy in an archive. What is kept of a folder is the list of its files."""
    is_folder = isinstance(file, Citation) and file.folder
    return safe_name(PurePosixPath(label_of(file).replace("\\", "/")).name + ".manifest.jsonl" * is_folder)


def files_of(item: Item) -> dict[str, Citation | File]:
    """By the names that its texts and blocks use. A citation with no copy gives way to a file of its name."""
    kept = {file.name: file for file in item.files}
    return kept | {cited.path: cited for cited in item.citations if cited.retained or cited.path not in kept}


def pictures_of(item: Item) -> dict[str, Citation | File]:
    """Those whose bytes are retained."""
    return {
        name: file
        for name, file in files_of(item).items()
        if medium_of(file.stored_as) == "image" and (isinstance(file, File) or file.retained)
    }


def unplaced_pictures(item: Item, described: Description) -> list[str]:
    """The pictures that none of its texts and blocks shows, such as an attachment or the plot that a step drew."""
    if not (pictures := pictures_of(item)):
        return []
    contents = [section.content for section in described.sections]
    placed = {
        block.file for blocks in contents if isinstance(blocks, list) for block in blocks if isinstance(block, Media)
    }
    texts = "\n".join(content.text for content in contents if isinstance(content, Passage))
    return [name for name in pictures if name not in placed and f"{name})" not in texts][:_PICTURES]
