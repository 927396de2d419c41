import re
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

import click

from scheduler_core.cli.options import ZONE, json_option, pass_engine
from scheduler_core.cli.printing import print_json, print_table, report_invalid, warn, when
from scheduler_core.definition.describe import describe_override, describe_times
from scheduler_core.definition.task import Task
from scheduler_core.diagnosis.answers import command
from scheduler_core.engine import Engine
from scheduler_core.status.as_json import task_json
from scheduler_core.status.tasks import TaskStatus, task_statuses, unshared_store_warning
from scheduler_core.store.models import TROUBLE
from scheduler_core.text import listed
from scheduler_core.timing.durations import format_duration
from scheduler_core.timing.timetable import NO_EXTRAS


@click.command("list")
@json_option
@click.option("--next", "by_next", is_flag=True, help="Sort by when each task is next due.")
@click.option("--timezone", "zone", type=ZONE, help="Show times in this zone, not the app's.")
@click.option("--strict", is_flag=True, help="Exit 1 for an invalid task of a define function too.")
@pass_engine
def list_tasks(
    engine: Engine, as_json: bool, by_next: bool, zone: ZoneInfo | None, strict: bool
) -> None:
    """List the tasks, when they are next due, and how they last ran.

    Exits 1 if a task is invalid or a define function fails. An invalid task that a define function
    added is only reported, as it may come from data. No when() or skip() condition is called.
    """
    zone = zone or engine.settings.zone
    now = engine.clock.now()
    statuses = task_statuses(engine, engine.current_tasks())
    if by_next:
        statuses.sort(key=lambda status: (status.next_due is None, status.next_due or now))
    if as_json:
        print_json(task_json(status, zone) for status in statuses)
    else:
        header = ("Task", "Schedule", "Next due", "In", "Last", "State")
        if_empty = 'No task is defined. Try: schedule.command("routes").every_minute()'
        print_table(header, [_row(status, zone, now) for status in statuses], if_empty)
        for task in (each.task for each in statuses if each.task.override):
            undo = command("reschedule", "--reset", name=task.name)
            click.echo(f"\nThe timetable of {task.name} is {describe_override(task)}.")
            click.echo(f"To go back to the code's: {undo}")
    if warning := unshared_store_warning(engine):
        warn(f"Warning: {warning}")
    report_invalid(engine.tasks.invalid)
    if any(strict or not engine.tasks.is_dynamic(task) for task in engine.tasks.invalid):
        raise SystemExit(1)


def _row(status: TaskStatus, zone: tzinfo, now: datetime) -> tuple[str, ...]:
    task = status.task
    states = [
        status.is_finished and "finished",
        "invalid" if task.error else status.skip and status.skip.reason,
        # The last row may be a later slot of a backfill, or a skip.
        status.state in TROUBLE
        and (status.last != status.outcome or not status.last)
        and status.state,
        status.current and status.current.state,
        *(
            f"locked by a {each.liveness} run" if each.is_stuck else "locked"
            for each in status.locks
        ),
        task.has_callable_conditions and "conditional",
        task.depends_on and f"after {listed(task.depends_on)}",
        task.override and "overridden",
    ]
    return (
        task.name,
        _schedule(task, zone),
        when(status.next_due, zone),
        format_duration(abs(status.next_due - now)) if status.next_due else "-",
        status.last.state if status.last else "-",
        ", ".join(state for state in states if isinstance(state, str)),
    )


def _schedule(task: Task, zone: tzinfo) -> str:
    """The expression where any cron would read it, and else words."""
    timetable = task.timetable
    if timetable and timetable.extras == NO_EXTRAS and not re.search("LW|L-", timetable.days):
        return timetable.signature.replace(f" {zone}", "", 1)
    if not (timetable or task.startup):
        return "-" if task.error else "on demand"
    return describe_times(task) + ("" if task.timezone == str(zone) else f" ({task.timezone})")
