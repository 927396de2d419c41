"""`upcoming`: the next slots."""

from itertools import islice

import click

from scheduler_core.cli.options import instant_option, json_option, pass_engine
from scheduler_core.cli.printing import print_json, print_table, report_invalid, when
from scheduler_core.engine import Engine
from scheduler_core.status.as_json import iso
from scheduler_core.status.upcoming import upcoming_slots


@click.command()
@click.argument("name", required=False)
@click.option("--from", "start", metavar="TIME", help="Start after this ISO 8601 time, not now.")
@click.option(
    "--count",
    type=click.IntRange(1, 100_000),
    default=10,
    show_default=True,
    help="How many slots.",
)
@json_option
@pass_engine
def upcoming(
    engine: Engine, name: str | None, start: str | None, count: int, as_json: bool
) -> None:
    """Show the next slots of the task NAME, or of all tasks.

    Times are in the app's timezone. Needs no database, so it does not know of disabled tasks.
    """
    zone = engine.settings.zone
    after = instant_option(engine, "--from", start) if start else engine.clock.now()
    tasks = list(engine.tasks) if name is None else [engine.tasks.find(name)]
    slots = list(islice(upcoming_slots(tasks, after), count))
    if as_json:
        print_json({"name": task.name, "due": iso(slot, zone)} for slot, task in slots)
    else:
        rows = [
            (f"{slot.astimezone(zone):%a} {when(slot, zone)}", task.name) for slot, task in slots
        ]
        print_table(("Due", "Task"), rows, "Nothing is scheduled.")
    report_invalid(tasks)
    if name is not None and tasks[0].error:
        raise SystemExit(1)
