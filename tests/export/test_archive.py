import errno
import hashlib
import os
import stat
import zipfile

import pytest

from carnet.base import disk, limits
from carnet.base.errors import BadInput, Conflict, DiskError, NotAllowed, TooLarge
from carnet.features.export.archive import new_folder, new_zip, open_zip, safe_name


def folder(path, **options):
    return new_folder(path, mark="a.txt", **options)


both = pytest.mark.parametrize("new", [new_zip, folder])


def fill(new, path, text="one", sha256=None, name="a.txt", **options):
    with new(path, **options) as output:
        output.stream(name, [text.encode()], sha256=sha256)


def text_in(path):
    return (path / "a.txt" if path.is_dir() else zipfile.Path(path, "a.txt")).read_text()


def test_small_files_are_deflated_and_large_ones_stored(project):
    (project / "large").write_bytes(bytes(2**21))

    with new_zip(project / "out.zip", root="top") as output:
        output.write("é/small.txt", "text")
        written = output.copy("large.bin", project / "large")

    assert written == ("large.bin", 2**21, hashlib.sha256(bytes(2**21)).hexdigest())
    methods = {info.filename: info.compress_type for info in zipfile.ZipFile(project / "out.zip").infolist()}
    assert methods == {"top/é/small.txt": zipfile.ZIP_DEFLATED, "top/large.bin": zipfile.ZIP_STORED}


@both
def test_nothing_is_replaced_unasked_or_by_a_write_that_fails(project, new):
    path = project / "out"
    fill(new, path)

    with pytest.raises(Conflict, match="already exists"):
        fill(new, path, "two")
    with pytest.raises(Conflict, match="bytes on record"):
        fill(new, path, "two", sha256="0" * 64, overwrite=True)
    assert text_in(path) == "one"

    fill(new, path, "three", overwrite=True)
    assert text_in(path) == "three"
    assert list(project.iterdir()) == [path]


@both
def test_a_name_that_is_taken_meanwhile_is_not_replaced(project, new):
    with pytest.raises((Conflict, DiskError)), new(project / "out"):
        (project / "out").write_text("theirs")

    assert (project / "out").read_text() == "theirs"


@both
def test_a_full_disk_leaves_nothing(project, new, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(disk, "flush", full)
    with pytest.raises(DiskError, match="disk is full"):
        fill(new, project / "out")

    assert not list(project.iterdir())


def test_only_an_earlier_export_is_replaced_by_a_folder(project):
    (project / "thesis.tex").write_text("years")

    with pytest.raises(Conflict, match="not an earlier export"):
        fill(folder, project, overwrite=True)

    assert (project / "thesis.tex").read_text() == "years"


@both
@pytest.mark.parametrize("name", ["../x.txt", "..\\x.txt"])
def test_no_file_is_written_outside_the_output(project, new, name):
    with pytest.raises(NotAllowed):
        fill(new, project / "out", name=name)

    assert not list(project.iterdir())


def test_labels_become_names_that_unpack_anywhere():
    labels = ["../x.txt", "..\\x.txt", "..", "CON.txt", "a:b?\n.csv", "雪" * 200 + ".csv"]
    assert list(map(safe_name, labels)) == ["_x.txt", "_x.txt", "file", "_CON.txt", "a_b__.csv", "雪" * 33 + ".csv"]


def zipped(path, name, data=b"x", mode=stat.S_IFREG, method=zipfile.ZIP_DEFLATED):
    info = zipfile.ZipInfo(name)
    info.external_attr, info.compress_type = mode << 16, method
    with zipfile.ZipFile(path, "w") as file:
        file.writestr(info, data)
    return path


@pytest.mark.parametrize(
    ("name", "options", "fault"),
    [
        ("a/../../x.txt", {}, "leads out"),
        ("..\\x.txt", {}, "leads out"),
        ("C:\\x.txt", {}, "leads out"),
        ("link", {"mode": stat.S_IFLNK}, "symbolic link"),
        ("packed", {"method": zipfile.ZIP_BZIP2}, "another method"),
    ],
)
def test_an_unsafe_entry_is_named_and_its_archive_refused(project, name, options, fault):
    with pytest.raises(NotAllowed, match=fault) as refusal, open_zip(zipped(project / "in.zip", name, **options)):
        pass

    assert repr(name) in refusal.value.cause


def test_an_archive_that_unpacks_too_far_is_refused(project, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)

    with pytest.raises(TooLarge, match="20 times"), open_zip(zipped(project / "in.zip", "zeros", bytes(10**6))):
        pass


def test_names_are_read_plainly_and_a_damaged_member_is_named(project):
    path = zipped(project / "in.zip", "./top//sub\\a.txt", b"whole", method=zipfile.ZIP_STORED)
    path.write_bytes(path.read_bytes().replace(b"whole", b"WHOLE"))

    with open_zip(path) as opened:
        assert opened.sizes == {"top/sub/a.txt": 5}
        with pytest.raises(BadInput, match=r"a\.txt is damaged"), opened.open("top/sub/a.txt") as member:
            member.read()
