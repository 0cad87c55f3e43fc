from playwright.sync_api import expect
from support.browser import serious_violations


def test_the_form_refuses_a_bad_file_and_shows_the_first_prompts_before_any_is_sent(page, served, project, notebook):
    (project / "latin.csv").write_bytes("q\nCafé?\n".encode("cp1252"))
    rows = (f'{{"q": "Is <b>{n}</b> odd?", "choices": ["yes", "no"], "expected": "no"}}\n' for n in range(5))
    (project / "cases.jsonl").write_text("".join(rows))
    page.goto(served.url("/comparisons/new"))

    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files(project / "latin.csv")
    expect(page.locator("#columns")).to_contain_text("latin.csv is not UTF-8")

    page.get_by_label("Or its path").fill("cases.jsonl")
    expect(page.locator("#columns")).to_contain_text("5 cases{q}{choices}")
    prompt = page.get_by_label("Prompt").first
    prompt.fill("{q} {choices[2]}")
    expect(page.locator("#preview")).to_contain_text("which case 1 does not have")

    prompt.fill("{q}\nA: {choices[0]}")
    expect(page.locator("#preview > .condition dd")).to_have_text(["Is <b>0</b> odd?\nA: yes", "no"])
    assert not serious_violations(page)
    assert not notebook.studies()
