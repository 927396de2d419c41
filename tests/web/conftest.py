import os
import shutil
import textwrap
from contextlib import closing
from itertools import product

import pytest
from playwright.sync_api import sync_playwright

from tests.queues.brokers import RedisServer, RQProject
from tests.support.dashboard import LET_IN, Client
from tests.support.databases import find_program
from tests.support.webdriver import DRIVERS, QUIET_FLAGS
from tests.support.window import Window

PAIRS = [("firefox", "postgresql"), ("webkit", "mariadb")]
if os.environ.get("EVERY_BROWSER"):
    PAIRS = list(product(DRIVERS, ("sqlite", "postgresql", "mariadb")))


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


@pytest.fixture
def rq(project):
    if not find_program("redis-server"):
        pytest.skip("redis-server is not installed")
    server = RedisServer(project.folder)
    yield RQProject(project, server)
    server.stop()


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


@pytest.fixture(scope="module", params=PAIRS, ids="-".join)
def driver_and_database(request, tmp_path_factory):
    name, database = request.param
    for program in DRIVERS[name].programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not on PATH")
    with closing(DRIVERS[name](tmp_path_factory.mktemp(name))) as driver:
        driver.start()
        yield driver, database


@pytest.fixture
def window(driver_and_database, make_project):
    """A browser and its `project`, once for each of PAIRS. It fails the test as `page` does."""
    driver, database = driver_and_database
    window = Window(driver, make_project(database))
    yield window
    assert window.close() == ""
