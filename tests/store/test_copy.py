"""`flask schedule copy-to`."""

import os
import pty
import shutil
import signal
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import pairwise
from uuid import uuid4

import pytest
from sqlalchemy import JSON, Boolean, LargeBinary, make_url, null, select

from scheduler_core.errors import UnfinishedCopyError
from scheduler_core.store import tables
from scheduler_core.store.copy import batches, target
from scheduler_core.store.revision import stored_revision
from scheduler_core.store.types import Instant, Words, metadata
from tests.store.drivers import MYSQL, POSTGRESQL
from tests.support.contents import connected, contents
from tests.support.dashboard import LET_IN
from tests.support.project import DAY, instant
from tests.support.templates import copy_on_server
from tests.support.ticking import minutes, ticks
from tests.support.waiting import free_port, wait_until
from tests.upgrade.released import load_database

KINDS = ("sqlite", "postgresql", "mariadb")
TEXTS = ("a", "A", "", "é🎉\x1a01f389", "\\N\t'%s\r\n\\.\n")
DOCUMENTS = (null(), JSON.NULL, {"é": ["🎉\0", 1.5, None]}, 7, "7")
TASKS = """
    from scheduler_core import current_run

    def work():
        mark(current_run.name, f"{current_run.slot:%H:%M}")
        print("done")

    schedule.call(work).name("often").every_minute()
"""
# A copy with HOLD in its environment stands still once it has committed the runs.
HOLDING = """
    if "HOLD" in os.environ:
        from scheduler_core.store.copy.target import Target

        def insert_and_hold(self, batch, insert=Target.insert):
            insert(self, batch)
            if batch.columns[0].table.name == "schedule_runs":
                linger()

        Target.insert = insert_and_hold
"""


@pytest.fixture
def empty_url(tmp_path, database_servers, template_of):
    """Call for a database that has been migrated, and no more."""

    def make(kind):
        if kind == "sqlite":
            return f"sqlite:///{shutil.copy(template_of(kind), tmp_path / uuid4().hex)}"
        return copy_on_server(database_servers(kind), template_of(kind))

    return make


@pytest.fixture
def meanwhile(monkeypatch):
    """Call with what is to happen once the next copy in this process has committed the runs."""

    def arrange(event, insert=target.Target.insert):
        def insert_and_interfere(self, batch):
            insert(self, batch)
            if batch.columns[0].table is tables.runs:
                monkeypatch.setattr(target.Target, "insert", insert)
                event()

        monkeypatch.setattr(target.Target, "insert", insert_and_interfere)

    return arrange


@pytest.fixture
def shop(project):
    """An app on SQLite that has run its slot of 03:00."""
    project.define(TASKS + HOLDING)
    project.tick()
    return project


@pytest.fixture(scope="module")
def filled_file(tmp_path_factory, template_of):
    path = shutil.copy(template_of("sqlite"), tmp_path_factory.mktemp("filled"))
    fill_every_table(f"sqlite:///{path}")
    return path


@pytest.fixture
def filled(project, filled_file):
    """An app on SQLite with rows in every table."""
    shutil.copy(filled_file, make_url(project.database_url).database)
    return project


def command(project, *arguments, code=0, database=None):
    """Run in this process, which spares a boot. Returns what was printed."""
    with pytest.MonkeyPatch.context() as patch:
        if database:
            patch.setitem(project.env, "SCHEDULE_DATABASE_URL", database)
        app = project.load_app()
    result = app.test_cli_runner().invoke(args=["schedule", *arguments], catch_exceptions=False)
    app.extensions["scheduler"].engine().store.close()
    assert code in (None, result.exit_code), result.output
    return result.output


def execute(url, statement):
    with connected(url) as connection:
        connection.execute(statement)


def held_copy(project, url):
    # A test run in a shell's background would hand an ignored SIGINT down.
    with_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = project.spawn("copy-to", url, env={"HOLD": "1"}, preexec_fn=with_sigint)
    wait_until(lambda: process.poll() is not None or f"pid {process.pid}" in project.ledger())
    assert process.poll() is None, process.stderr.read()
    return process


