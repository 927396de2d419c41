"""`crontab`: showing, installing and removing the crontab line."""

import os

import click

from scheduler_core.cli.crontab_import import import_command
from scheduler_core.cli.options import pass_engine
from scheduler_core.cli.printing import warn
from scheduler_core.crontab import install, installed
from scheduler_core.crontab.trial import answer_trial
from scheduler_core.engine import Engine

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


crontab.add_command(import_command)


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
