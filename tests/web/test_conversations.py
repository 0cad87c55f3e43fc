"""Images, tools and a prefill in the composer."""

import json
from base64 import b64decode

from playwright.sync_api import expect
from support.browser import serious_violations
from support.commands import eventually
from support.model_server import DONE, delta, finish

from carnet.features.models import endpoints

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
PASTE = """(field, bytes) => {
  const clipboardData = new DataTransfer();
  clipboardData.items.add(new File([new Uint8Array(bytes)], "dot.png", { type: "image/png" }));
  field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
}"""


def test_a_pasted_image_and_a_tool_are_sent_and_a_follow_up_shows_them(visit, notebook, study, model_server):
    endpoints.add(notebook, "mock", model_server.url)
    call = {"index": 0, "id": "a", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    model_server.send(delta(tool_calls=[call]), finish("tool_calls"), DONE)
    page = visit()
    form, record = page.locator("#prompt-form"), page.locator("#records .record").first
    prompt = form.get_by_role("textbox", name="Prompt")
    prompt.fill("Is the sky this colour?")
    prompt.evaluate(PASTE, list(b64decode(PNG)))
    expect(form.get_by_alt_text("dot.png")).to_be_visible()
    form.get_by_text("Prefill, tools and schema").click()
    form.get_by_label("Tools, as JSON").fill(json.dumps([{"name": "weather", "result": "Sleet"}]))
    form.get_by_role("button", name="Run and save").click()

    expect(record).to_contain_text("An answer.")
    expect(record.get_by_text("Sleet", exact=True)).to_be_visible()
    expect(record.get_by_alt_text("dot.png")).to_have_js_property("naturalWidth", 1)
    expect(form.get_by_alt_text("dot.png")).to_have_count(0)
    assert study.entries(kind="attachment") == []

    page.locator(".live").get_by_role("button", name="Close").click()
    record.get_by_role("link", name="Revise").click()
    expect(form.get_by_alt_text("dot.png")).to_have_js_property("naturalWidth", 1)
    record.get_by_role("link", name="Follow up").click()
    expect(form.get_by_label("Turn", exact=True).nth(2)).to_have_value("Sleet")
    expect(form.get_by_text("Image: dot.png")).to_be_visible()
    assert serious_violations(page) == []
    prompt.fill("Sure?")
    form.get_by_role("button", name="Run and save").click()

    eventually(lambda: len(model_server.completions) == 3)
    first, *_, result, _, _ = model_server.completions[-1].json()["messages"]
    assert (first["content"][0]["image_url"]["url"], result["content"]) == (f"data:image/png;base64,{PNG}", "Sleet")
