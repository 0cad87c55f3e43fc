"""Which files a browser can show in place, by the ending of their names."""

from pathlib import PurePosixPath
from typing import Literal

Medium = Literal["image", "pdf", "audio"]

MEDIA_TYPES = {
    **{f".{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")},
    ".jpg": "image/jpeg",
    ".svg": "image/svg+xml",
    ".pdf": "application/pdf",
    **{f".{name}": f"audio/{name}" for name in ("wav", "flac", "ogg", "webm", "aac", "aiff")},
    **dict.fromkeys([".opus", ".oga"], "audio/ogg"),
    ".aif": "audio/aiff",
    ".mp3": "audio/mpeg",
    ".m4a": "audio/mp4",
}
_MEDIA: dict[str, Medium] = {"image": "image", "application": "pdf", "audio": "audio"}


def media_type(name: str) -> str | None:
    return MEDIA_TYPES.get(PurePosixPath(name).suffix.lower())


def medium_of(name: str) -> Medium | None:
    return _MEDIA.get((media_type(name) or "").partition("/")[0])
