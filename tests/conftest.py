import os

import pytest

from tests.support.cron import Cron
from tests.support.databases import SERVERS, find_program
from tests.support.project import Project
from tests.support.selections import goes_first, markers
from tests.support.services import Webhook, http_server, smtp_server


@pytest.fixture(scope="session")
def database_servers():
    """Call with "postgresql" or "mariadb" for a running server that all tests share."""
    started = {}

    def server(kind):
        if not find_program(SERVERS[kind].program):
            pytest.skip(f"{kind} is not installed")
        if kind not in started:
            started[kind] = SERVERS[kind]()
        return started[kind]

    yield server
    for each in started.values():
        each.remove()


@pytest.fixture
def make_project(tmp_path, database_servers):
    made = []

    def make(database="sqlite"):
        folder = tmp_path / f"project{len(made)}"
        folder.mkdir()
        url = None if database == "sqlite" else database_servers(database).new_database()
        made.append(Project(folder, url))
        return made[-1]

    yield make
    for project in made:
        project.close()


@pytest.fixture
def project(make_project):
    """An application on the default SQLite file."""
    return make_project()


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def each_database(make_project, request):
    """The same, once on each database."""
    return make_project(request.param)


@pytest.fixture
def cron(tmp_path, project):
    made = Cron(tmp_path / "cron")
    made.serve(project)
    return made


@pytest.fixture
def smtp():
    with smtp_server() as server:
        yield server


@pytest.fixture
def http():
    with http_server() as server:
        yield server


@pytest.fixture
def webhook(http):
    return Webhook(http)


@pytest.fixture
def alerted(project, webhook):
    project.env["SCHEDULE_NOTIFY"] = webhook.url()
    return project


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not goes_first(item.nodeid))
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        for name in markers(item.nodeid, parameters):
            item.add_marker(name)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("FAIL_ON_SKIP") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
