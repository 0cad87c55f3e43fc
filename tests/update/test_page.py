import pytest
from playwright.sync_api import expect
from support.browser import card, serious_violations
from support.steps import needs_strace, pipeline, write

import carnet as library


@needs_strace
def test_from_a_changed_file_to_a_clean_status_with_the_keyboard(visit, study, notebook, project):
    *_, figure = pipeline(study)
    table = study.add("observation", "Group c scores 7", cite="clean.csv")
    wrong = study.add("observation", "Nobody scores above seven", cite="clean.csv")
    write(project, {"raw.csv": "group,score\na,3\nb,NA\nc,9\n"})

    page = visit("/update")
    page.get_by_role("button", name="Update 2 steps…").click()
    page.get_by_role("button", name="Update", exact=True).click()
    page.get_by_role("link", name="Review what changed").click()

    for picture in card(page, figure).get_by_role("img").all():
        expect(picture).not_to_have_js_property("naturalWidth", 0)
    expect(card(page, figure)).to_be_focused()
    page.keyboard.press("y")
    page.keyboard.press("c")
    expect(card(page, table).get_by_label("Corrected title")).to_have_value("Group c scores 9")
    page.keyboard.press("Enter")
    expect(card(page, wrong)).to_be_focused()
    page.keyboard.press("W")
    expect(page.locator("#tally")).to_have_text("1 kept · 1 corrected · 1 withdrawn")
    assert serious_violations(page) == []
    page.keyboard.press("Control+Enter")

    expect(page.get_by_text("All is up to date")).to_be_visible()
    assert library.status(notebook).ok
    assert notebook.get(notebook.get(table.id).superseded_by).title == "Group c scores 9"


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_with_nothing_to_run_http_gives_the_claims_and_leaves_no_review(method, client, study, project):
    write(project, {"n.txt": "1"})
    claim = study.add("observation", "One", cite="n.txt")
    write(project, {"n.txt": "2"})

    answer = client.request(method, "/api/update").json()

    assert (answer["steps"], [one["id"] for one in answer["claims"]]) == ([], [claim.id])
    assert client.get("/api/reviews").json() == []


def test_on_a_phone_the_tally_is_beside_the_button_that_records_it(visit, study, project):
    write(project, {"n.txt": "1"})
    study.add("observation", "One", cite="n.txt")
    write(project, {"n.txt": "2"})
    page = visit("/update")
    expect(page.locator("#tally")).to_have_text("1 left")

    for width in (360, 390, 430):
        page.set_viewport_size({"width": width, "height": 800})
        tally, button = (page.locator(part).bounding_box() for part in ("#tally", "#verdicts > .primary"))
        assert button["y"] <= tally["y"] <= button["y"] + button["height"] - tally["height"], width


def test_the_page_does_not_call_up_to_date_what_it_could_not_check(visit, study):
    card = library.save_result(study, "Fit", [{"term": "x", "estimate": 1}])
    study.add("observation", "It is one", results=card.id)

    page = visit("/update")

    expect(page.locator("#calm")).to_contain_text("2 claims cannot be fully checked here")
    expect(page.get_by_text("All is up to date")).to_have_count(0)
