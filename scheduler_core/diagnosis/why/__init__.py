"""Why a task did or did not run. It reads what ticks stored, and asks the tick's own `decide`."""

from datetime import datetime

from scheduler_core.clock import JUST, MINUTE, minute_of
from scheduler_core.diagnosis.answers import SEE_DOCTOR, Explanation, Fix, command
from scheduler_core.diagnosis.why.context import WhyContext
from scheduler_core.diagnosis.why.missing_run import explain_missing_run, explain_ticks
from scheduler_core.diagnosis.why.run import explain_row
from scheduler_core.engine import Engine
from scheduler_core.queues import overview
from scheduler_core.runs.history import is_removed
from scheduler_core.status.ticks import TickHealth
from scheduler_core.store import history
from scheduler_core.store.plans import scope_of
from scheduler_core.time_limits import TICK_OVERDUE_AFTER
from scheduler_core.timing.describe import describe
from scheduler_core.timing.timetable import Timetable

__all__ = ["Explanation", "explain"]

# The causes that call for nobody's attention.
_HARMLESS = (
    *("succeeded", "ran_elsewhere", "running", "queued", "pending", "upcoming"),
    *("not_due", "on_demand", "before_defined", "pruned"),
)


def explain(engine: Engine, name: str, at: datetime | None = None) -> Explanation:
    """What happened at that time; without one, what blocks the task now, or its latest slot."""
    if is_removed(engine, name):
        return _removed(engine, name)
    task = engine.tasks.find(name)
    with engine.store.read() as tx:
        context = WhyContext(engine, tx, task, TickHealth.read(tx), engine.clock.now())
        found = _at(context, at) if at else _at_present(context)
    found = _add_queue_state(context, found, looks_ahead=at is None)
    if task.timetable:
        return found.adding(f"Its schedule: {describe(task.timetable)}, in {task.timezone}.")
    return found


def _add_queue_state(context: WhyContext, found: Explanation, *, looks_ahead: bool) -> Explanation:
    """Asks the broker, so it is called with no transaction open."""
    engine, run = context.engine, found.run
    if run and (reason := overview.waiting_reason(engine, run)):
        sentence = f"Run {run.id} has been queued for {context.since(run.due_at)}: {reason}."
        fix = SEE_DOCTOR._replace(advice="Check the queue's broker and workers.")
        waiting = found._replace(cause="in_queue", sentence=sentence, fix=fix)
        if run.deadline is None:
            return waiting
        return waiting.adding(f"It is lost unless a worker takes it by {context.at(run.deadline)}.")
    if looks_ahead and (obstacle := overview.obstacle(engine, context.task)):
        return found.adding(f"Its next job will not start: {obstacle}.")
    return found


def _removed(engine: Engine, name: str) -> Explanation:
    sentence = "This code does not define it, though it has a history."
    if not engine.tasks.complete:
        sentence = "A `define` function fails, so the tasks that it would add are missing."
    return Explanation(name, "removed", sentence, fix=Fix("See what is defined.", command("list")))


def _at_present(context: WhyContext) -> Explanation:
    task, now = context.task, context.tx.now
    newest = next(iter(history.page_of_runs(context.tx, 1, name=task.name)), None)
    test_run = explain_row(context, newest, None) if newest and newest.is_test_run else None
    latest = _latest(context, task.timetable) if task.timetable else test_run or _on_demand(context)
    if test_run and latest.cause == "not_due" and test_run.cause not in _HARMLESS:
        # The task has had no slot yet, and this is the only thing that went wrong.
        latest = test_run.adding(latest.sentence)
    elif test_run and test_run is not latest:
        latest = latest.adding(test_run.sentence)
    skip = context.skip_at(now)
    if skip is None or (latest.cause == skip.cause and latest.run):
        return latest
    # No switch applies to a test-run, which is all that an on-demand task has.
    if not (task.timetable or task.error):
        return latest
    found = context.skipped("It does not run", skip, now)
    is_different = task.timetable and latest.cause != skip.cause
    return found.adding(latest.sentence) if is_different else found


