"""Unsent text, across windows."""

from playwright.sync_api import expect

import carnet as library
from carnet.core.working_copies import list_working_copies


def prompt(page):
    return page.get_by_role("textbox", name="Prompt")


def write(page, text):
    prompt(page).fill(text)
    expect(page.locator("#prompt-form [data-saved]")).to_have_text("Working copy saved")


def unsent(study):
    return {copy.fields["prompt"] for copy in list_working_copies(study)}


def test_a_stale_tab_loses_neither_text_and_the_latest_returns(visit, context, study):
    first = visit()
    write(first, "start")
    second = visit(tab=context.new_page())
    expect(prompt(second)).to_have_value("start")
    write(second, "new")
    write(first, "old")

    assert unsent(study) == {"new", "old"}
    assert [item.kind for item in study.entries()] == ["hypothesis"]
    second.reload()
    expect(prompt(second)).to_have_value("new")
    third = visit(tab=context.new_page())
    expect(prompt(third)).to_have_value("old")
    third.get_by_text("Other working copies (1)").click()
    third.get_by_role("button", name="new", exact=True).click()
    expect(prompt(third)).to_have_value("new")


def test_the_last_keystrokes_survive_a_reload(visit):
    page = visit()
    page.get_by_role("tab", name="Note").click()
    page.get_by_label("Body").fill("Typed just now")
    page.reload()
    expect(page.get_by_label("Body")).to_have_value("Typed just now")


def test_revising_a_run_sets_aside_what_was_being_written(visit, study):
    library.run(study, "Baseline", draft=True)
    page = visit()
    prompt(page).fill("Half a thought")
    page.get_by_role("link", name="Open draft").click()
    page.get_by_text("Other working copies (1)").click()
    assert unsent(study) == {"Half a thought", "Baseline"}

    page.get_by_role("button", name="Discard").first.click()
    expect(page.get_by_text("Other working copies (1)")).to_be_hidden()
    assert unsent(study) == {"Baseline"}


def test_a_save_from_a_revision_that_has_moved_on_becomes_a_copy_of_its_own(client, study):
    def save(text, **window):
        body = {"form": "prompt", "fields": {"prompt": text}, **window}
        return client.post(f"/api/studies/{study.id}/working-copies", json=body).json()

    shared = save("start")
    newer = save("new", id=shared["id"], revision=shared["revision"])
    stale = save("old", id=shared["id"], revision=shared["revision"])

    assert newer["id"] == shared["id"] != stale["id"]
    assert unsent(study) == {"new", "old"}
