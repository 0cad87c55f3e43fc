"""What may leave, by every route that data takes into a notebook."""

import shutil

import pytest
from support.findings import KEY
from support.plans import PLAN
from support.private import CANARY, git, ignore, private, run  # noqa: F401
from support.quiz import Quiz
from support.roots import cohort  # noqa: F401
from support.steps import write

import carnet as library
from carnet.core.privacy import Privacy
from carnet.core.privacy_listing import Listing, listed
from carnet.core.private_paths import Held
from carnet.store.reading import every_record
from carnet.store.record import Link

pytestmark = pytest.mark.usefixtures("private")


def judged(notebook, destination="export", include=()):
    layout = notebook.store.layout
    return list(Privacy(notebook, destination, include).judge(every_record(layout, layout.studies())))


def held(notebook, *options):
    return {file.name: file.held.reason for one in judged(notebook, *options) for file in one.files if file.held}


def leaks(notebook, *options):
    """What would go with the canary in it."""
    every = judged(notebook, *options)
    files = [file for one in every for file in one.files if file.copy and not file.held]
    lines = [one.record.kind for one in every if not one.line and CANARY in one.record.model_dump_json()]
    return lines + [file.name for file in files if CANARY.encode() in file.copy.read_bytes()]


def accepted(study):
    run(study, "clean.py", "plot.py")
    entry = study.add("observation", "Seen", cite="figure.svg")
    write(study.notebook.project, {"data/p.csv": f"{CANARY},4"})
    library.approve(study.notebook, library.accept(study.notebook, entry.id, "A typo"))


def frozen(study):
    plan = PLAN | {"datasets": ["data/p.csv"]}
    library.approve(study.notebook, library.draft_plan(study.notebook, study.hypothesis.id, plan))


def copied(study):
    shutil.copy(study.notebook.project / "data/p.csv", study.notebook.project / "copy.csv")
    study.add("note", "A copy", cite="copy.csv")


def linked(study):
    (study.notebook.project / "latest").symlink_to("data")
    study.add("note", "Through a link", cite="latest/p.csv")


def attached_and_edited(study):
    library.attach(study, "data/p.csv", name="other.csv")
    write(study.notebook.project, {"data/p.csv": "changed"})


def attached_from_outside(study):
    library.attach(study, shutil.copy(study.notebook.project / "data/p.csv", study.notebook.project.parent / "x.csv"))


def tabled(study):
    card = {"kind": "table", "title": "Rows", "columns": [{"key": "name"}], "rows": [[CANARY]]}
    library.save_card(study, card | {"artifacts": [{"path": "data/p.csv"}]})


@pytest.mark.parametrize(
    "route",
    [
        accepted,
        frozen,
        copied,
        linked,
        attached_and_edited,
        attached_from_outside,
        tabled,
        pytest.param(lambda study: run(study, "clean.py", inputs=["data/p.csv"]), id="declared"),
        pytest.param(lambda study: run(study, "clean.py", inputs=["data"]), id="declared-folder"),
        pytest.param(lambda study: study.add("note", "Cited", cite="data/p.csv"), id="cited"),
    ],
)
def test_ignored_data_stays_until_it_is_included(study, notebook, route):
    route(study)
    assert leaks(notebook) == []
    assert leaks(notebook, "export", ["data"])


def test_it_is_asked_when_the_data_would_leave(study, notebook, project):
    shutil.rmtree(project / ".git")
    run(study, "clean.py")
    assert held(notebook) == {}
    ignore(project, "*.csv", "!clean.csv")
    assert held(notebook)["data/p.csv"] == "ignored"
    assert leaks(notebook) == []
    git(project, "add", "--force", "data")
    assert held(notebook)["data/p.csv"] == "was-private"
    assert held(notebook, "export", ["data"]) == {}


def test_a_made_table_stays_from_an_export_until_an_entry_cites_it(study, notebook):
    run(study, "clean.py", "plot.py")
    assert held(notebook)["clean.csv"] == "made-from"
    assert "figure.svg" not in held(notebook)
    study.add("observation", "Cleaned", cite="clean.csv")
    assert "clean.csv" not in held(notebook)
    assert held(notebook, "git")["clean.csv"] == "made-from"


