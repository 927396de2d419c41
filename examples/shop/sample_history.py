"""A made-up past for the shop's tasks, written straight into the store."""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile

from scheduler_core.actions.one_offs import run_later
from scheduler_core.clock import minute_number, minute_of
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.reasons import Cause
from scheduler_core.scheduling.hosts import profile
from scheduler_core.scheduling.run_or_skip import decide
from scheduler_core.store import (
    activity,
    backfills,
    history,
    hosts,
    locks,
    output,
    plans,
    runs,
    switches,
)
from scheduler_core.store.models import Actor, Backfill, Host, Run, Switch
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.processes import this_machine

_SECONDS = {"database backup": 1260, "search reindex": 840, "reports --full": 1500}
_SECONDS |= {"warehouse export": 410, "supplier prices": 190, "subscriptions charge": 38}
_NEVER_RAN = ("vat return", "cache warm", "trial remind")
# These missed three slots, which are so many slots ago. Those of the first have been backfilled.
_INVOICING, _OUTAGE = ("invoices create", "invoices send"), (4, 3, 2)
_GOOD_LOG = "".join(f"\x1b[2mbatch {n}\x1b[0m 250 records\n" for n in range(1, 7))
_BAD_LOG = """\x1b[33mWarning:\x1b[0m the gateway is slow to answer; retrying
Traceback (most recent call last):
  File "app.py", line 28, in charge_subscriptions
    gateway.charge(subscription)
\x1b[1;31mConnectionError\x1b[0m: the payment gateway answered 503 Service Unavailable
"""


def write_history(engine: Engine) -> None:
    with engine.store.write() as tx:
        if history.page_of_runs(tx, 1):
            raise RefusedError("This database has a history already.")
        since = tx.now - timedelta(hours=5)
        switch = Switch("disabled", "dunning remind", "wording under review", "admin", since, None)
        switches.turn_on(tx, switch)
        activity.log(tx, Actor("deploy", "cli"), "down", detail="for 15 min: release 42")
        activity.log(tx, Actor("deploy", "cli"), "up")
        activity.log(tx, Actor("admin", "web"), "disable", task=switch.task, detail=switch.reason)
        ids = plans.task_ids(tx, [task.name for task in engine.tasks])
        for task in engine.tasks:
            if task.name not in _NEVER_RAN and not task.error:
                _store(tx, list(_past(engine, tx.now, task, ids[task.name], switch)))
        _backfill(engine, tx, engine.tasks.find(_INVOICING[0]), ids[_INVOICING[0]])
        _leave_a_stuck_lock(tx, ids["stock sync"])
        minutes = list(range(minute_number(tx.now) - 29, minute_number(tx.now) + 1))
        ticked = (tx.now - timedelta(days=90), tx.now - timedelta(seconds=8))
        about = {**profile(engine), "source": "cron"}
        host = Host(
            engine.settings.host, engine.tasks.fingerprint, *ticked, 4, minutes, about, None
        )
        hosts.save(tx, host, is_new=hosts.get(tx, host.name) is None)
    for days, customer in enumerate((1042, 1057, 1063), 1):
        params = {"customer": customer}
        run_later(engine, "trial remind", timedelta(days=days), params, f"trial-{customer}")


def _slots(task: Task, now: datetime) -> list[datetime]:
    """A day's worth, and at least 40 where four months have as many."""
    found: list[datetime] = []
    for days in (1.1, 4, 40, 120):
        if task.timetable and len(found) < 40:
            slots = task.timetable.slots_after(now - timedelta(days=days))
            found = list(takewhile(lambda slot: slot < minute_of(now), slots))
    return found


def _past(engine: Engine, now: datetime, task: Task, task_id: int, switch: Switch) -> Iterator[Run]:
    chance = random.Random(task.name)
    usual = _SECONDS.get(task.name) or chance.uniform(0.6, 25)
    slots = _slots(task, now)
    for age, slot in zip(range(len(slots) - 1, -1, -1), slots, strict=True):
        run = Run(task.name, 0, task_id, "", slot, slot, 1, "schedule", "succeeded")
        run = run._replace(host=engine.settings.host)
        skip = decide(task, engine.settings.environment, [], slot)
        is_in_outage = task.name in _INVOICING and age in _OUTAGE
        if is_in_outage or (not skip and timedelta(hours=14) < now - slot < timedelta(hours=15)):
            yield run._replace(**Cause.no_tick.outcome()._asdict(), host=None)
        elif skip:
            yield run._replace(status="skipped", cause=skip.cause, reason=skip.reason)
        elif task.name == switch.task and switch.covers(slot):
            yield run._replace(status="skipped", cause="disabled", reason=switch.skip.reason)
        elif task.conditions and chance.random() < 0.4:
            reason = "its when() condition was false"
            yield run._replace(status="skipped", cause="condition", reason=reason)
        else:
            start = slot + timedelta(milliseconds=chance.randint(180, 420))
            end = min(now, start + timedelta(seconds=usual * chance.uniform(0.7, 1.3)))
            yield _ending(run._replace(started_at=start, finished_at=end, exit_code=0), age)


