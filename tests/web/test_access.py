import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from scheduler_core.access import accounts
from tests.support.dashboard import HTMX, PASSWORD, ROUTES, SHELL, Client, text_of
from tests.support.gunicorn import start_gunicorn

TASK = 'schedule.call(print).name("payroll").hourly()'
GUARDED = [route for route in ROUTES.values() if route.access != "anyone"]
ACTIONS = [route for route in GUARDED if route.method == "POST"]


def ask(client, route, **options):
    return client.http.open(f"/schedule{route.path}", method=route.method, **options)


@pytest.fixture
def client(client_of):
    client = client_of(TASK, let_in=False)
    client.add_account("ops")
    return client


@pytest.fixture
def admin(client):
    client.sign_in("ops")
    return client


def test_only_the_ways_in_and_the_assets_are_open():
    open_paths = {route.path for route in ROUTES.values() if route.access == "anyone"}
    assert open_paths == {"/login", "/setup", "/assets/1"}


def test_with_no_account_everything_is_refused_with_the_way_to_make_one(client_of):
    client = client_of(TASK, let_in=False)
    for route in (*GUARDED, ROUTES["login"]):
        response = ask(client, route)
        assert response.status_code == 403, route
        assert "flask schedule user add" in response.text
        assert "payroll" not in response.text


def test_a_stranger_is_sent_to_sign_in_and_a_script_is_told_so(client):
    for route in GUARDED:
        response = ask(client, route)
        if route.method == "GET":
            assert response.location.startswith("/schedule/login"), route
        else:
            assert response.status_code == 401, route
        assert ask(client, route, headers=HTMX).status_code == 401


def test_signing_in_leads_back_to_the_page_that_was_asked_for(client):
    response = client.sign_in("OPS ", next="/task?name=payroll")
    assert response.location == "/schedule/task?name=payroll"
    cookie = response.headers["Set-Cookie"]
    assert all(part in cookie for part in ("HttpOnly", "Path=/schedule", "SameSite=Lax"))
    assert "payroll" in client.read()


def test_signing_in_never_leads_to_another_site(client):
    for elsewhere in ("//shop.invalid", "https://shop.invalid", "/\\shop.invalid", "/../admin"):
        assert client.sign_in("ops", next=elsewhere).location == "/schedule/"


def test_the_store_holds_neither_a_password_nor_a_session_token(admin, project):
    token = admin.session_cookie().value
    stored = b"".join(path.read_bytes() for path in project.folder.glob("instance/*.sqlite*"))
    assert b"scrypt" in stored
    assert token.encode() not in stored
    assert PASSWORD.encode() not in stored


def test_a_wrong_name_and_a_wrong_password_get_the_same_answer(client):
    answers = [client.sign_in("ops", "wrong"), client.sign_in("nobody")]
    assert {(answer.status_code, text_of(answer)) for answer in answers} == {
        (401, text_of(answers[0]))
    }


def test_a_session_expires(admin, project):
    project.set_time("2027-03-08 03:05")
    assert admin.get().status_code == 302


def test_signing_out_revokes_the_token_itself(admin):
    cookie = admin.session_cookie()
    admin.act("/logout")
    admin.http.set_cookie(cookie.key, cookie.value, path="/schedule")
    assert admin.get().status_code == 302


def test_every_action_needs_this_browsers_csrf_token(admin):
    other = Client(admin.app)
    other.sign_in("ops")
    for route in ACTIONS:
        for token in ("", "é", other.token()):
            response = ask(admin, route, data={"csrf_token": token, "to": "pause"})
            assert response.status_code == 403, route
    assert admin.act("/switch", {"Sec-Fetch-Site": "same-site"}, to="pause").status_code == 403
    assert admin.get("/switch", to="pause").status_code == 405
    assert "paused" not in admin.read()


def test_a_form_outlasts_its_session_but_not_a_change_of_account(admin):
    token = admin.token()
    accounts.end_sessions(admin.engine, "ops", SHELL)
    admin.sign_in("ops")
    assert admin.act("/switch", to="pause", csrf_token=token).status_code == 200
    admin.add_account("zoe")
    admin.sign_in("zoe")
    assert "Signed in as zoe" in admin.read("/accounts")
    assert admin.act("/switch", to="resume", csrf_token=token).status_code == 403
    assert [count for _, count in accounts.list_accounts(admin.engine)] == [0, 1]


@pytest.mark.parametrize("prefix", ["/schedule", "/"])
def test_two_dashboards_on_one_host_name_keep_their_own_sessions(
    admin, client_of, make_project, prefix
):
    source = f"""
        app = Flask("other", instance_path=str(HERE / "instance"))
        app.config["SCHEDULE_URL_PREFIX"] = {prefix!r}
        Scheduler(app, clock=schedule.clock)
    """
    other = client_of(source, let_in=False, on=make_project())
    other.prefix, other.http._cookies = prefix.rstrip("/"), admin.http._cookies
    other.add_account("ops")
    other.sign_in("ops")
    assert [each.act("/switch", to="pause").status_code for each in (admin, other)] == [200, 200]
    other.act("/logout")
    assert [each.get().status_code for each in (admin, other)] == [200, 302]


