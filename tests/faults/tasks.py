"""The application under test. Its tasks write the ledger that the round is judged by."""

import fcntl
import json
import os
import sys
import time
import zlib
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import NamedTuple

GUARDED = 20
# Each lane's minutes between turns, and the longest that one of its tasks works, in seconds.
LANES = {"quick": (1, 12), "slow": (5, 90)}
STEPS = 3
RECORD_START = (
    """printf '["start", "%s", "%s", %s]\\n' """
    '"$SCHEDULE_TASK" "$SCHEDULE_SLOT" "$SCHEDULE_ATTEMPT" >> ledger'
)


class Expected(NamedTuple):
    """The judge's own idea of a task. Times are in seconds."""

    period: int = 60
    offset: int = 0
    # The period in the old release if it differs, and 0 if that release lacks the task.
    old_period: int | None = None
    has_lock: bool = False
    has_condition: bool = False
    attempts: int = 1
    lane: str | None = None
    step: int = 0
    depends_on: tuple = ()

    def latest_slot(self, at):
        return at - (at - self.offset) % self.period


# Those of requested_tasks.py. A period of 0 means that it runs on demand.
REQUESTED = {
    "asker-0": Expected(),
    "asker-1": Expected(),
    "billing": Expected(has_lock=True),
    "reminder": Expected(0),
    "reminder-job": Expected(0),
    "extract": Expected(120),
    "load": Expected(120, depends_on=("extract",)),
    "summary": Expected(depends_on=("extract",)),
    "publish": Expected(180, depends_on=("load", "summary")),
}
# A product that has no requests lacks these too. The old release calls the first FORMER_NAME.
TIMETABLES = {"renamed": Expected(has_condition=True), "interval": Expected(90)}
FORMER_NAME = "former"


