"""The API's switches: disabling a task, pausing all tasks, and maintenance mode."""

from scheduler_core.actions import switches
from scheduler_core.actions.switches import OperatorSwitch
from scheduler_core.status.as_json import Document, switch_document
from scheduler_core.web import params
from scheduler_core.web.context import current


def turn_on(kind: OperatorSwitch) -> Document:
    switch = switches.turn_on(
        current.engine,
        kind,
        current.actor,
        name=params.required("name") if kind == "disabled" else None,
        reason=params.optional("reason"),
        duration=params.duration("duration"),
    )
    return switch_document(switch, current.zone)


def turn_off(kind: OperatorSwitch) -> Document:
    name = params.required("name") if kind == "disabled" else None
    return {"changed": switches.turn_off(current.engine, kind, current.actor, name=name)}
