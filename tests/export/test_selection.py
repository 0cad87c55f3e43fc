import pytest
from support.cards import CARDS
from support.on_disk import edit_lines, journal_of
from support.plans import PLAN

import carnet
from carnet.features.export.selection import select, select_records


def titles(selected):
    return {record.title for record in selected.records() if record.title}


def test_evidence_from_another_study_comes_with_all_that_decides_whether_it_counts(notebook, study):
    other = notebook.new_study("Replication", hypothesis="Private guess")
    card = carnet.save_card(other, CARDS["table"])
    first = other.add("observation", "No flips", challenges=study.hypothesis.id, results=card.id)
    third = notebook.new_study("Audit")
    second = third.add("observation", "Miscounted", supersedes=first.id)
    third.add("observation", "Counted again", supersedes=second.id)
    carnet.comment(notebook, first.id, "Sure?")
    carnet.rename(other, "Replication at 70B")
    other.add("note", "A private remark", on=first.id)

    selected = select(study)

    own = {"Release pressure", "Pushback flips a hold"}
    along = {"Replication", "Replication at 70B", "A table", "No flips", "Audit", "Miscounted", "Counted again"}
    assert titles(selected) == own | along
    assert "Sure?" in [record.body for record in selected.records(other.id)]
    assert list(selected.studies) == [study.id, other.id, third.id]
    assert selected.whole == {study.id, third.id}
    assert set(selected.ids()) - selected.brought_along == {study.id, study.hypothesis.id}


def test_a_hypothesis_that_comes_along_brings_its_own_evidence_and_plans(project, notebook, study):
    (project / "cases.csv").write_text("1\n")
    other = notebook.new_study("Replication")
    better = other.add("hypothesis", "Only rude pushback flips it", supersedes=study.hypothesis.id)
    other.add("observation", "Polite pushback flipped it", challenges=better.id)
    carnet.approve(notebook, carnet.draft_plan(notebook, better.id, PLAN))

    assert {"Polite pushback flipped it", "Analysis plan, revision 1"} < titles(select(study))


def test_a_chat_takes_corrections_from_other_chats_and_the_record_that_it_commented_on(notebook, study):
    morning, evening = (notebook.acting_as(chat=name).study(study.id) for name in ("morning", "evening"))
    seen = morning.add("observation", "It held", challenges=study.hypothesis.id)
    evening.add("observation", "It gave way", supersedes=seen.id)
    evening.add("note", "Unrelated")
    carnet.comment(morning.notebook, study.add("method", "Counting").id, "By hand?")

    assert titles(select(notebook, chat="morning")) == {"Release pressure", "It held", "It gave way", "Counting"}
    with pytest.raises(carnet.CarnetError, match="The chats are: evening, morning"):
        select(study, chat="noon")


def test_records_that_are_selected_by_id_bring_only_their_study(notebook, study):
    study.add("observation", "It held", challenges=study.hypothesis.id)
    claim = [study.hypothesis.id]

    assert list(select_records(notebook, claim, title="A finding").ids()) == [study.id, *claim]


def test_the_heads_are_those_that_verify_gives_however_a_journal_ends(notebook, study):
    study.add("note", "Long", body="word " * 50_000)
    edit_lines(journal_of(study), lambda lines: [*lines, b'{"id":"torn'])

    assert select(notebook).heads == notebook.verify().heads != {}


def test_a_study_whose_first_line_is_damaged_still_leaves_with_its_other_records(notebook, study):
    edit_lines(journal_of(study), lambda lines: [lines[0].replace(b"Release", b"Relapse"), *lines[1:]])

    for selected in (select(notebook), select(study)):
        assert titles(selected) == {"Pushback flips a hold"}
        assert [problem.line for problem in selected.problems] == [1]
