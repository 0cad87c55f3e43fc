"""What colleagues wrote, in a browser."""

from playwright.sync_api import expect
from support.browser import card, serious_violations

from carnet.store.record import Author


def test_news_is_marked_for_one_visit_and_a_next_step_is_marked_done(page, served, notebook, study):
    bens = notebook.acting_as(Author(name="Ben", role="person")).study(study.id)
    study.add("note", "My own note")
    step = bens.add("next-step", "Try another seed")
    page.goto(served.url("/"))
    page.get_by_role("link", name="1 new from Ben").click()
    expect(page.locator(".chip", has_text="New")).to_have_count(1)
    assert not serious_violations(page)

    card(page, step).get_by_role("button", name="Mark done").click()
    expect(card(page, step).get_by_role("button", name="Reopen")).to_be_visible()
    page.get_by_role("button", name="Mark as seen").click()
    expect(page.locator("#news")).to_have_count(0)

    bens.add("note", "Meanwhile")
    expect(page.locator("#news")).to_contain_text("1 new from Ben")
    page.goto(served.url("/"))
    page.wait_for_function("async () => !(await (await fetch('/')).text()).includes('new from')")
    assert not study.entries(new=True)
