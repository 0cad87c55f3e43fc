import zipfile

from support.steps import needs_strace, write

import carnet as library


@needs_strace
def test_a_cited_folder_brings_the_steps_that_wrote_its_files_and_their_copies(study, notebook, project, tmp_path):
    write(project, {"raw.csv": "b\na\n"})
    step = library.execute(study, ["sh", "-c", "mkdir out; sort raw.csv > out/clean.csv"])
    claim = study.add("observation", "Sorted", cite="out")
    write(project, {"out/clean.csv": "later\n"})

    library.package(notebook, claim.id, output=tmp_path / "r.zip", yes=True)

    with zipfile.ZipFile(tmp_path / "r.zip") as package:
        files = {package.read(name) for name in package.namelist()}
    assert files >= {b"b\na\n", b"a\nb\n"}
    assert any(step.id.encode() in one for one in files)
    assert not any(b"no step that Carnet observed" in one or b"no copy of the cited" in one for one in files)
