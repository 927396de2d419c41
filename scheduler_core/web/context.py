"""`current`: the engine, the time and the operator of the request that is being answered."""

from datetime import datetime
from functools import cached_property
from typing import Any, cast
from zoneinfo import ZoneInfo

from flask import current_app, request
from flask_htmx import HTMX
from werkzeug.local import LocalProxy

from scheduler_core.engine import Engine
from scheduler_core.status.tasks import Snapshot
from scheduler_core.store.models import Account, Actor
from scheduler_core.web import Authorizer, Operator
from scheduler_core.web.blueprints import API

# It is never given an app, as that would replace the host's own `app.htmx`.
htmx = HTMX()


class RequestState:
    def __init__(self) -> None:
        self._mount = current_app.extensions["scheduler"]
        self.prefix: str = self._mount.url_prefix
        self.authorizer: Authorizer | None = self._mount.authorizer()
        self.uses_accounts = self.authorizer is None
        self.is_api = request.blueprint == API
        # The guards set this: an account, what `authorize` returned, or an API token.
        self.operator: Operator | None = None
        self.account: Account | None = None
        self.csrf_token = ""
        # Set for a page, for the templates' macros.
        self.snapshot: Snapshot | None = None
        # The ids of the rows that are shown only because the page holds them.
        self.unlisted: set[str] = set()
        self.parameters: dict[str, Any] | None = None

    @cached_property
    def engine(self) -> Engine:
        return cast(Engine, self._mount.engine())

    @cached_property
    def now(self) -> datetime:
        return self.engine.clock.now()

    @cached_property
    def local_now(self) -> datetime:
        return self.now.astimezone(self.zone)

    @cached_property
    def zone(self) -> ZoneInfo:
        return self.engine.settings.zone

    @property
    def is_admin(self) -> bool:
        return self.operator is not None and self.operator.role == "admin"

    @property
    def actor(self) -> Actor:
        assert self.operator, "only open views have no operator"
        return Actor(str(self.operator.name), "api" if self.is_api else "web")


def _state() -> RequestState:
    # Not in `g`, which outlives the request if the host keeps an app context pushed.
    environ = request.environ
    if "scheduler.state" not in environ:
        environ["scheduler.state"] = RequestState()
    return cast(RequestState, environ["scheduler.state"])


current = cast(RequestState, LocalProxy(_state))
