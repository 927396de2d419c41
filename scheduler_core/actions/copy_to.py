"""Copying all state into another database, so that no slot runs twice when ticks go on there."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from typing import NamedTuple

from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError, StoreError
from scheduler_core.runner.liveness import is_abandoned, is_supervised
from scheduler_core.store.copy.source import Snapshot, Source
from scheduler_core.store.copy.target import Target
from scheduler_core.store.models import Progress
from scheduler_core.text import counted, listed
from scheduler_core.time_limits import TICK_OVERDUE_AFTER
from scheduler_core.timing.durations import format_duration

_POLL_SECONDS = 0.5
_UNFINISHED = "The copy is unfinished, and ticks refuse the target until it is done."


class Copied(NamedTuple):
    address: str
    # By table. They are the same in both databases.
    counts: dict[str, int]
    # The host and the time, for each environment.
    last_ticks: dict[str, tuple[str, datetime]]
    # Whether one is so recent that another tick may follow.
    may_still_tick: bool
    # Runs that no process has, and which the target's first tick takes over.
    waiting: int
    # With `even_if_in_use` only: the tasks that were at work, and the tables that changed.
    at_work: list[str]
    changed: list[str]


def copy_to(
    engine: Engine,
    url: str,
    *,
    wait: timedelta,
    replace: bool,
    even_if_in_use: bool,
    say: Callable[[str], None],
    show: Callable[[Progress], None],
) -> Copied:
    with (
        closing(Source(engine.settings)) as source,
        closing(Target(engine.settings, url, replaces=replace)) as target,
        _advising_if_cut_short(target, say),
    ):
        with source.snapshot() as snapshot:
            target.check(snapshot)
        if not even_if_in_use:
            _wait_for_runs(engine, source, wait, say)
        with source.snapshot() as snapshot:
            now = snapshot.now(engine.clock)
            if (at_work := _at_work(snapshot, now)) and not even_if_in_use:
                raise _still_at_work(at_work)
            waiting = [r for r in snapshot.live_runs() if r.waits_for and not is_supervised(r, now)]
            before, last_ticks = snapshot.digests(), snapshot.last_ticks()
            total = counted(sum(snapshot.counts.values()), "row")
            say(f"Copying {total} from {source.address} to {target.address}.")
            _copy_rows(snapshot, target, show)
        target.check_counts(snapshot.counts)
        target.prepare_for_use(snapshot.revision)
        with source.snapshot() as later:
            after = later.digests()
        changed = [name for name in before | after if after.get(name) != before.get(name)]
        if changed and not even_if_in_use:
            raise _source_changed(changed)
        target.finish()
    is_recent = any(now - at < TICK_OVERDUE_AFTER for _, at in last_ticks.values())
    return Copied(
        target.address, snapshot.counts, last_ticks, is_recent, len(waiting), at_work, changed
    )


def _copy_rows(snapshot: Snapshot, target: Target, show: Callable[[Progress], None]) -> None:
    target.begin(snapshot)
    done, total = 0, sum(snapshot.counts.values())
    for batch in snapshot.batches(target.batch_bytes()):
        target.insert(batch)
        done += len(batch.rows)
        show(Progress(done, total, batch.columns[0].table.name))


@contextmanager
def _advising_if_cut_short(target: Target, say: Callable[[str], None]) -> Iterator[None]:
    advice = f"{_UNFINISHED} The source is unchanged. Run the same command again."
    try:
        yield
    except StoreError as error:
        if target.is_marked:
            raise StoreError(f"{error} {advice}") from error
        raise
    except KeyboardInterrupt:
        if target.is_marked:
            say(advice)
        raise


def _wait_for_runs(
    engine: Engine, source: Source, limit: timedelta, say: Callable[[str], None]
) -> None:
    def at_work() -> list[str]:
        with source.snapshot() as snapshot:
            return _at_work(snapshot, snapshot.now(engine.clock))

    if not (limit and (names := at_work())):
        return
    say(f"Waiting up to {format_duration(limit)} for {listed(names)} to end.")
    deadline = engine.clock.monotonic() + limit.total_seconds()
    while names and engine.clock.monotonic() < deadline:
        names = at_work()
        # After the last run too, since its supervisor may have a write to go.
        engine.clock.sleep(_POLL_SECONDS)


def _at_work(snapshot: Snapshot, now: datetime) -> list[str]:
    """The tasks for which a living process will yet write to the source."""
    running = {run.name for run in snapshot.live_runs() if is_supervised(run, now)}
    in_hooks = {
        name
        for name, supervisor, heartbeat_at in snapshot.owed_hooks()
        if not is_abandoned(supervisor, heartbeat_at, now)
    }
    return sorted(running | in_hooks)


def _still_at_work(names: list[str]) -> RefusedError:
    return RefusedError(
        f"Runs of {listed(names)} are live, and the copy would not get their results. Nothing was "
        "copied. Stop the ticks, and run this again with a longer --wait, or after "
        "`flask schedule stop NAME`. For a trial, add --even-if-in-use."
    )


def _source_changed(tables: list[str]) -> RefusedError:
    return RefusedError(
        f"The source was written to during the copy ({listed(tables)}). The target is behind it, "
        f"and could run a slot twice. {_UNFINISHED} Stop the ticks, the queue workers and the web "
        "app on every host, and run the same command again. For a trial, add --even-if-in-use."
    )
