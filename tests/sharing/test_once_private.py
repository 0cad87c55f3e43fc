"""What was private stays so whatever becomes of the rule, the path or the clone, and what nobody saw is not public."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from notebooks.reading import opened
from support.findings import KEY
from support.on_disk import commit, files_holding, git, reopened, share
from support.private import CANARY, ignore, private, run  # noqa: F401
from support.steps import write

import carnet as library
from carnet.base.errors import Conflict
from carnet.core.privacy import Privacy
from carnet.core.redaction import redact_text
from carnet.features.steps.shell import Streams
from carnet.store.erase import erase

pytestmark = pytest.mark.usefixtures("private")
CASES = f"question\nWho is {CANARY}?\n"


def exported(scope, **options):
    """All the bytes of an .eln and of a JSON export."""
    folder = scope.notebook.project.parent / "exported"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name in ("all.eln", "all.json", "all.html", "all.zip"):
        library.export(scope, folder / name, **options)
    for name in ("all.eln", "all.zip"):
        shutil.unpack_archive(folder / name, folder / f"{name}-unpacked", "zip")
    return bool(files_holding(CANARY, folder))


def in_git(project):
    commit(project)
    return CANARY in git(project, "log", "--patch", "--text", "--", ".carnet")


def cited(study, server):
    study.add("note", "Seen", cite="data/p.csv")


def cited_as_a_folder(study, server):
    study.add("note", "Seen", cite="data")
    write(study.notebook.project, {"copy.csv": (study.notebook.project / "data/p.csv").read_text()})
    study.add("note", "A copy", cite="copy.csv")


def attached(study, server):
    library.attach(study, "data/p.csv")


def compared(study, server):
    write(study.notebook.project, {"data/cases.csv": CASES})
    library.comparisons.run(study, study.notebook.project / "data/cases.csv", {"a": "{question}"}, url=server.url)


@pytest.mark.parametrize("later", [False, True])
@pytest.mark.parametrize("route", [cited, cited_as_a_folder, attached, compared])
def test_it_outlives_the_file_the_rule_and_the_notebook(study, project, tmp_path, model_server, route, later):
    ignore(project, "" if later else "data/")
    route(study, model_server)
    ignore(project, "data/")
    library.open(project)
    shutil.rmtree(project / "data")
    ignore(project)
    restored = []
    for name, back_up in {
        "folder": lambda path: library.export(library.open(project), path, format="folder"),
        "copy": lambda path: shutil.copytree(project / ".carnet/studies", path),
    }.items():
        back_up(tmp_path / name)
        (tmp_path / f"from-{name}").mkdir()
        restored.append(library.open(tmp_path / f"from-{name}"))
        library.import_from(restored[-1], tmp_path / name)

    for notebook in (library.open(project), *restored):
        library.export(notebook, eln := notebook.project.with_suffix(".eln"))
        shutil.unpack_archive(eln, unpacked := eln.with_suffix(".unpacked"), "zip")
        assert files_holding(CANARY, unpacked) == []
    assert exported(restored[0], include=["data"])


def test_sharing_still_asks_once_the_rule_is_gone(study, notebook, project, model_server):
    compared(study, model_server)
    (project / "data").rename(project / "raw")
    ignore(project, "raw/")

    preview = library.share(notebook).preview

    assert "data/cases.csv" in preview.acknowledgements["quotes"]
    assert preview.basis["goes"] == []


def test_a_rule_that_only_another_worktree_has_counts(study, project, tmp_path):
    commit(project)
    git(project, "worktree", "add", other := tmp_path / "other")
    write(other, {".gitignore": "raw/\n", "raw/x.csv": CANARY})
    library.open(other).study(study.id).add("note", "Seen", cite="raw/x.csv")

    assert not exported(library.open(project))


def piped(study):
    source, sink = os.pipe()
    os.write(sink, CANARY.encode())
    os.close(sink)
    library.execute(study, ["tee", "out.txt"], streams=Streams(stdin=source))
    os.close(source)


def untraced(study):
    write(study.notebook.project, {"c.sh": "cat data/p.csv"})
    library.execute(study, ["sh", "c.sh"], trace=False)


def fetched(study):
    library.execute(study, ["sh", "-c", f"echo {CANARY[:3]}$(echo {CANARY[3:]}) | tee data/new.csv"])


@pytest.mark.parametrize("route", [piped, untraced, fetched])
def test_what_a_command_printed_after_unknown_input_stays(study, project, route):
    share(study.notebook)
    route(study)
    shutil.rmtree(project / "data")
    ignore(project)

    assert not exported(library.open(project))
    assert route is piped or not in_git(project)  # That one wrote a file which git does not ignore.


def test_with_no_private_data_nothing_is_held_back(study, project):
    shutil.rmtree(project / "data")
    share(study.notebook)
    piped(study)

    assert library.share(study.notebook).preview.basis["held_back"] == []
    assert in_git(project)


def test_data_outside_the_project_stays_until_it_is_included(study, project, tmp_path, model_server):
    shutil.rmtree(project / "data")
    share(study.notebook)
    (outside := tmp_path / "cases.csv").write_text(CASES)
    library.execute(study, [sys.executable, "-c", "print(open('../cases.csv').read())"])
    library.execute(study, ["cat", "../cases.csv"], trace=False)
    library.comparisons.run(study, outside, {"a": "{question}"}, url=model_server.url)

    assert not in_git(project)
    assert not exported(study)
    assert exported(study, include=[outside])
    assert "../cases.csv" in library.share(study.notebook).preview.acknowledgements["quotes"]


def test_a_private_study_lends_an_export_only_its_links(study, notebook, tmp_path):
    mine = notebook.new_study(f"Of {CANARY}")
    write(notebook.project, {f"{CANARY}.txt": CANARY})
    mine.add("observation", CANARY, body=CANARY, cite=f"{CANARY}.txt", challenges=study.hypothesis.id)

    assert not exported(study)
    (tmp_path / "other").mkdir()
    library.import_from(other := library.open(tmp_path / "other"), tmp_path / "exported/all.eln")
    assert other.study(study.id).hypothesis.status == study.hypothesis.status
    assert other.verify().problems == []
    assert exported(study, include=[mine.id])


def test_and_a_package_likewise(study, notebook, tmp_path):
    mine = notebook.new_study(f"Of {CANARY}")
    write(notebook.project, {f"{CANARY}.txt": CANARY})
    mine.add("observation", CANARY, body=CANARY, cite=f"{CANARY}.txt", challenges=study.hypothesis.id)

    for name, include in {"without": [], "with": [mine.id]}.items():
        library.package(notebook, study.hypothesis.id, output=tmp_path / f"{name}.zip", include=include, yes=True)
        shutil.unpack_archive(tmp_path / f"{name}.zip", tmp_path / name)
        assert bool(files_holding(CANARY, tmp_path / name)) == bool(include)


@pytest.mark.parametrize("is_shared_first", [False, True])
@pytest.mark.parametrize("is_cited", [False, True])
def test_a_table_made_from_private_data_reaches_git_only_when_included(is_cited, is_shared_first, study, project):
    notebook = study.notebook
    if is_shared_first:
        share(notebook)
    run(study, "clean.py")
    if is_cited:
        study.add("observation", "Cleaned", cite="clean.csv")
    assert not in_git(project)

    review = library.share(notebook)
    assert "Made from held-back data: clean.csv" in review.preview.model_dump_json()
    share(notebook)
    assert not in_git(project)

    library.approve(notebook, library.share(notebook, include="clean.csv"))
    assert in_git(project)


def test_a_copy_of_private_data_is_not_said_to_be_ignored(study, notebook):
    library.execute(study, ["cp", "data/p.csv", "a.csv"])

    assert "It is a copy of data/p.csv" in library.share(notebook).preview.model_dump_json()


def test_acknowledging_a_quotation_does_not_acknowledge_a_key_beside_it(study, notebook, project, model_server):
    write(project, {"data/cases.csv": f"question\nIs it {KEY}?\n"})
    library.comparisons.run(study, project / "data/cases.csv", {"a": "{question}"}, url=model_server.url)

    with pytest.raises(Conflict, match="Likely secrets"):
        library.share(notebook)


def test_status_tells_a_record_that_waits_for_a_commit_from_one_that_git_has(study, project, model_server):
    ignore(project)
    share(study.notebook)
    compared(study, model_server)
    ignore(project, "data/")

    said = library.status(reopened(study).notebook).model_dump_json()

    assert "A commit would take the record" in said
    assert "Git tracks the record" not in said


def test_what_a_step_made_stays_private_once_the_step_is_redacted(study, project):
    step = library.execute(
        study, ["sort", "-r", "data/p.csv", "-o", "rows.txt"], inputs=["data/p.csv"], outputs=["rows.txt"]
    )
    study.add("observation", "Sorted", cite="rows.txt")
    (project / "rows.txt").unlink()

    study.notebook.redact(step.id)

    share(study.notebook)
    assert (exported(study), in_git(project)) == (False, False)
    assert exported(study, include=["rows.txt"])


def test_a_comparisons_other_runs_stay_private_once_one_case_is_redacted(study, project, model_server):
    write(project, {"data/cases.csv": f"{CASES}Who is Withdrawn99?\n"})
    library.comparisons.run(study, project / "data/cases.csv", {"a": "{question}"}, url=model_server.url)

    redact_text(study.notebook, ["Withdrawn99"], reason="Consent")

    assert files_holding(CANARY, study.notebook.folder / "studies")
    assert not exported(study)
    assert library.share(study.notebook).preview.acknowledgements


def test_the_runs_of_a_comparison_that_release_1_redacted_may_have_read_any_private_file(project):
    notebook = opened(Path(__file__).parents[1] / "notebooks/format-1", project)
    comparison = notebook.record("drs1fbva")
    a_run = "vrx629rq19kx10hk"
    assert not Privacy(notebook, "export").read_by(notebook.record(a_run))

    erase(notebook.store.layout, comparison.study, [comparison.id])
    notebook = library.open(project)

    assert Privacy(notebook, "export").read_by(notebook.record(a_run))
