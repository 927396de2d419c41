import re
import sys

import click

from scheduler_core.cli.options import Parsed, pass_engine
from scheduler_core.cli.printing import outcome, warn
from scheduler_core.engine import Engine
from scheduler_core.errors import NotFoundError
from scheduler_core.runs.history import run_of
from scheduler_core.runs.log_lines import MOST_CONTEXT, Line, lines_around
from scheduler_core.runs.log_query import Query
from scheduler_core.runs.log_search import Search
from scheduler_core.runs.output import write_log, write_raw_log
from scheduler_core.runs.stored_log import NoSuchLineError, open_log
from scheduler_core.store.models import Run

# A line's number, or else the offset of one of its bytes.
_Address = tuple[int | None, int | None]


def _parse_address(text: str) -> _Address:
    if not re.fullmatch(r"[1-9][0-9]{0,17}|@[0-9]{1,18}", text):
        raise ValueError("give a line's number, such as 120, or its address, such as @4096")
    return (None, int(text[1:])) if text.startswith("@") else (int(text), None)


@click.command()
@click.argument("name")
@click.option("--run", "run_id", type=int, metavar="ID", help="This run, not the latest one.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run ends.")
@click.option("--raw", is_flag=True, help="Print the very bytes that the task wrote.")
@click.option(
    "--search",
    "--grep",
    "text",
    metavar="TEXT",
    help="Print only the lines with this plain text. Exit with code 1 if there are none.",
)
@click.option("--match-case", is_flag=True, help="Tell capital from small letters in --search.")
@click.option(
    "--line",
    "address",
    type=Parsed("line", _parse_address),
    metavar="N|@OFFSET",
    help="Print only the line with this number or address.",
)
@click.option(
    "-C",
    "--context",
    type=click.IntRange(0, MOST_CONTEXT),
    metavar="N",
    help="With --search or --line, also print N lines before and after.",
)
@pass_engine
def logs(
    engine: Engine,
    name: str,
    run_id: int | None,
    follow: bool,
    raw: bool,
    text: str | None,
    match_case: bool,
    address: _Address | None,
    context: int | None,
) -> None:
    """Print the output of the latest run of the task NAME, from whichever host ran it."""
    ways = (text is not None) + (address is not None)
    if ways + (follow or raw) > 1:
        raise click.UsageError(
            "--search and --line go with neither each other, --follow nor --raw."
        )
    if context is not None and not ways:
        raise click.UsageError("--context needs --search or --line.")
    if match_case and text is None:
        raise click.UsageError("--match-case needs --search.")
    try:
        query = None if text is None else Query(text, match_case=match_case)
    except ValueError as error:
        raise click.BadParameter(f"{error}.", param_hint="--search") from None
    run = run_of(engine, name, run_id)
    if query:
        _print_matches(engine, run, query, context or 0)
    elif address:
        _print_line(engine, run, address, context or 0)
    else:
        _print_log(engine, run, follow=follow, raw=raw)


def _print_log(engine: Engine, run: Run, *, follow: bool, raw: bool) -> None:
    write = write_raw_log if raw else write_log
    run = write(engine, run, lambda page: click.echo(page, nl=False), follow=follow)
    if not run.output_size and not run.is_live:
        warn(f"Run {run.id} {outcome(run)} and printed nothing.")
    # Whoever follows a log may have seen what was dropped later.
    if not follow:
        with open_log(engine, run.id) as stored:
            notice = stored.cut_notice()
        if notice:
            warn(f"{notice} SCHEDULE_MAX_OUTPUT sets the limit.")
    for note in run.notes or ():
        warn(note)


def _print_matches(engine: Engine, run: Run, query: Query, context: int) -> None:
    with open_log(engine, run.id) as stored:
        found, notice = Search(stored, query), stored.cut_notice(searched=True)
    for listed in found.lines(context):
        if listed:
            _echo(*listed)
        elif context:
            click.echo("--")
    warn(f"{found.in_words} in run {run.id}. {notice}".rstrip())
    if not found.total:
        sys.exit(1)


def _print_line(engine: Engine, run: Run, address: _Address, context: int) -> None:
    with open_log(engine, run.id) as stored:
        try:
            at = stored.find_line(*address)
        except NoSuchLineError as error:
            raise NotFoundError(f"{error} {stored.cut_notice()}".rstrip()) from None
        window = lines_around(stored, at, context)
    wanted = window.line_at(at)
    for line in window.lines:
        _echo(line, line is wanted)


def _echo(line: Line, is_match: bool) -> None:
    """As `grep -n` does, with a label that --line takes."""
    label = "" if line.at is None else f"{line.number or f'@{line.at}'}{':' if is_match else '-'}"
    text = line.text.removesuffix("\n")
    # The code that ends a colour may be in a line that is not printed.
    click.echo(label + text + ("\x1b[0m" if "\x1b" in text else ""))
