"""The long round of the fault harness: `make soak`."""

import shutil
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import click

from tests.faults.cluster import QUEUES
from tests.faults.faults import WEIGHTS
from tests.faults.rounds import play_round
from tests.support.databases import SERVERS
from tests.support.project import Project

USUAL_QUEUES = {"sqlite": "rq", "postgresql": "celery", "mariadb": "rq"}
DATABASES = tuple(USUAL_QUEUES)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option(
    "--database", "databases", type=click.Choice(DATABASES), multiple=True, default=DATABASES
)
@click.option(
    "--queue", type=click.Choice([*QUEUES]), help="Otherwise Celery on PostgreSQL, and else RQ."
)
@click.option("--seed", default=1)
@click.option("--minutes", default=42, help="Minutes on the fast clock, for each database.")
@click.option("--faults", default=410, help="Faults to try, for each database.")
@click.option("--bulk", default=760, help="Short every-minute tasks, beside the special ones.")
@click.option(
    "--without",
    type=click.Choice([kind.__name__ for kind in WEIGHTS]),
    multiple=True,
    help="A kind of fault to leave out.",
)
@click.option(
    "--product",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Another checkout, whose scheduler_core the processes import.",
)
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder for each round's ledger, history and logs.",
)
def soak(databases, queue, **options):
    totals = defaultdict(Counter)
    for database in databases:
        began = time.monotonic()
        library = queue or USUAL_QUEUES[database]
        verdict = play(database, queue=library, **options)
        click.echo(
            f"{database} with {library}: {time.monotonic() - began:.0f} s, "
            f"{verdict.excused_overlaps} overlaps after a host was cut off"
        )
        counts = {
            "slots": verdict.outcomes,
            "dropped, stored as": verdict.dropped_as,
            "one-off requests": verdict.one_offs,
            "slots of backfills": verdict.backfill_slots,
            "starts of dependents": verdict.dependents,
            "faults": verdict.faults,
            "violations": Counter({name: len(found) for name, found in verdict.violations.items()}),
        }
        show(counts)
        for name, found in verdict.violations.items():
            for example in found[:: len(found) // 5 + 1]:
                click.echo(f"    {name}: {example}")
        for title, counted in counts.items():
            totals[title].update(counted)
    if len(databases) > 1:
        click.echo("In all:")
        show(totals)
    raise SystemExit(1 if totals["violations"].total() else 0)


def show(counts):
    for title, counted in counts.items():
        parts = ", ".join(f"{count:,} {name}" for name, count in counted.most_common())
        click.echo(f"  {counted.total():,} {title}: {parts or 'none'}")


def play(database, keep, **options):
    server = SERVERS[database]() if database in SERVERS else None
    try:
        with tempfile.TemporaryDirectory(prefix="tickboard-soak-") as folder:
            project = Project(Path(folder).resolve(), server and server.new_database())
            try:
                return play_round(project, server, **options)
            finally:
                if keep:
                    unwanted = shutil.ignore_patterns("product", "bytecode", "__pycache__")
                    shutil.copytree(folder, keep / database, ignore=unwanted, dirs_exist_ok=True)
    finally:
        if server:
            server.remove()


if __name__ == "__main__":
    soak()
