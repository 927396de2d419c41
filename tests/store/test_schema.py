import re

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from scheduler_core import include_object
from scheduler_core.errors import StoreError
from scheduler_core.store import migrate, outbox
from scheduler_core.store.migrate import alembic_config
from scheduler_core.store.outbox import Alert
from scheduler_core.store.tables import TABLE_NAMES
from scheduler_core.store.types import REVISIONS, VERSION_TABLE, metadata


def differences(project, wanted, **options):
    with project.store.read() as tx:
        return compare_metadata(MigrationContext.configure(tx.connection, opts=options), wanted)


def test_the_listed_revisions_are_the_migrations():
    scripts = ScriptDirectory.from_config(alembic_config()).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == REVISIONS


def test_the_migrations_make_the_tables_that_the_code_uses(each_database):
    def compare_type(context, stored_column, column, stored_type, wanted_type):
        # MySQL turns a BLOB's length into one of its own types.
        return False if type(stored_type).__name__ == "MEDIUMBLOB" else None

    options = {"version_table": VERSION_TABLE, "compare_type": compare_type}
    assert differences(each_database, metadata, **options) == []
    assert all(name.startswith("schedule_") for name in TABLE_NAMES)


def test_the_filter_keeps_a_hosts_autogenerate_to_its_own_tables(each_database):
    hosts_tables = sa.MetaData()
    own = sa.Table("schedule_shifts", hosts_tables, sa.Column("id", sa.Integer, primary_key=True))
    unfiltered = differences(each_database, hosts_tables)
    assert {change[1].name for change in unfiltered if change[0] == "remove_table"} == TABLE_NAMES
    filtered = differences(each_database, hosts_tables, include_object=include_object)
    assert [(change[0], change[1].name) for change in filtered] == [("add_table", own.name)]


def test_a_first_migration_that_was_cut_short_goes_on(each_database):
    project = each_database
    with project.store.write() as tx:
        tx.connection.exec_driver_sql(f"DELETE FROM {VERSION_TABLE}")
        tx.connection.exec_driver_sql("DROP TABLE schedule_runs")
    project.store.close()
    project.define('schedule.exec("true").hourly()')
    project.tick()
    assert project.statuses() == ["succeeded"]


def test_waiting_alerts_of_schema_0001_get_their_task(each_database):
    project = each_database
    old = [
        Alert("failed", "backup failed failed", "…", "/runs/1"),
        Alert("recovered", "web-1 recovered", "…", "/"),
    ]
    with project.store.write() as tx:
        outbox.add(tx, [("somewhere", alert) for alert in old])
        # One column is left, as by a migration that was cut short.
        tx.connection.exec_driver_sql("ALTER TABLE schedule_outbox DROP COLUMN expired_count")
        tx.connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '0001'")
    project.store.close()
    project.define("")
    project.cli("migrate")
    with project.store.read() as tx:
        alerts = outbox.waiting(tx, "somewhere").values()
    assert [alert.task for alert in alerts] == ["backup failed", None]


@pytest.mark.parametrize("database", ["postgresql", "mariadb"])
def test_a_migration_gives_up_waiting_for_a_reader(make_project, database, monkeypatch):
    project = make_project(database)
    with project.store.write() as tx:
        tx.connection.exec_driver_sql("ALTER TABLE schedule_runs DROP COLUMN error_type")
        tx.connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '0001'")
    project.define("")
    engine = project.load_app().extensions["scheduler"].engine()
    monkeypatch.setattr(migrate, "TURN_SECONDS", 1)
    with tx.connection.engine.begin() as dump:
        dump.exec_driver_sql("SELECT count(*) FROM schedule_runs")
        with pytest.raises(StoreError, match=r"(?i)lock (wait )?timeout"):
            engine.migrate()
    engine.migrate()
    engine.store.close()
    assert project.runs() == []


def test_a_tick_on_sqlite_loads_no_other_dialect(project):
    project.tick()
    imported = project.tick(env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert set(re.findall(r"sqlalchemy\.dialects\.(\w+)\.base", imported)) == {"sqlite"}
