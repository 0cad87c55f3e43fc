"""What waits in one clone: its writer is told, and no other clone takes what rests on it for checked."""

import json

import pytest
from sharing.test_by_no_path import command, share
from sharing.test_waiting import DATA, ROWS, data, pull  # noqa: F401
from support.steps import write

import carnet as library
from carnet.features.agents.tools import TOOLS, AgentSession

PASTED = DATA.format(4)


@pytest.fixture
def call(notebook, study):
    chat, tools = AgentSession(notebook, "helper", chat="one", study=study.id), {tool.name: tool for tool in TOOLS}
    return lambda name, **arguments: json.loads(tools[name].call(chat, arguments))


@pytest.fixture
def table(call):
    def save(rows, **more):
        card = {"kind": "table", "title": "Fit", "columns": [{"key": key} for key in rows[0]]}
        card |= {"rows": [list(row.values()) for row in rows], "artifacts": [{"path": "fit.csv"}]}
        return call("save_result", card=card, **more)

    return save


@pytest.fixture
def replaced(notebook, project, table):
    """A card that went to git, whose file has changed, and the reply for a newer one that waits."""
    write(project, {"fit.csv": "term,estimate\nx,1\n"})
    old = table([{"term": "x", "estimate": 1}])["id"]
    share(notebook)
    write(project, {"fit.csv": "term,estimate\nx,2\n"})
    return old, table(ROWS, supersedes=old)


def unchecked(notebook, id):
    return " ".join(reason.text for reason in notebook.get(id).not_checked)


def listed(scope, told):
    return {id for group in library.status(scope).not_checked if told in group.summary for id in group.claims}


def test_what_rests_on_a_card_that_waits_is_not_checked(study, notebook, replaced, pull):  # noqa: F811
    card = replaced[1]["id"]
    finding = study.add("observation", "It is two", results=card, supports=study.hypothesis.id)
    reading = study.add("interpretation", "So it rose", on=finding.id)
    resting = {finding.id, reading.id, study.hypothesis.id}

    bob, told = pull(), f"The record {card[:8]} is not in this clone"

    assert all(told in unchecked(bob, id) and not bob.get(id).needs_review for id in resting)
    assert listed(bob, told) == listed(bob.study(study.id), told) == resting
    assert told in command(bob.project, "briefing").stdout
    assert not listed(notebook, told)
    share(notebook)
    assert not listed(pull(), told)


def test_a_correction_that_waits_reaches_what_rests_on_the_entry(study, notebook, pull):  # noqa: F811
    share(notebook)
    evidence = study.add("observation", "One stands out", supports=study.hypothesis.id)
    premise = study.add("observation", "Two stand out")
    reading = study.add("interpretation", "So it is skewed", on=premise.id)
    for entry in (evidence, premise):
        study.add("observation", "These stand out", body=PASTED, supersedes=entry.id)

    bob = pull()

    for entry, claim in ((evidence, study.hypothesis), (premise, reading)):
        told = f"The observation {entry.id[:8]} has a newer version"
        assert told in unchecked(bob, claim.id)
        assert listed(bob, told) == listed(bob.study(study.id), told) == {entry.id, claim.id}
    said = command(bob.project, "update").stdout
    assert "All is up to date" not in said
    assert "4 claims cannot be fully checked here" in said


def test_a_card_that_was_replaced_elsewhere_is_not_to_be_replaced_again(study, replaced, pull):  # noqa: F811
    old = replaced[0]
    study.add("observation", "It is one", results=old)
    bob = pull()

    [cause] = library.status(bob).causes

    for advice in (cause.action, " ".join(library.update(bob).notices)):
        assert "Ask them to run `carnet share`" in advice
        assert "--supersedes" not in advice
    write(
        bob.project,
        {"card.json": json.dumps({"kind": "artifact-list", "title": "Fit", "items": [{"path": "fit.csv"}]})},
    )
    assert "the two will conflict" in command(bob.project, "card", "card.json", "--supersedes", old).stderr


def test_an_agent_is_told_of_each_write_that_waits(call, replaced):
    pasted = call("notebook", kind="note", title="One stands out", body=PASTED)

    for reply in (replaced[1], pasted):
        assert "kept out of git until `carnet share`" in reply["warnings"][0]
    assert "warnings" not in call("notebook", kind="note", title="Nothing private")
    assert "kept out of git" in call("status")["kept_out_of_git"][0]
