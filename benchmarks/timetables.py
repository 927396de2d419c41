"""What intervals, dates, spread and overrides cost, each beside the plain case."""

import tempfile
import time
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks.against_laravel import medians
from benchmarks.processes import MINUTE, NOON, FlaskApp, require
from scheduler_core.definition.schedule import Schedule
from scheduler_core.timing import clock_changes, days

START = datetime(2027, 3, 1, tzinfo=UTC)
CHAINS = (
    'every("90m")',
    'every("90m").weekdays().between("08:00", "18:00")',
    'every("2 weeks").mondays()',
    'every("5 months")',
)
# Enough starting points that both sides meet every season, and every place in the interval.
ASKED = [timedelta(hours=37 * n) for n in range(500)]


def next_slots(chain):
    schedule = Schedule()
    eval(f"schedule.exec('true').{chain}.starting(START).timezone('Europe/Madrid')")
    [task] = schedule.compile(timezone="UTC", check_command=lambda _: None)

    def ask(since):
        # As in a tick, which is a new process.
        clock_changes.offset_periods.cache_clear()
        days.first_day_from.cache_clear()
        began = time.process_time()
        found = [task.timetable.next_after(START + since + later) for later in ASKED]
        require(all(found), "a next slot")
        return (time.process_time() - began) * 1000

    century, day = (partial(ask, timedelta(days=count)) for count in (36525, 1))
    title = f"500 next slots of `{chain}`, a century after its start to a day"
    return title, *medians(century, day, 21)


def whole_commands(folder, total):
    sites = [
        FlaskApp("timetables", tempfile.mkdtemp(dir=folder), BENCH_N=total, **variables)
        for variables in ({}, {"BENCH_PLAIN": 1})
    ]
    for site in sites:
        site.tick(NOON - 30 * MINUTE)

    def tick(site):
        return site.tick(site.now.replace(second=0) + MINUTE)[0]

    def run(site, *words):
        return site.flask("schedule", *words)[0]

    title = f"with {total:,} tasks of these timetables, to daily tasks"
    yield f"An idle tick {title}", *medians(*(partial(tick, site) for site in sites), 7)
    yield f"`list` {title}", *medians(*(partial(run, site, "list") for site in sites), 3)
    plain, minutes = sites[1], iter(range(60))

    def reschedule():
        return run(plain, "reschedule", "task 1", f"{next(minutes)} 3 * * *")

    disable = partial(run, plain, "disable", "task 2")
    yield f"`reschedule` with {total:,} tasks, to `disable`", *medians(reschedule, disable, 3)


def report(folder):
    print("| Case | ms | Beside, ms | Ratio |\n| --- | --: | --: | --: |")
    rows = [map(next_slots, CHAINS), *(whole_commands(folder, total) for total in (100, 10_000))]
    for title, ours, plain in (row for some in rows for row in some):
        print(f"| {title} | {ours:,.1f} | {plain:,.1f} | {ours / plain:.2f} |")
