"""The long round of the fault harness: `make soak`."""

import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from tests.faults.rounds import play_round
from tests.support.databases import SERVERS
from tests.support.project import Project

DATABASES = ("sqlite", *SERVERS)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option(
    "--database", "databases", type=click.Choice(DATABASES), multiple=True, default=DATABASES
)
@click.option("--seed", default=1)
@click.option("--minutes", default=70, help="Minutes on the fast clock, for each database.")
@click.option("--faults", default=450, help="Faults to try, for each database.")
@click.option("--bulk", default=500, help="Short every-minute tasks, beside the special ones.")
def soak(databases, **options):
    slots, faults, violations = Counter(), Counter(), Counter()
    for database in databases:
        began = time.monotonic()
        verdict = play(database, options)
        click.echo(
            f"{database}: {verdict.slots.total():,} slots, {verdict.started:,} started, "
            f"{verdict.faults.total():,} faults, {verdict.excused_overlaps} overlaps after a host "
            f"was cut off, {time.monotonic() - began:.0f} s"
        )
        for name, found in verdict.violations.items():
            violations[name] += len(found)
            for example in found[:5]:
                click.echo(f"  {name}: {example}")
        slots += verdict.slots
        faults += verdict.faults
    for title, counts in (("slots", slots), ("faults", faults), ("violations", violations)):
        parts = ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
        click.echo(f"{counts.total():,} {title}: {parts}")
    raise SystemExit(1 if violations.total() else 0)


def play(database, options):
    server = SERVERS[database]() if database in SERVERS else None
    try:
        with tempfile.TemporaryDirectory(prefix="tickboard-soak-") as folder:
            project = Project(Path(folder).resolve(), server and server.new_database())
            return play_round(project, server, **options)
    finally:
        if server:
            server.remove()


if __name__ == "__main__":
    soak()
