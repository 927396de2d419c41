"""A real Redis on loopback, and projects whose jobs go through it."""

import signal
import subprocess
import textwrap

import psutil
from redis import Redis

from scheduler_core.runner.log_text import plain_text
from tests.support.databases import find_program
from tests.support.project import BIN
from tests.support.waiting import free_port, is_listening, wait_until

PASSWORD = "hunter2-of-redis"


class RedisServer:
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", PASSWORD]
        self.process = subprocess.Popen(
            [find_program("redis-server"), *options, "--save", ""],
            cwd=folder,
            stdout=subprocess.DEVNULL,
        )
        wait_until(lambda: is_listening(self.port))
        self.client = Redis.from_url(self.url)

    def stop(self):
        self.client.close()
        self.process.kill()
        self.process.wait()


class QueueProject:
    """A Project, with a queue."""

    def __init__(self, project, redis):
        self.project = project
        self.redis = redis

    def __getattr__(self, name):
        return getattr(self.project, name)

    def define(self, source):
        self.project.define(self.setup + textwrap.dedent(source))

    def start_worker(self, *command, **options):
        with open(self.folder / "worker.log", "a") as log:
            options = {
                "env": {"SCHEDULE_HOST": "worker-1"},
                "stdout": log,
                "stderr": log,
                **options,
            }
            return self.project.start(*command, **options)

    def worker_log(self):
        return (self.folder / "worker.log").read_text()

    def run(self, name):
        return self.runs(name)[-1]

    def ended(self, name):
        wait_until(lambda: not self.run(name).is_live)
        return self.run(name)

    def log(self, name):
        return plain_text(self.store, self.run(name))

    def engine(self):
        return self.load_app().extensions["scheduler"].engine()


class RQProject(QueueProject):
    default_queue = "default"

    @property
    def setup(self):
        return f"app.config['SCHEDULE_QUEUE'] = {self.redis.url!r}\n"

    def worker(self, *arguments, **options):
        return self.start_worker(BIN / "flask", "schedule", "queue", "work", *arguments, **options)

    def drain(self):
        assert self.worker("--stop-when-empty").wait(60) == 0, self.worker_log()


class CeleryProject(QueueProject):
    default_queue = "celery"

    @property
    def setup(self):
        url = self.redis.url
        return (
            "from celery import Celery\n"
            f"celery = Celery('shop', broker={url!r}, backend={url!r})\n"
            "app.config['SCHEDULE_QUEUE'] = celery\n"
        )

    def worker(self, *arguments, module="app", **options):
        quick = ["--without-mingle", "--without-gossip", "--concurrency=1", "--loglevel=INFO"]
        return self.start_worker(
            BIN / "celery", "-A", f"{module}:celery", "worker", *quick, *arguments, **options
        )


def with_hangups(handling):
    """Options for a new process, which would otherwise inherit what `nohup` did to the tests."""
    return {"preexec_fn": lambda: signal.signal(signal.SIGHUP, handling)}


def kill_family(process):
    """As when its container or its machine goes. Frozen first, so that none sees another die."""
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    for each in family:
        each.suspend()
    for each in family:
        each.kill()
    process.wait()
    return family
