"""The application under test. Its tasks write the ledger that the round is judged by."""

import fcntl
import json
import os
import zlib
from contextlib import suppress
from datetime import timedelta

from scheduler_core.scheduling import tick
from scheduler_core.system import processes

GUARDED = 20
RECORD_START = (
    """printf '["start", "%s", "%s", "%s"]\\n' """
    '"$SCHEDULE_TASK" "$SCHEDULE_SLOT" "$SCHEDULE_HOST" >> ledger'
)


def periods(bulk):
    """Seconds between the slots of each task: the judge's own idea of the schedule."""
    return {
        **{f"bulk-{number}": 60 for number in range(bulk)},
        **{f"guarded-{number}": 60 for number in range(GUARDED)},
        "conditional": 60,
        "frequent": 15,
        "catching-up": 180,
        "only-in-new": 60,
        # Every two minutes in the old release, every minute in the new one.
        "changed": 60,
    }


def define(schedule, folder):
    host = os.environ["SCHEDULE_HOST"]
    is_new = os.environ["RELEASE"] == "new"
    clock = schedule.clock

    def write(*entry):
        with open(folder / "ledger", "a") as ledger:
            ledger.write(json.dumps(entry) + "\n")

    def true_time():
        return clock.now().timestamp() - float(os.environ["TEST_CLOCK_SKEW"])

    def guarded():
        """Holds a file lock while it lives, so an overlap shows whatever our tables say."""
        name, slot = os.environ["SCHEDULE_TASK"], os.environ["SCHEDULE_SLOT"]
        write("start", name, slot, host)
        me = {"pid": os.getpid(), "host": host, "since": true_time()}
        draft = folder / "alive" / f"draft.{os.getpid()}"
        with draft.open("w") as own:
            fcntl.flock(own, fcntl.LOCK_EX)
            json.dump(me, own)
            own.flush()
            mine = draft.rename(draft.with_name(f"{name}.{os.getpid()}"))
            for other in living(folder, name):
                if other != me:
                    write("overlap", name, other, me)
            end = clock.now() + timedelta(seconds=10 + zlib.crc32(f"{name}{slot}".encode()) % 600)
            while clock.now() < end and not (folder / "finish").exists():
                print("working")
                clock.sleep(5)
            mine.unlink()

    def plain(name):
        return schedule.exec(RECORD_START).name(name)

    for number in range(GUARDED):
        task = schedule.call(guarded).name(f"guarded-{number}").every_minute().without_overlapping()
        if number % 2:
            # Claimed by one host only, so that every host comes to hold locks.
            task.when(lambda number=number: (clock.now().minute + number) % 5 == int(host[-1]))
        if number % 4 == 0:
            task.run_in_background()
    plain("conditional").every_minute().when(lambda: host == "host-3")
    plain("frequent").every_fifteen_seconds()
    plain("catching-up").every_three_minutes().catch_up()
    plain("changed").cron("* * * * *" if is_new else "*/2 * * * *")
    if is_new:
        plain("only-in-new").every_minute()
    for number in range(int(os.environ["BULK"])):
        plain(f"bulk-{number}").every_minute()

    # Each host and boot is a machine of its own, as if the others' processes were out of sight.
    processes.this_machine = lambda: f"{host}:{os.environ['BOOT']}"
    follow_up = tick.Recovery.follow_up

    def note_that_the_tick_reached_the_database(recovery, supervisor):
        write("tick", host, true_time(), os.getpid())
        follow_up(recovery, supervisor)

    tick.Recovery.follow_up = note_that_the_tick_reached_the_database


def living(folder, name="guarded-*"):
    """The guarded runs whose process is alive."""
    for path in sorted((folder / "alive").glob(f"{name}.*")):
        with suppress(FileNotFoundError), path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                yield json.load(file)
