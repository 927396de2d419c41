import click

from scheduler_core.cli.shared import pass_engine
from scheduler_core.engine.core import Engine
from scheduler_core.running.child import obey
from scheduler_core.running.streams import unbuffer_streams


@click.command(hidden=True)
@pass_engine
def child(engine: Engine) -> None:
    """The entry point of a fresh interpreter that a supervisor starts."""
    unbuffer_streams()
    raise SystemExit(obey(engine))
