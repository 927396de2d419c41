"""Putting results on a terminal."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any

import click

from scheduler_core.definition.task import Task
from scheduler_core.reasons import GONE
from scheduler_core.runner.steps import Reporter
from scheduler_core.store.models import FAILURES, Run
from scheduler_core.text import counted, moment
from scheduler_core.timing.durations import format_duration

if TYPE_CHECKING:
    from scheduler_core.status.dependencies import Offer

_WIDEST_ALIGNED = 48


def print_json(objects: Iterable[dict[str, Any]]) -> None:
    # One object to a line. An indent would switch to the encoder's slow path.
    lines = ",\n".join(map(json.dumps, objects))
    click.echo(f"[\n{lines}\n]" if lines else "[]")


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], if_empty: str = "") -> None:
    """Plain columns that `grep` and `awk` can read. A long cell shifts its row; none is cut."""
    if not rows:
        click.echo(if_empty)
        return
    table = [header, *rows]
    sizes = [[_width(cell) for cell in row] for row in table]
    widths = [min(max(column), _WIDEST_ALIGNED) for column in zip(*sizes, strict=True)]
    lines = [
        "  ".join(c + " " * (w - s) for c, s, w in zip(row, size, widths, strict=True)).rstrip()
        for row, size in zip(table, sizes, strict=True)
    ]
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    from wcwidth import wcswidth

    # It answers -1 for text that has a control character.
    width: int = wcswidth("".join(c for c in cell if c >= " " and not "\x7f" <= c <= "\x9f"))
    return width


def when(instant: datetime | None, zone: tzinfo) -> str:
    return moment(instant, zone) if instant else "-"


def outcome(run: Run) -> str:
    """Such as "failed in 3 s (exit code 2)"."""
    if run.is_gone:
        return f"{run.state} ({GONE[run.state]})"
    count = f" {run.slot_count:,} slots" if run.slot_count > 1 else ""
    was_asked_to_stop = run.status == "stopped" and run.stop_requested_by
    # These reasons name the state themselves, as "stopped by root" does.
    if run.reason and (run.status == "timed_out" or was_asked_to_stop):
        return run.reason
    if run.waits_for == "dependency" or (run.waits_for and not run.reason):
        return f"{run.status} (waits for {': '.join(filter(None, (run.waiting_for, run.reason)))})"
    if run.is_live and run.reported:
        return f"{run.status} ({run.reported})"
    took = f" in {format_duration(run.duration)}" if run.duration is not None else ""
    reason = f" ({run.reason})" if run.reason else ""
    late = f", {format_duration(run.lateness)} late" if run.lateness else ""
    return f"{run.status.replace('_', ' ')}{count}{took}{late}{reason}"


def describe_offers(found: "Iterable[Offer]", zone: tzinfo) -> list[str]:
    from scheduler_core.diagnosis.answers import command, run_slot_command, typed_time

    lines = []
    for task, slots in found:
        ends = "--from", typed_time(slots[0], zone), "--to", typed_time(slots[-1], zone)
        line = command("backfill", *ends, name=task.name)
        line = line if len(slots) > 1 else run_slot_command(task.name, slots[0], zone)
        count = counted(len(slots), "slot")
        lines.append(f"{task.name} depends on it, and has {count} that can run now:\n  {line}")
    return lines


def warn(message: str) -> None:
    # A closed pipe or a full disk must not end a supervisor.
    with suppress(OSError):
        click.echo(message, err=True)


def report_invalid(tasks: Iterable[Task], code: str = "") -> None:
    for task in tasks:
        if task.error:
            warn(f"{task.invalid_message} {code}".rstrip())


class TickPrinter(Reporter):
    def __init__(self, zone: tzinfo, *, quiet: bool) -> None:
        self._zone = zone
        self._quiet = quiet
        self.has_printed = False

    def recorded(self, run: Run) -> None:
        colour = "green" if run.succeeded else "red" if run.status in FAILURES else "yellow"
        self.printed(
            f"{when(run.for_slot, self._zone)}  {run.name}  {click.style(outcome(run), colour)}\n"
        )

    def printed(self, text: str) -> None:
        self.has_printed = True
        if not self._quiet:
            with suppress(OSError, UnicodeError):
                click.echo(text, nl=False)

    def warning(self, message: str) -> None:
        warn(message)