def test_a_session_cookie_of_the_first_release_still_counts(admin):
    cookie = admin.session_cookie()
    admin.http.delete_cookie(cookie.key, path="/schedule")
    admin.http.set_cookie("tickboard_session", cookie.value, path="/schedule")
    assert admin.get().status_code == 200


def test_the_login_form_needs_a_csrf_token_too(client):
    assert client.sign_in("ops", csrf_token="").status_code == 403


def test_a_viewers_actions_are_refused(client):
    client.add_account("guest", "viewer")
    client.sign_in("guest")
    for route in ACTIONS:
        if route.path not in ("/logout", "/accounts/own-password"):
            response = client.act(route.path, name="payroll", to="disable")
            assert (response.status_code, response.text) == (403, "Only an admin can do this."), (
                route
            )


def test_guesses_are_throttled_for_a_while_and_only_from_their_address(client_of, each_database):
    client = client_of(let_in=False, on=each_database)
    client.add_account("ops")
    assert [client.sign_in("ops", "guess").status_code for _ in range(6)] == [401] * 5 + [429]
    refused = client.sign_in("ops")
    assert refused.status_code == 429
    assert 0 < int(refused.headers["Retry-After"]) <= 301
    assert Client(client.app).sign_in("ops", address="127.0.0.2").status_code == 303
    each_database.set_time("03:08")
    assert client.sign_in("ops").status_code == 303
    assert "ops" in client.read("/accounts")


def test_guesses_side_by_side_on_two_workers_get_no_extra_tries(client, project):
    login = f"{start_gunicorn(project, workers=2)}/schedule/login"
    form = requests.get(login)
    fields = {"username": "ops", "csrf_token": re.search(r'_token" value="(\w+)', form.text)[1]}

    def guess(number):
        data = {**fields, "password": f"guess {number}"}
        return requests.post(login, data, cookies=form.cookies).status_code

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(guess, range(12))) == [401] * 5 + [429] * 7


def test_a_huge_form_is_refused(client):
    assert client.sign_in("ops", "x" * 100_000).status_code == 413


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(admin):
    other = Client(admin.app)
    other.sign_in("ops")
    change = {"password": "a new password", "again": "a new password"}
    assert "is wrong" in admin.act("/accounts/own-password", current="guess", **change).text
    assert other.get().status_code == 200
    admin.act("/accounts/own-password", current=PASSWORD, **change)
    assert (admin.get().status_code, other.get().status_code) == (200, 302)
    assert other.sign_in("ops", "a new password").status_code == 303


def test_the_dashboard_keeps_its_last_admin(admin):
    assert "only admin" in admin.act("/accounts/remove", username="ops").text
    assert "only admin" in admin.act("/accounts/role", username="ops", role="viewer").text


def test_a_first_account_link_works_once_and_not_for_long(client_of, project):
    client = client_of(let_in=False)
    stale = accounts.issue_setup_token(client.engine)
    project.set_time("04:05")
    assert client.get("/setup", token=stale).status_code == 403
    token, spare = (accounts.issue_setup_token(client.engine) for _ in range(2))
    form = {"token": token, "username": "ops", "csrf_token": client.token("/setup", token=token)}
    short = client.http.post("/schedule/setup", data={**form, "password": "short"})
    assert "8 to 1,024 characters" in short.text
    client.http.post("/schedule/setup", data={**form, "password": PASSWORD})
    assert "Your account is ready" in client.read()
    accounts.remove_account(client.engine, "ops", SHELL)
    assert [client.get("/setup", token=each).status_code for each in (token, spare)] == [403, 403]


def test_authorize_decides_instead_of_accounts(client_of):
    source = """
        from flask import redirect, request
        from scheduler_core import Operator

        @schedule.authorize
        def who():
            answers = {"admin": Operator("a", "admin"), "viewer": Operator("v"), "true": True}
            return {**answers, "away": redirect("/enter")}.get(request.headers.get("Who"))
    """
    client = client_of(source, let_in=False)
    client.add_account("ops")
    codes = {
        who: client.get(headers={"Who": who}).status_code
        for who in ("admin", "viewer", "nobody", "true", "away")
    }
    assert codes == {"admin": 200, "viewer": 200, "nobody": 403, "true": 503, "away": 302}
    assert client.get(headers={"Who": "away", **HTMX}).status_code == 401
    assert client.get("/login").location == "/schedule/"

    token = client.token(headers={"Who": "admin"})
    for who, sent, code in (("admin", "", 403), ("viewer", token, 403), ("admin", token, 303)):
        form = {"to": "pause", "csrf_token": sent}
        response = client.http.post("/schedule/switch", data=form, headers={"Who": who})
        assert response.status_code == code
