import click

from scheduler_core.cli.options import pass_engine
from scheduler_core.cli.printing import outcome, warn
from scheduler_core.engine import Engine
from scheduler_core.runs.history import run_of
from scheduler_core.runs.output import write_log


@click.command()
@click.argument("name")
@click.option("--run", "run_id", type=int, metavar="ID", help="This run, not the latest one.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run ends.")
@pass_engine
def logs(engine: Engine, name: str, run_id: int | None, follow: bool) -> None:
    """Print the output of the latest run of the task NAME, from whichever host ran it."""
    run = run_of(engine, name, run_id)
    write_log(engine, run, lambda text: click.echo(text, nl=False), follow=follow)
    if not run.output_size and not run.is_live:
        warn(f"Run {run.id} {outcome(run)} and printed nothing.")
    for note in run.notes or ():
        warn(note)
