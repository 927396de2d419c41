import click

from scheduler_core.cli.options import json_option, number_option, pass_engine
from scheduler_core.cli.printing import print_json, print_table, when
from scheduler_core.definition.parameters.values import describe_params
from scheduler_core.engine import Engine
from scheduler_core.status.as_json import waiting_json
from scheduler_core.status.requests import waiting_runs


@click.command()
@click.argument("name", required=False)
@number_option("--limit", 50, 1, 1_000_000, "How many rows.")
@json_option
@pass_engine
def waiting(engine: Engine, name: str | None, limit: int, as_json: bool) -> None:
    """List the one-off runs that wait, of the task NAME or of all tasks, soonest first."""
    zone, found = engine.settings.zone, waiting_runs(engine, limit + 1, name)
    if name is not None and not found:
        engine.tasks.find(name)
    if as_json:
        print_json(waiting_json(each, zone) for each in found[:limit])
        return
    rows = [
        (
            str(each.id),
            when(each.due_at, zone),
            each.task,
            each.key or "-",
            " ".join(describe_params(each.params).split()) or "-",
            waiting_for,
        )
        for each, _, waiting_for in found[:limit]
    ]
    header = ("Request", "Due", "Task", "Key", "Parameters", "Waits for")
    print_table(header, rows, "No one-off run is waiting.")
    if len(found) > limit:
        click.echo("There are more. Raise --limit to see them.", err=True)
