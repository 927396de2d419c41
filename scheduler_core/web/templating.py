"""A Jinja environment of our own: the host's globals, filters and templates never meet ours."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import request
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from scheduler_core.actions.switch_verbs import VERBS
from scheduler_core.definition.describe import describe_in_code, describe_override, describe_times
from scheduler_core.definition.parameter_types import as_text
from scheduler_core.definition.parameters.values import describe_params
from scheduler_core.reasons import GONE
from scheduler_core.store.models import NOT_STARTED
from scheduler_core.text import counted, listed
from scheduler_core.timing.describe import briefly
from scheduler_core.web import assets, filters, labels, links
from scheduler_core.web.context import current
from scheduler_core.web.cookies import csrf_token

_FILTERS: tuple[Callable[..., object], ...] = (
    *(filters.when, filters.exactly, filters.zone, filters.relative, filters.ago, filters.age),
    *(filters.duration, filters.size, filters.sentence, filters.with_code, filters.element_id),
    *(briefly, labels.action_label, labels.run_title, labels.tally, labels.remark),
    *(filters.span, filters.typed, labels.backfill_label, describe_params),
    *(filters.in_other_zone, filters.with_whole_dates),
    *(describe_times, describe_in_code, describe_override),
)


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
    assets_version=assets.version_of_all,
    labels=labels.STATES,
    triggers=labels.TRIGGERS,
    switch_verbs=VERBS,
    not_started=NOT_STARTED,
    gone_words=GONE,
)
_environment.filters.update({each.__name__: each for each in _FILTERS})
_environment.filters.update(count=counted, listed=listed, as_text=as_text)
_environment.tests["missed_unrecorded"] = labels.is_missed_unrecorded
# Whether a test-run from this server does the work of a slot with this scope.
_environment.tests["here"] = lambda scope: scope in ("", current.engine.settings.host)
