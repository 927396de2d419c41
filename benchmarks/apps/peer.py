"""The schedule of laravel/app/Kernel.php, driven by the same variables."""

import os
import time

import click
from flask import Flask
from shifted_clock import ShiftedClock

from scheduler_core import Scheduler

ZONES = ("UTC", "America/New_York", "Europe/Berlin")
STAMP = os.environ.get("BENCH_STAMP")
# For more idle minutes in a row than the everyday shapes leave.
IDLE = os.environ.get("BENCH_IDLE")
app = Flask(__name__)
schedule = Scheduler(app, clock=ShiftedClock())


def work():
    if STAMP:
        with open(STAMP, "a") as stamps:
            stamps.write(f"{time.time()}\n")
    if seconds := os.environ.get("BENCH_SLEEP"):
        time.sleep(float(seconds))


@app.cli.command()
@click.argument("tag")
def noop(tag):
    work()


def idle_expression(i):
    """Ten everyday shapes, none of them due in the first minutes of an hour."""
    j, shape = divmod(i, 10)
    m, h = 5 + (j * 7 + shape) % 50, (j * 5 + shape) % 24
    match shape:
        case 0:
            return "4-59/5 * * * *"
        case 1:
            return f"{5 + j % 9}-59/15 * * * *"
        case 2:
            return f"{m} * * * *"
        case 3:
            return f"{m} {h} * * *"
        case 4:
            return f"{m} {h} * * 1-5"
        case 5:
            return f"{m} */6 * * *"
        case 6:
            return f"{m} {h} * * {j % 7}"
        case 7:
            return f"{m} {h} {1 + j % 28} * *"
        case 8:
            return f"{m} 9-17 * * 1-5"
    return f"{m} {h} 1 1,4,7,10 *"


def define(total, due, kind):
    shell = 'date +%s.%N >> "$BENCH_STAMP"; sleep "${BENCH_SLEEP:-0}"; true' if STAMP else "true"
    for i in range(total):
        tag = f"t{i}"
        if kind == "exec":
            task = schedule.exec(f"{shell} {tag}")
        else:
            task = schedule.command(f"noop {tag}") if kind == "command" else schedule.call(work)
        expression = "* * * * *" if i < due else IDLE or idle_expression(i)
        task.name(tag).cron(expression).timezone(ZONES[i % 3]).without_overlapping().on_one_server()


define(int(os.environ["BENCH_N"]), int(os.environ["BENCH_D"]), os.environ["BENCH_KIND"])
