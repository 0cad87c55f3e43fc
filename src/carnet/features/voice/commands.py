"""Commands for voice notes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from carnet.base.errors import CarnetError
from carnet.base.wording import abridged
from carnet.cli.command import Call, Word, command, given, on_option, require_completed, tag_option, text_or_stdin
from carnet.cli.present import one_line, short, when
from carnet.cli.terminal import say, styled, table
from carnet.core.kinds import ENTRY_KINDS
from carnet.features.voice import notes
from carnet.features.voice.speech import Speech


@command()
@click.argument("audio", metavar="FILE|ID")
@click.option("--language", help="Such as fr, or auto. Default: the speech_language setting, or else detected.")
def transcribe(call: Call, audio: str, language: str | None) -> None:
    """Transcribe an audio file or an unsaved recording. Nothing is saved in the study yet."""
    speech = notes.speech_status(call.notebook)
    if speech.state == "needs-download" and call.can_ask:
        say(speech.detail)
        if call.confirm("Download it now?"):
            notes.download(call.notebook, watch=call.watch)
    with _taken(call, audio) as recording:
        require_completed(notes.transcribe(call.study, recording, language=language or "").run(call.watch))
    transcribed = notes.read_recording(call.notebook, recording)
    call.present(transcribed, lambda result: styled(result.transcript or ""))
    heard = "Review it, then save it" if transcribed.transcript else "No speech was heard. Save the audio alone"
    say(f"{heard} with `carnet voice save {recording[:8]}`; --edit opens it in your editor.", tone="dim")


@command()
@click.argument("audio", metavar="FILE|ID")
@click.option("--transcript", metavar="TEXT|-", callback=text_or_stdin, help='Your own text; "" for the audio alone.')
@click.option("--edit", is_flag=True, help="Edit the transcript in your editor first.")
@click.option("--kind", type=Word(ENTRY_KINDS), metavar="KIND", help="The kind of entry. Default: note.")
@click.option("--title", help="Default: the start of the transcript.")
@on_option
@tag_option
def save(call: Call, /, audio: str, edit: bool, **options: Any) -> None:
    """Save a recording with its transcript, or an audio file alone, as an entry."""
    with _taken(call, audio) as recording:
        if edit:
            draft = options["transcript"] or notes.read_recording(call.notebook, recording).transcript
            options["transcript"] = click.edit(draft or "", extension=".md", require_save=False)
            notes.edit_transcript(call.notebook, recording, options["transcript"] or "")
        call.present(notes.save_voice_note(call.study, recording, **given(options)), one_line)


def recordings_text(recordings: list[notes.Recording]) -> str:
    return table(
        [
            [
                short(one.id),
                styled(when(one.at), "dim"),
                styled(one.file.name),
                styled(abridged(one.transcript or "", 60)),
            ]
            for one in recordings
        ]
    )


@contextmanager
def _taken(call: Call, audio: str) -> Iterator[str]:
    """The id of a recording. A file is taken in as one, and let go again if the command fails."""
    if audio.isalnum() and not os.path.exists(audio):  # noqa: PTH110 - Path.exists raises on a name that is too long
        yield notes.read_recording(call.notebook, audio).id
        return
    recording = notes.keep_recording(call.notebook, audio, watch=call.watch)
    try:
        yield recording.id
    except CarnetError:
        if notes.read_recording(call.notebook, recording.id).transcript is None:
            notes.discard_recording(call.notebook, recording.id)
        raise


def speech_text(speech: Speech) -> str:
    return styled(speech.detail or f"Ready: {speech.model}")
