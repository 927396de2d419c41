"""Tickboard beside Laravel, and beside Python's floor, in alternating pairs."""

import shutil
import statistics
import sys
import tempfile
import time
from datetime import timedelta
from functools import partial
from pathlib import Path

from benchmarks.processes import (
    HERE,
    MINUTE,
    NOON,
    PEAK_MEMORY,
    FlaskApp,
    environment,
    require,
    timed,
)


class Pair:
    """The same schedule on both sides. Every timed tick meets the history of the ones before."""

    def __init__(self, folder, *, total=100, due=0, kind="exec"):
        self.folder, self.due = Path(tempfile.mkdtemp(dir=folder)), due
        self.variables = {"BENCH_N": total, "BENCH_D": due, "BENCH_KIND": kind}
        self.ours = FlaskApp("peer", self.folder / "state", **self.variables)
        self.floor = FlaskApp("floor", self.folder / "floor")
        for minutes in range(7, 0, -1):
            self.ours.tick(NOON - minutes * MINUTE)
        shutil.copytree(self.ours.state, self.folder / "before")

    def rewind(self):
        shutil.rmtree(self.ours.state)
        shutil.copytree(self.folder / "before", self.ours.state)

    def tickboard(self, **variables):
        self.rewind()
        elapsed, succeeded = self.ours.tick(NOON, **variables)
        require(succeeded == self.due, f"Tickboard ran {succeeded} of {self.due}")
        return elapsed

    def laravel(self, **variables):
        elapsed, printed = self.artisan(**variables)
        ran = printed.count("Running scheduled command")
        require(ran == self.due, f"Laravel ran {ran} of {self.due}")
        return elapsed

    def artisan(self, wrapper=(), **variables):
        state = tempfile.mkdtemp(dir=self.folder)
        env = environment(**self.variables, BENCH_LOCKS=1, BENCH_STATE=state, **variables)
        return timed([*wrapper, "php", "artisan", "schedule:run"], env, HERE / "laravel")

    def python_floor(self):
        return self.floor.flask("commit")[0]

    def last_start(self, side, **variables):
        """Milliseconds until the last task began, by the stamps that the tasks write."""
        stamps = self.folder / "stamps"
        stamps.write_text("")
        elapsed = side(BENCH_STAMP=stamps, **variables)
        began = time.time() - elapsed / 1000
        give_up = time.monotonic() + 30
        while len(found := stamps.read_text().split()) < self.due and time.monotonic() < give_up:
            time.sleep(0.02)
        require(len(found) == self.due, f"{len(found)} of {self.due} tasks left a stamp")
        return (max(map(float, found), default=began) - began) * 1000


def medians(first, second, pairs):
    first(), second()
    samples = [(first(), second()) for _ in range(pairs)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def tick(folder, pairs, *, slow=False, **schedule):
    pair = Pair(folder, **schedule)
    for side in (pair.tickboard, pair.laravel):
        pair.last_start(side)
    return medians(pair.tickboard, pair.laravel, max(3, pairs // 4) if slow else pairs)


def last_of_twenty(folder, pairs):
    pair = Pair(folder, due=20, kind="command")

    def laravel():
        started = pair.last_start(pair.laravel, BENCH_SLEEP=1, BENCH_BG=1)
        # Its background commands would go on using the processors during our turn.
        time.sleep(3)
        return started

    return medians(
        partial(pair.last_start, pair.tickboard, BENCH_SLEEP=1), laravel, max(3, pairs // 2)
    )


def start_lag(folder, pairs):
    """The tick that `work` boots ahead of its minute, with the minute put 0.8 s away."""
    pair, idle = Pair(folder, due=1, kind="command"), Pair(folder)
    stamps = pair.folder / "stamps"
    lags, idle_ticks = [], []
    for _ in range(max(20, 3 * pairs)):
        pair.rewind()
        stamps.write_text("")
        minute_at = time.time() + 0.8
        variables = {"BENCH_SHIFT": NOON.timestamp() - minute_at, "BENCH_STAMP": stamps}
        pair.ours.flask("schedule", "run", "--minute", NOON.isoformat(), **variables)
        lags.append((float(stamps.read_text()) - minute_at) * 1000)
        idle_ticks.append(idle.laravel())
    return statistics.quantiles(lags, n=20, method="inclusive")[-1], statistics.median(idle_ticks)


def idle_against_floor(folder, pairs):
    pair = Pair(folder)
    return medians(pair.tickboard, pair.python_floor, pairs)


def list_against_floor(folder, pairs):
    pair = Pair(folder, total=1000)

    def listing():
        elapsed, printed = pair.ours.flask("schedule", "list")
        require(printed.count("\n") == 1001, "list left tasks out")
        return elapsed

    return medians(listing, pair.python_floor, pairs)


def peak_memory(folder, pairs):
    pair = Pair(folder)
    wrapper = (sys.executable, "-S", "-c", PEAK_MEMORY)
    pair.ours.now = NOON + timedelta(seconds=1)
    ours = pair.ours.flask("schedule", "run", "--quiet", wrapper=wrapper)
    return [float(printed.split()[-1]) for _, printed in (ours, pair.artisan(wrapper))]


FLOOR = "minimal Flask command"
ROWS = (
    ("Tick with 20 due commands", "Laravel", partial(tick, due=20, kind="command", slow=True)),
    ("Tick with 100 due commands", "Laravel", partial(tick, due=100, kind="command", slow=True)),
    ("Tick with 100 due `exec` tasks", "Laravel", partial(tick, due=100)),
    ("Idle tick with 10,000 tasks", "Laravel", partial(tick, total=10_000)),
    (
        "Time until the last of 20 one-second commands starts",
        "Laravel with `runInBackground`",
        last_of_twenty,
    ),
    ("Start lag under `work`, 95th percentile", "Laravel's idle tick", start_lag),
    ("Idle tick", FLOOR, idle_against_floor),
    ("`list` with 1,000 tasks", FLOOR, list_against_floor),
    ("Peak memory of an idle tick, in MiB", "Laravel", peak_memory),
    ("Idle tick", "Laravel", tick),
    ("Tick with 100 due functions that do nothing", "Laravel", partial(tick, due=100, kind="call")),
)


def report(folder, pairs, only):
    print("| Measurement | Compared with | Tickboard, ms | Other, ms | Ratio |")
    print("| --- | --- | --: | --: | --: |")
    for title, compared_with, measure in ROWS:
        if only.casefold() in title.casefold():
            ours, other = measure(folder, pairs)
            figures = f"{ours:,.0f} | {other:,.0f} | {ours / other:.2f}"
            print(f"| {title} | {compared_with} | {figures} |")
