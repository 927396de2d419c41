from datetime import timedelta, tzinfo

import click

from scheduler_core.actions import copy_to as action
from scheduler_core.cli.options import DURATION, pass_engine
from scheduler_core.cli.printing import print_table, warn, when
from scheduler_core.cli.progress_bar import ProgressBar
from scheduler_core.engine import Engine
from scheduler_core.store.models import Progress
from scheduler_core.text import counted, listed

_BEHIND = (
    "the target is behind and could run a slot twice. To bring it up to date, stop everything and "
    "copy again with --replace."
)


@click.command("copy-to")
@click.argument("url")
@click.option(
    "--wait",
    type=DURATION,
    default="1m",
    show_default=True,
    help="How long to wait for live runs to end.",
)
@click.option("--replace", is_flag=True, help="Overwrite an earlier copy in which nothing has run.")
@click.option(
    "--even-if-in-use",
    is_flag=True,
    help="For a trial: finish although runs are live or the source changes. The copy is then "
    "behind, and ticks on it could run a slot twice.",
)
@pass_engine
def copy_to(engine: Engine, url: str, wait: timedelta, replace: bool, even_if_in_use: bool) -> None:
    """Copy all state into an empty database.

    URL is written like SCHEDULE_DATABASE_URL. The source is only read. First stop the ticks, the
    queue workers and the web app on every host. Start them again only when they have the new URL.

    If the copy is cut short, or the source changes meanwhile, ticks refuse the target. Run the
    command again then.
    """
    with _Display() as display:
        copied = action.copy_to(
            engine,
            url,
            wait=wait,
            replace=replace,
            even_if_in_use=even_if_in_use,
            say=display.say,
            show=display.show,
        )
    _report(copied, engine.settings.zone)


class _Display(ProgressBar):
    """Without a terminal, it prints a line for each tenth of the rows."""

    _tenths = 0

    def say(self, message: str) -> None:
        self.print(f"{message}\n", err=True)

    def show(self, progress: Progress | None) -> None:
        super().show(progress)
        percent = (progress and progress.percent) or 0
        if not self.is_shown and percent // 10 > self._tenths:
            self._tenths = percent // 10
            self.say(f"{percent:3}% {progress}")


def _report(copied: action.Copied, zone: tzinfo) -> None:
    print_table(("Table", "Rows"), [(name, f"{n:,}") for name, n in copied.counts.items() if n])
    total = counted(sum(copied.counts.values()), "row")
    click.echo(f"Copied {total} to {copied.address}. The counts of all tables match.")
    for environment, (host, at) in copied.last_ticks.items():
        which = f" of {environment}" if len(copied.last_ticks) > 1 else ""
        click.echo(
            f"The last tick{which} was at {when(at.replace(microsecond=0), zone)} on {host}."
        )
    if copied.waiting:
        click.echo(f"The target's first tick takes over {counted(copied.waiting, 'waiting run')}.")
    if copied.at_work:
        warn(f"Runs of {listed(copied.at_work)} were live during the copy, so {_BEHIND}")
    elif copied.changed:
        warn(f"The source changed during the copy ({listed(copied.changed)}), so {_BEHIND}")
    else:
        click.echo("Set SCHEDULE_DATABASE_URL to the new URL on every host before the next tick.")
        if copied.may_still_tick:
            warn(f"If a tick uses the source again, {_BEHIND}")
