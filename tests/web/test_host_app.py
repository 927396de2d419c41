"""The dashboard inside somebody else's application."""

import sys

import pytest
from flask import Flask

from scheduler_core import Operator, Scheduler
from tests.support.dashboard import Client

FACTORY = """
    from flask import redirect
    from flask_login import LoginManager, UserMixin, current_user, login_user
    from flask_sqlalchemy import SQLAlchemy
    from flask_wtf import CSRFProtect
    from scheduler_core import Operator

    db = SQLAlchemy()
    schedule = Scheduler()

    class Staff(UserMixin, db.Model):
        id = db.Column(db.Integer, primary_key=True)

    @schedule.authorize
    def who():
        return Operator("staff", "admin") if current_user.is_authenticated else redirect("/enter")

    def create_app():
        app = Flask(__name__, instance_path=str(HERE / "instance"))
        app.config.update(SECRET_KEY="dev", SQLALCHEMY_DATABASE_URI="sqlite://")
        db.init_app(app)
        schedule.init_app(app)
        CSRFProtect(app)
        LoginManager(app).user_loader(lambda id: db.session.get(Staff, int(id)))

        @app.route("/enter", methods=["GET", "POST"])
        def enter():
            db.create_all()
            login_user(db.session.merge(Staff(id=1)))
            db.session.commit()
            return "in"

        return app

    app = create_app()
"""


def test_it_lives_with_the_hosts_login_database_and_csrf_protection(client_of):
    client = client_of(FACTORY, let_in=False)
    turned_away = client.get()
    assert turned_away.location == "/enter"
    assert "Content-Security-Policy" not in client.http.get("/enter").headers
    hosts_session = client.http.get_cookie("session").value
    assert client.act("/switch", to="pause").status_code == 200
    assert "Set by staff" in client.read()
    assert client.http.get_cookie("session").value == hosts_session
    assert client.http.post("/enter").status_code == 400


@pytest.mark.parametrize("prefix", ["/", "/schedule", "/admin/jobs/"])
def test_the_hosts_own_pages_are_the_same_with_and_without_it(tmp_path, prefix):
    def site(*, mounted):
        app = Flask("shop", instance_path=str(tmp_path))
        app.config["SCHEDULE_URL_PREFIX"] = prefix
        app.add_url_rule("/about", view_func=lambda: "About us")
        app.register_error_handler(404, lambda _: ("Our own 404", 404))
        if mounted:
            Scheduler(app).authorize(lambda: Operator("ops", "admin"))
            client = Client(app, prefix.rstrip("/"))
            assert client.act("/switch", to="pause").status_code == 200  # with no SECRET_KEY
            client.engine.store.close()
        answers = [app.test_client().get(path) for path in ("/about", "/absent", "/static/a.css")]
        jinja = app.jinja_env
        names = set(jinja.globals), set(jinja.filters), jinja.list_templates(), hasattr(app, "htmx")
        return [(a.status_code, a.text, list(a.headers)) for a in answers], names

    assert site(mounted=True) == site(mounted=False)


def test_mounting_imports_none_of_the_heavy_parts(project):
    heavy = {"sqlalchemy", "flask_htmx", "scheduler_core.engine", "scheduler_core.web.views"}
    script = f"import app, sys; print(sorted({heavy!r} & set(sys.modules)))"
    assert project.start(sys.executable, "-c", script).communicate()[0] == "[]\n"


@pytest.mark.parametrize(
    ("request_options", "base"),
    [
        ({"base_url": "http://localhost/ops"}, "/ops/schedule"),
        ({"headers": {"X-Forwarded-Prefix": "/ops/"}}, "/ops/schedule"),
        ({"headers": {"X-Forwarded-Prefix": "//shop.invalid"}}, "/schedule"),
    ],
)
def test_links_and_cookies_follow_a_sub_path(client_of, request_options, base):
    response = client_of().http.get("/schedule", **request_options)
    assert f'href="{base}/runs"' in response.text
    assert f"Path={base};" in response.headers["Set-Cookie"]


def test_cookies_are_secure_over_https(client_of):
    response = client_of().get(headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in response.headers["Set-Cookie"]
