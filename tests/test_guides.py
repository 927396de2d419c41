"""Every example in the guides for APScheduler and Celery beat, run on both sides.

The examples are read from the pages. A row of times is compared by its next times. Any other row
needs a check here, which is found by the row's first piece of code.
"""

import json
import re
import shlex
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import islice
from typing import NamedTuple
from unittest.mock import Mock, patch
from zoneinfo import ZoneInfo

import pytest
from apscheduler import events
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.base import STATE_PAUSED, STATE_RUNNING, BaseScheduler
from apscheduler.triggers.combining import AndTrigger, OrTrigger
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger
from celery import Celery, _state, beat, schedules
from flask import Flask

import scheduler_core
from scheduler_core import Scheduler
from scheduler_core.queues.broker import Message
from scheduler_core.queues.celery_broker import CeleryBroker
from scheduler_core.testing import due_at, next_due, run_task
from tests.support import templates
from tests.support.project import CHECKOUT
from tests.support.ticking import ticks

APSCHEDULER, CELERY = GUIDES = ("apscheduler", "celery-beat")
TEXTS = {guide: (CHECKOUT / f"docs/{guide}.md").read_text() for guide in GUIDES}
ZONE, TOKYO = ZoneInfo("Europe/Berlin"), ZoneInfo("Asia/Tokyo")
# The old scheduler starts here, so an interval that it counts from then agrees with one from 1970.
START = datetime(2027, 1, 1, tzinfo=UTC)
SECOND, HOUR = timedelta(seconds=1), timedelta(hours=1)
WHEN = datetime.now(UTC).replace(microsecond=0) + HOUR * 48
COUNT = 20
OF_TIMES = (
    "Triggers",
    "Schedules",
    "Triggers with no counterpart",
    "Schedules with no counterpart",
)
ROW = r"^\| (?!.*\n\| --- )(?!--- )(.*) \|$"
BLOCK = r"```\w*\n(.*?)```"


class Row(NamedTuple):
    guide: str
    heading: str
    old: str
    # The pieces of code on the right that can be run, and are not just names.
    new: list[str]


