"""Every example in the guides for APScheduler and Celery beat, run on both sides.

The examples are read from the pages. A row of times is compared by its next times. Any other row
needs a check here, which is found by the row's first piece of code.
"""

import re
import time
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock, patch
from zoneinfo import ZoneInfo

import pytest
from apscheduler import events
from apscheduler.schedulers.base import STATE_PAUSED, STATE_RUNNING
from celery import Celery, beat, schedules

import scheduler_core
from scheduler_core.testing import due_at, run_task
from tests.guides.examples import (
    APSCHEDULER,
    CELERY,
    HOUR,
    OF_TIMES,
    ROW,
    ROWS,
    SECOND,
    START,
    TEXTS,
    ZONE,
    sections,
)
from tests.guides.sides import apscheduler_times, celery_times
from tests.support.ticking import ticks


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
