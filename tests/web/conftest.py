import shutil
import textwrap

import pytest
from playwright.sync_api import sync_playwright

from tests.support.dashboard import LET_IN, Client

QUIET_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture
def client_of(project):
    """Call with the source of an app, for a client of its dashboard."""
    made = []

    def make(source="", *, let_in=True, on=project):
        on.define(textwrap.dedent(source) + LET_IN * let_in)
        made.append(Client(on.load_app()))
        return made[-1]

    yield make
    for client in made:
        client.engine.store.close()


# Not for the whole session: Playwright keeps an event loop running, which other tests would meet.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_FLAGS)


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or if the page goes against its own CSP."""
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    page, complaints = context.new_page(), []
    page.on("pageerror", complaints.append)
    page.on("console", lambda line: "Security Policy" in line.text and complaints.append(line))
    yield page
    context.close()
    assert not complaints
