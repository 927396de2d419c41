"""Replacing a task's timetable from its page, and going back to the code's."""

from flask import request
from werkzeug.wrappers import Response

from scheduler_core.actions import reschedule
from scheduler_core.definition.describe import describe_times
from scheduler_core.errors import RefusedError
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.links import url_for
from scheduler_core.web.responses import done, go_to


def save() -> Response:
    name, previewed = params.required("name"), params.required("previewed")
    # htmx sends the field along, and the typing may be ahead of the preview.
    if request.form.get("expression", previewed).split() != previewed.split():
        raise RefusedError("Nothing was changed, as the preview was behind. Check it, then save.")
    reason, seen = params.text("reason"), params.text("seen")
    saved = reschedule.reschedule(current.engine, name, previewed, current.actor, reason, seen=seen)
    message = f"{saved.task.name} now goes by this timetable: {describe_times(saved.task)}."
    return go_to(url_for(".task", name=saved.task.name), message)


def reset() -> Response:
    name = params.required("name")
    undone = reschedule.reset(current.engine, name, current.actor, seen=params.text("seen"))
    if not (task := current.engine.tasks.get(undone.task.name)):
        return go_to(url_for(".runs", task=name), f"The override of {name} is removed.")
    verb = "is back on" if undone.changed else "was already on"
    return done(f"{task.name} {verb} the code's timetable: {describe_times(task)}.")
