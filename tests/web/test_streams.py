"""The event stream that a browser's tabs share."""

from playwright.sync_api import expect
from support.browser import Served
from support.model_server import content


def start_run(served, study, model_server):
    release = model_server.hold(content("So far"))
    served.api.post(f"/api/studies/{study.id}/runs", json={"prompt": "Go", "url": model_server.url}).raise_for_status()
    return release


def test_more_windows_than_connections_all_stay_current_when_one_closes(visit, context, served, study, model_server):
    release = start_run(served, study, model_server)
    windows = [visit("/timeline", tab=context.new_page()) for _ in range(8)]
    for window in windows:
        expect(window.locator("#live-answer")).to_have_text("So far")

    windows.pop().close()
    release.set()
    study.add("note", "For all to see")

    for window in windows:
        expect(window.locator("#live-answer")).to_have_text("So far The end.")
        expect(window.locator("#records")).to_contain_text("For all to see")
        expect(window.locator("#stale")).to_be_hidden()


def test_after_a_restart_an_old_tab_learns_that_its_run_was_interrupted(visit, served, study, carnet, model_server):
    start_run(served, study, model_server)
    page = visit()
    expect(page.locator("#live-answer")).to_have_text("So far")
    served.process.kill()
    expect(page.locator("#live-state")).to_have_text("Connection lost")
    page.get_by_role("textbox", name="Prompt").fill("Meanwhile")
    expect(page.locator("#prompt-form [data-saved]")).to_contain_text("does not answer")

    with page.expect_response(
        lambda response: "/api/events" in response.url and response.status == 401, timeout=60_000
    ):
        again = Served(carnet, port=served.origin.rpartition(":")[2])
    page.context.new_page().goto(again.url("/"))

    expect(page.locator("#live-state")).to_have_text("Interrupted")
    expect(page.locator("#live-cancel")).to_be_hidden()
    expect(page.locator("#prompt-form [data-saved]")).to_have_text("Working copy saved")
    expect(page.locator("#composer")).not_to_contain_text("server does not answer")
