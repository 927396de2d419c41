import os
from datetime import datetime

import pytest
from flask import Flask, current_app

from scheduler_core import Scheduler
from scheduler_core.errors import SchedulerError
from scheduler_core.testing import due_at, next_due, run_task


@pytest.fixture
def app(tmp_path):
    app = Flask("shop", instance_path=str(tmp_path / "instance"))
    app.config["SCHEDULE_TIMEZONE"] = "Europe/Madrid"
    yield app
    assert list(tmp_path.iterdir()) == []


def test_due_at_follows_slots_windows_environments_and_conditions(app):
    schedule = Scheduler(app)
    schedule.exec("true").name("night").every_minute().between("23:59", "00:01")
    schedule.exec("true").name("staging").daily().environments("staging")
    schedule.exec("true").name("flagged").daily().when(lambda: current_app.config.get("FLAG"))
    assert due_at(app, "2027-03-01 00:00") == ["night"]
    assert due_at(app, datetime(2027, 3, 1, 12)) == []
    assert due_at(app, "2027-02-28T23:00Z", conditions=False) == ["night", "flagged"]
    assert next_due(app, "night", "2027-03-01 00:01").isoformat() == "2027-03-01T23:59:00+01:00"


def test_an_invalid_task_fails_the_test(app):
    Scheduler(app).exec("true").daily_at("25:00")
    with pytest.raises(SchedulerError, match="true is invalid"):
        due_at(app, "2027-03-01 00:00")


def test_run_task_retries_at_once_and_calls_hooks_in_this_process(app):
    schedule, seen = Scheduler(app), []

    @schedule.task().name("t").daily().retry(3, "1h").env(MODE="full").on_success(seen.append)
    def flaky():
        print(os.environ["MODE"], current_app.name)
        assert os.environ["SCHEDULE_ATTEMPT"] == "2"

    run = run_task(app, "t")
    assert (run.status, run.attempt, seen) == ("succeeded", 2, [run])
    assert run.output.count("full shop\n") == 2
    assert "MODE" not in os.environ


def test_run_task_runs_commands_and_programs(app):
    schedule = Scheduler(app)
    schedule.command("routes").daily()
    schedule.exec("echo out; exit 3").daily()
    assert "Endpoint" in run_task(app, "routes").output
    run = run_task(app, "echo")
    assert (run.status, run.exit_code, run.output) == ("failed", 3, "out\n")
