import click

from scheduler_core.actions import switches
from scheduler_core.actions.stop import wait_for
from scheduler_core.cli.options import actor, pass_engine
from scheduler_core.engine import Engine


@click.command()
@click.option("--wait", is_flag=True, help="Also wait until the runs that have started have ended.")
@pass_engine
def interrupt(engine: Engine, wait: bool) -> None:
    """Have the ticks that are running old code start nothing more, on all servers.

    For a deploy. Runs that have started go on. Those that wait are left to the next tick, which
    also starts the sub-minute loops again.
    """
    live = switches.interrupt(engine, actor())
    click.echo("The running ticks start nothing more. The next tick goes on.")
    if wait and live:
        click.echo(f"Waiting for {', '.join(sorted({run.name for run in live}))}.")
        wait_for(engine, live)
