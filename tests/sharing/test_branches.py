"""Writing to a shared study on a branch that lacks it, or lacks one's own journal."""

import pytest
from support.on_disk import commit, git, journal_of, reopened, share, titles
from support.private import private  # noqa: F401

import carnet as library
from carnet.base.errors import NotFound

pytestmark = pytest.mark.usefixtures("private")


@pytest.mark.parametrize("has_held_journal", [False, True])
def test_a_branch_from_before_the_sharing_takes_no_record(carnet, study, project, model_server, has_held_journal):
    commit(project)
    git(project, "branch", "before")
    share(study.notebook)
    commit(project)
    if has_held_journal:
        (cases := project / "data/cases.csv").write_text("question\nWho?\n")
        library.comparisons.run(study, cases, {"asked": "{question}"}, url=model_server.url)
    git(project, "switch", "before")

    with pytest.raises(NotFound, match="not on this branch"):
        reopened(study).add("note", "Astray")

    assert "on other branches" in carnet("studies").stderr
    assert "cannot be read" not in library.status(library.open(project)).model_dump_json()
    git(project, "switch", "-")


def test_a_journal_that_another_branch_has_is_not_begun_again(study, project):
    share(study.notebook)
    journal_of(study).rename(journal_of(study).with_name("colleague.jsonl"))
    study.notebook.store.layout.tracking.spares.drop(journal_of(study))
    commit(project)
    git(project, "branch", "before")
    reopened(study).add("note", "Committed")
    commit(project)
    git(project, "switch", "before")

    reopened(study).add("note", "On the old branch")
    git(project, "clean", "-xfd")
    git(project, "switch", "-")

    assert {"Committed", "On the old branch"} <= set(titles(reopened(study)))
    assert library.open(project).verify().problems == []
