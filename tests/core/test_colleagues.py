from datetime import timedelta

import pytest

import carnet as library
from carnet.store.record import Author, now


@pytest.fixture
def bens(notebook, study):
    return notebook.acting_as(Author(name="Ben", role="person")).study(study.id)


def test_lists_show_the_author_and_filter_by_them(carnet, client, study, bens):
    study.add("note", "Kestrels hover")
    his = bens.add("note", "Kestrels dive")

    assert [item.id for item in study.entries(author="ben")] == [his.id]
    assert [hit.id for hit in study.search(author="Ben")] == [his.id]
    for words in (["log"], ["search", "kestrels"]):
        [line] = carnet(*words, "--author", "BEN").stdout.splitlines()
        assert "Ben" in line
        assert "dive" in line
    for address in (f"/studies/{study.id}?author=Ben", "/search?q=kestrels&author=Ben"):
        page = client.get(address).text
        assert (f'id="r-{his.id}"' in page, "hover<" in page, 'value="Ben" selected' in page) == (True, False, True)


def test_what_others_wrote_is_new_until_it_is_seen_even_if_it_arrives_late(client, notebook, study, bens):
    def new():
        return {item.title for item in study.entries(new=True)}

    mine = study.add("note", "Mine")
    assert not new()
    shown = notebook.record(bens.add("note", "First").id)
    library.comment(bens.notebook, mine.id, "Which seed?")
    assert new() == {"First", "Mine"}
    assert all("2 new from Ben" in client.get(address).text for address in ("/", f"/studies/{study.id}"))

    client.put(f"/api/studies/{study.id}/seen", json={"up_to": {"Ben": shown.order}}).raise_for_status()
    assert new() == {"Mine"}
    client.put(f"/api/studies/{study.id}/seen", json={}).raise_for_status()
    assert "new from" not in client.get(f"/studies/{study.id}").text

    late = study.compose("note", title="Pulled", at=now() - timedelta(days=7))
    study.append(late.model_copy(update={"by": Author(name="Cai", role="person")}))
    assert new() == {"Pulled"}


def test_a_next_step_is_marked_done_and_reopened(carnet, client, notebook, study):
    step = study.add("next-step", "Try another seed")

    assert "[Done]" in carnet("done", step.id[:8]).stdout
    assert notebook.get(step.id).done_by == notebook.author.name
    assert study.search("seed")[0].done
    assert f'data-call="DELETE /api/records/{step.id}/done">Reopen' in client.get(f"/records/{step.id}").text
    assert not client.delete(f"/api/records/{step.id}/done").json()["done"]
    with pytest.raises(library.CarnetError, match="not a next step"):
        library.mark_done(notebook, study.hypothesis.id)


def test_what_is_new_is_cleared_from_the_command_line(study, carnet):
    carnet("add", "note", "Theirs", "--study", study.id, env={"CARNET_AGENT": "Ben"})
    assert [item["title"] for item in carnet.json("log", "--all", "--new")] == ["Theirs"]

    assert list(carnet.json("seen", "--all")) == [study.id]

    assert carnet.json("log", "--all", "--new") == []
    assert carnet("seen").stdout == "Nothing is new.\n"


def test_a_filter_that_fits_nothing_is_named_as_the_cause(study, carnet):
    author = study.add("note", "Kestrel").by.name

    for words in (["log", "--all"], ["search", "kestrel"]):
        told = carnet(*words, "--author", "nobody").stderr
        assert "those filters" in told
        assert f"Nothing here is by nobody. The authors are {author}." in told


def test_a_new_comment_has_a_line_that_says_what_it_is_on(carnet, study, bens):
    ours = study.add("note", "Kestrels hover")
    library.comment(bens.notebook, ours.id, "Seen already")
    carnet("seen")
    library.comment(bens.notebook, ours.id, "In still air\ntoo?")
    library.comment(study.notebook, ours.id, "My own answer")
    his = bens.add("note", "Kestrels dive")

    entry, comment = (line.split() for line in carnet("log", "--new").stdout.splitlines())

    assert (entry[0], entry[3:]) == (his.id[:8], ["Ben", "note", "Kestrels", "dive"])
    assert " ".join(comment[3:]) == f"Ben comment In still air too? (on the note {ours.id[:8]}, “Kestrels hover”)"
    assert comment[0] in carnet("show", ours.id).stdout
