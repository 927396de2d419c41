import click

from scheduler_core.actions import reschedule as action
from scheduler_core.cli.options import actor, pass_engine
from scheduler_core.cli.printing import when
from scheduler_core.definition.describe import describe_in_code, describe_times
from scheduler_core.diagnosis.answers import command
from scheduler_core.engine import Engine
from scheduler_core.text import listed


@click.command()
@click.argument("name")
@click.argument("words", metavar="[EXPRESSION]", nargs=-1)
@click.option("--reason", help="Why; shown wherever the task's timetable is.")
@click.option("--reset", is_flag=True, help="Go back to the timetable in the code.")
@click.option("--dry-run", is_flag=True, help="Show the next slots, and change nothing.")
@pass_engine
def reschedule(
    engine: Engine,
    name: str,
    words: tuple[str, ...],
    reason: str | None,
    reset: bool,
    dry_run: bool,
) -> None:
    """Replace the timetable of the task NAME, without a deploy.

    EXPRESSION is a cron expression in quotes, such as "30 4 * * *", or an interval, such as
    "every 90m". It is in the task's zone, and holds until --reset.
    """
    if reset and (words or reason or dry_run):
        raise click.UsageError("--reset takes no expression and no other option.")
    if reset:
        _print_reset(engine, name, action.reset(engine, name, actor()))
        return
    if not words or words == ("reset",):
        raise click.UsageError('Give an expression, such as "30 4 * * *", or --reset.')
    if len(words) > 1 and words[0].lower() != "every":
        # The shell may have put file names in place of the stars.
        raise click.UsageError('Put the expression in quotes: "30 4 * * *".')
    if dry_run:
        done = action.preview(engine, name, " ".join(words))
    else:
        done = action.reschedule(engine, name, " ".join(words), actor(), reason)
    task, verb = done.task, "would go" if dry_run else "now goes"
    click.echo(f"{task.name} {verb} by this timetable: {describe_times(task)} ({task.timezone}).")
    _print_slots(engine, done)
    click.echo(f"It replaces the code's whole timetable: {describe_in_code(task).words}.")
    undo = f"To undo this: {command('reschedule', '--reset', name=task.name)}"
    click.echo("Nothing was changed." if dry_run else undo)


def _print_reset(engine: Engine, name: str, done: action.Rescheduling) -> None:
    task = done.task
    if not engine.tasks.get(task.name):
        click.echo(f"The override of {name} is removed. This code does not define that task.")
        return
    verb = "is back on" if done.changed else "has no override, and goes by"
    click.echo(f"{task.name} {verb} the code's timetable: {describe_times(task)}.")
    _print_slots(engine, done)


def _print_slots(engine: Engine, done: action.Rescheduling) -> None:
    zone = engine.settings.zone
    for slot in done.slots:
        click.echo(f"  {slot.astimezone(zone):%a} {when(slot, zone)}")
    if done.dependents:
        click.echo(f"These take their slots from it, and move too: {listed(done.dependents)}.")
