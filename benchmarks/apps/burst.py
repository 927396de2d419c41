"""BENCH_N trivial tasks that are due at once, and the same work without Tickboard."""

import os

LIBRARY, QUEUE = os.environ.get("BENCH_LIBRARY"), os.environ.get("BENCH_QUEUE")
if LIBRARY == "gevent":
    import gevent.monkey

    gevent.monkey.patch_all()
    gevent.sleep(0)
elif LIBRARY == "opentelemetry":
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    # No span is made, so nothing is sent.
    TracerProvider().add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
elif LIBRARY == "thread":
    import threading

    threading.Thread(target=threading.Event().wait, daemon=True).start()

from flask import Flask  # noqa: E402
from shifted_clock import ShiftedClock  # noqa: E402
from stamp import COUNT, stamp  # noqa: E402

from scheduler_core import Scheduler  # noqa: E402

app = Flask(__name__)
schedule = Scheduler(app, clock=ShiftedClock())
app.cli.command("stamp")(stamp)
if QUEUE == "rq":
    app.config["SCHEDULE_QUEUE"] = os.environ["BENCH_REDIS"]
elif QUEUE == "celery":
    from with_celery import celery, stamp_task

    app.config["SCHEDULE_QUEUE"] = celery

for number in range(COUNT):
    if os.environ.get("BENCH_KIND") == "command":
        task = schedule.command("stamp")
    else:
        task = (
            schedule.job(stamp_task if QUEUE == "celery" else stamp)
            if QUEUE
            else schedule.call(stamp)
        )
    task.name(f"t{number}").every_minute()


@app.cli.command()
def forks():
    """The least that a process for each run can cost: no record, no log and no exit handlers."""
    engine = app.extensions["scheduler"].engine()
    engine.load_tasks()
    places = min(COUNT, engine.settings.max_concurrent)
    for started in range(COUNT + places):
        if started >= places:
            os.wait()
        if started < COUNT and os.fork() == 0:
            stamp()
            os._exit(0)


@app.cli.command()
def enqueue():
    """The same function as plain jobs of the queue."""
    if QUEUE == "rq":
        from redis import Redis
        from rq import Queue

        send = Queue(connection=Redis.from_url(os.environ["BENCH_REDIS"])).enqueue
    for _ in range(COUNT):
        send(stamp) if QUEUE == "rq" else stamp_task.delay()
