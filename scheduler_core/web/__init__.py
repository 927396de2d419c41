"""The dashboard and the API. Start at routes.py and api/routes.py, which list every address."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from werkzeug.wrappers import Response


@dataclass(frozen=True)
class Operator:
    """Who is using the dashboard."""

    name: str
    role: Literal["admin", "viewer"] = "viewer"


Authorizer = Callable[[], Operator | Response | None]
