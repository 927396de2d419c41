"""The old scheduler and Tickboard side by side, and the times that each gives."""

import json
import re
import shlex
import time
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import islice
from unittest.mock import Mock, patch

from apscheduler import events
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.base import BaseScheduler
from apscheduler.triggers.combining import AndTrigger, OrTrigger
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger
from celery import Celery, _state, beat, schedules
from flask import Flask

import scheduler_core
from scheduler_core import Scheduler
from scheduler_core.queues.broker import Message
from scheduler_core.queues.celery_broker import CeleryBroker
from scheduler_core.testing import due_at, next_due
from tests.guides.examples import (
    APSCHEDULER,
    COUNT,
    HOUR,
    SECOND,
    START,
    WHEN,
    ZONE,
)
from tests.support import templates


class Tickboard:
    """An app to which a guide's code is applied."""

    def __init__(self, folder, names, kind):
        self.app = Flask("app", instance_path=str(folder / "instance"))
        self.app.config["SCHEDULE_TIMEZONE"] = ZONE.key
        self.schedule = Scheduler(self.app)
        ours = {name: getattr(scheduler_core, name) for name in scheduler_core.__all__}
        self.names = names | ours | {"app": self.app, "schedule": self.schedule}
        self.kind, self.chains = kind, 0

    def run(self, code):
        if setting := re.fullmatch(r"(SCHEDULE_\w+)=(.*)", code):
            return self.app.config.update({setting[1]: eval(setting[2])})
        if code.startswith("flask "):
            result = self.app.test_cli_runner().invoke(args=shlex.split(code)[1:])
            assert result.exit_code == 0, result.output
            return result.stdout
        if not re.match(r"schedule\.|task_", code):
            self.chains += 1
            name = "" if code.startswith("name(") else f'.name("report{"+" * (self.chains - 1)}")'
            code = f"schedule.{self.kind}(report){name}.{code}"
        return eval(code, self.names)

    def json(self, command):
        return json.loads(self.run(f"flask schedule {command} --json"))

    @property
    def engine(self):
        return self.app.extensions["scheduler"].new_engine()

    @property
    def tasks(self):
        tasks = self.engine.tasks
        assert [task.error for task in tasks.invalid] == []
        return list(tasks)

    @property
    def task(self):
        (only,) = self.tasks
        return only

    def times(self, name=None, after=START):
        """Those at which the task, or any task, would start."""
        found = []
        for task in self.tasks:
            if name in (None, task.name):
                slots = self._slots(task.name, after)
                if task.conditions:
                    slots = (slot for slot in slots if task.name in due_at(self.app, slot))
                found += islice(slots, COUNT)
        return sorted(found)[:COUNT]

    def _slots(self, name, slot):
        while slot := next_due(self.app, name, slot):
            yield slot.astimezone(UTC)


class Idle(BaseScheduler):
    """It has no thread, so it keeps jobs and runs none."""

    def wakeup(self):
        pass

    def shutdown(self, wait=True):
        super().shutdown(wait)


class AtStart(datetime):
    @classmethod
    def now(cls, zone):
        return START.astimezone(zone)


class Both:
    """The old scheduler and Tickboard, with the names that the examples take for granted."""

    def __init__(self, guide, request, stack):
        self.request, self.stack = request, stack
        self.folder = request.getfixturevalue("tmp_path")
        self.calls, self.listener = [], Mock(spec=lambda: None)

        def report(region=None, full=False):
            self.calls.append((region, full))

        self.names = {"datetime": datetime, "timedelta": timedelta, "time": time, "when": WHEN}
        self.names |= {"__name__": "app", "report": report, "remind": lambda user_id: None}
        self.names["listener"] = lambda *arguments, **keywords: self.listener()
        if guide == APSCHEDULER:
            self._add_apscheduler()
        else:
            self._add_celery(report)
        self.new = Tickboard(self.folder, self.names, "call" if guide == APSCHEDULER else "job")

    def _add_apscheduler(self):
        self.stack.enter_context(patch("apscheduler.triggers.interval.datetime", AtStart))
        self.machine_zone = self.stack.enter_context(
            patch("apscheduler.triggers.cron.get_localzone", return_value=ZONE)
        )
        self.scheduler = Idle(timezone=ZONE)
        self.scheduler.start()
        self.stack.callback(self.scheduler.shutdown)
        classes = (AndTrigger, OrTrigger, CronTrigger, IntervalTrigger)
        classes += (SQLAlchemyJobStore, ThreadPoolExecutor, Idle)
        self.names |= {each.__name__: each for each in classes}
        self.names |= {name: getattr(events, name) for name in events.__all__}
        self.names["scheduler"] = self.scheduler

    def _add_celery(self, report):
        # An example's Celery() would become the current app, and share its tasks with later ones.
        self.stack.callback(_state._set_current_app, _state._tls.current_app)
        sharing = set(_state._on_app_finalizers)
        self.stack.enter_context(patch.object(_state, "_on_app_finalizers", sharing))
        self.celery = Celery("shop", broker="memory://")
        self.celery.conf.timezone = ZONE.key
        self.sent = self.celery.send_task = Mock(spec=self.celery.send_task)
        self.names |= {"celery": self.celery, "report": self.celery.task(name="report")(report)}
        self.names |= {"crontab": schedules.crontab, "schedule": schedules.schedule}

    def old(self, code):
        return eval(code, self.names)

    def add_job(self, arguments):
        return self.old(f"scheduler.add_job(report, {arguments})")

    def port(self, row):
        """Apply the row's right side. A task that it gives no frequency is daily."""
        self.new.schedule.defaults().daily()
        return [self.new.run(code) for code in row.new]

    def port_to_a_task(self, row):
        """For a row that only sets defaults."""
        self.new.run("daily()")
        return self.port(row)

    @cached_property
    def stored(self):
        """The app with a database, and with the tasks `report` and `remind`."""
        templates.copy_sqlite(self.request.getfixturevalue("template_of")("sqlite"), self.folder)
        self.stack.callback(lambda: self.new.app.extensions["scheduler"].engine().store.close())
        self.new.run('daily().parameters("region")')
        self.new.run('schedule.call(remind).name("remind").on_demand().parameters("user_id")')
        return self.new

    def beat_sends(self, entry):
        """The name, arguments, keywords and options of the message."""
        entry = {"task": "report", "schedule": 60} | entry
        scheduler = beat.Scheduler(self.celery, lazy=True)
        scheduler.apply_async(scheduler.Entry(**entry, app=self.celery), producer=Mock())
        return (*self.sent.call_args.args, self.sent.call_args.kwargs)

    def tickboard_sends(self):
        """The options of the message."""
        broker = CeleryBroker(self.celery)
        self.stack.callback(broker.close)
        broker.send(self.new.task, Message(Mock(), HOUR, HOUR))
        return self.sent.call_args.kwargs


def apscheduler_times(trigger):
    times, now = [], START + SECOND
    while len(times) < COUNT and (found := trigger.get_next_fire_time(None, now)) and found >= now:
        times.append(found.astimezone(UTC))
        now = times[-1] + SECOND
    return times


def celery_times(celery, value):
    schedule, times = schedules.maybe_schedule(value, app=celery), [START]
    schedule.nowfun = lambda: times[-1].astimezone(celery.timezone)
    while len(times) <= COUNT:
        times.append(times[-1] + schedule.remaining_estimate(schedule.now()))
    return times[1:]
