"""A Jinja environment of our own: the host's globals, filters and templates never meet ours."""

from pathlib import Path
from typing import Any

from flask import request
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from scheduler_core.actions.switches import VERBS
from scheduler_core.text import counted
from scheduler_core.timing.describe import describe
from scheduler_core.web import assets, filters, labels, links
from scheduler_core.web.context import current
from scheduler_core.web.cookies import csrf_token


def render(template: str, /, **context: Any) -> str:
    return _environment.get_template(f"{template}.html").render(context)


_environment = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "templates" / "scheduler"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(
    current=current,
    request=request,
    csrf_token=csrf_token,
    url_for=links.url_for,
    url_with=links.url_with,
    base_url=links.base_url,
    this_path=links.this_path,
    asset=assets.url,
    labels=labels.STATES,
    switch_verbs=VERBS,
)
_environment.filters.update(
    when=filters.when,
    exactly=filters.exactly,
    zone=filters.zone_name,
    relative=filters.relative,
    ago=filters.ago,
    briefly=labels.briefly,
    age=filters.age,
    duration=filters.duration,
    size=filters.size,
    count=counted,
    sentence=filters.sentence,
    with_code=filters.with_code,
    in_words=describe,
    action_label=labels.action_label,
    run_title=labels.run_title,
    element_id=filters.element_id,
)
