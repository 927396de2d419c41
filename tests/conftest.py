import os
from functools import cache

import pytest

from tests.support import templates
from tests.support.cron import Cron
from tests.support.databases import SERVERS, find_program
from tests.support.project import Project
from tests.support.selections import begins_empty, goes_first, markers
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


@pytest.fixture(scope="session")
def template_of(tmp_path_factory, database_servers):
    @cache
    def template(kind):
        if kind == "sqlite":
            return templates.sqlite_template(
                tmp_path_factory.mktemp("template") / "schedule.sqlite"
            )
        return templates.migrated(database_servers(kind).new_database())

    return template


@pytest.fixture
def make_project(request, tmp_path, database_servers, template_of):
    made, is_empty = [], begins_empty(request.node.nodeid)

    def make(database="sqlite"):
        folder, url = tmp_path / f"project{len(made)}", None
        folder.mkdir()
        if database != "sqlite" and is_empty:
            url = database_servers(database).new_database()
        elif database != "sqlite":
            url = templates.copy_on_server(database_servers(database), template_of(database))
        elif not is_empty:
            templates.copy_sqlite(template_of(database), folder)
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
