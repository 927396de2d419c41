"""Moving what is stored under a task's former name to its present one."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import count
from urllib.parse import urlencode

from sqlalchemy import select

from scheduler_core.definition.adjustments import Override, Rename
from scheduler_core.definition.compiler import fit_name
from scheduler_core.definition.masking import MASK
from scheduler_core.definition.renames import is_reused, name_owners
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.store import adjustments
from scheduler_core.store.plans import stored_task_ids
from scheduler_core.store.tables import (
    activity,
    backfills,
    incidents,
    locks,
    one_offs,
    outbox,
    overrides,
    plans,
    renames,
    runs,
    switches,
    tasks,
)
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import HOST_RETIRED_AFTER

# For a rollback, after the code has dropped its renamed_from().
_REMEMBERED_FOR = timedelta(days=7)


def follow_renames(tx: Transaction, defined: TaskSet) -> None:
    """Call this before any slot is claimed. Doing it again changes nothing."""
    known = _known(tx)
    asked = _unrecorded(defined, known)
    owners = name_owners(defined.in_code) if known else {}
    reused = (each for each in known.values() if is_reused(each, owners))
    wanted = known | {each.old: each._replace(is_spent=True) for each in reused}
    _save(tx, known, _with(wanted, asked, tx.now, may_be_final=True))
    for old, new in _owed(tx, defined, asked):
        rename(tx, old, new)


def are_owed(tx: Transaction, defined: TaskSet) -> bool:
    return bool(_unrecorded(defined, _known(tx)) or _owed(tx, defined, {}))


def tidy(tx: Transaction, defined: TaskSet) -> None:
    """For when no other release ticks: undo what a rollback has left, and forget old renames."""
    known, kept, undone = _known(tx), {}, {}
    asked = {old for task in defined.in_code for old in task.renamed_from}
    for each in known.values():
        task, age = defined.get(each.new), tx.now - each.at
        if task and task.name_in_code == each.old and age > HOST_RETIRED_AFTER:
            undone[each.new] = each.old
        if each.old in asked or age <= _REMEMBERED_FOR:
            kept[each.old] = each
    _save(tx, known, _with(kept, undone, tx.now, may_be_final=False))
    for old, new in undone.items():
        rename(tx, old, new)


def _known(tx: Transaction) -> dict[str, Rename]:
    return dict(adjustments.read(tx).renames)


def _unrecorded(defined: TaskSet, known: Mapping[str, Rename]) -> dict[str, str]:
    """The new name for each that the code has renamed, and other releases have not been told of."""
    asked = {old: t.name for old, t in defined.by_former_name.items() if old in t.renamed_from}
    names, found = {task.name for task in defined} if asked else (), {}
    for old, new in asked.items():
        if not (earlier := known.get(old)) or earlier.new != new:
            found[old] = new
            # An earlier release took it over, under a name that is gone as well.
            if earlier and not (earlier.is_spent or earlier.new in names) and defined.complete:
                found[earlier.new] = new
    return found


def _with(
    known: Mapping[str, Rename], added: Mapping[str, str], now: datetime, *, may_be_final: bool
) -> dict[str, Rename]:
    """Earlier renames come to lead to the newest name."""
    in_use = set(added.values())
    found = {
        old: each if each.is_spent else each._replace(new=added.get(each.new, each.new))
        for old, each in known.items()
        if old not in in_use
    }
    for old, new in added.items():
        is_opposite = new in known and known[new].new == old
        found[old] = Rename(old, new, now, is_final=is_opposite and may_be_final)
    return found


def _save(tx: Transaction, known: Mapping[str, Rename], wanted: Mapping[str, Rename]) -> None:
    if wanted != known:
        tx.delete(renames)
        tx.insert(renames, *(each._asdict() for each in wanted.values()))
        adjustments.note_change(tx)


def _owed(tx: Transaction, defined: TaskSet, asked: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each stored name that has to change, with its new name."""
    if not defined.by_former_name:
        return []
    rows = select(tasks.c.name).where(tx.ours(tasks)).order_by(tasks.c.id.desc())
    stored = dict.fromkeys(tx.connection.scalars(rows))
    # A task that no tick has had may have one of these, and no row.
    for table in (switches, overrides, one_offs, backfills):
        named = select(table.c.task).where(tx.ours(table), table.c.task.is_not(None))
        stored |= dict.fromkeys(tx.connection.scalars(named.distinct()))
    names = {task.name for task in defined}
    gone = [name for name in stored if name not in names]
    new_names = {old: task.name for old, task in defined.by_former_name.items()} | dict(asked)
    found = {old: new_names[old] for old in gone if old in new_names}
    taken = {*stored, *found.values()}
    # While a `define` function fails, a name that seems gone may be one of its tasks'.
    others = [old for old in gone if old not in found and MASK not in old and defined.complete]
    for task in defined.by_former_name.values() if others else ():
        # The same line with another password. The newest is this task, unless that has a history.
        has_twin = defined.get(fit_name(task.name, " (2)"))
        for old in _with_any_secret(task.name, others):
            if old not in found:
                is_ours = task.name not in taken and not has_twin
                found[old] = task.name if is_ours else _spare_name(task.name, taken)
                taken.add(found[old])
    return list(found.items())


