"""Extensions and hooks that act on every request of the host."""

import gzip

import pytest
from flask import Flask, abort, request
from flask_compress import Compress
from flask_cors import CORS
from flask_debugtoolbar import DebugToolbarExtension
from flask_limiter import Limiter
from flask_minify import Minify
from flask_seasurf import SeaSurf
from flask_talisman import Talisman
from flask_wtf import CSRFProtect
from limits.storage import MemoryStorage

from scheduler_core import Scheduler
from scheduler_core.access.tokens import add_token
from tests.support.dashboard import SHELL, Client
from tests.support.project import CHECKOUT

OURS = ["/", "/assets/dashboard.js", "/api/status", "/metrics", "/healthz"]
# The schedule has never ticked, so it is not healthy.
AS_USUAL = [200, 200, 200, 200, 503]


class Site(Client):
    def open_up(self):
        self.add_account("ops")
        assert self.sign_in("ops").status_code == 303
        self.bearer = {"Authorization": f"Bearer {add_token(self.engine, 'bot', 'admin', SHELL)}"}
        return self

    def answers(self, **headers):
        return [self.get(path, self.bearer | headers) for path in OURS]

    def statuses(self):
        return [answer.status_code for answer in self.answers()]


@pytest.fixture(params=["set up before us", "set up after us"])
def site_with(request, tmp_path):
    """Call with a function that extends an app, for a client of that app."""
    made = []

    def make(extend):
        app = Flask("shop", instance_path=str(tmp_path))
        app.config.update(SECRET_KEY="dev", RATELIMIT_STORAGE_URI="memory://")
        app.add_url_rule("/shop", "shop", lambda: "<body>the  shop</body>", methods=["GET", "POST"])
        for step in [extend, Scheduler][:: 1 if "before" in request.param else -1]:
            step(app)
        made.append(Site(app))
        return made[-1]

    yield make
    for site in made:
        site.engine.store.close()


def limiters(*each):
    def extend(app):
        app.limiters = [
            Limiter(lambda: "everyone", app=app, key_prefix=str(number), **options)
            for number, options in enumerate(each)
        ]

    return extend


def shop_statuses(site, count):
    return [site.http.get("/shop").status_code for _ in range(count)]


@pytest.mark.parametrize(
    "options",
    [
        [{"default_limits": ["2/hour"]}],
        [{"application_limits": ["2/hour"]}],
        [{"default_limits": ["3/hour"]}, {"application_limits": ["2/hour"]}],
        [{"default_limits": ["2/hour"], "meta_limits": ["1/hour"]}],
    ],
    ids=["default", "application", "two limiters", "meta"],
)
def test_rate_limits_hold_for_the_host_alone(site_with, options):
    site = site_with(limiters(*options)).open_up()
    assert [site.statuses() for _ in range(3)] == [AS_USUAL] * 3
    assert shop_statuses(site, 4) == [200, 200, 429, 429]
    assert site.statuses() == AS_USUAL


def test_so_do_the_limits_that_stand_in_for_a_dead_storage(site_with):
    class Dead(MemoryStorage):
        STORAGE_SCHEME = ("dead",)

        def incr(self, *args, **kwargs):
            raise ConnectionError

        def check(self):
            return False

    options = {"default_limits": ["9/hour"], "in_memory_fallback": ["2/hour"]}
    site = site_with(limiters({**options, "storage_uri": "dead://"})).open_up()
    assert shop_statuses(site, 3) == [200, 200, 429]
    assert [site.statuses() for _ in range(3)] == [AS_USUAL] * 3


def test_a_limit_that_the_host_puts_on_the_dashboard_itself_holds(site_with):
    site = site_with(limiters({"default_limits": ["1/hour"]}))
    site.app.limiters[0].limit("2/hour")(site.app.blueprints["scheduler"])
    paths = "/assets/icon.svg", "/login", "/runs"
    assert [site.get(path).status_code for path in paths] == [200, 403, 429]


def test_wrong_passwords_are_still_throttled(site_with):
    site = site_with(limiters({"default_limits": ["2/hour"]}))
    site.add_account("ops")
    tries = [site.sign_in("ops", "wrong") for _ in range(6)]
    assert [each.status_code for each in tries] == [401] * 5 + [429]
    assert "X-Tickboard" in tries[-1].headers


class OwnSeaSurf(SeaSurf):
    pass


@pytest.mark.parametrize(("protect", "refusal"), [(CSRFProtect, 400), (OwnSeaSurf, 403)])
def test_csrf_protection_holds_for_the_host_and_ours_for_us(site_with, protect, refusal):
    site = site_with(protect).open_up()
    assert site.act("/switch", to="pause").status_code == 200
    assert site.act("/switch", to="pause", csrf_token="forged").status_code == 403
    assert site.http.post("/schedule/api/resume", headers=site.bearer).status_code == 200
    assert site.http.post("/shop").status_code == refusal


def test_talisman_keeps_https_but_not_its_policy_for_scripts(site_with):
    policy = {"script-src": "cdn.example"}
    site = site_with(lambda app: Talisman(app, content_security_policy=policy))
    https = {"X-Forwarded-Proto": "https"}
    assert site.get().location == "https://localhost/schedule/"
    ours, its = site.get(headers=https).headers, site.http.get("/shop", headers=https).headers
    assert "script-src 'self';" in ours["Content-Security-Policy"]
    assert (ours["X-Frame-Options"], ours["Referrer-Policy"]) == ("DENY", "no-referrer")
    assert ours["Strict-Transport-Security"] == its["Strict-Transport-Security"]
    assert its["Content-Security-Policy"] == "script-src cdn.example"


def test_cors_opens_the_api_but_not_the_pages(site_with):
    site = site_with(lambda app: CORS(app, supports_credentials=True)).open_up()
    answers = site.answers(Origin="http://other.example")
    is_open = ["Access-Control-Allow-Origin" in answer.headers for answer in answers]
    assert is_open == [False, False, True, True, True]


def test_a_hook_cannot_have_our_answers_cached(site_with):
    def cache_everything(response):
        response.headers["Cache-Control"] = "public, max-age=60"
        return response

    site = site_with(lambda app: app.after_request(cache_everything)).open_up()
    page, asset, *api = [answer.headers["Cache-Control"] for answer in site.answers()]
    assert {page, *api} == {"no-store"}
    assert "immutable" in asset
    assert site.http.get("/shop").headers["Cache-Control"] == "public, max-age=60"


def test_pages_can_be_compressed(site_with):
    page = site_with(Compress).open_up().get(headers={"Accept-Encoding": "gzip"})
    assert "Tickboard" in gzip.decompress(page.data).decode()


def test_only_the_hosts_answers_are_minified(site_with):
    site = site_with(Minify)
    assert site.get("/assets/log.js").data == (CHECKOUT / "static/log.js").read_bytes()
    assert "the shop" in site.http.get("/shop").text


def test_the_debug_toolbar_stays_on_the_hosts_pages(site_with):
    def extend(app):
        app.config["DEBUG_TB_ENABLED"] = True
        DebugToolbarExtension(app)

    site = site_with(extend).open_up()
    assert "flDebug" not in site.get().text
    assert "flDebug" in site.http.get("/shop").text


def test_the_hosts_own_guard_holds_for_every_address(site_with):
    def extend(app):
        limiters({"default_limits": ["2/hour"]})(app)
        app.before_request(lambda: abort(451) if "X-Abroad" in request.headers else None)

    site = site_with(extend).open_up()
    assert {answer.status_code for answer in site.answers(**{"X-Abroad": "1"})} == {451}
