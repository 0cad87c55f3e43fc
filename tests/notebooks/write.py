"""Writes a notebook with every kind of record. README.md says when. It needs espeak-ng and the tests' speech model."""

import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

import platformdirs
from notebooks.reading import fields_of, lines_of, opened
from support.chat import configure
from support.model_server import ModelServer
from support.on_disk import edit_lines, git, journal_of
from support.speech import speak
from trust.tour import KEY_VARIABLE, Tour

import carnet


def become(name, scratch):
    """Each home is a writer."""
    os.environ["CARNET_HOME"] = str(scratch / name)
    configure(name=name, scan_ports=[])


def dictate(study, scratch):
    configure(speech_model=str(Path(platformdirs.user_cache_dir("carnet-tests"), "whisper-tiny")))
    recording = carnet.voice_notes.keep_recording(study.notebook, speak("Hold.", scratch / "memo.wav"))
    assert carnet.voice_notes.transcribe(study, recording.id).run().state == "completed"
    carnet.voice_notes.save_voice_note(study, recording.id, transcript="Hold.")


def import_an_eln(notebook, scratch):
    entries = [
        {"@id": "./a/", "@type": "Dataset", "name": "Plating", "mentions": [{"@id": "./b/"}]},
        {"@id": "./b/", "@type": "Dataset", "name": "Stock"},
    ]
    root = [{"@id": "ro-crate-metadata.json", "about": {"@id": "./"}}, {"@id": "./", "@type": "Dataset", "name": "Lab"}]
    with zipfile.ZipFile(scratch / "lab.eln", "w") as archive:
        archive.writestr("lab/ro-crate-metadata.json", json.dumps({"@graph": root + entries}))
    carnet.import_from(notebook, scratch / "lab.eln")


def import_an_excerpt(notebook, scratch):
    (scratch / "elsewhere").mkdir()
    study = carnet.open(scratch / "elsewhere").new_study("From elsewhere")
    study.add("note", "It stays behind")
    study.notebook.acting_as(chat="one").study(study.id).add("note", "It comes along")
    carnet.import_from(notebook, carnet.export(study, scratch / "chat", format="folder", chat="one").path)


def write(project, scratch):
    become("tester", scratch)
    git(project, "init")
    with ModelServer() as server:
        tour = Tour(project, server)
        tour.take()
    dictate(tour.study, scratch)
    import_an_eln(tour.notebook, scratch)
    import_an_excerpt(tour.notebook, scratch)

    become("other-tester", scratch)
    study = carnet.open(project).study(tour.study.id)
    study.notebook.redact(study.add("note", "Pasted by mistake", challenges=tour.claim).id, reason="Not for the record")
    study.add("note", "Its writer died")
    edit_lines(journal_of(study), lambda lines: [*lines[:-1], lines[-1][:-20]])
    carnet.open(project).study(study.id).add("observation", "It held here too", challenges=tour.claim)


def main(folder):
    with tempfile.TemporaryDirectory() as made, mock.patch("socket.gethostname", return_value="localhost"):
        scratch, project = Path(made), Path(made, "project")
        project.mkdir()
        os.environ |= {KEY_VARIABLE: "made-up-4711", "OPENAI_API_KEY": "", "HF_HOME": str(scratch / "hub")}
        write(project, scratch)
        shutil.copytree(project / ".carnet" / "studies", folder / "studies", ignore=shutil.ignore_patterns(".git*"))
        shutil.copytree(project, folder / "project", ignore=shutil.ignore_patterns(".*"))

        become("reader", scratch)
        copy = opened(folder, scratch / "copy")
        items = (copy.get(line["id"]) for line in lines_of(folder) if line["kind"] != "outcome")
        reading = (json.dumps(fields_of(item), separators=(",", ":")) + "\n" for item in items)
        (folder / "reading.jsonl").write_text("".join(reading))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