def test_a_version_accepted_in_place_of_a_cited_one_is_evidence_and_one_further_up_is_not(study, notebook, project):
    write(project, {"count.py": "open('n.txt', 'w').write(str(len(open('clean.csv').read())))"})
    run(study, "clean.py", "count.py")
    claim = study.add("observation", "Counted", cite="n.txt")
    write(project, {"data/p.csv": "name,score\n"})
    run(study, "clean.py", "count.py")
    library.approve(notebook, library.accept(notebook, claim.id, "Seen"))
    assert held(notebook).keys() & {"n.txt", "clean.csv"} == {"clean.csv"}


def test_an_ignored_figure_that_an_entry_cites_is_exported_and_not_shared(study, notebook, project):
    ignore(project, "data/", "*.svg")
    run(study, "clean.py", "plot.py")
    assert held(notebook)["figure.svg"] == "ignored"
    write(project, {"data/scan.svg": "<svg>scan</svg>"})
    study.add("observation", "Drawn", cite=["figure.svg", "data/scan.svg"])
    assert held(notebook).keys() & {"figure.svg", "data/scan.svg"} == {"data/scan.svg"}
    assert held(notebook, "git")["figure.svg"] == "ignored"


def test_data_roots_credentials_secrets_and_lists_of_ignored_files(study, notebook, project, cohort):  # noqa: F811
    ignore(project, "*.csv")
    write(project, {"notes/key.txt": KEY, ".env": "A=1"})
    study.add("note", "All", cite=["@cohort/people.csv", "notes/key.txt", ".env", "data"])
    reasons = {"@cohort/people.csv": "data-root", "notes/key.txt": "secret", ".env": "credential", "data": "quotes"}
    assert held(notebook) == reasons
    assert held(notebook, "git", ["@cohort", ".env", "data", "notes/key.txt"]) == {".env": "credential"}


def test_a_comparison_quotes_its_ignored_cases(study, notebook, project, model_server):
    quiz = Quiz(model_server, project)
    quiz.path.write_text(f"a,b,expected\n10,{CANARY},20\n")
    quiz.run(study)
    assert leaks(notebook)
    ignore(project, "sums.csv")
    assert leaks(notebook, "git") == []
    assert {one.record.kind for one in judged(notebook) if one.line} == {"run", "outcome"}


def test_a_record_is_judged_before_it_is_written(study, notebook):
    [one] = Privacy(notebook, "git").judge([study.compose("note", title="Mine", body=f"It is {KEY}")])
    assert one.line.reason == "secret"


def test_a_review_has_a_row_for_a_folder_and_what_stays_first():
    files = [listed(f"data/raw/{n}.csv", Held("ignored", f"data/raw/{n}.csv"), 10) for n in range(1643)]
    _, stays, goes = Listing.of_files([listed("fit.py", None, 5), *files]).blocks()
    assert [[str(cell) for cell in row] for row in stays.rows] == [["data/raw/", "1,643", "16,430", "Git ignores it."]]
    assert str(goes.rows[0][0]) == "fit.py"


def test_so_does_one_whose_cases_lie_in_a_data_root(study, notebook, model_server, cohort):  # noqa: F811
    quiz = Quiz(model_server, cohort)
    quiz.path.write_text(f"a,b,expected\n10,{CANARY},20\n")
    assert [cited.path for cited in quiz.run(study).citations] == ["@cohort/sums.csv"]
    assert leaks(notebook, "git") == []


def test_what_an_unobserved_command_printed_stays_while_there_is_private_data(study, notebook):
    intent = study.compose("step", title="cat", data={"observer": "host", "command": ["cat", "data/p.csv"]})
    ended = study.compose("outcome", links=[Link(rel="of", to=intent.id)], texts={"output": CANARY})
    study.append(intent, ended)
    assert leaks(notebook, "git") == []
    assert leaks(notebook, "git", ["data"]) == ["outcome"]


def test_a_copy_of_a_credential_file_is_held_back(notebook, project, study):
    write(project, {".env": "A=1", "settings.txt": "A=1"})
    study.add("note", "Both", cite=[".env", "settings.txt"])
    assert held(notebook, "git") == {".env": "credential", "settings.txt": "credential"}
