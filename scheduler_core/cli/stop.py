import click

from scheduler_core.actions.stop import stop_task, wait_until_stopped
from scheduler_core.cli.options import actor, pass_engine
from scheduler_core.cli.printing import outcome
from scheduler_core.engine import Engine


@click.command()
@click.argument("name")
@pass_engine
def stop(engine: Engine, name: str) -> None:
    """Stop the live runs of the task NAME, on whichever server they are.

    Their processes get SIGTERM, and SIGKILL after SCHEDULE_STOP_GRACE.
    """
    for run in wait_until_stopped(engine, stop_task(engine, name, actor())):
        if run.is_live:
            click.echo(f"Run {run.id} was asked to stop. The next tick on {run.host} sees to it.")
        else:
            click.echo(f"Run {run.id} on {run.host} {outcome(run)}.")
