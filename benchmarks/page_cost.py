"""Times each page with a short and a long history, and a log's search beside its run's page."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import count, islice

from flask import Flask
from flask.testing import FlaskClient

from scheduler_core import Operator, Scheduler
from scheduler_core.clock import minute_of
from scheduler_core.store import plans, runs, tables
from scheduler_core.store.models import Run
from tests.support.dashboard import record

PAGES = ("/", "/?sort=next", "/?q=task", "/task?name=task+2", "/runs", "/runs?status=problems")
PAGES += ("/runs?task=ask+2", "/runs?until=1+h+ago", "/timeline?at=1+h+ago")
PAGES += ("/runs/5", "/timeline", "/locks", "/servers", "/activity", "/health", "/accounts")
# Expressions, and the minutes between their slots.
PACES = (("* * * * *", 1), ("*/5 * * * *", 5), ("{m} * * * *", 60), ("{m} {h} * * *", 1440))
REQUESTS = 21
PLAIN = "2026-01-02 03:00:00 INFO Imported order {n} of the shop\n"
COLOURED = (
    "\x1b[2m2026-01-02 03:00:00\x1b[0m \x1b[32mINFO\x1b[0m Imported order \x1b[1m{n}\x1b[0m\n"
)
RUSSIAN = "2026-01-02 03:00:00 Заказ {n} Импортирован из магазина\n"
# A title, the log's line, and the search. `previous` leads to the last match.
SEARCHES = (
    ("One match", PLAIN, "q=order+1234+of"),
    ("No match", PLAIN, "q=timeout"),
    ("Every line matches", PLAIN, "q=imported&go=previous"),
    ("One letter", PLAIN, "q=o&go=previous"),
    ("Coloured, every line matches", COLOURED, "q=info+imported&go=previous"),
    ("Russian, no match", RUSSIAN, "q=ошибка"),
    ("Russian, every line matches", RUSSIAN, "q=импортирован&go=previous"),
    ("CRLF, every line matches", PLAIN.replace("\n", "\r\n"), "q=imported&go=previous"),
    ("Progress bars", "10%\r50%\r" + PLAIN, "q=imported&go=previous"),
    ("One enormous line", PLAIN.replace("\n", " "), "q=imported&go=previous"),
)


@contextmanager
def dashboard(task_count: int, runs_each: int) -> Iterator[FlaskClient]:
    with tempfile.TemporaryDirectory() as state:
        app = Flask(__name__)
        database = f"sqlite:///{state}/schedule.sqlite"
        app.config.update(SCHEDULE_STATE_DIR=state, SCHEDULE_DATABASE_URL=database)
        app.config["SCHEDULE_URL_PREFIX"] = "/"
        schedule = Scheduler(app)
        schedule.authorize(lambda: Operator("admin", "admin"))
        store = app.extensions["scheduler"].engine().store
        for number in range(task_count):
            name, (expression, minutes) = f"task {number}", PACES[number % len(PACES)]
            schedule.call(print).name(name).cron(expression.format(m=number % 59, h=number % 23))
            with store.write() as tx:
                task_id = plans.task_ids(tx, [name])[name]
                history = _history(name, task_id, minute_of(tx.now), timedelta(minutes=minutes))
                rows = list(islice(history, runs_each))[::-1]
                _insert(tx, rows)
        yield app.test_client()
        store.close()


def _history(name, task_id, slot, pace):
    """Newest first. One run in a hundred failed."""
    for age in count():
        status = "failed" if (age + task_id) % 100 == 0 else "succeeded"
        times = {"started_at": slot, "finished_at": slot + timedelta(seconds=2)}
        yield Run(name, 0, task_id, "", slot, slot, 1, "schedule", status, host="web-1", **times)
        slot -= pace


def _insert(tx, rows):
    # `runs.add` would read each row back for its id, which takes ten times as long.
    shared = {"environment_id": tx.environment_id, "output_kept": 0}
    values = [{**row._asdict(), **shared, "id": None} for row in rows[:-1]]
    tx.connection.execute(tables.runs.insert(), values)
    runs.update_task_outcome(tx, runs.add(tx, rows[-1:]))


def milliseconds(client: FlaskClient, path: str) -> float:
    start = time.process_time()
    assert client.get(path).status_code == 200
    return (time.process_time() - start) * 1000


def medians(*requests):
    """Of each (client, path), asked for in turn."""
    rounds = [[milliseconds(*request) for request in requests] for _ in range(REQUESTS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def report_searches(client):
    """Each log is as large as is kept: one just fits, and one was twice as long and is cut."""
    engine = client.application.extensions["scheduler"].engine()
    cap = engine.settings.max_output
    print(
        "\n| Search | Whole: page, ms | Search, ms | Ratio | Cut: page, ms | Search, ms | Ratio |"
    )
    print("| --- | --: | --: | --: | --: | --: | --: |")
    for number, (title, line, query) in enumerate(SEARCHES):
        printed = "".join(line.format(n=n) for n in range(2 * cap // len(line))).encode()
        cells = [title]
        for kind, size in (("whole", cap - 100), ("cut", len(printed))):
            run = record(engine.store, f"{kind} {number}", "02:00", printed=printed[:size], cap=cap)
            path = f"/runs/{run.id}"
            page, search = medians((client, path), (client, f"{path}?{query}"))
            cells += [f"{figure:.1f}" for figure in (page, search, search / page)]
        print(f"| {' | '.join(cells)} |")


def report():
    with dashboard(50, 20) as small, dashboard(1000, 1000) as large:
        print("| Page | Small, ms | Large, ms | Ratio |\n| --- | --: | --: | --: |")
        for path in PAGES:
            few, many = medians((small, path), (large, path))
            print(f"| `{path}` | {few:.1f} | {many:.1f} | {many / few:.1f} |")
        report_searches(large)
