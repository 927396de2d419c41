"""The varied application at a given size, with a history, and its dashboard on gunicorn."""

import re
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from datetime import timedelta

import requests
import sqlalchemy as sa

from benchmarks.processes import BIN, HERE, MINUTE, NOON, FlaskApp
from scheduler_core.store import tables
from scheduler_core.store.types import EPOCH

SAME_IN_EACH_RUN = {"scope": "", "slot_count": 1, "trigger": "schedule", "host": "web-1"}
SAME_IN_EACH_RUN |= {"exit_code": 0, "output_size": 0, "output_kept": 0}
ANALYZE = {"postgresql": "ANALYZE", "mysql": "ANALYZE TABLE schedule_runs, schedule_tasks"}


def history_statement(names, count, each, pace):
    """Adds `count` runs to the tasks with these names, at most `each` to one. One in 100 failed."""
    # Nested, since MariaDB takes no WITH before INSERT.
    ages = sa.select(sa.literal(1).label("age")).cte(recursive=True, nesting=True)
    ages = ages.union_all(sa.select(ages.c.age + 1).where(ages.c.age < each))
    task, microsecond = tables.tasks.c, timedelta(microseconds=1)
    until, step = (sa.literal(n // microsecond, sa.BigInteger) for n in (NOON - EPOCH, pace))
    at = until - step * ages.c.age
    values = {
        "environment_id": task.environment_id,
        "task_id": task.id,
        **dict.fromkeys(("slot", "due_at", "started_at"), at),
        "finished_at": at + 2_000_000,
        "status": sa.case(((ages.c.age + task.id) % 100 == 0, "failed"), else_="succeeded"),
        **{column: sa.literal(value) for column, value in SAME_IN_EACH_RUN.items()},
    }
    rows = sa.select(*(value.label(column) for column, value in values.items()))
    rows = rows.join_from(tables.tasks, ages, task.name.like(names))
    rows = rows.order_by(ages.c.age.desc(), task.id).limit(count)
    return tables.runs.insert().from_select(list(values), rows)


class Installation(FlaskApp):
    def __init__(self, folder, server, *, tasks, runs, seed, app="varied", **variables):
        """The busy task has a tenth of the runs, and all tasks share the rest."""
        state = tempfile.mkdtemp(dir=folder)
        self.url = server.new_database() if server else f"sqlite:///{state}/schedule.sqlite"
        variables |= {"BENCH_N": tasks, "BENCH_SEED": seed, "SCHEDULE_DATABASE_URL": self.url}
        super().__init__(app, state, **variables)
        self.minute = NOON
        self.flask("schedule", "migrate")
        self.first_tick = self.next_tick()
        self.add_history("busy", runs // 10, each=runs // 10, pace=MINUTE)
        each = runs // (tasks - 3) + 1
        self.add_history("task %", runs - runs // 10, each=each, pace=timedelta(days=30) / each)
        for _ in range(6):
            self.next_tick()

    def next_tick(self, minutes=1, **variables):
        self.minute += minutes * MINUTE
        return self.tick(self.minute, **variables)[0]

    def add_history(self, names, count, *, each, pace):
        with self.connection() as connection:
            if connection.dialect.name == "mysql":
                # By default, MariaDB ends a recursion after 1,000 rows.
                connection.exec_driver_sql(f"SET max_recursive_iterations = {each}")
            connection.execute(history_statement(names, count, each, pace))
            # A server does this by itself as the rows come. SQLite never does.
            if analyze := ANALYZE.get(connection.dialect.name):
                connection.exec_driver_sql(analyze)

    def connection(self):
        return sa.create_engine(self.url, poolclass=sa.NullPool).begin()

    @contextmanager
    def dashboard(self):
        """Yields its address."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            # As gunicorn does on a socket that it binds.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            options = ["--bind", f"fd://{listener.fileno()}", "--threads", "8"]
            server = subprocess.Popen(
                [BIN / "gunicorn", f"{self.name}:app", *options],
                cwd=HERE / "apps",
                env=self.env(),
                pass_fds=[listener.fileno()],
                stderr=subprocess.DEVNULL,
            )
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            yield address
        finally:
            server.terminate()
            server.wait()


class Visitor:
    def __init__(self, address, token=""):
        self.address = address
        self.http = requests.Session()
        self.http.trust_env = False
        self.http.headers["Authorization"] = f"Bearer {token}"
        self.read_csrf_token()

    def read_csrf_token(self):
        page = self.http.get(f"{self.address}/").text
        self.csrf_token = re.search(r'name="csrf_token" value="(\w+)"', page)[1]

    def request(self, path, fields=None):
        """Returns the milliseconds, and keeps the `response`. With fields, it is a POST."""
        options = {"method": "GET"}
        if fields is not None and path.startswith("/api/"):
            options = {"method": "POST", "json": fields}
        elif fields is not None:
            form = {**fields, "csrf_token": self.csrf_token}
            options = {"method": "POST", "data": form, "headers": {"HX-Request": "true"}}
        start = time.perf_counter()
        self.response = self.http.request(url=self.address + path, **options)
        elapsed = (time.perf_counter() - start) * 1000
        self.response.raise_for_status()
        return elapsed
