import errno
import os

import pytest

import carnet as library
from carnet.base import limits
from carnet.base.errors import CarnetError, DiskError, TooLarge
from carnet.core.files.attachments import Caption, attach_upload
from carnet.core.files.uploads import Upload


def kept(study):
    return sorted(path.name for path in (study.notebook.folder / "studies" / study.id).glob("files/*"))


def test_a_file_from_anywhere_is_copied_into_the_study_and_linked(carnet, study, tmp_path):
    (tmp_path / "gel.png").write_bytes(b"pixels")

    saved = carnet.json("attach", tmp_path / "gel.png", "--on", study.hypothesis.id[:8], "--study", study.id)
    (tmp_path / "gel.png").unlink()

    attachment = study.notebook.get(saved["id"])
    assert (attachment.kind, attachment.title) == ("attachment", "gel.png")
    assert [(link.rel, link.id) for link in attachment.links] == [("on", study.hypothesis.id)]
    assert study.notebook.store.checked_file(study.id, attachment.files[0]).read_bytes() == b"pixels"
    assert study.hypothesis.status == "open"


def test_an_attachment_opens_after_its_project_is_moved(study, project):
    (project / "a.txt").write_text("kept")
    attachment = library.attach(study, "a.txt")

    moved = library.open(project.rename(project.with_name("b é")))

    assert library.evidence.preview(moved, attachment.id).blocks[0].text == "kept"


@pytest.mark.parametrize("name", ["../x.txt", "..\\x.txt", "../../../../x.txt"])
def test_a_name_is_only_a_label(study, project, tmp_path, name):
    (project / "a.txt").write_text("kept")

    attachment = library.attach(study, "a.txt", name=name)

    assert attachment.title == name
    assert kept(study) == [f"{attachment.files[0].sha256}.txt"]
    assert not list(tmp_path.rglob("*x.txt"))


@pytest.mark.parametrize(
    ("path", "options", "cause"),
    [
        ("missing.txt", {}, "no file"),
        (".", {}, "not a regular file"),
        ("empty.txt", {}, "empty"),
        (".env", {"name": "settings.txt"}, "credentials"),
        ("a.txt", {"on": "zzzz"}, "No record"),
        ("a.txt", {"titel": "x"}, "titel"),
    ],
)
def test_a_refused_attachment_leaves_nothing(study, project, path, options, cause):
    for name, text in {"a.txt": "a", "empty.txt": "", ".env": "KEY=test-key-123"}.items():
        (project / name).write_text(text)

    with pytest.raises(CarnetError, match=cause):
        library.attach(study, path, **options)

    assert kept(study) == study.entries(kind="attachment") == []


def test_an_endless_stream_is_refused_at_the_limit_and_leaves_nothing(study, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 1000)

    with pytest.raises(TooLarge):
        attach_upload(study, Upload("log.txt", iter(lambda: b"more", None)), Caption())

    assert kept(study) == []


@pytest.mark.parametrize("room", [0, 1, 4_999, 5_000, 5_100])
def test_a_full_disk_is_named_nothing_is_claimed_and_a_retry_works(study, project, monkeypatch, room):
    (project / "a.bin").write_bytes(bytes(5_000))
    left, write = room, os.write

    def filling(descriptor, data):
        nonlocal left
        if not left:
            raise OSError(errno.ENOSPC, "No space left on device")
        written = write(descriptor, data[:left])
        left -= written
        return written

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", filling)
        with pytest.raises(DiskError, match="the disk is full"):
            library.attach(study, "a.bin")

    assert study.entries(kind="attachment") == []
    assert study.notebook.verify().ok
    attachment = library.attach(study, "a.bin")
    assert kept(study) == [attachment.files[0].stored_as]
