"""The two filters of the history that no index answers directly. Each looks once at each task."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, select

from scheduler_core.store import tables
from scheduler_core.store.tables import plans, tasks
from scheduler_core.store.transaction import Transaction, batches
from scheduler_core.store.types import EPOCH

_row = tables.runs.c

# The due time and the id of the last row of the previous page. It need not exist any more.
Cursor = tuple[datetime, int]


def of_latest_tasks(
    tx: Transaction,
    wanted: "Select[Any, Any]",
    task_ids: Collection[int],
    cursor: Cursor | None,
    size: int,
) -> list[ColumnElement[bool]]:
    """Narrows many tasks down to a range that has their newest rows, and few others."""
    own = wanted.with_only_columns(_row.due_at).where(_row.task_id == tasks.c.id)
    own = own.where(_row.due_at < cursor[0]) if cursor else own
    own = own.order_by(_row.due_at.desc()).correlate(tasks)

    def nth_newest(number: int, of_tasks: Iterable[int]) -> list[tuple[datetime, int]]:
        query = select(own.offset(number - 1).limit(1).scalar_subquery(), tasks.c.id)
        found = (tx.execute(query.where(tasks.c.id.in_(some))) for some in batches(of_tasks))
        return sorted(((at, task) for rows in found for at, task in rows if at), reverse=True)

    latest = nth_newest(1, task_ids)
    # No row on the page is older than either: each has a page's worth of rows above it.
    floors = latest[size - 1 : size] + nth_newest(size, [task for _, task in latest[:size]])[:1]
    floor = max((at for at, _ in floors), default=EPOCH)
    chosen = {task for at, task in latest if at >= floor}
    if cursor:
        same_time = select(_row.task_id).where(tx.ours(tables.runs), _row.due_at == cursor[0])
        chosen |= set(tx.connection.scalars(same_time)) & set(task_ids)
    return [is_among(_row.task_id, chosen), _row.due_at >= floor]


def is_among(column: ColumnElement[int], ids: Collection[int]) -> ColumnElement[bool]:
    """As literals, since there may be more than a statement can have parameters."""
    return column.in_(bindparam(None, list(ids), literal_execute=True))


def rows_across(
    tx: Transaction,
    instant: datetime,
    name: str | None,
    task_ids: Collection[int] | None,
    statuses: Collection[str],
) -> list[Cursor]:
    """The rows of many slots that begin at or before an instant and end after it, newest first."""
    named = [tx.ours(tasks), *([] if name is None else [tasks.c.name == name])]
    scopes = select(plans.c.scope).join(tasks, tasks.c.id == plans.c.task_id).where(*named)
    own, found = tables.runs.alias().c, []
    for scope in {"", *tx.connection.scalars(scopes.distinct())}:
        last = select(own.id).where(own.task_id == tasks.c.id, own.scope == scope)
        last = last.where(own.slot <= instant).order_by(own.slot.desc()).limit(1)
        ids = tx.connection.scalars(select(last.scalar_subquery()).select_from(tasks).where(*named))
        for some in batches(filter(None, ids.all())):
            query = select(_row.id, _row.task_id, _row.status, _row.due_at).where(_row.id.in_(some))
            found += [
                (row.due_at, row.id)
                for row in tx.execute(query)
                if row.due_at > instant and (task_ids is None or row.task_id in task_ids)
                if not statuses or row.status in statuses
            ]
    return sorted(found, reverse=True)
