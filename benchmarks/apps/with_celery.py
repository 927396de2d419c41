"""A Celery app, whose beat has every entry due at its start."""

import os
from datetime import UTC, datetime

from celery import Celery
from stamp import COUNT, stamp

celery = Celery("burst", broker=os.environ["BENCH_REDIS"])
stamp_task = celery.task(stamp, name="stamp")
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
celery.conf.beat_schedule = {
    f"t{number}": {"task": "stamp", "schedule": 3600, "last_run_at": LONG_AGO}
    for number in range(COUNT)
}
