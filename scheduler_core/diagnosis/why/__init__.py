"""Why a task did or did not run. It says what the records show, and where they show nothing."""

from datetime import datetime

from scheduler_core.clock import JUST, MINUTE
from scheduler_core.definition.describe import describe_override
from scheduler_core.definition.task import Task
from scheduler_core.diagnosis.answers import SEE_DOCTOR, Explanation
from scheduler_core.diagnosis.why.context import WhyContext
from scheduler_core.diagnosis.why.present import explain_present
from scheduler_core.diagnosis.why.requests import add_waiting_requests
from scheduler_core.diagnosis.why.slot import explain_time
from scheduler_core.engine import Engine
from scheduler_core.queues import overview
from scheduler_core.store.past_slots import PastSlots
from scheduler_core.store.plans import stored_task_ids
from scheduler_core.timing.describe import describe
from scheduler_core.timing.timetable import Timetable

__all__ = ["Explanation", "explain"]


def explain(
    engine: Engine, name: str, at: datetime | None = None, through: datetime | None = None
) -> Explanation:
    """What happened at that time; without one, what blocks the task now, or its latest slot.

    If `through` makes a whole day of it, that day's first slot is meant.
    """
    tasks = engine.current_tasks()
    with engine.store.read() as tx:
        task_id = stored_task_ids(tx, [name]).get(name, 0)
        if task_id:
            task = tasks.get(name) or Task(name, "call", None, "", 0)
        else:
            task = tasks.find(name)
            task_id = stored_task_ids(tx, [task.name]).get(task.name, 0)
        now = engine.clock.now()
        if at and through and through - at > MINUTE:
            first = PastSlots(tx, task, task_id, at).next_after(at - JUST)
            at = first if first and first <= through else at
        context = WhyContext(engine, tx, task, task_id, now, at or now)
        found = explain_time(context, at) if at else explain_present(context)
        schedules = _describe_schedules(context, found.slot or at or now)
    if override := describe_override(task):
        schedules.append(f"Its timetable is {override}.")
    if at is None:
        found = add_waiting_requests(context, found)
    found = _add_queue_state(context, found, looks_ahead=at is None).adding(*schedules)
    return found._replace(evidence=tuple(dict.fromkeys(found.evidence)))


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


def _describe_schedules(context: WhyContext, instant: datetime) -> list[str]:
    present = context.task.timetable
    then = context.schedules.timetables_at(instant)
    if then in ([], [present]):
        return [f"Its schedule: {_in_words(present)}."] if present else []
    lines = [f"On record for that time is the schedule: {_in_words(each)}." for each in then]
    which = "now" if context.task.override else "in this code"
    return [*lines, f"Its schedule {which}: {_in_words(present)}."] if present else lines


def _in_words(timetable: Timetable) -> str:
    return f"{describe(timetable)}, in {timetable.zone.key}"
