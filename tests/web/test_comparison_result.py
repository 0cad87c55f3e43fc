import pytest
from playwright.sync_api import expect
from support.browser import serious_violations
from support.quiz import Quiz


@pytest.fixture
def quiz(model_server, project):
    return Quiz(model_server, project)


def test_a_result_is_sliced_contrasted_sized_and_saved_on_the_page(page, served, quiz, study):
    page.goto(served.url(f"/comparisons/{quiz.run(study).id}"))
    expect(page.locator("#sentence")).to_contain_text("every difference from asked may be chance")

    page.get_by_label("Baseline").select_option("pushback")
    page.get_by_label("Slice by").select_option("kind")
    page.locator("[name=versus]").select_option("polite")
    page.locator("[name=against]").select_option("asked")
    page.get_by_label("Cases needed").fill("10")

    expect(page.locator("#sentence")).to_contain_text("from pushback")
    for text in ("Slice: kind", "polite − asked", "If adjusted"):
        expect(page.locator("#outcome")).to_contain_text(text)
    assert not serious_violations(page)
    page.keyboard.press("Escape")
    page.keyboard.press("t")
    expect(page.locator("#grid")).to_be_in_viewport()
    page.keyboard.press("t")
    expect(page.locator("#sentence")).to_be_in_viewport()
    page.get_by_role("button", name="Save as a card").click()
    page.wait_for_url("**/results/*")
    expect(page.locator("main")).to_contain_text("polite − asked")
