import pytest
from support.on_disk import journal_of, titles

import carnet as library


@pytest.fixture
def note(study):
    return study.add("note", "Marked")


def test_a_pin_comes_off_and_goes_on_again_and_each_is_a_new_record(study, notebook, note):
    before = journal_of(study).read_bytes()

    assert [mark(notebook, note.id).pinned for mark in (library.pin, library.unpin)] == [True, False]
    assert titles(study, pinned=True) == []
    library.pin(notebook, note.id)

    assert titles(study, pinned=True) == ["Marked"]
    assert journal_of(study).read_bytes().startswith(before)


def test_a_mark_that_changes_nothing_writes_nothing(study, notebook, note):
    library.pin(notebook, note.id)
    before = journal_of(study).read_bytes()

    library.pin(notebook, note.id)
    library.restore(notebook, note.id)

    assert journal_of(study).read_bytes() == before


def test_an_archived_item_leaves_the_timeline_and_what_links_to_it_stays(study, notebook, note):
    study.add("note", "About it", on=note.id)

    library.archive(notebook, note.id)

    assert titles(study, kind="note") == ["About it"]
    assert titles(study, kind="note", archived=True) == ["About it", "Marked"]
    assert [hit.archived for hit in study.search("marked")] == [True]
    library.restore(notebook, note.id)
    assert titles(study, kind="note") == ["About it", "Marked"]


def test_comments_are_part_of_their_item_and_a_search_for_one_finds_the_item(study, notebook, note):
    library.comment(notebook, note.id, "Check the denominator.")
    commented = library.comment(notebook, note.id, "Done.")

    assert [comment.body for comment in commented.comments] == ["Check the denominator.", "Done."]
    assert len(study.entries()) == 2
    assert [(hit.id, hit.snippet) for hit in study.search("denominator")] == [(note.id, "Check the denominator.")]


def test_only_an_item_of_a_timeline_takes_a_mark(study, notebook, note):
    [comment] = library.comment(notebook, note.id, "Hm.").comments

    for unmarkable in (study.id, comment.id):
        with pytest.raises(library.CarnetError, match="not an item of a timeline"):
            library.pin(notebook, unmarkable)
