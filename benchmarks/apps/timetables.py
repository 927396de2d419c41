"""Tasks that are not due around noon, with plain cron expressions or with the other timetables."""

import os
from datetime import date, timedelta
from random import Random

from flask import Flask
from shifted_clock import ShiftedClock

from scheduler_core import Scheduler

ZONES = ("UTC", "Europe/Lisbon", "Europe/Madrid")
HOLIDAYS = [date(2027, 4, 1) + timedelta(days=17 * n) for n in range(20)]
app = Flask(__name__)
schedule = Scheduler(app, clock=ShiftedClock())


def define(total, is_plain):
    random = Random(1)
    for number in range(total):
        task = schedule.exec(["true", str(number)]).name(f"task {number}")
        task.timezone(random.choice(ZONES))
        at = f"{random.randrange(15, 23)}:{random.randrange(60):02}"
        day = date(2027, 1, 1) + timedelta(days=random.randrange(50))
        match None if is_plain else number % 5:
            case None:
                task.daily_at(at)
            case 0:
                task.every("24h").starting(f"{day} {at}")
            case 1:
                task.every("2 weeks").mondays().at(at).starting(day).ending("2028-01-01")
            case 2:
                task.once_at(f"{day + timedelta(days=90)} {at}")
            case 3:
                task.daily_at(at).spread("30m")
            case 4:
                task.weekdays().at(at).except_dates(HOLIDAYS)


define(int(os.environ["BENCH_N"]), "BENCH_PLAIN" in os.environ)
