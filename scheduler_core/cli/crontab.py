import os
from typing import BinaryIO

import click

from scheduler_core.cli.options import pass_engine
from scheduler_core.cli.printing import warn
from scheduler_core.crontab import importer, install, installed, parse
from scheduler_core.crontab.machine import machine_timezone, own_home
from scheduler_core.crontab.trial import answer_trial
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.text import counted
from scheduler_core.timing.zones import find_zone

_every_option = click.option(
    "--every",
    type=click.Choice([1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60]),
    default=1,
    metavar="MINUTES",
    help="For a host whose cron comes only every 5 or 15 minutes. Ticks still come every minute.",
)


@click.group()
def crontab() -> None:
    """Manage the one crontab line, or turn a crontab into Python."""


@crontab.command()
@_every_option
@pass_engine
def show(engine: Engine, every: int) -> None:
    """Print the line for this project. Changes nothing.

    It has absolute paths, keeps --app and --env-file, and follows a `current` symlink. Its
    errors go to cron.log in the state folder, where `doctor` reads them.
    """
    _print_line(installed.wanted_line(engine, every=every))


@crontab.command("install")
@_every_option
@click.option("--no-trial", is_flag=True, help="Do not try the line first.")
@pass_engine
def install_line(engine: Engine, every: int, no_trial: bool) -> None:
    """Put the line in your crontab, in place of an earlier one of this project.

    First it boots the app in cron's bare environment, without running tasks, and refuses if that
    fails or gives other settings or tasks. Every other line stays as it is.
    """
    change = install.install(engine, every=every, trial=not no_trial)
    _report(change, otherwise="The line is installed already.")


@crontab.command()
@pass_engine
def remove(engine: Engine) -> None:
    """Take this project's line out of your crontab. Live runs go on."""
    _report(install.remove(engine), otherwise="There is no line of this project to remove.")


@crontab.command(hidden=True)
@pass_engine
def trial(engine: Engine) -> None:
    """What `install` runs in cron's environment."""
    # Past `sys.stdin` and `sys.stdout`, which the app may have replaced.
    with open(0, closefd=False) as question, open(1, "w", closefd=False) as answer:
        print(answer_trial(engine, question.read()), file=answer)


def _report(change: install.Change, *, otherwise: str) -> None:
    for line in change.removed:
        _print_line(f"Removed: {line}")
    if change.added:
        _print_line(f"Installed: {change.added}")
    elif not change.removed:
        _print_line(otherwise)
    for warning in change.warnings:
        warn(warning)


def _print_line(text: str) -> None:
    if text.isascii():
        click.echo(text)
        return
    # As bytes, because a path need not be valid in the encoding of `sys.stdout`.
    with open(1, "wb", closefd=False) as output:
        output.write(os.fsencode(f"{text}\n"))


@crontab.command("import")
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--system", is_flag=True, help="Lines have a user column, as in /etc/cron.d.")
@click.option(
    "--timezone", metavar="ZONE", help="The zone that cron ran in, if not this machine's."
)
def import_command(file: BinaryIO, system: bool, timezone: str | None) -> None:
    """Print a crontab as Python. Runs and changes nothing.

    Reads FILE or standard input: crontab -l | flask schedule crontab import
    """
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
    summary = [*imported.notes, *imported.problems]
    summary.append(f"Converted {counted(imported.converted, 'job')}.")
    if imported.problems:
        summary.append(f"Could not convert {counted(len(imported.problems), 'line')}.")
    summary += [f"Left out line {n}, which is Tickboard's own." for n in imported.own_lines]
    if imported.converted:
        summary.append(
            "The old lines still run until you remove them from the crontab;"
            " with both in place, each job runs twice."
        )
    click.echo("\n".join(summary), err=True)
    if imported.problems:
        raise SystemExit(1)