def sections(guide):
    parts = re.split(r"^#+ (.*)\n", TEXTS[guide], flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def code_in(text):
    return re.findall(r"`([^`]+)`", re.sub(BLOCK, "", text, flags=re.S))


def runnable(text):
    return [code for code in code_in(text) if re.search(r"\(|^flask |^SCHEDULE_\w+=", code)]


def is_of_examples(heading):
    """The differences are the subject of timing/test_against_apscheduler.py."""
    return heading != "Deliberate differences"


ROWS = [
    Row(guide, heading, code_in(old)[0], runnable(new))
    for guide in GUIDES
    for heading, text in sections(guide).items()
    if is_of_examples(heading)
    for old, new in (row.split(" | ") for row in re.findall(ROW, text, re.M))
]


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


@pytest.fixture
def make_both(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        yield lambda guide: Both(guide, request, stack)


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


def rows(of_times):
    chosen = [row for row in ROWS if (row.heading in OF_TIMES) == of_times]
    return pytest.mark.parametrize("row", chosen, ids=lambda row: f"{row.guide}: {row.old}")


@rows(of_times=True)
def test_both_sides_of_a_row_have_the_same_times(row, make_both):
    both = make_both(row.guide)
    for code in row.new:
        both.new.run(code)
    ours = both.new.times()
    assert ours
    if row.guide == CELERY:
        assert ours == celery_times(both.celery, both.old(row.old))
        return
    trigger = both.add_job(row.old).trigger
    if jitter := getattr(trigger, "jitter", None):
        assert both.new.task.timetable.extras.spread == jitter
        trigger.jitter = None
        (delay,) = {new - old for new, old in zip(ours, apscheduler_times(trigger), strict=True)}
        assert timedelta(0) < delay < SECOND * jitter
    else:
        assert ours == apscheduler_times(trigger)


CHECKS = {}


def checks(*beginnings):
    """Of the rows whose left side begins with one of these."""

    def register(function):
        CHECKS.update(dict.fromkeys(beginnings, function))
        return function

    return register


@rows(of_times=False)
def test_both_sides_of_a_row_have_the_same_effect(row, make_both):
    beginnings = [each for each in CHECKS if row.old.startswith(each)]
    assert beginnings, "This row needs a check."
    CHECKS[max(beginnings, key=len)](make_both(row.guide), row)


def test_no_row_or_check_is_left_over():
    assert [each for each in CHECKS if not any(row.old.startswith(each) for row in ROWS)] == []
    lines = [line for text in TEXTS.values() for line in text.splitlines() if line[:1] == "|"]
    tables = sum(line.startswith("| --- ") for line in lines)
    differences = re.findall(ROW, sections(APSCHEDULER)["Deliberate differences"], re.M)
    assert len(ROWS) == len(lines) - 2 * tables - len(differences)


# APScheduler's job options


def job_and_task(both, row):
    both.port(row)
    return both.add_job(f'"interval", days=1, {row.old}'), both.new.task


@checks("id=")
def _id(both, row):
    job, task = job_and_task(both, row)
    assert task.name == job.id


@checks("name=")
def _name(both, row):
    job, task = job_and_task(both, row)
    assert task.description == job.name


@checks("args=")
def _arguments(both, row):
    job, task = job_and_task(both, row)
    job.func(*job.args, **job.kwargs)
    run_task(both.new.app, task.name)
    assert both.calls == [("eu", True)] * 2


@checks("max_instances=")
def _max_instances(both, row):
    job, task = job_and_task(both, row)
    assert (1 if task.without_overlapping else task.max_instances) == job.max_instances


@checks("misfire_grace_time=")
def _misfire_grace_time(both, row):
    job, task = job_and_task(both, row)
    grace = job.misfire_grace_time and SECOND * job.misfire_grace_time
    if not grace or grace >= SECOND * 300:
        assert (task.catch_up, task.catch_up_within) == (True, grace)
        return
    slot = next(task.slots_after(START))
    for late, due in ((grace, [task.name]), (grace + SECOND, [])):
        both.new.names["time"] = Mock(time=(slot + late).timestamp)
        assert due_at(both.new.app, slot) == due


@checks("coalesce=True")
def _coalesce(both, row):
    assert both.add_job(row.old).coalesce and not row.new
    project = both.request.getfixturevalue("project")
    project.define('schedule.exec("true").hourly().catch_up()')
    ticks(project, "02:30", "05:30")
    assert [run.slot.hour for run in project.runs() if run.status == "succeeded"] == [5]


@checks("coalesce=False")
def _every_missed_slot(both, row):
    assert not both.add_job(row.old).coalesce
    both.stored.run(*row.new)
    assert [each["total"] for each in both.new.json("backfills")] == [3]


@checks("next_run_time=")
def _next_run_time(both, row):
    job, task = job_and_task(both, row)
    if job.next_run_time is None:
        assert (task.timetable, task.startup) == (None, None)
    elif "now()" in row.old:
        assert task.startup and abs(job.next_run_time.timestamp() - time.time()) < 24 * 3600
    else:
        assert task.timetable.extras.starting == job.next_run_time.timestamp()


@checks("replace_existing=")
def _replace_existing(both, row):
    hours = [4]
    both.new.schedule.define(lambda schedule: both.new.run(f'name("a").daily_at({hours[-1]})'))
    for hour in (5, 6):
        hours.append(hour)
        both.add_job(f'"cron", hour={hour}, id="a", {row.old}')
        (job,) = both.scheduler.get_jobs()
        assert both.new.times() == apscheduler_times(job.trigger)


# Settings and listeners


@checks("timezone=")
def _timezone(both, row):
    both.port(row)
    old = both.old(f"Idle({row.old})" if row.guide == APSCHEDULER else configured(row))
    assert both.new.engine.settings.zone.key == str(old.timezone) != ZONE.key


@checks("job_defaults=")
def _job_defaults(both, row):
    both.port_to_a_task(row)
    assert (
        both.new.task.max_instances == both.old(f"Idle({row.old})")._job_defaults["max_instances"]
    )


@checks("jobstores=")
def _job_stores(both, row):
    both.port(row)
    store = both.old(f"Idle({row.old})")._jobstores["default"]
    assert both.new.engine.settings.database_url == str(store.engine.url)


@checks("executors=")
def _executors(both, row):
    both.port(row)
    executor = both.old(f"Idle({row.old})")._executors["default"]
    assert both.new.engine.settings.max_concurrent == executor._pool._max_workers


@checks("scheduler.add_listener(")
def _listener(both, row):
    both.old(row.old)
    ((listener, event),) = both.scheduler._listeners
    signals = {
        events.EVENT_JOB_MISSED: scheduler_core.task_missed,
        events.EVENT_JOB_MAX_INSTANCES: scheduler_core.task_skipped,
    }
    both.port(row)
    if signal := signals.get(event):
        both.stack.callback(signal.disconnect, listener)
        assert listener in signal.receivers_for(both.new.app)
        return
    heard = []
    for program in ("true", "false"):
        both.new.schedule.exec(program)
        both.listener.reset_mock()
        run_task(both.new.app, program)
        heard += [program] * both.listener.call_count
    expected = {
        events.EVENT_JOB_EXECUTED: ["true"],
        events.EVENT_JOB_ERROR: ["false"],
        events.EVENT_JOB_SUBMITTED: ["true", "false"],
    }
    assert heard == expected[event]


# Changes at run time


def row_before(row):
    return ROWS[ROWS.index(row) - 1]


def change(both, *changes):
    """Returns the old job `report`, and what `list` says of the new task."""
    job = both.add_job('"cron", hour=0, id="report"')
    for row in changes:
        both.old(row.old)
        both.stored.run(*row.new)
    return both.scheduler.get_job(job.id), both.new.json("list")[0]


@checks("scheduler.add_job(")
def _one_off(both, row):
    change(both, row)
    (request,) = both.new.json("waiting")
    job = both.scheduler.get_job(request["key"])
    assert datetime.fromisoformat(request["at"]) == job.next_run_time
    assert tuple(request["params"].values()) == job.args


@checks("scheduler.remove_job(")
def _cancel(both, row):
    change(both, row_before(row), row)
    assert both.new.json("waiting") == []
    assert [job.id for job in both.scheduler.get_jobs()] == ["report"]


@checks("scheduler.pause_job(")
def _disable(both, row):
    job, task = change(both, row)
    assert (job.next_run_time, task["enabled"]) == (None, False)


@checks("scheduler.resume_job(")
def _enable(both, row):
    job, task = change(both, row_before(row), row)
    assert job.next_run_time and task["enabled"]


@checks("scheduler.pause()")
def _pause(both, row):
    _, task = change(both, row)
    assert both.scheduler.state == STATE_PAUSED
    assert "paused" in task["skip_reason"]


@checks("scheduler.resume()")
def _resume(both, row):
    _, task = change(both, row_before(row), row)
    assert (both.scheduler.state, task["skip_reason"]) == (STATE_RUNNING, None)


@checks("scheduler.reschedule_job(")
def _reschedule(both, row):
    job, task = change(both, row)
    due = datetime.fromisoformat(task["next_due"])
    assert due.time() == job.next_run_time.time() != datetime.min.time()


@checks("scheduler.modify_job(")
def _run_now(both, row):
    both.add_job('"cron", year=2999, id="report"')
    assert both.old(row.old).next_run_time.year < 2999
    project = both.request.getfixturevalue("project")
    project.define('schedule.exec("true").name("report").yearly()')
    (command,) = row.new
    project.cli(*command.split()[2:])
    assert project.statuses("report") == ["succeeded"]


@checks("scheduler.get_jobs(")
def _list(both, row):
    both.add_job('"cron", hour=0, id="report"')
    (job,) = both.old(row.old)
    assert job.id in both.stored.run(*row.new)


# Celery's entries, options and settings


def entry_of(both, row):
    return both.old(f"{{{row.old}}}")


def configured(row):
    """Code for a Celery app with the row's setting."""
    return f"type(celery)(changes=dict({row.old}))"


@checks('"args"')
def _entry_arguments(both, row):
    both.port(row)
    _, arguments, keywords, _ = both.beat_sends(entry_of(both, row))
    both.names["report"](*arguments, **keywords)
    run_task(both.new.app, "report")
    assert both.calls == [("eu", True)] * 2


@checks('"options": {"queue"', '"options": {"priority"', '"options": {"countdown"')
def _options(both, row):
    both.port(row)
    entry = entry_of(both, row)
    (name,) = entry["options"]
    theirs, ours = both.beat_sends(entry)[-1][name], both.tickboard_sends()[name]
    assert getattr(ours, "name", ours) == theirs


@checks('"options": {"expires"')
def _expires(both, row):
    both.port(row)
    assert both.beat_sends(entry_of(both, row))[-1]["expires"] == 600
    assert both.new.task.without_overlapping


@checks('"task"')
def _foreign_task(both, row):
    both.new.names["celery"] = celery = Celery(broker="memory://")
    both.port(row)
    with patch.object(celery.amqp, "send_task_message") as send:
        assert run_task(both.new.app, both.new.task.name).succeeded
    assert send.call_args.args[1] == both.beat_sends(entry_of(both, row))[0]


@checks("celery.add_periodic_task(")
def _add_periodic_task(both, row):
    both.port(row)
    name = both.old(row.old)
    entry = both.celery.conf.beat_schedule[name]
    assert both.new.times(name) == celery_times(both.celery, entry["schedule"])
    run_task(both.new.app, both.new.task.name)
    assert both.calls == [(*entry["args"], False)]


@checks("report.apply_async(")
def _later(both, row):
    both.old(row.old)
    (_, arguments, _), options = both.sent.call_args
    due = options.get("eta") or datetime.now(UTC) + SECOND * options["countdown"]
    *definition, call = row.new
    assert definition in ([], ['parameters("region")'])
    both.stored.run(call)
    (request,) = both.new.json("waiting")
    assert abs(datetime.fromisoformat(request["at"]) - due) < SECOND * 60
    assert list(request["params"].values()) == list(arguments)


@checks("enable_utc=")
def _enable_utc(both, row):
    del both.new.app.config["SCHEDULE_TIMEZONE"]
    both.port(row)
    with patch("celery.app.base.timezone", Mock(local=ZONE, utc=ZoneInfo("UTC"))):
        assert both.new.engine.settings.zone.key == both.old(configured(row)).timezone.key


@checks("beat_cron_starting_deadline=")
def _starting_deadline(both, row):
    both.port_to_a_task(row)
    task, celery = both.new.task, both.old(configured(row))
    for late in (HOUR / 2, HOUR * 2):
        daily = schedules.crontab(0, 0, app=celery, nowfun=lambda late=late: START + late)
        catches_up = task.catch_up and late <= (task.catch_up_within or late)
        assert catches_up == daily.is_due(START - HOUR * 24).is_due


@checks("result_expires=")
def _clean_up(both, row):
    both.port(row)
    both.celery.conf.update(both.old(f"dict({row.old})"), result_backend=f"file://{both.folder}")
    scheduler = beat.PersistentScheduler(both.celery, schedule_filename=str(both.folder / "beat"))
    both.stack.callback(scheduler.close)
    (entry,) = scheduler.schedule.values()
    assert both.new.times(entry.task) == celery_times(both.celery, entry.schedule)
    assert run_task(both.new.app, entry.task).succeeded


# The fields of django-celery-beat and RedBeat, which are not installed


@checks("enabled")
def _enabled(both, row):
    both.stored.run(*row.new)
    assert not both.new.json("list")[0]["enabled"]


@checks("start_time", "expires", "clocked", "timezone", "rrule")
def _field(both, row):
    both.port(row)
    expected = {
        "start_time": ["2027-03-02 00:00", "2027-03-03 00:00"],
        "expires": ["2027-06-30 00:00"],
        "clocked": ["2027-06-01 09:30"],
        "timezone": ["2027-01-01 16:00", "2027-01-02 16:00"],
        "rrule": ["2027-03-01 09:00", "2027-03-15 09:00"],
    }
    times = both.new.times(
        after=datetime(2027, 6, 29, tzinfo=UTC) if row.old == "expires" else START
    )
    assert [f"{each.astimezone(ZONE):%F %R}" for each in times[:2]] == expected[row.old]


# Code blocks, and code in sentences


def blocks(guide):
    return re.findall(BLOCK, TEXTS[guide], re.S)


def test_the_jobs_of_flask_apscheduler_and_their_tasks_agree(make_both):
    both = make_both(APSCHEDULER)
    old, new, _ = blocks(APSCHEDULER)
    exec(old, both.names)
    exec(new, both.new.names)
    for entry, task in zip(both.names["JOBS"], both.new.tasks, strict=True):
        # Flask-APScheduler passes each entry to add_job.
        function = both.new.names[entry["func"].removeprefix("app:")]
        job = both.scheduler.add_job(**entry | {"func": function})
        assert (task.name, task.target, task.args) == (job.id, job.func, job.args)
        assert task.without_overlapping and job.max_instances == 1
        assert both.new.times(task.name) == apscheduler_times(job.trigger)


def test_a_calendar_of_your_own_gives_a_day_of_the_month_on_one_weekday(make_both):
    both = make_both(APSCHEDULER)
    both.new.app.cli.command("audit")(lambda: None)
    exec(blocks(APSCHEDULER)[2], both.new.names)
    trigger = both.add_job('"cron", day=13, day_of_week="fri"').trigger
    assert both.new.times() == apscheduler_times(trigger)


def test_the_entries_of_beat_and_their_jobs_agree(make_both):
    both = make_both(CELERY)
    old, new, _ = blocks(CELERY)
    exec(old, both.names)
    exec(new, both.new.names)
    entries = both.names["celery"].conf.beat_schedule
    for (name, entry), task in zip(entries.items(), both.new.tasks, strict=True):
        assert (task.name, task.target.name, [*task.args]) == (name, entry["task"], entry["args"])
        assert task.queue == entry.get("options", {}).get("queue")
        assert both.new.times(name) == celery_times(both.celery, entry["schedule"])


def test_the_solar_example_asks_for_a_run_at_sunset(make_both):
    both = make_both(CELERY)
    exec(blocks(CELERY)[2], both.stored.names)
    assert run_task(both.new.app, "plan lights").succeeded
    (request,) = both.new.json("waiting")
    due = datetime.fromisoformat(request["at"])
    sunset = schedules.solar("sunset", 40.4, -3.7, nowfun=lambda: due)
    assert request["name"] == "lights"
    assert abs(sunset.remaining_estimate(due - HOUR)) < SECOND * 60


@pytest.mark.parametrize("guide", GUIDES)
def test_the_code_in_sentences_runs_and_the_settings_exist(guide, make_both):
    both = make_both(guide)
    for heading, text in sections(guide).items():
        prose = re.sub(ROW, "", text, flags=re.M) if is_of_examples(heading) else text
        for code in runnable(prose) if heading != "Switching over" else ():
            both.new.run(code)
    assert both.new.tasks
    settings = (CHECKOUT / "docs/configuration.md").read_text()
    assert [
        name for name in re.findall(r"SCHEDULE_\w+", TEXTS[guide]) if f"`{name}`" not in settings
    ] == []


@pytest.mark.parametrize("guide", GUIDES)
def test_a_copied_first_monday_runs_on_either_day(guide, make_both):
    both = make_both(guide)
    both.new.run(runnable(sections(guide)["Traps"])[0])
    days = [each.astimezone(ZONE).day for each in both.new.times()]
    assert days[:10] == [2, 3, 4, 5, 6, 7, 11, 18, 25, 1]


def test_the_defaults_are_those_that_the_traps_name(make_both):
    both = make_both(APSCHEDULER)
    job = both.add_job('"cron", hour=9')
    assert (job.max_instances, job.misfire_grace_time, job.coalesce) == (1, 1, True)
    both.machine_zone.return_value = TOKYO
    assert both.add_job("CronTrigger(hour=9)").trigger.timezone == TOKYO
    del both.new.app.config["SCHEDULE_TIMEZONE"]
    both.new.run("daily()")
    assert (both.new.task.max_instances, both.new.task.timezone) == (10, "UTC")


def test_a_date_that_is_past_when_it_is_ported_is_missed(project):
    project.define("""
        schedule.exec("true").name("plain").once_at("2027-02-01 09:30")
        schedule.exec("true").name("caught up").once_at("2027-02-01 09:30").catch_up()
    """)
    project.tick("03:00")
    assert (project.statuses("plain"), project.statuses("caught up")) == (["missed"], ["missed"])


def test_the_steps_for_switching_over_repeat_no_slot_of_the_old_scheduler(project):
    (steps,) = {tuple(runnable(sections(guide)["Switching over"])) for guide in GUIDES}
    pause, upcoming, resume = (step.split()[2:] for step in steps)

    def flask(*arguments):
        app = project.load_app()
        result = app.test_cli_runner().invoke(args=["schedule", *arguments])
        app.extensions["scheduler"].engine().store.close()
        assert result.exit_code == 0, result.output
        return result.stdout

    project.set_time("02:58")
    flask(*pause)
    project.define('schedule.exec("true").name("report").hourly().catch_up()')
    project.tick("02:59")
    assert "report" in flask(*upcoming)
    # The old scheduler runs 03:00, which no tick sees in time, and is then stopped.
    project.set_time("03:01")
    flask(*resume)
    ticks(project, "03:02", "04:00")
    assert [(run.slot.hour, run.status) for run in project.runs()] == [
        (3, "skipped"),
        (4, "succeeded"),
    ]
