from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import NullPool, create_engine

from scheduler_core.errors import SettingError, StoreError
from scheduler_core.store import plans
from tests.store.drivers import POSTGRESQL, ask
from tests.support.databases import PgBouncer, find_program
from tests.support.project import Project

each_driver = pytest.mark.parametrize("scheme", POSTGRESQL)


@pytest.fixture(scope="module")
def pgbouncer(database_servers):
    if not find_program(PgBouncer.program):
        pytest.skip("pgbouncer is not installed")
    server = PgBouncer(database_servers("postgresql"))
    yield server
    server.remove()


def as_the_app(url, statement):
    engine = create_engine(url.partition("?")[0], poolclass=NullPool)
    with engine.begin() as connection:
        result = connection.exec_driver_sql(statement)
        return result.scalars().all() if result.returns_rows else None


@each_driver
def test_clients_share_sessions_and_leave_nothing_in_them(pgbouncer, new_url, open_store, scheme):
    url = new_url(scheme, server=pgbouncer)

    def work(store):
        for number in range(12):
            with store.write() as tx:
                plans.task_ids(tx, [f"task {number}"])

    with ThreadPoolExecutor() as threads:
        list(threads.map(work, [open_store(url) for _ in range(3)]))
    assert as_the_app(url, "SELECT count(*) FROM schedule_tasks") == [12]
    left_behind = (
        "SELECT name FROM pg_prepared_statements UNION SELECT name FROM pg_settings "
        "WHERE source = 'session' AND name !~ 'application_name|client_encoding|^transaction_' "
        "UNION SELECT locktype FROM pg_locks WHERE locktype = 'advisory'"
    )
    assert as_the_app(url, left_behind) == as_the_app(url, left_behind) == []


def test_ticks_that_migrate_at_once_run_a_slot_once(pgbouncer, new_url, tmp_path):
    project = Project(tmp_path, new_url("postgres", "pgbouncer=true", server=pgbouncer))
    try:
        project.define('schedule.call(mark, "ran").every_minute()')
        ticks = [project.spawn("run") for _ in range(3)]
        assert [tick.communicate(timeout=120)[1] for tick in ticks] == [""] * 3
        assert (project.statuses(), project.ledger()) == (["succeeded"], ["ran"])
    finally:
        project.close()


@each_driver
def test_a_schema_holds_for_every_transaction(pgbouncer, new_url, open_store, scheme):
    url = new_url(scheme, "schema=Shop", server=pgbouncer)
    with pytest.raises(StoreError, match="schema Shop, which does not exist"):
        ask(open_store(url), "SELECT 1")
    as_the_app(url, 'CREATE SCHEMA "Shop"')
    for _ in range(2):
        assert ask(open_store(url), "SELECT count(*) FROM schedule_environments") == 1
    homes = "SELECT DISTINCT schemaname FROM pg_tables WHERE starts_with(tablename, 'schedule_')"
    assert as_the_app(url, homes) == ["Shop"]
    assert as_the_app(url, "SELECT current_schema()") == ["public"]


@each_driver
def test_the_databases_encoding_is_seen_through_it(pgbouncer, new_url, open_store, scheme):
    url = new_url(scheme, server=pgbouncer, options="ENCODING 'LATIN1' TEMPLATE template0")
    with open_store(url).write() as tx:
        assert plans.task_ids(tx, ["café 🎉"]) == {"café 🎉": 1}


def test_a_startup_parameter_that_is_refused_gets_its_replacement(pgbouncer, new_url, open_store):
    url = new_url("postgresql", "options=-cwork_mem%3D8MB", server=pgbouncer)
    with pytest.raises(SettingError, match=r"schema=NAME.*ALTER ROLE"):
        ask(open_store(url), "SELECT 1")
