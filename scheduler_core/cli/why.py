import click

from scheduler_core.cli.options import json_option, pass_engine, period_option
from scheduler_core.cli.printing import print_json
from scheduler_core.diagnosis.answers import Fix, explanation_json
from scheduler_core.diagnosis.why import explain
from scheduler_core.engine import Engine


@click.command()
@click.argument("name")
@click.option("--at", metavar="TIME", help="Such as 03:00 or 2027-03-14T03:00, in the app's zone.")
@json_option
@pass_engine
def why(engine: Engine, name: str, at: str | None, as_json: bool) -> None:
    """Say why the task NAME did or did not run, at its latest slot or at a given time."""
    found = explain(engine, name, *() if at is None else period_option(engine, "--at", at))
    if as_json:
        print_json([explanation_json(found, engine.settings.zone)])
        return
    click.secho(found.sentence, bold=True)
    for line in found.evidence:
        click.echo(f"  - {line}")
    if found.fix:
        print_fix(found.fix)
    if found.run_slot and found.run_slot != found.fix:
        print_fix(found.run_slot)


def print_fix(fix: Fix) -> None:
    click.echo(f"  {fix.advice}")
    if fix.command:
        click.secho(f"    {fix.command}", fg="cyan")
