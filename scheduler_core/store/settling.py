"""The statements behind settling: the rows to look at, and the marks of how far it got."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import and_, update

from scheduler_core.store import runs, tables
from scheduler_core.store.catalog import Plan
from scheduler_core.store.database import Transaction
from scheduler_core.store.records import Run
from scheduler_core.store.statements import batches
from scheduler_core.store.tables import environments, hosts, plans

_row = tables.runs.c


def unsettled_rows(
    tx: Transaction, plan_ids: Iterable[int], through: datetime
) -> dict[int, list[Run]]:
    """Each task's rows above its plan's mark, by task id, in the order of their slots."""
    above_mark = and_(
        _row.task_id == plans.c.task_id,
        _row.scope == plans.c.scope,
        _row.slot > plans.c.settled_through,
    )
    found: dict[int, list[Run]] = {}
    for batch in batches(plan_ids):
        query = runs.select_runs.join(plans, above_mark).where(
            plans.c.id.in_(batch), _row.slot <= through
        )
        for run in runs.fetch(tx, query):
            found.setdefault(run.task_id, []).append(run)
    for rows in found.values():
        rows.sort(key=lambda run: run.due_at)
    return found


def row_at_or_before(tx: Transaction, plan: Plan, instant: datetime) -> Run | None:
    query = runs.select_runs.where(
        _row.task_id == plan.task_id, _row.scope == plan.scope, _row.slot <= instant
    )
    return next(iter(runs.fetch(tx, query.order_by(_row.slot.desc()).limit(1))), None)


def mark_host(tx: Transaction, host: str, fingerprint: str, through: datetime) -> None:
    # Two releases may share a host name; the mark speaks only for the one that was recorded.
    tx.connection.execute(
        update(hosts)
        .where(hosts.c.environment_id == tx.environment_id, hosts.c.name == host)
        .where(hosts.c.fingerprint == fingerprint)
        .values(settled_through=through)
    )
    if tx.settled_through is None or tx.settled_through < through:
        ours = environments.c.id == tx.environment_id
        tx.connection.execute(update(environments).where(ours).values(settled_through=through))
