"""The rows on both sides of the point to which plans are settled, whatever the history's length."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import Select, bindparam, case, select

from scheduler_core.clock import MINUTE
from scheduler_core.store import bulk, runs, tables
from scheduler_core.store.models import NOT_STARTED, Run
from scheduler_core.store.plans import Plan
from scheduler_core.store.tables import plans, tasks
from scheduler_core.store.transaction import Transaction, batches
from scheduler_core.store.types import EPOCH

_row = tables.runs.c


def rows_after(tx: Transaction, behind: Sequence[Plan], through: datetime) -> dict[int, list[Run]]:
    """Each task's rows that its plan has not settled, by task id, in the order of their slots."""
    ids = []
    for scope, alike in _about_as_far(behind):
        for batch in batches(alike, runs.TASKS_IN_A_RANGE):
            marks = {plan.task_id: plan.settled_through for plan in batch}
            values = {"tasks": list(marks), "scope": scope, "after": min(marks.values())}
            found = tx.execute(_select_slots(), {**values, "through": through})
            ids += [run_id for run_id, task_id, slot in found if slot > marks[task_id]]
    rows: dict[int, list[Run]] = {}
    for run in sorted(runs.by_id(tx, ids).values(), key=lambda run: run.slot or run.due_at):
        rows.setdefault(run.task_id, []).append(run)
    return rows


def _about_as_far(behind: Sequence[Plan]) -> list[tuple[str, list[Plan]]]:
    """Groups that can share a range of slots, each with its scope.

    Joined with each plan's own mark, a server reads its task's whole history. One range for all
    would read an every-minute task's back to the mark of a yearly one.
    """
    latest = max((plan.settled_through for plan in behind), default=EPOCH)
    groups: dict[tuple[str, int], list[Plan]] = {}
    for plan in behind:
        # Within a group, the lags differ at most eightfold.
        lag = ((latest - plan.settled_through) // MINUTE).bit_length() // 3
        groups.setdefault((plan.scope, lag), []).append(plan)
    return [(scope, alike) for (scope, _), alike in groups.items()]


@cache
def _select_slots() -> "Select[*tuple[Any, ...]]":
    query = select(_row.id, _row.task_id, _row.slot).where(
        _row.task_id.in_(bulk.ids("tasks")),
        _row.scope == bindparam("scope"),
        _row.slot > bindparam("after"),
        _row.slot <= bindparam("through"),
    )
    return runs.with_index(query, "schedule_runs_slot")


def rows_before(tx: Transaction, behind: Iterable[Plan]) -> dict[int, Run]:
    """By task id, the last row that begins in its plan's settled time, if later slots concern it.

    They do if they could be folded into it, or if it has some of them already.
    """
    ids: list[int] = []
    for batch in batches(plan.id for plan in behind):
        ids += filter(None, tx.connection.scalars(_select_last_settled(), {"plans": batch}))
    return {run.task_id: run for run in runs.by_id(tx, ids).values()}


@cache
def _select_last_settled() -> "Select[*tuple[Any, ...]]":
    # As in `Plan.after_pruning`.
    settled, pruned = plans.c.settled_through, tasks.c.pruned_through
    mark = case((pruned > settled, pruned), else_=settled)
    last = (
        select(case((_row.status.in_(NOT_STARTED) | (_row.due_at > mark), _row.id)))
        .where(_row.task_id == plans.c.task_id, _row.scope == plans.c.scope, _row.slot <= mark)
        .order_by(_row.slot.desc())
        .limit(1)
    )
    return (
        select(runs.with_index(last, "schedule_runs_slot").scalar_subquery())
        .join_from(plans, tasks, plans.c.task_id == tasks.c.id)
        .where(plans.c.id.in_(bulk.ids("plans")))
    )
