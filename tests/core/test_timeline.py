import pytest
from support.on_disk import reopened, titles

import carnet as library
from carnet.core.timeline import pages


def test_an_entry_keeps_all_that_was_written(study):
    written = {
        "body": "It *held*.",
        "code": "print(1)",
        "language": "python",
        "tags": ("pilot", "雪"),
        "outcome": "null",
        "confidence": "low",
        "limitations": "One seed",
        "applies_to": "Small models",
        "reconsider_when": "A second seed differs",
    }

    entry = study.add("observation", "It held", on=study.hypothesis.id, **written)

    assert reopened(study).notebook.get(entry.id) == entry
    assert entry.model_dump(include=set(written)) == written
    assert (entry.by.name, entry.by.role, entry.other) == ("tester", "person", {})


@pytest.mark.parametrize(
    ("kind", "title", "options", "named"),
    [
        ("finding", "A title", {}, "kind"),
        ("note", " \n", {}, "title"),
        ("note", "A title", {"suports": "abc"}, "suports"),
        ("note", "A title", {"outcome": "great"}, "outcome"),
        ("note", "A title", {"rationale": "Because"}, "rationale"),
    ],
)
def test_bad_input_is_refused_by_name(study, kind, title, options, named):
    with pytest.raises(library.CarnetError, match=named):
        study.add(kind, title, **options)

    assert len(study.entries()) == 1


def test_filters_combine(study, notebook):
    claim = study.hypothesis.id
    study.add("observation", "Tagged", tags=["Pilot"], body="rollback")
    study.add("note", "Linked", on=claim, tags=["pilot"])
    notebook.acting_as(chat="tuesday").study(study.id).add("note", "In a chat", body="rollback")
    notebook.new_study("Another").add("note", "Elsewhere", tags=["pilot"])

    assert titles(study, kind="note") == ["In a chat", "Linked"]
    assert titles(study, tag="PILOT") == ["Linked", "Tagged"]
    assert titles(notebook, tag="pilot", kind="note") == ["Elsewhere", "Linked"]
    assert titles(study, text="rollback") == ["In a chat", "Tagged"]
    assert titles(study, text="rollback", tag="pilot") == ["Tagged"]
    assert titles(study, chat="tuesday") == ["In a chat"]
    assert titles(study, linked_to=claim[:8]) == ["Linked"]
    with pytest.raises(library.CarnetError, match="no kind 'notes'"):
        study.entries(kind="notes")


@pytest.mark.parametrize("filters", [{}, {"tag": "batch"}, {"text": "same"}])
def test_reading_on_page_by_page_misses_and_repeats_nothing_even_at_one_instant(study, filters):
    at = "2030-01-01T00:00:00Z"
    study.append(*(study.compose("note", title=f"Same {n}", at=at, tags=["batch"]) for n in range(25)))
    read = study.entries(limit=7, **filters)

    while page := study.entries(limit=7, before=read[-1].id, **filters):
        read += page

    assert len(read) >= 25
    assert read == study.entries(**filters)


@pytest.mark.parametrize(("limit", "sizes"), [(None, [500, 101]), (501, [500, 1]), (500, [500])])
def test_a_long_timeline_comes_in_pages(study, limit, sizes):
    study.append(*(study.compose("note", title=str(number)) for number in range(600)))

    read = list(pages(study, limit=limit))

    assert [len(page) for page in read] == sizes
    assert [item for page in read for item in page] == study.entries(limit=limit)


def test_studies_are_listed_newest_first_under_their_latest_title(study, notebook):
    notebook.new_study("Second")
    library.rename(study, "A first try")
    library.rename(study, "Pushback")

    assert [found.title for found in notebook.studies()] == ["Second", "Pushback"]
    assert [found.title for found in notebook.studies(limit=1)] == ["Second"]
    assert (study.title, study.question) == ("Pushback", "Does it give way?")
    assert notebook.study(study.id[:6]).id == study.id
    assert titles(study) == ["Pushback flips a hold"]