def awkward_value(column, number):
    if isinstance(column.type, JSON):
        return DOCUMENTS[number] if column.nullable or number else []
    if column.nullable and number == 1:
        return None
    if isinstance(column.type, Words):
        return TEXTS[number]
    if isinstance(column.type, LargeBinary):
        return bytes(range(256)) * number
    if isinstance(column.type, Instant):
        return instant("01:00") + timedelta(microseconds=number)
    return number % 2 == 0 if isinstance(column.type, Boolean) else 10 + 3 * number


def fill_every_table(url):
    with connected(url) as connection:
        for table in metadata.sorted_tables:
            for number in range(len(TEXTS)):
                row = {column.name: awkward_value(column, number) for column in table.c}
                if len(key := list(table.primary_key)) > 1:
                    row[key[0].name] = awkward_value(key[0], number // 3)
                connection.execute(table.insert().values(row))


def add_run(connection):
    row = {c.name: awkward_value(c, 0) for c in tables.runs.c if not (c.nullable or c.primary_key)}
    return connection.execute(tables.runs.insert().values(row)).inserted_primary_key[0]


def test_everything_survives_a_tour_of_all_databases(filled, empty_url, new_url, monkeypatch):
    # So small that keys of several columns have to be continued from.
    monkeypatch.setattr(batches, "_BATCH_ROWS", 4)
    with connected(filled.database_url) as connection:
        connection.execute(tables.runs.update().where(tables.runs.c.id == 22).values(id=5000))
        assert add_run(connection) == 5001
        connection.execute(tables.runs.delete().where(tables.runs.c.id >= 5000))
    original = contents(filled.database_url)
    assert {name for name, _ in original} == set(metadata.tables)

    latin = new_url("postgres", options="ENCODING 'LATIN1' TEMPLATE template0")
    kinds = ("mariadb", "sqlite", "mariadb", "postgresql", "sqlite")
    tour = [filled.database_url, latin, *map(empty_url, kinds)]
    for source, url in pairwise(tour):
        printed = command(filled, "copy-to", url, database=source)
        assert f"Copied {len(original)} rows" in printed
    for url in tour:
        url = url.replace("postgres:", "postgresql:")
        assert contents(url) == original
        with connected(url) as connection:
            assert add_run(connection) == 5002


@pytest.mark.parametrize("scheme", [*POSTGRESQL[1:], *MYSQL[1:]])
def test_each_other_driver_writes_and_reads(filled, empty_url, scheme):
    url = empty_url("postgresql" if scheme in POSTGRESQL else "mariadb")
    url, back = f"{scheme}://{url.partition('://')[2]}", empty_url("sqlite")
    command(filled, "copy-to", url)
    command(filled, "copy-to", back, database=url)
    assert contents(back) == contents(filled.database_url)


def test_batches_are_bounded_in_bytes_and_fit_a_small_packet(project, empty_url):
    pieces = [{"run_id": 1, "start": n, "stop": n + 1, "data": b"\0" * 2**17} for n in range(24)]
    with connected(project.database_url) as connection:
        connection.execute(tables.output.insert(), pieces)
        found = batches.read_batches(connection, list(tables.output.c), most_bytes=2**20)
        assert [len(batch.rows) for batch in found] == [7, 7, 7, 3]
    url = empty_url("mariadb")
    with connected(url) as connection:
        connection.exec_driver_sql("SET GLOBAL max_allowed_packet = 1048576")
    try:
        # This driver sends a whole batch as one statement.
        command(project, "copy-to", url.replace("pymysql", "mysqlconnector"))
    finally:
        with connected(url) as connection:
            connection.exec_driver_sql("SET GLOBAL max_allowed_packet = DEFAULT")
    assert contents(url) == contents(project.database_url)


def test_half_a_surrogate_pair_does_not_keep_a_history_from_a_server(filled, empty_url):
    execute(filled.database_url, tables.runs.update().values(notes=["\udcff"]))
    command(filled, "copy-to", url := empty_url("mariadb"))
    with connected(url) as connection:
        assert connection.scalar(select(tables.runs.c.notes).limit(1)) == ["?"]


@pytest.mark.parametrize(("old", "new"), [("sqlite", "mariadb"), ("mariadb", "postgresql")])
def test_schema_0001_is_upgraded_in_the_target_only(make_project, empty_url, old, new):
    project, url = make_project(old), empty_url(new)
    load_database(project)
    # The live runs of the fixture were another machine's, so their leases have to lapse.
    project.set_time("03:30")
    assert "takes over 2 waiting runs" in command(project, "copy-to", url)
    with connected(project.database_url) as connection:
        assert stored_revision(connection) == "0001"
    for each in (url, project.database_url):
        command(project, "migrate", database=each)
        with connected(each) as connection:
            # The migration draws these at random.
            connection.execute(tables.runs.update().values(token=None))
            connection.execute(tables.environments.update().values(seed=None))
    assert contents(url) == contents(project.database_url)


@pytest.mark.parametrize("kind", KINDS)
def test_a_target_that_was_only_opened_is_empty_and_a_copy_is_not(filled, make_project, kind):
    other = make_project(kind)
    url = other.database_url
    for looking in ("list", "doctor"):
        command(other, looking, code=None)
    with connected(url) as connection:
        connection.exec_driver_sql("CREATE TABLE schedule_shifts AS SELECT 7 AS id")
    command(filled, "copy-to", url)
    copied = contents(url)
    assert copied == contents(filled.database_url)

    execute(filled.database_url, tables.tasks.update().values(outcome="failed"))
    assert "is not empty" in command(filled, "copy-to", url, code=1)
    respelt = url.replace("127.0.0.1", "localhost").replace("/instance/", "/instance/../instance/")
    refusal = command(filled, "copy-to", respelt, "--replace", database=url, code=1)
    assert "is the source itself" in refusal
    assert contents(url) == copied

    command(filled, "copy-to", url, "--replace")
    assert contents(url) == contents(filled.database_url) != copied
    with connected(url) as connection:
        assert connection.exec_driver_sql("SELECT id FROM schedule_shifts").all() == [(7,)]


def test_a_target_that_has_a_request_of_its_own_is_never_replaced(project, empty_url):
    there = {"SCHEDULE_DATABASE_URL": (url := empty_url("sqlite"))}
    project.define('schedule.exec("true").name("bill").renamed_from("old").on_demand()')
    project.tick()
    project.cli("list", env=there)
    project.cli("copy-to", url)
    project.cli("run-later", "bill", "--at", "1h", env=there)
    assert "used later than the source" in project.cli("copy-to", url, "--replace", code=1).stderr
    assert len(project.json("waiting", env=there)) == 1


def test_a_target_in_which_something_has_run_is_never_replaced(shop, empty_url):
    url = empty_url("sqlite")
    command(shop, "copy-to", url)
    shop.tick("03:01", env={"SCHEDULE_DATABASE_URL": url})
    used = contents(url)
    assert "Its run 2 is not in the source" in command(shop, "copy-to", url, "--replace", code=1)
    assert contents(url) == used


def test_another_schema_of_the_same_database_is_another_target(filled, empty_url):
    url = empty_url("postgresql")
    with connected(url) as connection:
        connection.exec_driver_sql("CREATE SCHEMA new")
    command(filled, "copy-to", url)
    command(filled, "copy-to", f"{url}?schema=new", database=url)
    assert contents(f"{url}?schema=new") == contents(filled.database_url)


@pytest.mark.parametrize(("kind", "how"), [("sqlite", signal.SIGINT), ("mariadb", signal.SIGKILL)])
def test_a_copy_that_is_cut_short_is_refused_until_it_is_repeated(shop, make_project, kind, how):
    original, other = contents(shop.database_url), make_project(kind)
    url = other.database_url
    # As a dashboard that was started too early.
    assert other.runs() == []
    process = held_copy(shop, url)
    process.send_signal(how)
    assert ("Run the same command again" in process.communicate()[1]) == (how == signal.SIGINT)

    with pytest.raises(UnfinishedCopyError):
        other.runs()
    refusal = shop.tick(env={"SCHEDULE_DATABASE_URL": url}, code=1).stderr
    assert "holds an unfinished copy" in refusal
    assert shop.ledger().count("often 03:00") == 1
    other.define(LET_IN)
    assert "holds an unfinished copy" in other.load_app().test_client().get("/schedule/").text
    assert "unfinished copy" in command(shop, "copy-to", "sqlite:///next", database=url, code=1)

    command(shop, "copy-to", url)
    assert contents(url) == contents(shop.database_url) == original


def test_a_copy_whose_server_is_lost_can_be_repeated(
    filled, empty_url, database_servers, meanwhile
):
    url, server = empty_url("postgresql"), database_servers("postgresql")
    meanwhile(server.stop)
    try:
        complaint = command(filled, "copy-to", url, code=1)
    finally:
        server.start()
    assert "Cannot use the target" in complaint
    assert "Run the same command again" in complaint
    command(filled, "copy-to", url)
    assert contents(url) == contents(filled.database_url)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_of_two_copies_into_one_target_the_later_one_finishes(filled, empty_url, meanwhile, kind):
    url = empty_url(kind)
    meanwhile(lambda: command(filled, "copy-to", url))
    assert "Another copy into" in command(filled, "copy-to", url, code=1)
    assert contents(url) == contents(filled.database_url)


def test_a_count_that_differs_leaves_the_copy_unfinished(filled, empty_url, meanwhile):
    url = empty_url("sqlite")
    meanwhile(lambda: execute(url, tables.runs.delete()))
    complaint = command(filled, "copy-to", url, code=1)
    assert "schedule_runs has 5 in the source, and 0 in the target" in complaint
    assert "unfinished copy" in command(filled, "history", database=url, code=1)


@pytest.mark.parametrize("kind", [*KINDS, "postgresql+pg8000"])
def test_a_write_during_the_copy_is_left_out_and_reported(project, empty_url, meanwhile, kind):
    source, url = empty_url(kind.partition("+")[0]), empty_url("sqlite")
    source = source.replace("postgresql+psycopg", kind) if "+" in kind else source
    with connected(source) as connection:
        add_run(connection)
        connection.execute(tables.tasks.insert().values(environment_id=1, name="before"))
    # No count changes, and this table is still to be copied.
    meanwhile(lambda: execute(source, tables.tasks.update().values(name="after")))
    complaint = command(project, "copy-to", url, database=source, code=1)
    assert "written to during the copy (schedule_tasks)" in complaint
    with connected(url) as connection:
        assert connection.scalar(select(tables.tasks.c.name)) == "before"
    assert "unfinished copy" in command(project, "history", database=url, code=1)


def test_under_ticks_only_a_trial_finishes_and_says_that_it_is_behind(shop, empty_url, meanwhile):
    url = empty_url("sqlite")
    meanwhile(lambda: shop.tick("03:01"))
    assert "could run a slot twice" in command(shop, "copy-to", url, code=1)
    meanwhile(lambda: command(shop, "pause"))
    assert "so the target is behind" in command(shop, "copy-to", url, "--even-if-in-use")
    assert command(shop, "history", database=url).count("succeeded") == 2


def test_a_live_run_is_waited_for(project, empty_url):
    url = empty_url("sqlite")
    project.define('schedule.call(linger).name("slow").daily_at("03:00").without_overlapping()')
    project.spawn("run")
    project.lingering()
    assert "Runs of slow are live" in command(project, "copy-to", url, "--wait", "0s", code=1)
    process = project.spawn("copy-to", url)
    assert "Waiting up to 1 min for slow" in process.stderr.readline()
    project.release()
    assert process.wait() == 0, process.stderr.read()
    assert "succeeded" in command(project, "history", database=url)


def test_after_a_killed_tick_its_waiting_run_starts_and_its_dead_one_does_not(project, empty_url):
    url = empty_url("sqlite")
    project.define("""
        schedule.call(linger).name("first").daily_at("03:00").in_sequence()
        schedule.call(mark, "second").name("second").daily_at("03:00").in_sequence()
    """)
    tick = project.spawn("run")
    pid = project.lingering()
    tick.kill()
    tick.wait()
    os.kill(pid, signal.SIGKILL)
    assert "takes over 1 waiting run" in command(project, "copy-to", url)
    project.tick("03:01", env={"SCHEDULE_DATABASE_URL": url})
    assert project.ledger() == [f"pid {pid}", "second"]
    assert "lost" in command(project, "history", "first", database=url)


def test_the_steps_of_the_guide_run_each_slot_once(project, database_servers):
    url = database_servers("postgresql").new_database()
    project.define(f"""{TASKS}
    schedule.call(work).name("missed").daily_at("03:02")
    schedule.call(work).name("late").daily_at("03:06")
    """)
    ticks(project, "03:00", "03:01", hosts=("web-1", "web-2"))
    command(project, "interrupt", "--wait")
    assert "The last tick was at 2027-03-01 03:01" in project.cli("copy-to", url).stdout
    project.env["SCHEDULE_DATABASE_URL"] = url
    ticks(project, "03:08", hosts=("web-1", "web-2"))
    for name in ("often", "missed", "late"):
        command(project, "backfill", name, "--from", f"{DAY} 03:02", "--to", f"{DAY} 03:07")
    # A backfill leaves a slot to the ticks for its first five minutes.
    ticks(project, *minutes("03:09", 5))
    every_minute = [f"often 03:{minute:02}" for minute in range(14)]
    assert sorted(project.ledger()) == ["late 03:06", "missed 03:02", *every_minute]


def test_a_tick_in_the_minute_of_the_copy_repeats_nothing(shop):
    ours, theirs = pty.openpty()
    process = shop.spawn("copy-to", "sqlite:///new.sqlite", stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", 0) as terminal:
        while more := terminal.read(4096):
            shown += more
    assert process.wait() == 0
    assert b"[####################] 100%" in shown
    assert b"If a tick uses the source again" in shown
    assert (shop.folder / "instance/new.sqlite").stat().st_mode & 0o777 == 0o600
    shop.tick(env={"SCHEDULE_DATABASE_URL": "sqlite:///new.sqlite"})
    assert shop.ledger() == ["often 03:00"]


def test_a_bad_url_gets_its_cause_and_no_password(project, empty_url):
    server = make_url(empty_url("postgresql")).set(password="s3cret")
    live, closed = (
        url.render_as_string(hide_password=False) for url in (server, server.set(port=free_port()))
    )
    for url, cause in {
        "": "The target URL is not a URL",
        "shop:s3cret@127.0.0.1": "The target URL is not a URL",
        "oracle://shop:s3cret@127.0.0.1/shop": "The target URL: oracle is not supported",
        "mysql://shop:s3cret@127.0.0.1": "The target URL names no database",
        "mysql+odbc://shop:s3cret@127.0.0.1/shop": "the driver odbc is not supported",
        "sqlite:///:memory:": "in-memory",
        "sqlite:///no/such/folder": "No such file or directory",
        f"sqlite:///{project.folder}/app.py": "file is not a database",
        closed: "Connection refused",
        f"{live}x": "does not exist",
        f"{live}?colour=red": "The target URL: the driver psycopg does not take the option colour",
        f"{live}?sslmode=require": "SSL",
    }.items():
        printed = command(project, "copy-to", url, code=1)
        assert cause in printed
        assert "s3cret" not in printed


def test_a_source_that_does_not_exist_is_not_created(project, new_url):
    for source in ("sqlite:///gone.sqlite", new_url("postgres")):
        printed = command(project, "copy-to", "sqlite:///new.sqlite", database=source, code=1)
        assert "There is nothing to copy" in printed
    assert not (project.folder / "instance/gone.sqlite").exists()