def _latest(context: WhyContext, timetable: Timetable) -> Explanation:
    slot = timetable.latest_through(context.now)
    found = _slot(context, slot) if slot else _not_due(context, context.now)
    if slot and found.cause == "pending":
        # A frequent task nearly always has a slot whose tick is still booting.
        recent = history.page_of_runs(context.tx, 5, name=context.task.name)
        earlier = next((run for run in recent if not run.is_test_run), None)
        if earlier and slot - TICK_OVERDUE_AFTER < earlier.due_at < slot:
            found = _slot(context, earlier.due_at).adding(found.sentence)
    elif found.cause == "before_defined":
        found = _not_due(context, context.now).adding(found.sentence)
    is_rare = context.ticks.problem == "ticks_rare"
    opening = "Slots can be missed" if is_rare else "It will not run"
    no_ticks = explain_ticks(context, context.ticks, opening)
    if no_ticks is None or no_ticks.cause == found.cause:
        return found
    if not is_rare and found.cause in _HARMLESS and found.cause != "running":
        return no_ticks.adding(found.sentence)
    return found.adding(no_ticks.sentence)


def _at(context: WhyContext, instant: datetime) -> Explanation:
    task = context.task
    # "03:00:20" means the slot of 03:00, unless the task has several in a minute.
    start = minute_of(instant)
    end = instant if task.is_sub_minute else start + MINUTE - JUST
    if task.timetable and (span := task.timetable.span(start - JUST, end)):
        return (_upcoming if span.last > context.now else _slot)(context, span.last)
    # It may have had another schedule then.
    scope = scope_of(task, context.engine.settings.host)
    row = history.row_through(context.tx, task.name, scope, end)
    for slot in (row.slot, row.due_at) if row else ():
        if row and slot and start <= slot <= end:
            return explain_row(context, row, slot)
    if task.timetable:
        return _not_due(context, instant)
    skip = context.skip_at(instant) if task.error else None
    return context.skipped("It does not run", skip, instant) if skip else _on_demand(context)


def _slot(context: WhyContext, slot: datetime) -> Explanation:
    ticks = context.ticks
    if not (context.task.on_every_server and ticks.latest):
        return _slot_in(context, slot, "", ticks)
    known = (host for host in ticks.hosts if minute_of(host.first_tick_at) <= slot)
    expected = [host for host in known if not host.is_retired(slot)]
    answers = {
        host.name: _slot_in(context, slot, host.name, ticks.of(host))
        for host in sorted(expected or ticks.in_service or [ticks.latest], key=lambda h: h.name)
    }
    worst = min(answers.values(), key=lambda a: (a.cause in _HARMLESS, a.run is None))
    return worst.adding(*(f"On {host}: {each.sentence}" for host, each in answers.items()))


def _slot_in(context: WhyContext, slot: datetime, scope: str, ticks: TickHealth) -> Explanation:
    row = history.row_through(context.tx, context.task.name, scope, slot)
    if row and row.due_at >= slot:
        return explain_row(context, row, slot)
    return explain_missing_run(context, slot, ticks)


def _upcoming(context: WhyContext, slot: datetime) -> Explanation:
    when = context.at(slot)
    if skip := context.skip_at(slot):
        found = context.skipped(f"{when} will be skipped", skip, slot)
    else:
        no_ticks = explain_ticks(context, context.ticks, f"{when} may not start")
        found = no_ticks or context.answer("upcoming", f"{when} is still to come")
    return found._replace(slot=slot)


def _not_due(context: WhyContext, instant: datetime) -> Explanation:
    sentence = (
        f"It is not due at {context.at(instant)}: it goes by {context.task.timezone}, "
        f"where its nearest slots are {context.nearest_slots(instant)}"
    )
    advice = f"If that is not meant, change its times or its zone at {context.task.location}."
    return context.answer(
        "not_due", sentence, Fix(advice, command("upcoming", name=context.task.name))
    )


def _on_demand(context: WhyContext) -> Explanation:
    sentence = "It is never due: it runs only on demand"
    return context.answer("on_demand", sentence, context.test_run_fix)
