"""`crontab import`: printing a crontab as Python."""

import os
from typing import BinaryIO

import click

from scheduler_core.crontab.machine import machine_timezone, own_home
from scheduler_core.errors import RefusedError
from scheduler_core.text import counted
from scheduler_core.timing.zones import find_zone


@click.command("import")
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--system", is_flag=True, help="Lines have a user column, as in /etc/cron.d.")
@click.option(
    "--timezone", metavar="ZONE", help="The zone that cron ran in, if not this machine's."
)
def import_command(file: BinaryIO, system: bool, timezone: str | None) -> None:
    """Print a crontab as Python. Runs and changes nothing.

    Reads FILE or standard input: crontab -l | flask schedule crontab import
    """
    # Every tick loads this module, and none needs these.
    from scheduler_core.crontab import importer, parse

    if file.isatty():
        raise click.UsageError(
            "Name a file, or pipe one in: crontab -l | flask schedule crontab import"
        )
    path = os.path.abspath(str(getattr(file, "name", "")))
    system = system or path == "/etc/crontab" or os.path.dirname(path) == "/etc/cron.d"
    try:
        text = parse.read_text(file)
        zone = find_zone(timezone).key if timezone else machine_timezone()
        home = own_home()
        imported = importer.import_crontab(text, system=system, timezone=zone, home=home)
    except (RefusedError, ValueError, OSError) as error:
        raise click.ClickException(str(error)) from None

    # As bytes, because Python source is UTF-8 whatever the locale.
    click.echo(imported.python.encode(), nl=False)
    summary = [
        *imported.notes,
        *imported.problems,
        f"Converted {counted(imported.converted, 'job')}.",
    ]
    if imported.problems:
        summary.append(f"Could not convert {counted(len(imported.problems), 'line')}.")
    summary += [
        f"Left out line {number}, which is Tickboard's own." for number in imported.own_lines
    ]
    if imported.converted:
        summary.append(
            "The old lines still run until you remove them from the crontab;"
            " with both in place, each job runs twice."
        )
    click.echo("\n".join(summary), err=True)
    if imported.problems:
        raise SystemExit(1)
