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
from scheduler_core.store.types import EPOCH

# The busy task has a tenth of the rows, and all tasks share the rest. One run in 100 failed.
HISTORY = """
INSERT INTO schedule_runs (environment_id, task_id, scope, slot, due_at, slot_count, "trigger",
    status, host, started_at, finished_at, exit_code, output_size, output_kept)
WITH RECURSIVE ages(age) AS (SELECT 1 UNION ALL SELECT age + 1 FROM ages WHERE age < :each)
SELECT environment_id, id, '', at, at, 1, 'schedule',
    CASE WHEN (age + id) % 100 = 0 THEN 'failed' ELSE 'succeeded' END, 'web-1', at, at + 2000000,
    0, 0, 0
FROM (
    SELECT environment_id, id, age, CAST(:until AS BIGINT) - age * CAST(:pace AS BIGINT) AS at
    FROM schedule_tasks, ages WHERE name LIKE :names ORDER BY age DESC, id LIMIT :count
) AS slots
"""


class Installation(FlaskApp):
    def __init__(self, folder, server, *, tasks, runs, seed):
        state = tempfile.mkdtemp(dir=folder)
        self.url = server.new_database() if server else f"sqlite:///{state}/schedule.sqlite"
        variables = {"BENCH_N": tasks, "BENCH_SEED": seed, "SCHEDULE_DATABASE_URL": self.url}
        super().__init__("varied", state, **variables)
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
        microsecond = timedelta(microseconds=1)
        values = {"names": names, "count": count, "each": each, "pace": pace // microsecond}
        engine = sa.create_engine(self.url, poolclass=sa.NullPool)
        with engine.begin() as connection:
            connection.execute(sa.text(HISTORY), {**values, "until": (NOON - EPOCH) // microsecond})
            # A server does this by itself as the rows come. SQLite never does.
            if engine.dialect.name == "postgresql":
                connection.exec_driver_sql("ANALYZE")

    @contextmanager
    def dashboard(self):
        """Yields its address."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            # As gunicorn does on a socket that it binds.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            options = ["--bind", f"fd://{listener.fileno()}", "--threads", "8"]
            server = subprocess.Popen(
                [BIN / "gunicorn", "varied:app", *options],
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
        page = self.http.get(f"{address}/").text
        self.csrf_token = re.search(r'name="csrf_token" value="(\w+)"', page)[1]

    def request(self, path, fields=None):
        """Returns the milliseconds. With fields, it is a POST."""
        options = {"method": "GET"}
        if fields is not None and path.startswith("/api/"):
            options = {"method": "POST", "json": fields}
        elif fields is not None:
            form = {**fields, "csrf_token": self.csrf_token}
            options = {"method": "POST", "data": form, "headers": {"HX-Request": "true"}}
        start = time.perf_counter()
        response = self.http.request(url=self.address + path, **options)
        elapsed = (time.perf_counter() - start) * 1000
        response.raise_for_status()
        return elapsed
