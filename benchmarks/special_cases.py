"""Work that does not fit a table of sizes. Each case is timed beside a plain one."""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

from benchmarks.against_laravel import Pair, medians
from benchmarks.installation import Installation, Visitor
from benchmarks.processes import HERE, environment, require, timed

BARE_APP = "import flask; app = flask.Flask('shop')"
LINES = 100_000_000
DASHBOARDS, POLL_SECONDS, POLLS = 50, 5, 4


def mounting(folder, seed):
    def start(source):
        return timed([sys.executable, "-c", source], environment(), HERE)[0]

    mounted = f"{BARE_APP}; import scheduler_core; scheduler_core.Scheduler(app)"
    yield (
        "an app's start with Tickboard mounted, to a bare one's",
        *medians(partial(start, mounted), partial(start, BARE_APP), 15),
    )


def fresh_interpreters(folder, seed):
    pair = Pair(folder, due=20, kind="command")
    yield (
        "20 due commands in fresh interpreters, to forked",
        *medians(partial(pair.tickboard, SCHEDULE_FORK="false"), pair.tickboard, 3),
    )


def every_second_for_a_day(folder, seed):
    sites = [Installation(folder, None, tasks=10, runs=1000, seed=seed) for _ in range(2)]
    for site in sites:
        site.flask("schedule", "test", "seconds")
    sites[0].add_history("seconds", 86_400, each=86_400, pace=timedelta(seconds=1))
    title = "with a day's rows of an every-second task, to without"
    yield f"a tick {title}", *medians(*(site.next_tick for site in sites), 5)
    with sites[0].dashboard() as full, sites[1].dashboard() as empty:
        pages = [partial(Visitor(each).request, "/task?name=seconds") for each in (full, empty)]
        yield f"its page {title}", *medians(*pages, 9)


def log_throughput(folder, seed):
    site = Installation(folder, None, tasks=10, runs=1000, seed=seed)

    def captured():
        return site.flask("schedule", "test", "loud", BENCH_LINES=LINES)[0]

    def piped():
        return timed(["sh", "-c", f"seq 1 {LINES} | cat > /dev/null"], environment(), HERE)[0]

    yield (
        "`test` of a task that prints 889 MB, to the same through `cat`",
        *medians(captured, piped, 3),
    )
    require(site.flask("schedule", "logs", "loud")[1].endswith(f"\n{LINES}\n"), "the log's tail")


def polling_dashboards(folder, seed):
    site = Installation(folder, None, tasks=1000, runs=1_000_000, seed=seed)
    with site.dashboard() as address, ThreadPoolExecutor(DASHBOARDS) as pool:
        visitors = [Visitor(address) for _ in range(DASHBOARDS)]
        calm_page = statistics.median(visitor.request("/") for visitor in visitors)
        calm_tick = statistics.median(site.next_tick() for _ in range(5))

        def poll(number):
            time.sleep(POLL_SECONDS * number / DASHBOARDS)
            for _ in range(POLLS):
                yield (elapsed := visitors[number].request("/"))
                time.sleep(max(0, POLL_SECONDS - elapsed / 1000))

        polls = [pool.submit(list, poll(number)) for number in range(DASHBOARDS)]
        ticks = []
        while not any(each.done() for each in polls):
            ticks.append(site.next_tick())
        pages = [elapsed for each in polls for elapsed in each.result()]
    title = f"while {DASHBOARDS} dashboards poll and ticks run back to back, to alone"
    yield f"a tick {title}", statistics.median(ticks), calm_tick
    yield f"the task list's p95 {title}", statistics.quantiles(pages, n=20)[-1], calm_page


CASES = (mounting, fresh_interpreters, every_second_for_a_day, log_throughput, polling_dashboards)


def report(folder, seed):
    print("| Case | ms | Beside, ms | Ratio |\n| --- | --: | --: | --: |")
    for case in CASES:
        for title, ours, plain in case(folder, seed):
            print(f"| {title} | {ours:,.0f} | {plain:,.0f} | {ours / plain:.2f} |")
