"""What runs on request cost: waiting one-off runs, `run_later`, and reports of progress."""

import json
import resource
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import timedelta
from functools import partial
from itertools import count
from uuid import uuid4

import psutil
import sqlalchemy as sa
from flask import Flask

from benchmarks.processes import MINUTE, NOON, FlaskApp, require
from benchmarks.servers import each_database
from scheduler_core import Operator, Scheduler
from scheduler_core.store.tables import environments, one_offs

WAITING, TASKS = 100_000, 100
PROCESS_PAIRS, CALL_PAIRS = 11, 301
LATER = NOON + timedelta(days=3650)
PARAMS = {"customer": 42, "template": "trial"}
COUNT_WRITES = """
CREATE TABLE writes (at);
CREATE TRIGGER counted AFTER UPDATE ON schedule_runs WHEN new.progress IS NOT old.progress
BEGIN INSERT INTO writes VALUES (0); END
"""


def remind(customer: int = 0, template: str = ""):
    pass


def like_row(environment_id, number, key=None, params=None):
    return {
        "environment_id": environment_id,
        "task": f"t{number % TASKS}",
        "key": key,
        "due_at": LATER + number * MINUTE,
        "asked_at": NOON,
        "requested_by": "the app",
        "params": params,
    }


def fill(url):
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with engine.begin() as connection:
        (own,) = connection.scalars(sa.select(environments.c.id))
        rows = [like_row(own, number, uuid4().hex, PARAMS) for number in range(WAITING)]
        connection.execute(one_offs.insert(), rows)
        # A server does this by itself as the rows come. SQLite never does.
        if engine.dialect.name != "sqlite":
            table = "TABLE " if engine.dialect.name == "mysql" else ""
            connection.exec_driver_sql(f"ANALYZE {table}{one_offs.name}")


def new_database(folder, server):
    state = tempfile.mkdtemp(dir=folder)
    return state, server.new_database() if server else f"sqlite:///{state}/schedule.sqlite"


def alternate(first, second, pairs, clock=time.perf_counter):
    """The milliseconds of each pair. They take turns to go first, and the first pair is unused."""

    def time_of(call):
        start = clock()
        call()
        return (clock() - start) * 1000

    steps = ((1, -1)[number % 2] for number in range(pairs + 1))
    return [[time_of(call) for call in (first, second)[::step]][::step] for step in steps][1:]


def processor_time(server):
    """The seconds that ended child processes have used, and the database's server."""
    own = resource.getrusage(resource.RUSAGE_CHILDREN)
    servers = psutil.Process().children() if server else []
    return own.ru_utime + own.ru_stime + sum(sum(each.cpu_times()[:4]) for each in servers)


def processes(folder, server):
    def idle_app():
        state, url = new_database(folder, server)
        sizes = {"BENCH_N": TASKS, "BENCH_D": 0, "BENCH_KIND": "exec", "BENCH_IDLE": "59 * * * *"}
        app = FlaskApp("peer", state, SCHEDULE_DATABASE_URL=url, **sizes)
        app.tick(NOON)
        return app

    def tick(app):
        require(app.tick(app.now.replace(second=0) + MINUTE)[1] == 0, "the tick was not idle")

    full, empty = idle_app(), idle_app()
    fill(full.variables["SCHEDULE_DATABASE_URL"])
    require(full.json("waiting"), "no request waits")
    for title, call in (("An idle tick", tick), ("`list`", lambda app: app.json("list"))):
        clock = partial(processor_time, server)
        pairs = alternate(partial(call, full), partial(call, empty), PROCESS_PAIRS, clock)
        yield f"{title} with {WAITING:,} waiting", "none waiting", pairs


@contextmanager
def site(folder, server):
    """An app in this process, and a plain SQLAlchemy engine for its database."""
    state, url = new_database(folder, server)
    app = Flask(__name__)
    app.config.update(SCHEDULE_STATE_DIR=state, SCHEDULE_DATABASE_URL=url, SCHEDULE_URL_PREFIX="/")
    schedule = Scheduler(app)
    schedule.authorize(lambda: Operator("admin", "admin"))
    for number in range(TASKS):
        schedule.call(remind).name(f"t{number}").daily().parameters(*PARAMS)
    schedule.cancel("to make the tables")
    plain = sa.create_engine(url)
    try:
        yield app, schedule, plain
    finally:
        plain.dispose()
        app.extensions["scheduler"].engine().store.close()


def calls(folder, server):
    def get_list(app):
        require(app.test_client().get("/").status_code == 200, "the task list")

    with site(folder, server) as full, site(folder, server) as empty:
        fill(full[2].url)
        pairs = alternate(partial(get_list, full[0]), partial(get_list, empty[0]), CALL_PAIRS // 3)
        yield f"The dashboard's task list with {WAITING:,} waiting", "none waiting", pairs
        for table, (_, schedule, plain) in (("empty", empty), ("full", full)):
            for title, has_key, params in (
                ("", False, None),
                (" with a key", True, None),
                (" with a key and parameters", True, PARAMS),
            ):
                pairs = inserts(schedule, plain, has_key, params)
                yield f"`run_later`{title}, {table} table", "a bare insert", pairs


def inserts(schedule, plain, has_key, params):
    with plain.connect() as connection:
        own = connection.scalar(sa.select(environments.c.id))
        last_id = connection.scalar(sa.select(sa.func.max(one_offs.c.id))) or 0
    numbers, insert = count(), one_offs.insert()

    def next_row():
        return like_row(own, next(numbers), uuid4().hex if has_key else None, params)

    def run_later():
        row = next_row()
        schedule.run_later(row["task"], row["due_at"], params, row["key"])

    def bare():
        with plain.begin() as connection:
            connection.execute(insert, next_row())

    pairs = alternate(run_later, bare, CALL_PAIRS)
    with plain.begin() as connection:
        added = connection.execute(one_offs.delete().where(one_offs.c.id > last_id)).rowcount
    require(added == 2 * (CALL_PAIRS + 1), f"{added} rows were stored")
    return pairs


def progress(folder):
    app = FlaskApp("progress", tempfile.mkdtemp(dir=folder))
    app.flask("schedule", "migrate")
    with closing(sqlite3.connect(app.state / "schedule.sqlite")) as database:
        database.executescript(COUNT_WRITES)
        elapsed, printed = app.flask("schedule", "test", "count")
        (writes,) = database.execute("SELECT count(*) FROM writes").fetchone()
    pairs = json.loads(next(line for line in printed.splitlines() if line.startswith("[[")))
    require(app.json("history")[0]["progress"], "no progress was stored")
    show("SQLite", "A million calls of `progress()`", "an empty function", pairs)
    print(f"\n{len(pairs)} million calls in {elapsed / 1000:.1f} s were stored in {writes} writes")


def show(database, title, beside, pairs):
    ours, plain = map(statistics.median, zip(*pairs, strict=True))
    low, ratio, high = statistics.quantiles([first / second for first, second in pairs], n=4)
    figures = f"{ours:,.2f} | {plain:,.2f} | {ratio:.2f} | {low:.2f} to {high:.2f}"
    print(f"| {database} | {title} | {beside} | {figures} |")


def report(folder):
    print("| Database | Case | Beside | ms | Beside, ms | Ratio | Middle half of the ratios |")
    print("| --- | --- | --- | --: | --: | --: | --: |")
    for database, server in each_database():
        for case in (processes, calls):
            for row in case(folder, server):
                show(database, *row)
    progress(folder)
