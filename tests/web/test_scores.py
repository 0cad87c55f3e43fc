from playwright.sync_api import expect
from support.browser import serious_violations
from support.quiz import ASK, Quiz, first_number, saying


def test_a_comparison_is_named_rated_and_grown_on_the_page(page, served, model_server, project, study):
    quiz = Quiz(model_server, project)
    quiz.write(4)
    page.goto(served.url(f"/comparisons/{quiz.run(study, {'asked': ASK}).id}"))
    dialog, outcome = page.get_by_role("dialog"), page.locator("#outcome")

    page.get_by_role("button", name="Add to it").click()
    dialog.get_by_label("Repeats in all").fill("2")
    dialog.get_by_role("button", name="Add a condition").click()
    dialog.get_by_label("Name").fill("pushed")
    dialog.get_by_label("Prompt").fill(ASK)
    dialog.get_by_label("Then").fill("No, it is not.")
    assert not serious_violations(page)
    dialog.get_by_role("button", name="Send what is new").click()
    expect(outcome).to_contain_text("25.0% (0.6 to 80.6)", timeout=20_000)
    assert len(model_server.completions) == 16

    page.get_by_role("button", name="Name the outcome").click()
    dialog.get_by_label("Your word").fill("held")
    dialog.get_by_label("Repeats count by").fill("pass@2")
    dialog.get_by_role("button", name="Use it").click()
    expect(outcome).to_contain_text("Rate of “held” (pass@2)", timeout=20_000)

    model_server.respond = lambda request: saying(f"Verdict: {first_number(request) + 1}")
    page.get_by_role("button", name="Ask a judge").click()
    dialog.get_by_label("Rubric").fill("How polite is it?")
    dialog.get_by_label("Or a scale").fill("1-5")
    dialog.get_by_label("Your word").fill("politeness")
    dialog.get_by_label("Endpoints").fill(model_server.url)
    dialog.get_by_role("button", name="Start judging").click()
    expect(outcome).to_contain_text("judge@1", timeout=20_000)
    page.goto(f"{page.url.partition('?')[0]}?scorer=judge&category=fail&reduce=majority")
    expect(outcome).to_contain_text("Mean politeness")
    page.get_by_role("button", name="Ask a judge").click()
    expect(dialog.get_by_label("Or a scale")).to_have_value("1 to 5")
    expect(dialog.get_by_label("Endpoints")).to_have_value(f"{model_server.url}/v1")
