from pathlib import Path

import pytest
from flask import Flask

from scheduler_core import Scheduler
from scheduler_core.access.accounts import digest
from tests.support.dashboard import routes_of
from tests.support.ticking import ticks

ROUTES = [route[:2] for route in routes_of("scheduler_api").values() if route.path != "/healthz"]


def test_every_address_needs_a_token_and_every_action_an_admins(project, serve):
    project.define(
        'schedule.authorize(lambda: __import__("scheduler_core").Operator("x", "admin"))'
    )
    api = serve(project)
    for method, path in ROUTES:
        for role in (None, "tickboard_unknown"):
            refusal = api.request(method, path, role, 401)
            assert refusal.headers["WWW-Authenticate"] == "Bearer"
            assert "Set-Cookie" not in refusal.headers
        if method == "POST":
            assert "admin" in api.request(method, path, "viewer", 403).json["error"]
    assert len(ROUTES) > 20


def test_a_token_works_until_it_is_revoked(each_database, serve):
    secret = each_database.cli("token", "add", "deploy / ربات").stdout.strip()
    api = serve(each_database)
    assert api.get("/tasks", role=secret) == []
    api.post("/pause", 403, role=secret)
    listed = each_database.cli("token", "list", "--json").stdout
    assert listed.count('"used_at": null') == 2
    assert secret not in listed
    each_database.cli("token", "revoke", "deploy / ربات")
    assert "revoked" in api.get("/tasks", 401, role=secret)["error"]


def test_only_a_hash_is_stored_and_one_environment_takes_it(project, serve):
    secret = serve(project).tokens["admin"]
    stored = b"".join(map(Path.read_bytes, project.folder.glob("instance/schedule.sqlite*")))
    assert secret.encode() not in stored
    assert digest(secret).encode() in stored
    assert "already" in project.cli("token", "add", "admin bot", code=1).stderr
    project.env["SCHEDULE_ENVIRONMENT"] = "staging"
    serve(project).get("/tasks", 401, role=secret)


def test_actions_pass_the_csrf_protection_of_the_host_and_leave_it_on(project, serve):
    project.define("""
        from flask_wtf import CSRFProtect

        CSRFProtect(app)
        app.post("/order")(lambda: "ok")
    """)
    api = serve(project)
    assert api.post("/pause")["set_by"] == "admin bot"
    assert api.client.post("/order").status_code == 400


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("GET", "/nothing", None, 404, "nothing at this address"),
        ("GET", "/runs/99999999999999999999", None, 404, "nothing at this address"),
        ("GET", "/runs/7", None, 404, "no run 7"),
        ("GET", "/runs?name=x%00", None, 404, "No task is named"),
        ("GET", "/runs?limit=1001", None, 400, "from 1 to 1000"),
        ("GET", "/runs?status=fine", None, 400, "succeeded"),
        ("GET", "/why", None, 400, "'name' is missing"),
        ("GET", "/why?name=x&at=soon", None, 400, "not a date"),
        ("DELETE", "/pause", None, 405, "not allowed"),
        ("POST", "/pause", "[]", 400, "JSON object"),
        ("POST", "/pause", "[" * 10_000, 400, "JSON object"),
        ("POST", "/pause", '{"for": "2h"}', 400, "reason, duration"),
        ("POST", "/pause", '{"duration": 2}', 400, "must be text"),
        ("POST", "/pause", '{"duration": "0s"}', 409, "more than zero"),
        ("POST", "/locks/clear", '{"force": "no"}', 400, "true or false"),
        ("POST", "/pause", " " * 20_000, 413, "16 KiB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_gets_a_json_error_with_its_cause(
    project, serve, method, path, body, status, cause
):
    api = serve(project)
    assert cause in api.request(method, f"/api{path}", "admin", status, data=body).json["error"]
    assert api.get("/status")["switches"] == []


def test_the_health_url_is_open_and_tells_nothing_but_its_status(project, serve):
    api = serve(project)
    assert api.request("GET", "/healthz", None, 503).text == "unhealthy\n"
    ticks(project, "03:00")
    assert api.request("GET", "/healthz", None, 200).text == "ok\n"
    project.set_time("03:03")
    api.request("GET", "/healthz", None, 503)


def test_a_stranger_learns_nothing_of_a_database_that_is_down():
    app = Flask(__name__)
    app.config |= {"SCHEDULE_DATABASE_URL": "sqlite:////no/such/file", "SCHEDULE_URL_PREFIX": "/"}
    app.get("/api/orders")(lambda: "the host's own")
    Scheduler(app)
    client = app.test_client()
    assert client.get("/healthz").status_code == 503
    refusal = client.get("/api/tasks", headers={"Authorization": "Bearer x"})
    assert (refusal.status_code, "no/such" in refusal.text) == (503, False)
    assert client.get("/api/orders").text == "the host's own"
