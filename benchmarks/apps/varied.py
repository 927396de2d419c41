"""A schedule drawn at random from the whole language. Nothing has been tuned to it."""

import os
from random import Random

from flask import Flask
from shifted_clock import ShiftedClock

from scheduler_core import Operator, Scheduler

ZONES = ("UTC", "Asia/Tehran", "America/Santiago", "Europe/Madrid", "Australia/Lord_Howe")
app = Flask(__name__)
app.config.update(SCHEDULE_URL_PREFIX="/", SCHEDULE_KEEP_RUNS=10**6, SCHEDULE_KEEP_FOR="3650d")
schedule = Scheduler(app, clock=ShiftedClock())
if "BENCH_ACCOUNTS" not in os.environ:
    schedule.authorize(lambda: Operator("admin", "admin"))


def define(total):
    random = Random(os.environ["BENCH_SEED"])
    for number in range(total - 3):
        task = schedule.exec(["true", str(number)]).name(f"task {number}")
        task.timezone(random.choice(ZONES)).tags(f"team-{number % 7}").timeout("10m")
        at = f"{random.randrange(24)}:{random.randrange(60):02}"
        match random.randrange(7):
            case 0:
                task.hourly_at(random.randrange(60)).between("08:00", "18:00").weekdays()
            case 1:
                task.weekly_on(random.randrange(7), at)
                if os.environ.get("BENCH_CATCH_UP") != "no":
                    task.catch_up()
            case 2:
                task.last_day_of_month(at)
            case 3:
                task.monthly_on(random.randint(1, 28), at).without_overlapping()
            case 4:
                task.cron(f"{random.randrange(60)} 9 * * 5#{random.randint(1, 4)}")
            case _:
                task.daily_at(at).retry(2, "1m")
    schedule.call(print, "hello").name("busy").every_minute().without_overlapping()
    schedule.exec("seq 1 $BENCH_LINES").name("loud").on_demand()
    schedule.exec("true").name("seconds").on_demand()


define(int(os.environ["BENCH_N"]))
