"""A Jinja environment of our own: the host's globals, filters and templates never meet ours."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from werkzeug.local import LocalProxy

from scheduler_core.text import counted
from scheduler_core.timing.describe import describe
from scheduler_core.web import assets, formats, wording
from scheduler_core.web.visit import Visit

# Macros read the visit from here: importing them "with context" would redo that on each request.
_current: ContextVar[Visit] = ContextVar("visit")


def render(visit: Visit, template: str, /, **context: Any) -> str:
    token = _current.set(visit)
    try:
        return _environment.get_template(f"{template}.html").render(context)
    finally:
        _current.reset(token)


def _with_visit(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(_current.get(), *args, **kwargs)

    return call


def _asset(visit: Visit, file: str) -> str:
    return visit.url("asset", file=file, v=assets.version(file))


_environment = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "templates" / "scheduler"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(
    visit=LocalProxy(_current),
    url=_with_visit(Visit.url),
    url_with=_with_visit(Visit.url_with),
    asset=_with_visit(_asset),
    looks=wording.LOOKS,
)
_environment.filters.update(
    when=_with_visit(formats.when),
    exactly=_with_visit(formats.exactly),
    zone=_with_visit(formats.zone_name),
    relative=_with_visit(formats.relative),
    ago=_with_visit(formats.ago),
    briefly=wording.briefly,
    age=_with_visit(formats.age),
    duration=formats.duration,
    size=formats.size,
    count=counted,
    sentence=formats.sentence,
    with_code=formats.with_code,
    in_words=describe,
    action_label=wording.action_label,
    mark_title=_with_visit(wording.mark_title),
    element_id=formats.element_id,
)
