"""The API's switches: disabling a task, pausing all tasks, and maintenance mode."""

from scheduler_core.actions import switches
from scheduler_core.status.as_json import JsonObject, switch_json
from scheduler_core.web import params
from scheduler_core.web.context import current


def turn(word: str) -> JsonObject:
    verb, engine = switches.VERBS[word], current.engine
    name = params.required("name") if verb.takes_name else None
    if not verb.turns_on:
        return {"changed": switches.turn_off(engine, verb.kind, current.actor, name=name)}
    reason, duration = params.optional("reason"), params.duration("duration")
    switch = switches.turn_on(
        engine, verb.kind, current.actor, name=name, reason=reason, duration=duration
    )
    return switch_json(switch, current.zone)
