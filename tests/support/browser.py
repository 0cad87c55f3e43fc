"""A served notebook, and the system's Chromium to look at it."""

import asyncio
import shutil
from urllib.parse import parse_qs, urlsplit

import httpx2
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=15_000)

# The headless shell builds no window around each page, which halves what a test costs.
PROGRAMS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# After a page itself navigates, Playwright acts sooner than a person can: before the new page's scripts have run.
UNSEEN_UNTIL_READY = """
const waiting = new CSSStyleSheet();
waiting.replaceSync("body * { visibility: hidden !important }");
document.adoptedStyleSheets = [waiting];
addEventListener("DOMContentLoaded", () => (document.adoptedStyleSheets = []));
"""


class Served:
    """`carnet serve` in the test's project. `api` is an HTTP client that has the token."""

    def __init__(self, carnet, port=0, **options):
        self.process = carnet.start("serve", "--port", port, "--no-open", stderr=None, fresh=False, **options)
        printed = urlsplit(self.process.stdout.readline())
        self.origin = f"http://{printed.netloc}"
        [self.token] = parse_qs(printed.query.strip())["token"]
        headers = {"Authorization": f"Bearer {self.token}"}
        self.api = httpx2.Client(base_url=self.origin, headers=headers, trust_env=False, timeout=60)

    def url(self, path):
        return f"{self.origin}{path}{'&' if '?' in path else '?'}token={self.token}"


@pytest.fixture
def served(carnet):
    server = Served(carnet)
    with server.api:
        yield server


@pytest.fixture
def client(notebook):
    """An in-process client that has the token. Its `secrets` are the launch's."""
    from starlette.testclient import TestClient

    from carnet.web.guards import Secrets
    from carnet.web.server import create_app

    secrets = Secrets()
    headers = {"Authorization": f"Bearer {secrets.token}"}
    in_process = TestClient(create_app(notebook, secrets), base_url="http://127.0.0.1:7171", headers=headers)
    in_process.secrets = secrets
    return in_process


@pytest.fixture(scope="session")
def _driver():
    with sync_playwright() as started:
        loop = asyncio.get_running_loop()
        yield started, loop
        asyncio._set_running_loop(loop)


@pytest.fixture(scope="module")
def playwright(_driver):
    """Its event loop counts as running between calls, which would keep other modules' tests from running their own."""
    started, loop = _driver
    asyncio._set_running_loop(loop)
    yield started
    asyncio._set_running_loop(None)


def launch_chromium(playwright, *arguments):
    found = next(filter(None, map(shutil.which, PROGRAMS)), None)
    return playwright.chromium.launch(executable_path=found, args=[*QUIET, *arguments])


@pytest.fixture(scope="module")
def browser(playwright):
    launched = launch_chromium(playwright)
    yield launched
    launched.close()


@pytest.fixture
def context(browser):
    """A browser profile. An uncaught error or a breach of the page's own policy fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as profile:
        profile.add_init_script(UNSEEN_UNTIL_READY)
        profile.on("weberror", lambda error: faults.append(str(error.error)))
        profile.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield profile
    assert not faults


@pytest.fixture
def page(context):
    return context.new_page()


@pytest.fixture
def visit(page, served, study):
    """Opens a page, by default the study's."""

    def open_page(path="", tab=page):
        tab.goto(served.url(path if path.startswith("/") else f"/studies/{study.id}{path}"))
        return tab

    return open_page


def card(page, item):
    return page.locator(f'[data-record="{item.id}"]')


def serious_violations(page):
    """What axe finds, in light and in dark."""
    page.wait_for_load_state()
    return _violations(page) and _violations(page)  # A refresh may replace an element while axe looks at it.


def _violations(page):
    found = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        violations = Axe().run(page).response["violations"]
        serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
        found += [(scheme, violation["id"], node["html"]) for violation in serious for node in violation["nodes"]]
    return found
