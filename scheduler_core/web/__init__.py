"""The dashboard."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from flask import Flask
from werkzeug.wrappers import Response

if TYPE_CHECKING:
    from scheduler_core.engine.core import Engine


@dataclass(frozen=True)
class Operator:
    """Who is using the dashboard."""

    name: str
    role: Literal["admin", "viewer"] = "viewer"


Authorizer = Callable[[], Operator | Response | None]


def mount_dashboard(
    app: Flask,
    prefix: str,
    engine: "Callable[[], Engine]",
    authorizer: Callable[[], Authorizer | None],
) -> None:
    pass
