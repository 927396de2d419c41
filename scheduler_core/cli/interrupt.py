import click

from scheduler_core.actions import switches
from scheduler_core.actions.stop import wait_for
from scheduler_core.cli.options import actor, pass_engine
from scheduler_core.engine import Engine


@click.command()
@click.option("--wait", is_flag=True, help="Also wait until the runs that are live now have ended.")
@pass_engine
def interrupt(engine: Engine, wait: bool) -> None:
    """End the sub-minute loops that run old code, on all servers.

    For the end of a deploy. Live runs go on, and the next tick starts the loops again.
    """
    live = switches.interrupt(engine, actor())
    click.echo("Sub-minute loops start nothing more until the next tick.")
    if wait and live:
        click.echo(f"Waiting for {', '.join(sorted({run.name for run in live}))}.")
        wait_for(engine, live)
