"""One request to the dashboard: who is asking, and where the dashboard is for them."""

import hmac
import re
import secrets
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

from flask import request
from flask_htmx import HTMX
from werkzeug.routing import MapAdapter
from werkzeug.wrappers import Response

from scheduler_core.engine import Engine
from scheduler_core.store.models import Actor
from scheduler_core.web import Dashboard, Operator

SESSION_COOKIE = "tickboard_session"
_CSRF_COOKIE = "tickboard_csrf"
_SUB_PATH = re.compile(r"(/[\w~-][\w.~-]*)+", re.ASCII)

# Never given an app: that would replace the host's own `app.htmx`.
htmx = HTMX()


class Visit:
    def __init__(self, dashboard: Dashboard, routes: MapAdapter, path: str) -> None:
        self.dashboard = dashboard
        self.path = path
        self.endpoint = ""
        self.operator: Operator | None = None
        self.base = quote(_sub_path() + dashboard.prefix)
        self._routes = routes
        self._cookies: dict[str, tuple[str, timedelta | None]] = {}

    @cached_property
    def engine(self) -> Engine:
        return self.dashboard.engine()

    @cached_property
    def now(self) -> datetime:
        return self.engine.clock.now()

    @property
    def uses_accounts(self) -> bool:
        return self.dashboard.authorizer() is None

    @property
    def is_admin(self) -> bool:
        return self.operator is not None and self.operator.role == "admin"

    @property
    def actor(self) -> Actor:
        assert self.operator, "only open routes have no operator"
        return Actor(str(self.operator.name), "web")

    @property
    def here(self) -> str:
        """This page's address below the dashboard's own."""
        query = urlencode(list(request.args.items()))
        return f"{quote(self.path)}?{query}" if query else quote(self.path)

    def url(self, endpoint: str, /, **values: Any) -> str:
        """Values that are not part of the path go into the query, unless they are empty."""
        return self.base + self._routes.build(endpoint, {k: v for k, v in values.items() if v})

    def url_with(self, **changes: Any) -> str:
        """This page, with other values in its query."""
        query = urlencode({k: v for k, v in {**request.args.to_dict(), **changes}.items() if v})
        return self.base + quote(self.path) + (f"?{query}" if query else "")

    def back(self) -> str:
        """The page that the form names as `next`, which can only be one of ours."""
        path = request.values.get("next", "")
        return self.base + (path if re.fullmatch(r"/(\w[\w/-]*)?(\?[!-~]*)?", path) else "/")

    @cached_property
    def csrf_token(self) -> str:
        """Keyed by a secret in the browser's cookie, which another site cannot read."""
        signed_in = self.uses_accounts and self.operator is not None
        key = request.cookies.get(SESSION_COOKIE if signed_in else _CSRF_COOKIE)
        if not key:
            key = secrets.token_urlsafe(32)
            self.set_cookie(_CSRF_COOKIE, key)
        who = str(self.operator.name) if self.operator else ""
        return hmac.new(key.encode(), who.encode(errors="replace"), "sha256").hexdigest()

    def passes_csrf_check(self) -> bool:
        # A sibling subdomain can plant cookies, but cannot make the browser say this.
        if request.headers.get("Sec-Fetch-Site", "same-origin") not in ("same-origin", "none"):
            return False
        sent = request.form.get("csrf_token") or request.headers.get("X-CSRFToken", "")
        return hmac.compare_digest(sent.encode(), self.csrf_token.encode())

    def set_cookie(self, name: str, value: str, life: timedelta | None = None) -> None:
        self._cookies[name] = (value, life)

    def drop_cookie(self, name: str) -> None:
        self.set_cookie(name, "", timedelta(0))

    def write_cookies(self, response: Response) -> None:
        secure = request.is_secure or request.headers.get("X-Forwarded-Proto") == "https"
        for name, (value, life) in self._cookies.items():
            response.set_cookie(
                name,
                value,
                life,
                path=self.base or "/",
                secure=secure,
                httponly=True,
                samesite="Lax",
            )


def _sub_path() -> str:
    """What a proxy took off the path. A client that forges the header misleads only itself."""
    forwarded = request.headers.get("X-Forwarded-Prefix", "").rstrip("/")
    return request.script_root or (forwarded if _SUB_PATH.fullmatch(forwarded) else "")
