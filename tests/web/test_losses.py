"""A page loses nothing that was typed, writes nothing twice, and hides nothing that it will send."""

import signal

import pytest
from playwright.sync_api import expect
from support.browser import Served, card, serious_violations
from support.commands import eventually
from support.entries import grounds, with_every_link
from support.model_server import ModelServer

import carnet as library
from carnet.core.working_copies import list_working_copies


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def prompt(page):
    return page.get_by_role("textbox", name="Prompt")


def title(page):
    return page.locator("#note-form [name=title]")


def test_the_picker_never_moves_to_another_endpoint_with_the_same_model(visit, notebook, study):
    with ModelServer(["llama3"]) as desk, ModelServer(["llama3"]) as lab:
        library.endpoints.add(notebook, "desk", desk.url)
        library.endpoints.add(notebook, "lab", lab.url)
        page = visit()
        prompt(page).fill("Release today?")
        button(page, "Run and save").click()
        first = page.locator("#records .record").last
        expect(first.get_by_role("link", name="Follow up")).to_be_visible()
        expect(first).to_contain_text(f"llama3 at desk (127.0.0.1:{desk.port})")
        desk.stop()
        expect(page.locator("#destination :checked")).to_have_text("llama3 · desk · not ready")

        first.get_by_role("link", name="Follow up").click()
        expect(page.locator("#prompt-form [data-linked]")).to_contain_text("Following up")
        expect(button(page, "Run and save")).to_be_disabled()
        assert lab.completions == []

        first.get_by_role("link", name="Revise").click()
        expect(prompt(page)).to_have_value("Release today?")
        page.locator("#destination").select_option(label="llama3 · lab · ready")
        button(page, "Run and save").click()
        expect(page.locator("#records .record").first).to_contain_text("the run it revises went to desk")
        expect(page.get_by_text("Changed: endpoint")).to_be_visible()


def test_all_that_a_prompt_will_send_is_in_view_after_a_reload(visit, study):
    run = library.run(study, "Baseline", system="Be rude.", extra={"top_p": 0.5}, max_tokens=16, draft=True)
    page = visit(f"?compose=revise:{run.id}")
    expect(prompt(page)).to_have_value("Baseline")
    button(page, "Save draft").click()
    expect(prompt(page)).to_have_value("")
    page.reload()

    expect(page.get_by_label("System instruction")).to_be_visible()
    expect(page.get_by_label("System instruction")).to_have_value("Be rude.")
    expect(page.locator("#conversation summary")).to_contain_text("(2)")
    assert [revision.settings.max_tokens for revision in study.entries(kind="run")] == [16, 16]


def test_correcting_a_typo_keeps_all_else(visit, study, notebook):
    wrong = with_every_link(study)
    page = visit(f"?compose=correct:{wrong.id}")
    expect(page.locator("#note-form").get_by_text("File: take.wav")).to_be_visible()
    title(page).fill("It flipped")
    page.reload()
    expect(title(page)).to_have_value("It flipped")
    assert serious_violations(page) == []
    button(page, "Save note").click()

    right = eventually(lambda: notebook.get(wrong.id).superseded_by)
    assert grounds(notebook.get(right)) == grounds(notebook.get(wrong.id))
    assert study.hypothesis.status == "supported"


def test_a_correction_that_was_left_is_set_aside_by_a_new_note(visit, study):
    first, second = study.add("note", "First"), study.add("note", "Second")
    page = visit(f"?compose=correct:{first.id}")
    expect(title(page)).to_have_value("First")
    page.reload()
    card(page, second).get_by_role("link", name="Add note").click()
    expect(page.locator("#note-form").get_by_text("Other working copies (1)")).to_be_visible()
    expect(title(page)).to_have_value("")
    title(page).fill("Third")
    button(page, "Save note").click()
    expect(title(page)).to_have_value("")
    assert [(link.rel, link.id) for link in study.entries()[0].links] == [("on", second.id)]

    for _ in range(2):
        card(page, study.hypothesis).get_by_role("link", name="Add evidence").click()
        expect(title(page)).to_be_focused()
    expect(page.get_by_label("Relation")).to_have_count(1)


@pytest.mark.parametrize("reloads", [False, True])
def test_a_note_whose_reply_was_lost_is_saved_once(visit, page, study, reloads):
    page.route("**/entries", lambda route: (route.fetch(), route.abort()), times=1)
    visit("?compose=note:")
    for count in (1, 2):  # The second is meant: the first has been answered by then.
        title(page).fill("Once")
        if count == 1:
            button(page, "Save note").click()
            expect(page.locator("#note-form [data-failure]")).to_contain_text("does not answer")
        if reloads:
            page.reload()
            expect(title(page)).to_have_value("Once")
        button(page, "Save note").click()
        expect(title(page)).to_have_value("")
        assert len(study.entries(kind="note")) == count


def test_what_is_typed_while_the_server_is_down_is_there_at_the_new_address(visit, served, carnet, context, study):
    page = visit()
    served.process.send_signal(signal.SIGINT)
    served.process.wait()
    prompt(page).fill("Typed in the dark")
    expect(page.locator("#prompt-form [data-saved]")).to_contain_text("Not saved")
    page.close()

    page = context.new_page()
    page.goto(Served(carnet).url(f"/studies/{study.id}"))

    expect(prompt(page)).to_have_value("Typed in the dark")
    assert [copy.start for copy in list_working_copies(study)] == ["Typed in the dark"]


def test_a_lone_system_instruction_is_listed_once_it_is_set_aside(visit, study):
    library.run(study, "Baseline", draft=True)
    page = visit()
    page.locator("#conversation summary").click()
    page.get_by_label("System instruction").fill("Be brief.")
    page.get_by_role("link", name="Open draft").click()
    page.get_by_text("Other working copies (1)").click()
    button(page, "Be brief.").click()
    expect(page.get_by_label("System instruction")).to_have_value("Be brief.")


def test_a_comment_stays_with_its_record_until_it_is_sent(visit, study, notebook):
    first, second = study.add("note", "First"), study.add("note", "Second")
    page = visit()
    dialog = page.locator("#comment")
    card(page, first).get_by_role("button", name="Comment").click()
    expect(dialog).to_contain_text("On First")
    page.keyboard.type("Half a thought")
    page.keyboard.press("Escape")
    card(page, second).get_by_role("button", name="Comment").click()
    expect(dialog).to_contain_text("On Second")
    expect(dialog.get_by_role("textbox")).to_have_value("")

    page.reload()
    page.get_by_text("Unsent comments and reasons (1)").click()
    button(page, "Half a thought").click()
    button(dialog, "Add comment").click()

    expect(page.locator("#unsent")).to_be_hidden()
    assert [comment.body for comment in notebook.get(first.id).comments] == ["Half a thought"]


def test_archiving_hands_the_selection_on(visit, study):
    older, newer = study.add("note", "Older"), study.add("note", "Newer")
    page = visit()
    card(page, newer).focus()
    page.keyboard.press("e")
    expect(card(page, older)).to_be_focused()
