"""What each stored task ran, as a digest, so that a task that has a new name can be recognised."""

from datetime import timedelta

from sqlalchemy import func, select

from scheduler_core.clock import MINUTE
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.definition.work_sample import describe_target
from scheduler_core.store import bulk
from scheduler_core.store.tables import plans, tasks
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.app_traits import short_digest

# For so long, a rolling deploy may have both names.
_OVERLAP = timedelta(hours=1)


def record(tx: Transaction, defined: TaskSet) -> None:
    rows = tx.execute(select(tasks.c.id, tasks.c.name, tasks.c.target).where(tx.ours(tasks)))
    found = ((n, stored, task) for n, name, stored in rows.all() if (task := defined.get(name)))
    digests = ((n, stored, _digest(task)) for n, stored, task in found)
    changes = {n: {"target": new} for n, stored, new in digests if new != stored}
    bulk.update_by_id(tx, tasks, changes)


def likely_renames(tx: Transaction, defined: TaskSet) -> dict[str, Task]:
    """Each name that is gone, with the task that came in its place and runs the same."""
    query = select(tasks.c.name, tasks.c.id, tasks.c.target).where(tx.ours(tasks))
    rows = tx.execute(query.order_by(tasks.c.id)).all()
    # Of several with one target, the newest.
    gone = {target: (name, n) for name, n, target in rows if target and not defined.get(name)}
    if not gone:
        return {}
    ids = {name: task_id for name, task_id, _ in rows}
    found: dict[str, list[tuple[bool, int, str]]] = {}
    for task in defined:
        if task.renamed_from or not (old := gone.get(_digest(task))):
            continue
        (old_name, old_id), new_id = old, ids.get(task.name, 0)
        if not new_id or (new_id > old_id and _has_followed(tx, old_id, new_id)):
            found.setdefault(old_name, []).append((not new_id, new_id, task.name))
    # Of several that run the same, the newest.
    return {name: defined.find(max(alike)[2]) for name, alike in found.items()}


def _has_followed(tx: Transaction, old_id: int, new_id: int) -> bool:
    """Two tasks that ran side by side are two tasks."""
    period = select(func.min(plans.c.since), func.max(plans.c.ended_at))
    old_since, ended_at = tx.execute(period.where(plans.c.task_id == old_id)).one()
    since, _ = tx.execute(period.where(plans.c.task_id == new_id)).one()
    if since is None or old_since is None:
        return True
    return bool((ended_at or tx.now) - since <= (_OVERLAP if since > old_since else MINUTE))


def _digest(task: Task) -> str:
    return short_digest(describe_target(task))
