"""APScheduler with its defaults, threads and no store, and every job due at its start."""

from datetime import UTC, datetime

from apscheduler.schedulers.blocking import BlockingScheduler
from flask import Flask
from stamp import COUNT, stamp

app = Flask(__name__)
scheduler, now = BlockingScheduler(), datetime.now(UTC)
for _ in range(COUNT):
    scheduler.add_job(stamp, "interval", hours=1, next_run_time=now, misfire_grace_time=None)
scheduler.start()
