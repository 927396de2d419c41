"""The API's runs on request: backfills and one-off runs."""

from scheduler_core.actions import backfill, one_offs
from scheduler_core.status import as_json
from scheduler_core.status.as_json import JsonObject
from scheduler_core.status.backfills import backfill_slots, find_backfill, list_backfills
from scheduler_core.status.requests import waiting_runs
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.errors import RequestError


def start_backfill() -> JsonObject:
    engine, zone = current.engine, current.zone
    first, last = params.required_period("from").first, params.required_period("to").last
    wanted = backfill.Range(
        params.required("name"), first, last, params.flag("all"), params.json_object("params")
    )
    if params.flag("dry_run"):
        found = backfill.preview_backfill(engine, wanted)
    else:
        found = backfill.start_backfill(engine, wanted, current.actor)
    queued = found.backfill and find_backfill(engine, found.backfill.id)
    return {
        "backfill": queued and as_json.backfill_json(queued, zone),
        "slots": [as_json.slot_record_json(each, zone) for each in found.slots],
        "left_out": found.left_out,
    }


def backfills() -> list[JsonObject]:
    found = list_backfills(current.engine, params.limit(), params.optional("name"))
    return [as_json.backfill_json(each, current.zone) for each in found]


def show_backfill(backfill_id: int) -> JsonObject:
    status, zone = find_backfill(current.engine, backfill_id), current.zone
    slots = backfill_slots(current.engine, status.backfill)
    listed = [as_json.backfill_slot_json(each, zone) for each in slots]
    return as_json.backfill_json(status, zone) | {"slots": listed}


def cancel_backfill(backfill_id: int) -> JsonObject:
    backfill.cancel_backfill(current.engine, backfill_id, current.actor)
    return as_json.backfill_json(find_backfill(current.engine, backfill_id), current.zone)


def run_later() -> JsonObject:
    name, at, key = params.required("name"), params.coming("at"), params.optional("key")
    values = params.json_object("params")
    added = one_offs.run_later(current.engine, name, at, values, key, current.actor)
    return as_json.one_off_json(added, current.zone)


def waiting() -> list[JsonObject]:
    at, last_id = params.instant("after"), params.number("after_id")
    after = (at, params.LARGEST_ID if last_id is None else last_id) if at else None
    found = waiting_runs(current.engine, params.limit(), params.optional("name"), after)
    return [as_json.waiting_json(each, current.zone) for each in found]


def cancel() -> JsonObject:
    engine, key, number = current.engine, params.optional("key"), params.number("id", least=1)
    if (key is None) == (number is None):
        raise RequestError(400, "Give either 'key' or 'id'.")
    if number:
        found = one_offs.cancel_id(engine, number, current.actor)
    else:
        found = one_offs.cancel_key(engine, key, current.actor)
    return {"cancelled": found is not None}
