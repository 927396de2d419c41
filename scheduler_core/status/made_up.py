"""Which rows of a history have had their slots made up since. One query serves a whole page."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scheduler_core.engine import Engine
from scheduler_core.store import runs, task_past
from scheduler_core.store.models import Run


class MadeUp(NamedTuple):
    # How many of the row's slots have succeeded since.
    slots: int
    # The latest run that did so, or else one that is live.
    run_id: int


def made_up_rows(engine: Engine, rows: Iterable[Run]) -> dict[int, MadeUp]:
    """By the row's id. A row for whose slots nothing has been done is left out."""
    periods = {
        row.id: (row, (row.task_id, first, row.last_slot))
        for row in rows
        if (first := row.slot or row.asked_slot) and not (row.succeeded or row.is_live)
    }
    if not periods:
        return {}
    with engine.store.read() as tx:
        reruns = task_past.reruns_within(tx, {period for _, period in periods.values()})
        # The slot of a run that was asked for may also have been done by a tick.
        keys = {row.id: (row.task_id, row.scope, row.asked_slot) for row, _ in periods.values()}
        own_rows = runs.at_slots(tx, keys.values())
    found = {}
    for row, (task_id, first, last) in periods.values():
        own = [r for r in reruns if r.task_id == task_id and first <= r.asked_slot <= last]
        if (by_tick := own_rows.get(keys[row.id])) and by_tick.succeeded and by_tick.id > row.id:
            found[row.id] = MadeUp(1, by_tick.id)
        elif made_up := _made_up(row, own):
            found[row.id] = made_up
    return found


def _made_up(row: Run, reruns: Sequence[task_past.Rerun]) -> MadeUp | None:
    # A tick may write its row after the run that did the work.
    later = [r for r in reruns if row.scope in ("", r.scope) and (row.slot or r.id > row.id)]
    done = {each.asked_slot: each for each in later if each.status == "succeeded"}
    return MadeUp(len(done), max(done.values() or later).id) if later else None
