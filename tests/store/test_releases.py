"""Format 1 and 2 side by side, with the real Carnet 0.1 as the judge, and a later format seen from here."""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from support.on_disk import edit_lines, journal_of, reopened, titles

import carnet as library

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", "9dfb3f5", "src"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("The history does not hold Carnet 0.1.")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return folder / "src"


@pytest.fixture
def old(release, project):
    def run(*arguments, cwd=project):
        command, environment = [sys.executable, "-m", "carnet", *arguments], os.environ | {"PYTHONPATH": str(release)}
        return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)

    return run


@pytest.fixture
def begun_in_format_1(old, notebook):
    made = json.loads(old("new", "Old", "--hypothesis", "It holds", "--json").stdout)
    return notebook.study(made["id"])


def journals(study):
    return {path.name: path.read_bytes() for path in journal_of(study).parent.iterdir()}


@pytest.mark.parametrize("fixture", ["study", "begun_in_format_1"])
def test_the_last_release_is_told_to_upgrade_shows_no_new_record_and_writes_nothing(old, request, fixture):
    study = request.getfixturevalue(fixture)
    study.add("observation", "It failed", challenges=study.hypothesis.id)
    before = journals(study)

    read, written = old("log", "--study", study.id), old("add", "note", "Blind", "--study", study.id)

    assert "upgrade Carnet to read it" in read.stderr
    assert "It failed" not in read.stdout
    assert (written.returncode, journals(study)) == (1, before)
    assert "Upgrade Carnet to add to it" in written.stderr


def test_a_format_1_study_takes_records_with_no_line_rewritten_and_its_export_keeps_the_notice(
    begun_in_format_1, old, tmp_path
):
    study = begun_in_format_1
    study.entries()
    [(name, before)] = journals(study).items()  # Reading alone leaves it to the last release.

    study.add("note", "New")

    assert journals(study)[name].startswith(before)
    assert (reopened(study).title, titles(study), study.notebook.verify().ok) == ("Old", ["New", "It holds"], True)
    check = re.search(r"```python\n(.*?)```", (ROOT / "docs/format.md").read_text(), re.DOTALL)[1]
    for journal in journal_of(study).parent.iterdir():
        assert set(subprocess.check_output([sys.executable, "-c", check, journal], text=True).split()[1::2]) == {"ok"}

    export = library.export(study, tmp_path / "export", format="folder").path
    for colleague in ("behind", "upgraded"):
        (tmp_path / colleague / ".git").mkdir(parents=True)
    assert "upgrade Carnet" in "".join(
        (done := old("import", str(export), cwd=tmp_path / "behind")).stdout + done.stderr
    )
    assert "Upgrade Carnet" in old("studies", cwd=tmp_path / "behind").stdout
    for colleague in ("behind", "upgraded"):
        theirs = library.open(tmp_path / colleague)
        library.import_from(theirs, export)
        assert journals(theirs.study(study.id)) == journals(study)


def in_format_3(line):
    signed, rest = re.fullmatch(rb'(.*?),"digest":"\w+"(.*)', line, re.DOTALL).groups()
    signed = signed.replace(b'"format":2', b'"format":3')
    return b'%b,"digest":"%b"%b' % (signed, hashlib.sha256(signed).hexdigest().encode(), rest)


def test_a_study_with_a_line_of_a_later_format_is_not_read_in_part(study, notebook, tmp_path, caplog):
    claim, other = study.hypothesis, notebook.new_study("Other")
    study.add("observation", "It failed", challenges=claim.id)
    edit_lines(journal_of(study), lambda lines: [*lines[:-1], in_format_3(lines[-1])])
    other.add("note", "Unaffected")

    for refused in (study.entries, lambda: reopened(study).add("note", "No")):
        with pytest.raises(library.CarnetError, match="Upgrade Carnet"):
            refused()
    with pytest.raises(library.CarnetError):
        notebook.get(claim.id)
    assert titles(notebook) == ["Unaffected"]
    assert claim.id not in {hit.id for hit in notebook.search(claim.title)}
    assert "Upgrade Carnet to open its study" in caplog.text
    assert [problem.kind for problem in notebook.verify().problems] == ["format"]

    (tmp_path / "elsewhere" / ".git").mkdir(parents=True)
    elsewhere = library.open(tmp_path / "elsewhere")
    with pytest.raises(library.CarnetError, match="Upgrade Carnet"):
        library.import_from(elsewhere, notebook.folder / "studies" / study.id)
    assert elsewhere.studies() == []


def test_in_format_1_the_chain_gives_the_order(notebook, release, project):
    script = """
import carnet, datetime as d
study = carnet.open(".").new_study("Old")
study.append(study.compose("note", title="Ahead", at=d.datetime.now(d.UTC) + d.timedelta(days=30)))
study.add("note", "Later")
"""
    subprocess.run(
        [sys.executable, "-c", script], cwd=project, env=os.environ | {"PYTHONPATH": str(release)}, check=True
    )
    notebook.new_study("New").add("note", "Last")

    assert titles(notebook) == ["Last", "Later", "Ahead"]
    shutil.rmtree(notebook.folder / "cache")
    assert titles(notebook) == ["Last", "Later", "Ahead"]
