"""Tickboard beside a bare fork, APScheduler, Celery and RQ, which take turns on the same work.

Each time is from the start of the process that schedules or sends the work until the last piece of
it starts. Workers are running and idle before that.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from benchmarks.processes import BIN, HERE, MINUTE, NOON, FlaskApp, require
from benchmarks.servers import each_database
from tests.queues.brokers import RedisServer

TURNS = 3
_GIVE_UP_SECONDS = 40


class Burst(FlaskApp):
    def __init__(self, folder, server, count, **variables):
        state = Path(tempfile.mkdtemp(dir=folder))
        self.count, self.stamps = count, state / "stamps"
        self.log = state / "log"
        self.log.touch()
        if server:
            variables["SCHEDULE_DATABASE_URL"] = server.new_database()
        super().__init__("burst", state, BENCH_N=count, BENCH_STAMP=self.stamps, **variables)
        self.minute = NOON

    @contextmanager
    def running(self, *command):
        options = {"env": self.env(), "cwd": HERE / "apps", "stdin": subprocess.DEVNULL}
        with (
            open(self.log, "a") as log,
            subprocess.Popen(command, stdout=log, stderr=log, **options) as process,
        ):
            try:
                yield
            finally:
                process.terminate()

    @contextmanager
    def workers(self, queue, module="burst"):
        """Two processes that take jobs."""
        with ExitStack() as stack:
            if queue == "rq":
                for _ in range(2):
                    work = "--app", module, "schedule", "queue", "work"
                    stack.enter_context(self.running(BIN / "flask", *work))
            else:
                work = "-A", f"{module}:celery", "worker", "--concurrency=2", "--without-mingle"
                stack.enter_context(self.running(BIN / "celery", *work))
            yield

    def until_last(self, start):
        """`start` returns a context in which the work goes on. Returns the milliseconds."""
        self.stamps.write_text("")
        began = time.time()
        with start():
            while len(found := self.stamps.read_text().split()) < self.count:
                if time.time() - began > _GIVE_UP_SECONDS:
                    require(False, f"{len(found)} of {self.count}\n{self.log.read_text()[-2000:]}")
                time.sleep(0.1)
        require(len(self.stamps.read_text().split()) == self.count, "some work ran twice")
        return (max(map(float, found)) - began) * 1000

    def command(self, *arguments):
        return self.until_last(lambda: nullcontext(self.flask(*arguments)))

    def program(self, *command):
        return self.until_last(partial(self.running, *command))

    def next_minute(self):
        """For all processes that start from now on."""
        self.minute += MINUTE
        self.variables["BENCH_SHIFT"] = self.minute.timestamp() + 1 - time.time()

    def tickboard(self):
        self.next_minute()
        return self.checked_tick()

    def checked_tick(self):
        elapsed = self.command("schedule", "run", "--quiet")
        for _ in range(_GIVE_UP_SECONDS):
            newest = self.json("history", f"--limit={self.count}")
            if not {run["status"] for run in newest} & {"queued", "running"}:
                break
        succeeded = {run["name"] for run in newest if run["status"] == "succeeded"}
        require(len(succeeded) == self.count, f"{len(succeeded)} of {self.count} succeeded")
        return elapsed


def in_turns(sides):
    """The median of each. The first turn warms up, and the first side is Tickboard."""
    turns = [[measure() for measure in sides.values()] for _ in range(TURNS + 1)][1:]
    return dict(zip(sides, map(statistics.median, zip(*turns, strict=True)), strict=True))


def functions(folder, server, redis):
    burst = Burst(folder, server, 1000, BENCH_REDIS=redis.url)
    sides = {"": burst.tickboard, "a bare fork for each": partial(burst.command, "forks")}
    if server:
        return in_turns(sides)
    beat = BIN / "celery", "-A", "with_celery", "beat", "--scheduler=celery.beat.Scheduler"
    sides["Celery beat, with a prefork worker"] = partial(burst.program, *beat)
    sides["APScheduler's threads"] = partial(burst.program, sys.executable, "with_apscheduler.py")
    with burst.workers("celery", "with_celery"):
        return in_turns(sides)


def jobs(queue, folder, server, redis):
    burst = Burst(folder, server, 100, BENCH_QUEUE=queue, BENCH_REDIS=redis.url)

    def tickboard():
        # Workers keep their clock, so each turn has workers of its own, which a plain turn warms.
        burst.next_minute()
        with burst.workers(queue):
            burst.command("enqueue")
            plain.append(burst.command("enqueue"))
            return burst.checked_tick()

    plain = []
    sides = {"": tickboard, f"plain {'RQ' if queue == 'rq' else 'Celery'}": plain.pop}
    if queue == "celery":
        sides["a bare fork for each"] = partial(burst.command, "forks")
    return in_turns(sides)


def commands(library, folder, server, redis):
    burst = partial(Burst, folder, server, 20, BENCH_KIND="command")
    sides = burst(BENCH_LIBRARY=library), burst()
    return in_turns({"": sides[0].tickboard, "the app without it": sides[1].tickboard})


ON_EACH_DATABASE = {
    "1,000 due functions": functions,
    "100 jobs through two RQ workers": partial(jobs, "rq"),
    "100 jobs through two Celery workers": partial(jobs, "celery"),
}
ON_SQLITE = {
    "20 commands in an app with an OpenTelemetry exporter": partial(commands, "opentelemetry"),
    "20 commands in an app with gevent": partial(commands, "gevent"),
    "20 commands in an app with a thread that forbids a fork": partial(commands, "thread"),
}


def report(folder, only):
    print("| Work | Database | Beside | Tickboard, ms | Beside, ms | Ratio |")
    print("| --- | --- | --- | --: | --: | --: |")
    with ExitStack() as stack:
        redis = RedisServer(folder)
        stack.callback(redis.stop)
        for database, server in each_database():
            for title, measure in (ON_EACH_DATABASE | ({} if server else ON_SQLITE)).items():
                if only.casefold() in f"{title}, {database}".casefold():
                    redis.client.flushall()
                    others = measure(folder, server, redis)
                    ours = others.pop("")
                    for beside, other in others.items():
                        figures = f"{ours:,.0f} | {other:,.0f} | {ours / other:.2f}"
                        print(f"| {title} | {database} | {beside} | {figures} |")
