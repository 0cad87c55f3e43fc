import re

from playwright.sync_api import expect
from support.browser import serious_violations

import carnet

ROWS = [{"group": "young", "n": 40, "rate": 0.375}, {"group": "old", "n": 40, "rate": 0.5}]


def test_values_are_named_listed_renamed_and_retired_over_http(client, study):
    card = client.post(f"/api/studies/{study.id}/results", json={"title": "Rates", "table": ROWS}).json()
    found = client.get("/api/value-places", params={"source": card["id"], "printed": "37.5%"}).json()
    assert found == [{"pick": "group=young.rate", "value": 0.375, "format": ".1%"}]
    naming = {"name": "young", "source": card["id"], "pick": "group=young.rate", "format": ".1%"}
    value = client.post(f"/api/studies/{study.id}/values", json=naming).json()
    taken = client.post(f"/api/studies/{study.id}/values", json=naming | {"pick": "old.rate", "replace": False})
    assert taken.status_code == 409
    for path in ("/values", f"/records/{value['id']}", "/values/young/history"):
        assert "37.5%" in client.get(path).text
    assert client.patch("/api/values/young", json={"new_name": "rate"}).json()["text"] == "37.5%"
    assert client.delete("/api/values/rate").is_success
    assert "No values yet" in client.get("/values").text
    assert "retired" in client.get(f"/records/{value['id']}").text


def test_the_ids_in_an_entry_are_links_and_other_words_are_not(client, study):
    first = study.add("note", "First")
    body = f"See {first.id[:8]}, `{first.id}`, [{first.id[:8]}](https://example.org) & the research of 1a2b3c4d."
    page = client.get(f"/records/{study.add('note', 'Second', body=body).id}").text
    prose = re.search(r'<div class="prose.*?</div>', page, re.DOTALL)[0]
    assert re.findall(r'href="(.*?)"', prose) == [f"/records/{first.id}"] * 2 + ["https://example.org"]
    assert "&amp; the research of 1a2b3c4d." in prose


def test_a_click_names_the_cell_under_the_pointer_and_not_its_twin(visit, study):
    page = visit(f"/results/{carnet.save_result(study, 'Rates', ROWS).id}")
    cell = page.get_by_role("cell", name="40", exact=True).last
    box = cell.evaluate(
        "cell => { const r = new Range(); r.selectNodeContents(cell); return r.getClientRects()[0].toJSON() }"
    )
    page.mouse.click(box["x"] + 4, box["y"] + 6)
    dialog = page.locator("#name-value")
    expect(dialog.get_by_label("Pick")).to_have_value("group=old.n")
    dialog.get_by_label("Value’s name").fill("n_old")
    dialog.get_by_role("button", name="Name it").click()
    expect(page.locator("#values")).to_contain_text("group=old.n")
    assert [(value.name, value.text) for value in carnet.paper.values(study.notebook)] == [("n_old", "40")]
    assert not serious_violations(page)
