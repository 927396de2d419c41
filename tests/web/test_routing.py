"""The blueprints: their guards, their errors, and how they share a URL map with the host."""

import pytest
from flask import Flask, abort, g, request, url_for
from werkzeug.routing import Rule
from werkzeug.utils import import_string

from scheduler_core import Operator, Scheduler
from scheduler_core.access.tokens import add_token
from tests.support.dashboard import ROUTES, SHELL, Client


@pytest.fixture
def site(tmp_path):
    """Call with settings, for a client that the header `Role` lets in."""
    made = []

    def who():
        role = request.headers.get("Role")
        return abort(403) if role == "banned" else role and Operator("ops", role)

    def make(prefix="/schedule", **config):
        app = Flask("shop", instance_path=str(tmp_path))
        app.config.update(SCHEDULE_URL_PREFIX=prefix, **config)
        Scheduler(app).authorize(who)
        made.append(Client(app, prefix.rstrip("/")))
        return made[-1]

    yield make
    for client in made:
        client.engine.store.close()


def as_a(client, role):
    token = add_token(client.engine, role, role, SHELL)
    return {"Role": role, "Authorization": f"Bearer {token}"}


def test_every_rule_has_a_view_and_only_the_listed_ones_answer_a_stranger(site):
    client = site()
    urls, answered = client.app.url_map.bind(""), set()
    for rule in client.app.url_map.iter_rules():
        if rule.endpoint in ("static", "scheduler.unknown"):
            continue
        view = client.app.view_functions[rule.endpoint].view
        assert callable(import_string(f"scheduler_core.web.{view}"))
        values = dict.fromkeys(rule.arguments - set(rule.defaults), "1")
        for method in rule.methods - {"OPTIONS"}:
            answer = client.http.open(urls.build(rule.endpoint, values), method=method)
            if answer.status_code not in (401, 403):
                answered.add(rule.endpoint)
    assert answered == {"scheduler.asset", "scheduler.login", "scheduler_api.healthz"}


@pytest.mark.parametrize(("blueprint", "refusal"), [("scheduler", 403), ("scheduler_api", 401)])
def test_a_view_that_says_nothing_of_access_is_for_admins(site, blueprint, refusal):
    client = site()
    client.app.add_url_rule("/new", f"{blueprint}.new", lambda: "new", methods=["GET", "OPTIONS"])
    callers = {}, as_a(client, "viewer"), as_a(client, "admin")
    statuses = [client.http.get("/new", headers=headers).status_code for headers in callers]
    assert statuses == [refusal, 403, 200]
    assert client.http.options("/new").status_code == refusal


@pytest.mark.parametrize("config", [{}, {"DEBUG": True, "TRAP_HTTP_EXCEPTIONS": True}])
def test_our_errors_are_ours_and_the_hosts_are_the_hosts(site, config):
    client = site(**config)
    for caught in (Exception, 400, 401, 403, 404, 405, 413):
        client.app.register_error_handler(caught, lambda _: ("the host's", 418))
    client.app.before_request(lambda: abort(404) if "hide" in request.args else None)
    admin = as_a(client, "admin")
    for path in {route.path.split("/")[1] for route in ROUTES.values()} - {"", "assets"}:
        assert "no page at this address" in client.get(f"/{path}/absent").text
    for path, status in (("/?page=x", 400), ("/switch", 405), ("/api/x", 404), ("/api/up", 405)):
        answer = client.get(path, admin)
        assert (answer.status_code, answer.headers["Cache-Control"]) == (status, "no-store")
        assert answer.headers.get("Allow") == ("POST" if status == 405 else None)
    assert [client.get(path).status_code for path in ("/api/x", "/api/up")] == [401, 401]
    for answer in client.get("/absent"), client.get(hide=1), client.get("/", {"Role": "banned"}):
        assert (answer.status_code, "X-Tickboard" in answer.headers) == (418, False)


def test_options_needs_no_token(site):
    answer = site().http.options("/schedule/api/pause")
    assert (answer.status_code, "POST" in answer.allow) == (200, True)


def test_a_route_of_the_host_wins_even_if_it_is_added_later_but_its_catch_all_does_not(site):
    client = site("/")
    its = ["/login", "/healthz", "/api/status", "/runs/<int:number>"]
    for rule in (*its, "/<path:rest>", "/api/<path:rest>"):
        client.app.add_url_rule(rule, rule, lambda **_: "the host's")
    for path in ("/login", "/healthz", "/api/status", "/runs/1", "/about"):
        assert client.get(path).text == "the host's"
    assert [client.get(path).status_code for path in ("/runs", "/api/tasks")] == [403, 401]


def test_the_hosts_patterns_below_its_own_api_keep_their_addresses(site):
    client = site("/")
    for rule in ("/api/<resource>", "/api/<resource>/<int:number>"):
        client.app.add_url_rule(rule, rule, lambda **_: "the host's")
    for path in ("/api/tasks", "/api/status", "/api/runs/1"):
        assert client.get(path).text == "the host's"
    assert client.get("/api/runs/1/log").status_code == 401


def test_a_wrong_address_beside_a_redirect_of_the_host_is_not_found(site):
    client = site("/")
    client.app.add_url_rule("/locks/all/", "all", lambda: "the host's")
    assert client.http.post("/locks/all").status_code == 404


def test_links_do_not_go_through_the_hosts_url_defaults(site):
    client = site()
    client.app.url_defaults(lambda _endpoint, values: values.setdefault("lang", g.lang))
    assert 'href="/schedule/runs"' in client.get("/", {"Role": "viewer"}).text


def test_an_operator_is_not_remembered_in_an_app_context_that_stays_pushed(site):
    client = site()
    with client.app.app_context():
        assert client.get("/", {"Role": "admin"}).status_code == 200
        assert client.get().status_code == 403


def test_links_are_compiled_at_first_use_and_a_task_can_build_them(site, monkeypatch):
    compiled, compile_builder = [], Rule._compile_builder

    def spy(rule, append_unknown):
        compiled.append(rule.endpoint)
        return compile_builder(rule, append_unknown)

    monkeypatch.setattr(Rule, "_compile_builder", spy)
    app = site(SERVER_NAME="shop.example").app
    assert app.url_rule_class is Rule
    with app.app_context():
        assert url_for("scheduler.run", run_id=7) == "http://shop.example/schedule/runs/7"
    assert [endpoint for endpoint in compiled if endpoint != "static"] == ["scheduler.run"]
