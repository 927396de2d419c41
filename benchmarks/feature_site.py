"""An installation that uses every feature, and the records that it would have gathered."""

import time
from contextlib import contextmanager
from datetime import timedelta
from subprocess import DEVNULL, PIPE, Popen
from uuid import uuid4

import sqlalchemy as sa
from rq import Queue
from rq.job import Job

from benchmarks.installation import SAME_IN_EACH_RUN, Installation
from benchmarks.on_request import like_row
from benchmarks.processes import BIN, HERE, NOON, require
from scheduler_core.store.tables import (
    backfill_slots,
    backfills,
    environments,
    one_offs,
    runs,
    tasks,
)
from tests.support.waiting import wait_until

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
CRONTAB_LINES = (
    "# Job {n}\n{minute} 3 * * 1-5 cd /srv && ./backup.sh {n} >> /var/log/{n}.log 2>&1",
    "*/5 {hour} * * * flock -n /tmp/{n}.lock php /srv/artisan report:send {n}",
    "{minute} {hour} 1,15 * * docker exec web python manage.py clear_{n}",
    "@daily curl -fsS https://example.com/ping/{n} > /dev/null",
)


class FeatureSite(Installation):
    def __init__(self, folder, server, redis, *, scale, seed):
        self.scale, self.redis = scale, redis.client
        self.redis.flushall()
        variables = {"BENCH_SCALE": scale, "BENCH_ACCOUNTS": 1, "BENCH_LINES": 70_000 * scale}
        variables |= {"SCHEDULE_QUEUE": redis.url}
        sizes = {"tasks": 100 * scale, "runs": 20_000 * scale}
        super().__init__(folder, server, **sizes, seed=seed, app="featured", **variables)
        self.hours, self.days = 720 * scale, 30 * scale
        self.add_history("hourly", self.hours, each=self.hours, pace=HOUR)
        self._add_one_offs(1000 * scale)

    @property
    def statements(self):
        """How many its processes have sent so far."""
        return (self.state / "statements").stat().st_size

    def let_time_pass(self):
        """Until now each process began at the time of the last tick."""
        self.variables["BENCH_SHIFT"] = self.now.timestamp() - time.time()

    def count(self, table, *where):
        with self.connection() as connection:
            return connection.scalar(sa.select(sa.func.count()).select_from(table).where(*where))

    def add_account(self, name, password):
        adding = self._start("user", "add", name, "--password-stdin")
        adding.communicate(password.encode())
        require(adding.returncode == 0, "an account was added")

    @contextmanager
    def worker(self):
        """Yields the process of an idle worker."""
        with self._start("queue", "work", "--queue", "default") as process:
            try:
                wait_until(lambda: self.redis.pubsub_channels())
                yield process
            finally:
                process.terminate()

    def add_failed_jobs(self, count, *, task_count, days_ago):
        """To the database and to Redis. Returns the ids of their runs, oldest first."""
        job_ids = [str(uuid4()) for _ in range(count)]
        with self.connection() as connection:
            named = sa.select(tasks.c.environment_id, tasks.c.id).where(tasks.c.name.like("job %"))
            owners, rows = connection.execute(named.limit(task_count)).all(), []
            for number, job_id in enumerate(job_ids):
                environment_id, task_id = owners[number % task_count]
                age = days_ago + (count - 1 - number) // task_count
                slot = NOON.replace(minute=13) - age * DAY
                row = {"environment_id": environment_id, "task_id": task_id, "job_id": job_id}
                row |= dict.fromkeys(("slot", "due_at", "started_at", "finished_at"), slot)
                rows.append(row | {"status": "failed", "is_job": True, "queue": "default"})
            connection.execute(runs.insert(), [SAME_IN_EACH_RUN | row for row in rows])
            added = sa.select(runs.c.id).where(runs.c.job_id.in_(job_ids)).order_by(runs.c.id)
            run_ids = connection.scalars(added).all()
        registry = Queue(connection=self.redis).failed_job_registry
        for job_id in job_ids:
            job = Job.create(print, id=job_id, origin="default", connection=self.redis)
            job.set_status("failed")
            registry.add(job, ttl=3600)
        return run_ids

    @property
    def failures_in_redis(self):
        return Queue(connection=self.redis).failed_job_registry.count

    def finish_backfills(self):
        """As if ticks had run all their slots."""
        with self.connection() as connection:
            waiting = backfill_slots.c.status == "waiting"
            connection.execute(backfill_slots.update().where(waiting).values(status="succeeded"))
            connection.execute(backfills.update().values(ended_at=self.now))

    def write_crontab(self, jobs):
        lines = (
            CRONTAB_LINES[n % len(CRONTAB_LINES)].format(n=n, minute=n % 59, hour=n % 23)
            for n in range(jobs)
        )
        path = self.state / "crontab"
        path.write_text("\n".join(lines) + "\n")
        return path

    def _start(self, *arguments):
        command = [BIN / "flask", "--app", self.name, "schedule", *arguments]
        streams = {"stdin": PIPE, "stdout": DEVNULL, "stderr": DEVNULL}
        return Popen(command, env=self.env(), cwd=HERE / "apps", **streams)

    def _add_one_offs(self, count):
        with self.connection() as connection:
            own = connection.scalar(sa.select(environments.c.id))
            rows = [like_row(own, n, f"key{n}") | {"task": "export"} for n in range(count)]
            connection.execute(one_offs.insert(), rows)