def _with_any_secret(masked: str, names: list[str]) -> Iterator[str]:
    first, *rest = masked.split(MASK)
    if rest and (alike := [name for name in names if name.startswith(first)]):
        pattern = r"(?:'.*'|\S+)".join(map(re.escape, (first, *rest)))
        yield from (name for name in alike if re.fullmatch(rf"{pattern}( \(\d+\))?", name))


def _spare_name(name: str, taken: set[str]) -> str:
    return next(spare for n in count(1) if (spare := fit_name(name, f" (old {n})")) not in taken)


def rename(tx: Transaction, old: str, new: str) -> None:
    """Runs, claims, plans and locks go by the task's row, and the rest by its name."""
    ids = stored_task_ids(tx, [old, new])
    if len(ids) == 2:
        _merge(tx, ids[old], ids[new], new)
    elif old in ids:
        tx.update_ids(tasks, [ids[old]], name=new)
    for table in (switches, activity, one_offs, backfills):
        tx.update(table, table.c.task == old, task=new)
    if tx.select(Override, overrides, overrides.c.task == new):
        is_changed = tx.delete(overrides, overrides.c.task == old)
    else:
        is_changed = tx.update(overrides, overrides.c.task == old, task=new)
    if is_changed:
        adjustments.note_change(tx)
    row = incidents.c
    known = select(row.kind, row.scope).where(tx.ours(incidents), row.task == new)
    for kind, scope in tx.execute(known).all():
        tx.delete(incidents, row.task == old, row.kind == kind, row.scope == scope)
    tx.update(incidents, row.task == old, task=new)
    alerts = select(outbox.c.id, outbox.c.title, outbox.c.text, outbox.c.link)
    for alert_id, title, text, link in tx.execute(
        alerts.where(tx.ours(outbox), outbox.c.task == old)
    ).all():
        link = link.replace(urlencode({"name": old}), urlencode({"name": new}))
        words = {"title": title.replace(old, new), "text": text.replace(old, new)}
        tx.update_ids(outbox, [alert_id], task=new, link=link, **words)


def _merge(tx: Transaction, old_id: int, new_id: int, name: str) -> None:
    """Both names have a history. A slot that is in both keeps its old row under a spare name."""
    rows = select(runs.c.id, runs.c.scope, runs.c.slot)
    claimed = {row[1:] for row in tx.execute(rows.where(runs.c.task_id == new_id)) if row.slot}
    old_rows = tx.execute(rows.where(runs.c.task_id == old_id)).all()
    tx.update_ids(runs, [row.id for row in old_rows if row[1:] not in claimed], task_id=new_id)
    held = tx.connection.scalars(select(locks.c.scope).where(locks.c.task_id == new_id)).all()
    tx.update(locks, locks.c.task_id == old_id, locks.c.scope.not_in(held), task_id=new_id)
    # Those that owe nothing still say which slots the task had. Their own keys may be taken.
    is_over = plans.c.ended_at.is_not(None), plans.c.settle_at.is_(None)
    past = tx.connection.scalars(select(plans.c.id).where(plans.c.task_id == old_id, *is_over))
    tx.update_by_id(plans, {n: {"task_id": new_id, "timetable": str(n)} for n in past.all()})
    old = tx.execute(select(tasks).where(tasks.c.id == old_id)).one()._mapping
    outcome = {field: old[field] for field in ("outcome", "outcome_run_id", "outcome_at")}
    tx.update(tasks, tasks.c.id == new_id, tasks.c.outcome.is_(None), **outcome)
    taken = set(tx.connection.scalars(select(tasks.c.name).where(tx.ours(tasks))))
    tx.update_ids(tasks, [old_id], name=_spare_name(name, taken), target=None)