def _ending(run: Run, age: int) -> Run:
    """`age` is how many runs of the task came after this one."""
    if (run.name, age) in (("bounces collect", 9), ("fraud score", 13), ("sitemap", 6)):
        return run._replace(status="failed", exit_code=1, reason="exit code 1")
    if run.name == "subscriptions charge" and age in (0, 1, 2, 11):
        reason = "ConnectionError: the payment gateway answered 503 Service Unavailable"
        run = run._replace(cause="error")
        return run._replace(status="failed", exit_code=1, reason=reason, attempts=[reason] * 2)
    if run.name == "supplier prices" and age in (0, 7):
        end = run.due_at + timedelta(minutes=10, seconds=1)
        reason = "timed out after 10 min"
        return run._replace(status="timed_out", exit_code=None, reason=reason, finished_at=end)
    if run.name == "warehouse export" and age == 4:
        reason = "its supervisor died, and its exit code is unknown"
        return run._replace(status="lost", exit_code=None, reason=reason)
    if run.name == "reviews request" and age == 0:
        unstarted = {"started_at": None, "finished_at": None, "host": None}
        return run._replace(**Cause.no_tick.outcome()._asdict(), **unstarted)
    return run


def _store(tx: Transaction, rows: list[Run]) -> None:
    stored = runs.add(tx, rows)
    runs.update_task_outcome(tx, stored)
    for run in stored[-20:]:
        if run.started_at:
            ending = _BAD_LOG if run.attempts else "\x1b[32mDone\x1b[0m\n" * run.succeeded
            piece = output.Piece(0, (_GOOD_LOG + ending).encode())
            runs.change(tx, {run.id: output.append(tx, run.id, [piece], output.Cap.of(2**20))})


def _backfill(engine: Engine, tx: Transaction, task: Task, task_id: int) -> None:
    """It has ended, and its second slot failed."""
    past, params = _slots(task, tx.now), {"send_copy": False}
    slots, asked_at = [past[-1 - age] for age in _OUTAGE], past[-2] - timedelta(hours=9)
    new = Backfill(0, task.name, slots[0], slots[-1], False, asked_at, "admin", params, None)
    new = new._replace(ended_at=asked_at + timedelta(minutes=3))
    backfill = backfills.add(tx, new, [(slot, "") for slot in slots])
    detail = f"backfill {backfill.id}: 3 slots, with send_copy=false"
    activity.log(tx, Actor("admin", "web"), "backfill", task=task.name, detail=detail)
    for number, slot in enumerate(slots):
        start = asked_at + timedelta(minutes=number)
        run = Run(task.name, 0, task_id, "", None, start, 1, "backfill", "succeeded", "admin")
        run = run._replace(asked_slot=slot, params=params, request_id=backfill.id, exit_code=0)
        run = run._replace(started_at=start, finished_at=start + timedelta(seconds=21))
        if number == 1:
            failure = Cause.error.outcome(1, error="LookupError: no exchange rate for that day")
            run = run._replace(**failure._asdict(), progress=[750, 2000, "invoices"])
        backfills.follow_runs(tx, runs.add(tx, [run._replace(host=engine.settings.host)]))


def _leave_a_stuck_lock(tx: Transaction, task_id: int) -> None:
    """As after a kill -9. The next tick frees it."""
    start = tx.now - timedelta(seconds=40)
    run = Run("stock sync", 0, task_id, "", None, start, 1, "manual", "running", "admin")
    gone = f"{this_machine()}/1/1"
    run = run._replace(host="web-1", started_at=start, heartbeat_at=start, supervisor=gone)
    locks.take(tx, [(runs.add(tx, [run])[0], timedelta(minutes=20))])
