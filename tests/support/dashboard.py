"""Using a project's dashboard: in this process through Flask's test client, or on gunicorn."""

import html
import re
from datetime import timedelta
from typing import NamedTuple

from flask import Flask

from scheduler_core import Scheduler
from scheduler_core.access import accounts
from scheduler_core.store import locks, output, plans, runs
from scheduler_core.store.models import Actor, Run
from scheduler_core.system.processes import this_machine
from tests.support.project import instant

PASSWORD = "correct horse"
SHELL = Actor("deploy", "cli")
HTMX = {"HX-Request": "true"}


class Route(NamedTuple):
    method: str
    path: str
    access: str


def routes_of(blueprint):
    """Every address of "scheduler" or "scheduler_api" in an app's URL map, by its endpoint."""
    app = Flask(__name__)
    app.config["SCHEDULE_URL_PREFIX"] = "/"
    Scheduler(app)
    return {
        rule.endpoint.partition(".")[2]: Route(
            *rule.methods - {"HEAD", "OPTIONS"},
            re.sub("<.*?>", "1", rule.rule),
            app.view_functions[rule.endpoint].access,
        )
        for rule in app.url_map.iter_rules()
        if rule.endpoint.startswith(f"{blueprint}.") and not rule.endpoint.endswith(".unknown")
    }


ROUTES = routes_of("scheduler")
# Every page that needs no task or run to be named.
PAGES = [
    route.path
    for route in ROUTES.values()
    if route.method == "GET" and route.access != "anyone" and not re.search("/1|/task", route.path)
]
SLOW = """
    @schedule.task().name("slow").daily().without_overlapping()
    def slow():
        print("first line")
        wait_for("more")
        print("\\x1b[31msecond line\\x1b[0m")
        linger()
        print("last line")

    schedule.call(mark, "ran").name("quick").every_minute().without_overlapping()
"""
LET_IN = """
from scheduler_core import Operator
schedule.authorize(lambda: Operator("ops", "admin"))
"""


def text_of(markup):
    """What a reader sees of a response, or of a piece of HTML."""
    markup = getattr(markup, "text", markup)
    spaced = re.sub(r"</?(?:td|th|dt|dd|div|p|li|h\d|title)\b[^>]*>", " ", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", spaced)).split())


class Client:
    """One browser's worth of cookies."""

    def __init__(self, app, prefix="/schedule"):
        app.testing = True
        self.app = app
        self.engine = app.extensions["scheduler"].engine()
        self.http = app.test_client()
        self.prefix = prefix

    def get(self, path="/", headers=None, **query):
        return self.http.get(self.prefix + path, query_string=query or None, headers=headers)

    def read(self, path="/", **query):
        response = self.get(path, **query)
        assert response.status_code == 200, text_of(response)
        return text_of(response)

    def token(self, path="/accounts", **query):
        return re.search(r'name="csrf_token" value="(\w+)"', self.get(path, **query).text)[1]

    def act(self, path, headers=HTMX, **fields):
        fields = {"csrf_token": self.token(), **fields}
        return self.http.post(self.prefix + path, data=fields, headers=headers)

    def sign_in(self, name, password=PASSWORD, address="127.0.0.1", **fields):
        form = {"username": name, "password": password, "csrf_token": self.token("/login")}
        return self.http.post(
            f"{self.prefix}/login", data=form | fields, environ_base={"REMOTE_ADDR": address}
        )

    def session_cookie(self):
        (cookie,) = [each for each in self.http._cookies.values() if "session" in each.key]
        return cookie

    def add_account(self, name, role="admin"):
        accounts.add_account(self.engine, name, PASSWORD, role, SHELL)

    def listed(self, **query):
        """The tasks on the first page, in order, with their states."""
        pattern = r'data-task="([^"]*)".*?role="img" aria-label="([^"]*)"'
        found = re.findall(pattern, self.get(**query).text, re.DOTALL)
        return {html.unescape(name): state for name, state in found}


def record(store, name, at, status="succeeded", *, printed=b"", cap=2**22, **fields):
    """Put a run that has ended into the history."""
    slot = instant(at) if isinstance(at, str) else at
    if status not in ("skipped", "missed"):
        fields = {"started_at": slot, "finished_at": slot + timedelta(seconds=3), **fields}
    with store.write() as tx:
        task_id = plans.task_ids(tx, [name])[name]
        row = Run(name, 0, task_id, "", slot, slot, 1, "schedule", status, host="web-1")
        (run,) = runs.add(tx, [row._replace(**fields)])
        runs.update_task_outcome(tx, [run])
    return add_output(store, run, printed, cap) if printed else run


def add_output(store, run, printed, cap=2**22):
    """Store more of its output, as its supervisor would. Returns the run with its new size."""
    limits, start = output.Cap.of(cap), run.output_size
    pieces = [
        output.Piece(offset, printed[offset - start : min(offset + output.CHUNK, stop) - start])
        for first, stop in limits.kept_ranges(start, start + len(printed))
        for offset in range(first, stop, output.CHUNK)
    ]
    with store.write() as tx:
        runs.change(tx, {run.id: output.append(tx, run.id, pieces, limits)})
    return run._replace(output_size=start + len(printed))


def hold_lock(store, name, **how):
    run = leave_running(store, name, **how)
    with store.write() as tx:
        locks.take(tx, [(run, None)])
    return run


def leave_running(store, name, *, alive=False, silent=False):
    """A run on another host, or else one here whose processes are gone."""
    supervisor = "elsewhere/1/1" if alive or silent else f"{this_machine()}/1/1"
    with store.write() as tx:
        task_id = plans.task_ids(tx, [name])[name]
        row = Run(name, 0, task_id, "", None, tx.now, 1, "manual", "running", host="web-2")
        seen = tx.now - timedelta(minutes=5 if silent else 0)
        (run,) = runs.add(
            tx, [row._replace(started_at=seen, heartbeat_at=seen, supervisor=supervisor)]
        )
    return run
