"""Beginning and ending plans, so that a slot exists only under the timetable in force at its time.

A tick ends the plans that it does not have. Where two releases tick side by side, each ends the
other's plans, and resumes its own with its next tick.
"""

from collections.abc import Sequence
from datetime import datetime

from scheduler_core.clock import JUST, MINUTE, minute_number
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.store import plan_periods, plans
from scheduler_core.store.models import Host
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import CLAIM_WINDOW

# Beside another release, a host may be replaced or redeployed within this and still owe its slots.
_HANDOVER = 2 * CLAIM_WINDOW


class ScheduleChanges:
    """`others` are the hosts with other tasks that have ticked since this one's `previous` tick."""

    def __init__(
        self,
        engine: Engine,
        tx: Transaction,
        minute: datetime,
        previous: Host | None,
        others: Sequence[Host],
    ) -> None:
        self._tasks, self._host = engine.tasks, engine.settings.host
        self._tx = tx
        self._minute = minute
        self._previous = previous
        self._others = others
        self._is_unchanged = bool(previous and previous.fingerprint == self._tasks.fingerprint)

    def record(self) -> None:
        tx, tasks = self._tx, self._tasks
        new = {plans.key_of(task, self._host): task for task in tasks}
        absent, unused, resumed, interrupted = [], [], {}, {}
        periods = plan_periods.of_host(tx, self._host)
        ours = [(each, new.pop((each.name, each.scope, each.digest), None)) for each in periods]
        replaced = {each.name for each, task in ours if not (task or each.ended_at)}
        for period, task in ours:
            if task is None:
                # While a `define` function fails, its tasks are not absent.
                if not period.ended_at and (tasks.complete or tasks.get(period.name)):
                    absent.append(period)
            elif period.is_unused:
                unused.append(period.plan_id)
                new[plans.key_of(task, self._host)] = task
            elif period.ended_at or (task.timetable and not period.has_definition):
                ended_at = period.ended_at if period.has_definition else self._likely_end(task)
                if ended_at is None or self._goes_on(task, ended_at, task.name in replaced):
                    resumed[period.plan_id] = task
                else:
                    interrupted[period.plan_id] = ended_at
                    new[plans.key_of(task, self._host)] = task
        self._end([each.plan_id for each in absent if not each.scope], self._others)
        self._end([each.plan_id for each in absent if each.scope], others=())
        plan_periods.remove(tx, unused)
        plan_periods.resume(tx, resumed)
        plan_periods.set_aside(tx, interrupted)
        plans.add(tx, new.values(), host=self._host, minute=self._minute, by_tick=True)

    def _end(self, plan_ids: list[int], others: Sequence[Host]) -> None:
        """`others` are the hosts that may still have these plans."""
        hosts = filter(None, [self._previous, *others])
        has_ticked = any(minute_number(self._minute) in host.recent_minutes for host in hosts)
        at = self._minute + MINUTE if has_ticked else self._minute
        # Another host that still has these plans gets the time to say so.
        settle_at = at + CLAIM_WINDOW if others else self._tx.now
        plan_periods.end(self._tx, plan_ids, at, settle_at=settle_at)

    def _goes_on(self, task: Task, ended_at: datetime, is_replaced: bool) -> bool:
        """Whether the slots since a plan's end are owed after all, as its host was merely away."""
        first = task.timetable and task.timetable.next_after(ended_at - JUST)
        if not first or first >= self._minute:
            return True
        if task.on_every_server or not self._others:
            return False  # this host itself ticked without it
        is_brief = self._minute - ended_at <= _HANDOVER
        # Such a release ticked beside the plan, and did not take its place.
        is_beside = any(host.changed_at < ended_at - MINUTE for host in self._others)
        meanwhile = range(minute_number(ended_at), minute_number(self._minute))
        if is_replaced and any(n in meanwhile for h in self._others for n in h.recent_minutes):
            return is_brief and is_beside
        was_away = self._previous is not None and self._previous.last_tick_at < ended_at
        return self._is_unchanged or (is_brief and (is_beside or was_away))

    def _likely_end(self, task: Task) -> datetime | None:
        """For a plan of schema 0001: if ticks left a slot unsettled, none of them had the task."""
        if self._is_unchanged or not task.timetable:
            return None
        plan = plans.stored_plans(self._tx, [task], self._host)[task.name]
        own_mark = self._previous and self._previous.settled_through
        watched_to = own_mark if plan.scope else self._tx.settled_through
        owed = task.timetable.next_after(plan.owed_after)
        return owed if owed and watched_to and owed <= watched_to - CLAIM_WINDOW else None
