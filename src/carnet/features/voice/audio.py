"""Decoding a recording, a bounded stretch at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from carnet.base import disk
from carnet.base.errors import BadInput

RATE = 16_000
STRETCH_SECONDS = 3 * 60
# FFmpeg goes by content, not by name, and some of its formats are playlists that open other files and addresses.
_FORMATS = "wav,mp3,ogg,flac,mov,matroska,aac,aiff"

Samples = NDArray[np.float32]


def seconds_of(path: Path, name: str) -> float:
    """Counted, because a browser's recording does not state its length."""
    with _opened(path, name) as container:
        stream = container.streams.audio[0]
        ends = ((packet.pts or 0) + (packet.duration or 0) for packet in container.demux(stream) if packet.size)
        ticks = max(ends, default=0) - (stream.start_time or 0)
        seconds = float(ticks * (stream.time_base or 0))
    if seconds <= 0:
        raise BadInput(f"{name} holds no sound.")
    return seconds


def stretches(path: Path, name: str) -> Iterator[Samples]:
    """Mono samples at RATE. Each stretch ends at a quiet moment, so that no word is cut in two."""
    pieces: list[Samples] = []
    count = 0
    for piece in _decoded(path, name):
        pieces.append(piece)
        count += len(piece)
        if count >= STRETCH_SECONDS * RATE:
            samples = np.concatenate(pieces)
            cut = _quiet_moment(samples)
            yield samples[:cut]
            pieces, count = [samples[cut:]], count - cut
    if count:
        yield np.concatenate(pieces)


def _quiet_moment(samples: Samples) -> int:
    """The middle of the quietest quarter of a second near the end."""
    window = RATE // 4
    windows = min(120, len(samples) // window // 2)
    start = len(samples) - windows * window
    loudness = np.abs(samples[start:]).reshape(windows, window).mean(axis=1)
    return start + int(loudness.argmin()) * window + window // 2


def _decoded(path: Path, name: str) -> Iterator[Samples]:
    resampler = av.AudioResampler(format="flt", layout="mono", rate=RATE)
    with _opened(path, name) as container:
        for frame in _frames(container, name):
            frame.pts = None
            yield from (np.asarray(part.to_ndarray()[0], np.float32) for part in resampler.resample(frame))
        yield from (np.asarray(part.to_ndarray()[0], np.float32) for part in resampler.resample(None))


def _frames(container: InputContainer, name: str) -> Iterator[av.AudioFrame]:
    """A recording that was cut off ends in half a packet. Damage before the end would be a gap, and is refused."""
    packets = container.demux(container.streams.audio[0])
    try:
        for packet in packets:
            yield from packet.decode()
    except av.FFmpegError:
        if any(packet.size for packet in packets):
            raise BadInput(f"{name} is damaged part of the way through.", "You can still save the audio.") from None


@contextmanager
def _opened(path: Path, name: str) -> Iterator[InputContainer]:
    with disk.explained(f"read {name}"), path.open("rb") as file:
        try:
            with av.open(file, "r", options={"format_whitelist": _FORMATS}, metadata_errors="ignore") as container:
                if not container.streams.audio:
                    raise BadInput(f"{name} holds no sound.")
                yield container
        except (av.FFmpegError, ValueError, OSError):
            raise BadInput(f"{name} cannot be read as audio.", "Use WAV, MP3, M4A, FLAC, Ogg or WebM.") from None
