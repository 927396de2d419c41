"""The guides' code blocks, the code in their sentences, and their steps."""

import re
from datetime import datetime

import pytest
from celery import schedules

from scheduler_core.testing import run_task
from tests.guides.examples import (
    APSCHEDULER,
    BLOCK,
    CELERY,
    GUIDES,
    HOUR,
    ROW,
    SECOND,
    TEXTS,
    TOKYO,
    ZONE,
    is_of_examples,
    runnable,
    sections,
)
from tests.guides.sides import apscheduler_times, celery_times
from tests.support.project import CHECKOUT
from tests.support.ticking import ticks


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
