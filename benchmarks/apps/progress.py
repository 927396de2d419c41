"""A task that times its own reports of progress, beside calls that do nothing."""

import json
import time

from flask import Flask

from scheduler_core import Scheduler, current_run

CALLS = 1_000_000
app = Flask(__name__)
schedule = Scheduler(app)


def nothing(done, total, text):
    pass


def milliseconds(function):
    start = time.process_time()
    for done in range(CALLS):
        function(done, CALLS, "invoices")
    return (time.process_time() - start) * 1000


@schedule.task().name("count").on_demand()
def count():
    pairs = [[milliseconds(current_run.progress), milliseconds(nothing)] for _ in range(7)]
    print(json.dumps(pairs))
