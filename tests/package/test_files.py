import subprocess

from support.findings import KEY, retain_nothing
from support.plans import PLAN
from support.steps import PYTHON, write

import carnet as library
from carnet.store.record import Citation, Link


def cite(study, *paths):
    return study.add("observation", "Seen", cite=paths, supports=study.hypothesis.id)


def test_each_file_has_one_of_four_standings(package, study, project, home):
    write(project, dict.fromkeys(["kept.csv", "same.csv", "moved.csv", "gone.csv"], "old") | {"mine.csv": "private"})
    cite(study, "kept.csv", "mine.csv")
    retain_nothing(home)
    cite(study, "same.csv", "moved.csv", "gone.csv")
    write(project, {"kept.csv": "new", "moved.csv": "new"})
    (project / "gone.csv").unlink()

    made = package(exclude="mine.csv")

    assert made.standings == {
        "kept.csv": "as-cited",
        "same.csv": "as-cited",
        "moved.csv": "current",
        "gone.csv": "unavailable",
        "mine.csv": "excluded",
    }
    held = {name: made.text(name) for name in made.members if "/" in name}
    assert held == {"files/kept.csv": "old", "files/same.csv": "old", "current/moved.csv": "new"}
    told = ("kept.csv has changed", "moved.csv: current bytes only", "gone.csv: unavailable", "mine.csv: excluded")
    assert all(gap in made.missing for gap in told)


def test_a_citation_with_no_digest_or_a_damaged_copy_never_passes_as_cited(package, study, notebook, project):
    write(project, {"a.csv": "old", "b.csv": "now"})
    [cited] = cite(study, "a.csv").citations
    notebook.store.layout.stored_file(study.id, cited.stored_as).write_text("bad")
    write(project, {"a.csv": "new"})
    (project.parent / "outside.txt").write_text("not the project's")
    unhashed = [Citation(path="b.csv"), Citation(path="../outside.txt")]
    study.append(study.compose("note", title="Old", citations=unhashed, links=[Link(rel="on", to=study.hypothesis.id)]))

    assert package().standings == {"a.csv": "current", "b.csv": "current", "../outside.txt": "excluded"}


def test_versions_and_names_that_differ_only_in_case_stay_apart(package, study, project):
    for name, text in [("r.csv", "first"), ("r.csv", "second"), ("R.csv", "third")]:
        write(project, {name: text})
        cite(study, name)

    made = package()

    assert sorted(made.text(file["at"]) for file in made.manifest["files"]) == ["first", "second", "third"]
    assert "r.csv (version 2 of 2)" in made.text("index.html")
    assert len({name.lower() for name in made.members}) == len(made.members)


def test_a_cited_folder_gives_the_files_that_it_held(package, study, project):
    write(project, {"data/a.csv": "a", "data/b.csv": "b", "data/deep/c.csv": "c", "copy.csv": "c"})
    cite(study, "data", "copy.csv")
    write(project, {"data/b.csv": "changed", "data/later.csv": "x"})

    assert package(exclude="data/deep/").standings == {
        "data/a.csv": "as-cited",
        "data/b.csv": "current",
        "data/carnet-folder.jsonl": "as-cited",
        "data/deep/c.csv": "excluded",
        "copy.csv": "excluded",
    }


def test_a_file_with_a_key_is_held_back_and_named_and_a_credential_file_always(package, study, project, tmp_path):
    write(project, {"client.py": f"import os\nkey = '{KEY}'\n", ".env": "PLAIN=opensesame"})
    (project / "settings.txt").symlink_to(".env")
    cite(study, "client.py", ".env", "settings.txt")

    made, forced = package(), package(include=["client.py", ".env", "settings.txt"])
    review = library.package(study.notebook, study.hypothesis.id, output=tmp_path / "p.zip", include="client.py")

    assert made.holding(KEY) == made.holding("opensesame") == forced.holding("opensesame") == []
    assert "client.py: excluded. It holds a likely secret: an API key or token on line 2." in made.missing
    assert forced.holding(KEY) == ["files/client.py"]
    assert "client.py" in review.preview.acknowledgements["secrets"]


def test_data_from_outside_goes_in_only_if_it_is_included_and_acknowledged(package, study, cohort, tmp_path):
    notebook, claim = study.notebook, study.hypothesis.id
    library.approve(notebook, library.draft_plan(notebook, claim, PLAN | {"datasets": ["@cohort/people.csv"]}))
    write(study.notebook.project, {"vary.py": "pass"})
    library.stress_test(notebook, claim, script="vary.py", metric="n", grid={"trim": [0, 1]}, yes=True)
    cite(study, "@cohort/people.csv")
    planned = package()

    review = library.package(notebook, claim, output=tmp_path / "p.zip", include="@cohort")

    assert (planned.holding("Ada Example"), planned.standings["@cohort/people.csv"]) == ([], "excluded")
    assert "@cohort" in review.preview.acknowledgements["roots"]
    assert package(include="@cohort").holding("Ada Example") == ["files/@cohort/people.csv"]


def test_a_reviewer_is_told_of_a_change_upstream_of_a_finding_and_that_it_was_accepted(package, study, project):
    write(project, {"raw.csv": "1", "n.py": "open('n.csv', 'w').write(open('raw.csv').read() * 2)"})
    library.execute(study, [PYTHON, "n.py"])
    entry = cite(study, "n.csv")
    write(project, {"raw.csv": "2"})

    doubted = package()
    library.approve(study.notebook, library.accept(study.notebook, entry.id, "A typo"))
    accepted = package()

    told = "The observation “Seen” rests on steps whose input has since changed or gone: raw.csv."
    assert f"{told} (" in doubted.missing
    assert f"{told} A person accepted that." in accepted.missing
    assert ("index.html" in doubted.holding("Needs review"), accepted.holding("Needs review")) == (True, [])


def test_what_git_ignores_stays_unless_chosen(package, study, project, home):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    write(project, {".gitignore": "*.csv", "people.csv": "Ada Example"})
    write(project, {"count.py": "open('n.csv', 'w').write(str(len(open('people.csv').read())))"})
    retain_nothing(home)
    library.execute(study, [PYTHON, "count.py"])
    cite(study, "n.csv")

    made = package()

    assert made.standings == {"count.py": "as-cited", "n.csv": "excluded", "people.csv": "excluded"}
    assert package(include="people.csv").holding("Ada Example") == ["files/people.csv"]
