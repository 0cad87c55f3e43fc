import json

from playwright.sync_api import expect
from support.browser import serious_violations
from support.quiz import listing


def test_a_benchmark_is_set_up_and_run_on_the_page(page, served, model_server, project, study):
    rows = [{"q": f"Question {n}?", "options": ["red", "green"], "expected": n % 2} for n in range(9)]
    (project / "quiz.json").write_text(json.dumps({"test": rows[1:], "dev": rows[:1]}))
    model_server.respond = listing({"B": 0.6, "A": 0.3})
    page.goto(served.url("/comparisons/new"))
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files({"name": "old.csv", "mimeType": "text/csv", "buffer": "q\ncafé\n".encode("cp1252")})
    expect(page.locator("#columns")).to_contain_text("not UTF-8")

    page.get_by_text("Multiple choice, and few-shot examples").click()
    typed = {"cases": "quiz.json", "sheet": "test", "sample": "4", "choices": "options"}
    for name, text in (typed | {"examples": "quiz.json", "examples_sheet": "dev", "url": model_server.url}).items():
        page.locator(f"#comparison [name={name}]").fill(text)
    page.get_by_label("Rank the letters").check()
    page.get_by_role("button", name="Remove").last.click()
    page.get_by_label("Prompt").first.fill("{q}")
    expect(page.locator("#preview")).to_contain_text("looks like an index")
    page.get_by_label("What is expected is").select_option("0")
    expect(page.locator("#preview")).to_contain_text("Question 0?")
    assert not serious_violations(page)
    page.get_by_role("button", name="Run comparison").click()
    expect(page.locator("#outcome")).to_contain_text("first token", timeout=20_000)
    assert len(model_server.completions) == 4
