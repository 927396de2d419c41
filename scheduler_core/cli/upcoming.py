from heapq import merge
from itertools import islice, repeat

import click

from scheduler_core.cli.options import instant_option, json_option, number_option, pass_engine
from scheduler_core.cli.printing import print_json, print_table, report_invalid, warn, when
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.engine import Engine
from scheduler_core.errors import SettingError, StoreError
from scheduler_core.status.as_json import iso


@click.command()
@click.argument("name", required=False)
@click.option("--from", "start", metavar="TIME", help="Start after this ISO 8601 time, not now.")
@number_option("--count", 10, 1, 100_000, "How many slots.")
@json_option
@pass_engine
def upcoming(
    engine: Engine, name: str | None, start: str | None, count: int, as_json: bool
) -> None:
    """Show the next slots of the task NAME, or of all tasks.

    Times are in the app's timezone. Switches are ignored. It works without the database, but then
    knows of no override, and of no spread.
    """
    zone = engine.settings.zone
    after = instant_option(engine, "--from", start) if start else engine.clock.now()
    defined = _tasks(engine)
    tasks = list(defined) if name is None else [defined.find(name)]
    # In order of time, and then of definition.
    of_tasks = (zip(task.slots_after(after), repeat(task)) for task in tasks)
    slots = list(islice(merge(*of_tasks, key=lambda pair: pair[0]), count))
    if as_json:
        print_json({"name": task.name, "due": iso(slot, zone)} for slot, task in slots)
    else:
        rows = [(f"{at.astimezone(zone):%a} {when(at, zone)}", task.name) for at, task in slots]
        print_table(("Due", "Task"), rows, "Nothing is scheduled.")
    report_invalid(tasks)
    if name is not None and tasks[0].error:
        raise SystemExit(1)


def _tasks(engine: Engine) -> TaskSet:
    has_spread = any(timetable.extras.spread for timetable in engine.tasks.by_timetable)
    try:
        return engine.current_tasks() if has_spread or engine.has_database else engine.tasks
    except (StoreError, SettingError) as error:
        unknown = "any override, and before spread() moves them" if has_spread else "any override"
        warn(f"Warning: these are the code's times, without {unknown}. {error}")
        return engine.tasks
