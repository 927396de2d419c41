"""A tick whose database is down, misconfigured or of a newer release."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.waiting import free_port, wait_until


@pytest.mark.parametrize("kind", ["postgresql", "mariadb"])
def test_runs_go_on_through_an_outage_and_it_frees_no_lock(make_project, database_servers, kind):
    project, server = make_project(kind), database_servers(kind)
    project.define("""
        schedule.call(linger).name("slow").every_minute().without_overlapping()

        @schedule.task().name("brief").hourly()
        def brief():
            mark("pid", os.getpid())
            wait_for("outage")
            print("ended in the outage")
    """)
    tick = project.spawn("run")
    project.lingering(2)
    server.stop()
    try:
        project.release("outage")
        assert "Runs go on" in tick.stderr.readline()
        refused = project.tick_in_outage("03:01")
    finally:
        server.start()
    assert refused.stderr.count("\n") == 1
    project.tick("03:07")
    wait_until(lambda: project.statuses("brief") == ["succeeded"])
    assert project.cli("logs", "brief").stdout == "ended in the outage\n"
    assert project.statuses("slow") == ["running", "missed", "skipped"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgres://shop:hunter2@127.0.0.1:{port}/shop", "refused"),
        ("mysql://shop:hunter2@127.0.0.1:{port}/shop", "refused"),
        ("sqlite:////no/such/folder/state.db", "No such file"),
        ("sqlite:///{folder}/app.py", "not a database"),
        ("postgres://shop:x@hunter2@127.0.0.1:{port}/shop", "%40"),
        ("mysql://shop:hunter2@127.0.0.1:{port}/shop?ssl-mode=REQIRED", "sslmode="),
        ("sqlite://", "in-memory"),
        ("oracle://shop:hunter2@127.0.0.1/shop", "not supported"),
        ("hunter2", "not a URL"),
    ],
)
def test_a_database_that_cannot_be_opened_gives_one_line(project, url, cause):
    project.define('schedule.call(mark, "ran").every_minute()')
    url = url.format(port=free_port(), folder=project.folder)
    result = project.tick_in_outage("03:00", env={"SCHEDULE_DATABASE_URL": url})
    assert result.stderr.count("\n") == 1
    assert cause in result.stderr
    assert "hunter2" not in result.stderr
    assert project.ledger() == []


def test_an_older_release_says_so_and_changes_nothing(project):
    project.define('schedule.call(mark, "ran").every_minute()')
    project.cli("migrate")
    with closing(sqlite3.connect(project.folder / "instance/schedule.sqlite")) as database:
        database.execute("UPDATE schedule_alembic_version SET version_num = '0999'")
        database.commit()
        before = list(database.iterdump())
        for command in ("run", "migrate", "pause"):
            assert "has schema 0999" in project.cli(command, code=1).stderr
        assert list(database.iterdump()) == before