def rare_tasks(bulk):
    """Their minutes between slots, and their first minute. Some are due in every minute."""
    return {f"rare-{n}": ((5, 10)[n % 2], n // 2 % 5) for n in range(10 + bulk // 10)}


def expected_tasks(bulk, has_requests):
    return {
        **(REQUESTED | TIMETABLES if has_requests else {}),
        **{f"bulk-{number}": Expected() for number in range(bulk)},
        **{
            f"guarded-{number}": Expected(has_lock=True, has_condition=bool(number % 2))
            for number in range(GUARDED)
        },
        **{
            name: Expected(minutes * 60, first * 60)
            for name, (minutes, first) in rare_tasks(bulk).items()
        },
        **{
            f"{lane}-{step}": Expected(minutes * 60, lane=lane, step=step)
            for lane, (minutes, _) in LANES.items()
            for step in range(STEPS)
        },
        "conditional": Expected(has_condition=True),
        "frequent": Expected(15),
        "catching-up": Expected(180),
        "retried": Expected(120, attempts=3),
        "only-in-new": Expected(old_period=0),
        "changed": Expected(old_period=120),
        "job": Expected(120),
        "rare-job": Expected(600, 180),
        "guarded-job": Expected(120, 60, has_lock=True),
    }


class Worker:
    """What the tasks of one process do."""

    def __init__(self, folder, clock):
        self.folder, self._clock = folder, clock
        self.host = os.environ["SCHEDULE_HOST"]

    @property
    def is_finishing(self):
        return (self.folder / "finish").exists()

    def write(self, *entry):
        write_entry(self.folder, *entry)

    def true_time(self):
        return self._clock.now().timestamp() - float(os.environ["TEST_CLOCK_SKEW"])

    def start(self):
        name, slot = os.environ["SCHEDULE_TASK"], os.environ["SCHEDULE_SLOT"]
        self.write("start", name, slot, int(os.environ["SCHEDULE_ATTEMPT"]))
        return name, slot

    def work(self, longest, lane=None, keeps_apart=True):
        name, slot = self.start()
        since = self.true_time()
        end = since + 2 + zlib.crc32(f"{name}{slot}".encode()) % longest
        self.write("work", name, slot, self.host, since, end)
        with self.alive(f"{lane}@{slot}" if lane else name, keeps_apart):
            self.stay_until(end)
        self.write("work", name, slot, self.host, since, self.true_time())

    def stay_until(self, end):
        while self.true_time() < end and not self.is_finishing:
            print("working")
            self._clock.sleep(4)

    @contextmanager
    def alive(self, group, keeps_apart):
        """Holds a file lock, so faults can find it, and an overlap shows whatever tables say."""
        me = {"pid": os.getpid(), "host": self.host, "since": self.true_time()}
        draft = self.folder / "alive" / f"draft-{os.getpid()}"
        with draft.open("w") as own:
            fcntl.flock(own, fcntl.LOCK_EX)
            json.dump(me, own)
            own.flush()
            mine = draft.rename(draft.with_name(f"{group}.{os.getpid()}"))
            for other in living(self.folder, group) if keeps_apart else ():
                if other != me:
                    self.write("overlap", group, other, me)
            yield
            mine.unlink()


def define(schedule, folder):
    host, release = os.environ["SCHEDULE_HOST"], os.environ["RELEASE"]
    bulk = int(os.environ["BULK"])
    clock = schedule.clock
    worker = Worker(folder, clock)
    write, true_time, start, work = worker.write, worker.true_time, worker.start, worker.work

    def only_if(task, name, test):
        def condition():
            if not (answer := test()):
                write("refusal", name, true_time())
            return answer

        task.when(condition)

    def plain(name):
        return schedule.exec(RECORD_START).name(name)

    if os.environ["REQUESTS"]:
        import_module("tests.faults.requested_tasks").define_requested(schedule, worker)
        plain("interval").every("90s")
        renamed = schedule.exec(RECORD_START.replace("$SCHEDULE_TASK", "renamed")).every_minute()
        # A claim that waits for its condition can be overtaken by the rename.
        renamed.when(lambda: True).name(FORMER_NAME if release == "old" else "renamed")
        if release == "new":
            renamed.renamed_from(FORMER_NAME)
    for number in range(GUARDED):
        name = f"guarded-{number}"
        task = schedule.call(work, 600).name(name).every_minute().without_overlapping()
        if number % 2:
            # Claimed by one host only, so that every host comes to hold locks.
            only_if(task, name, lambda n=number: (clock.now().minute + n) % 5 == int(host[-1]))
        if number % 4 == 0:
            task.run_in_background()
    for lane, (minutes, longest) in LANES.items():
        for step in range(STEPS):
            task = schedule.call(work, longest, lane).name(f"{lane}-{step}")
            task.cron(f"*/{minutes} * * * *").in_sequence(lane)
    only_if(plain("conditional").every_minute(), "conditional", lambda: host == "host-3")
    plain("frequent").every_fifteen_seconds()
    plain("catching-up").every_three_minutes().catch_up()
    fails_at_first = f'{RECORD_START}; [ "$SCHEDULE_ATTEMPT" -gt 1 ]'
    schedule.exec(fails_at_first).name("retried").every_two_minutes().retry(2, "30s")
    plain("changed").cron("* * * * *" if release == "new" else "*/2 * * * *")
    if release == "new":
        plain("only-in-new").every_minute()
    schedule.job(start).name("job").every_two_minutes()
    schedule.job(start).name("rare-job").cron("3-59/10 * * * *")
    schedule.job(work, 180).name("guarded-job").cron("1-59/2 * * * *").without_overlapping()
    for number in range(bulk):
        plain(f"bulk-{number}").every_minute()
    # Last, so that they are still waiting when a tick is struck.
    for name, (minutes, first) in rare_tasks(bulk).items():
        plain(name).cron(f"{first}-59/{minutes} * * * *")

    # Twenty supervisors that poll twenty times as often would take the processors from the runs.
    speed = float(os.environ["TEST_CLOCK_SPEED"])
    clock.sleep = lambda seconds: time.sleep(max(seconds / speed, min(seconds / 2, 0.05)))

    processes, recovery = patch_points()
    # Each host and boot is a machine of its own, as if the others' processes were out of sight.
    processes.this_machine = lambda: f"{host}:{os.environ['BOOT']}"
    if sys.argv[-1] == "run":
        # By its own clock, and no later than the tick itself will make it.
        began = clock.now().timestamp() - (time.time() - float(os.environ["SPAWNED_AT"]))
        follow_up = recovery.Recovery.follow_up

        def note_that_the_tick_reached_the_database(*arguments, **options):
            write("tick", host, release, began, true_time(), os.getpid())
            return follow_up(*arguments, **options)

        recovery.Recovery.follow_up = note_that_the_tick_reached_the_database


def patch_points():
    """All that the harness knows of the product's insides."""
    try:
        return [import_module(f"scheduler_core.{n}") for n in ("system.processes", "runs.recovery")]
    except ModuleNotFoundError:
        # Where 33b76f9 has them.
        names = "running.processes", "engine.recovery"
        return [import_module(f"scheduler_core.{name}") for name in names]


def write_entry(folder, *entry):
    with open(folder / "ledger", "a") as ledger:
        ledger.write(json.dumps(entry) + "\n")


def living(folder, group="*"):
    """The runs of `work` whose process is alive."""
    for path in sorted((folder / "alive").glob(f"{group}.*")):
        with suppress(FileNotFoundError), path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                yield json.load(file)
