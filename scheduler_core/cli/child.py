import click

from scheduler_core.cli.options import pass_engine
from scheduler_core.engine import Engine
from scheduler_core.runner.spawn import run_child
from scheduler_core.runner.streams import console_streams, unbuffer


@click.command(hidden=True)
@pass_engine
def child(engine: Engine) -> None:
    """The entry point of a fresh interpreter that a supervisor starts."""
    unbuffer(console_streams())
    raise SystemExit(run_child(engine))
