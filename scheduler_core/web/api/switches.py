"""The API's switches: disabling a task, pausing all tasks, and maintenance mode."""

from scheduler_core.actions.switch_verbs import VERBS
from scheduler_core.actions.switches import set_switch
from scheduler_core.status.as_json import JsonObject, switch_json
from scheduler_core.web import params
from scheduler_core.web.context import current


def turn(word: str) -> JsonObject:
    verb, reason, duration = VERBS[word], params.optional("reason"), params.duration("duration")
    name = params.required("name") if verb.takes_name else None
    on, changed, old = set_switch(current.engine, verb, current.actor, name, reason, duration)
    if on is None:
        return {"changed": changed}
    return switch_json(on, current.zone) | {"replaced": old and switch_json(old, current.zone)}
