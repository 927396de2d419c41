"""One request to the API: who makes it, and its parameters, checked."""

import json
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from flask import request
from werkzeug.exceptions import BadRequest

from scheduler_core.access.tokens import Token
from scheduler_core.engine import Engine
from scheduler_core.store.models import Actor
from scheduler_core.timing.durations import parse_duration
from scheduler_core.timing.instants import parse_instant

LARGEST_ID = 2**63 - 1
_LONGEST_TEXT = 1000


class Call:
    def __init__(self, engine: Engine, token: Token, accepted: Collection[str]) -> None:
        self.engine = engine
        self.zone = engine.settings.zone
        self.actor = Actor(token.name, "api")
        self._values: dict[str, Any] = {**request.args.to_dict(), **_body()}
        # A misspelt "duration" must not pause the schedule for good.
        if unknown := next((key for key in self._values if key not in accepted), None):
            takes = ", ".join(accepted) or "none"
            raise BadRequest(f"There is no parameter {unknown[:100]!r}; this takes {takes}.")

    def text(self, key: str) -> str | None:
        value = self._values.get(key)
        if value is None or (isinstance(value, str) and len(value) <= _LONGEST_TEXT):
            return value
        raise BadRequest(f"{key!r} must be text of {_LONGEST_TEXT:,} characters at most.")

    def required(self, key: str) -> str:
        if not (value := self.text(key)):
            raise BadRequest(f"{key!r} is missing.")
        return value

    def number(self, key: str, default: int, least: int = 0, most: int = LARGEST_ID) -> int:
        if self._values.get(key) is None:
            return default
        digits = str(self._values[key])
        if not (digits.isdecimal() and len(digits) < 20 and least <= int(digits) <= most):
            raise BadRequest(f"{key!r} must be a whole number from {least} to {most}.")
        return int(digits)

    def flag(self, key: str) -> bool:
        value = self._values.get(key, False)
        if not (isinstance(value, bool) or value in ("true", "false")):
            raise BadRequest(f"{key!r} must be true or false.")
        return value in (True, "true")

    def duration(self, key: str) -> timedelta | None:
        value = self.text(key)
        try:
            return None if value is None else parse_duration(value)
        except ValueError as error:
            raise BadRequest(f"{key!r}: {error}.") from None

    def instant(self, key: str) -> datetime | None:
        value = self.text(key)
        try:
            return parse_instant(value, self.zone, self.engine.clock.now()) if value else None
        except (ValueError, OverflowError) as error:
            raise BadRequest(f"{key!r}: {error}.") from None


def _body() -> dict[str, Any]:
    """Whatever its content type says: `curl -d` calls JSON a form."""
    if request.method != "POST":
        return {}
    data = request.get_data()
    try:
        # A hook of the host that looked at the form has used the body up.
        was_read = not data and (request.content_length or request.form)
        found = None if was_read else json.loads(data or b"{}")
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise BadRequest("The body must be a JSON object, sent as application/json.")
    return found
