from datetime import date, datetime, timedelta

import pytest
from flask import Flask
from sqlalchemy import event

from scheduler_core import Scheduler
from scheduler_core.errors import SchedulerError
from scheduler_core.store import one_offs
from scheduler_core.timing.instants import parse_coming
from scheduler_core.timing.zones import find_zone
from tests.support.project import instant
from tests.support.ticking import ticks

REMIND = """
    from datetime import timedelta
    from scheduler_core import current_run

    def remind(user: int):
        mark(user, current_run.trigger, f"{current_run.slot:%H:%M %Z}")
        if user == 0:
            schedule.run_later("remind", timedelta(0), {"user": 1})

    task = schedule.call(remind).name("remind").on_demand().parameters("user")
"""


def users(project):
    return [int(line.split()[0]) for line in project.ledger() if line[0].isdigit()]


def test_it_runs_once_at_its_time_unless_it_is_replaced_or_cancelled(each_database, app_of):
    project = each_database
    project.env["SCHEDULE_TIMEZONE"] = "Europe/Madrid"
    project.define(REMIND)
    schedule = app_of(project)
    schedule.run_later("remind", datetime(2027, 3, 1, 4, 10), {"user": 2}, key="Trial")
    schedule.run_later("remind", timedelta(minutes=1), {"user": 3}, key="trial")
    schedule.run_later("remind", instant("03:20"), {"user": 4}, key="trial")
    schedule.run_later("remind", timedelta(minutes=1), {"user": 5}, key=5)
    schedule.run_later("remind", instant("2020-01-01 09:00"), {"user": 0})
    assert (schedule.cancel("5"), schedule.cancel(5)) == (True, False)
    assert [each["params"]["user"] for each in project.json("waiting")] == [0, 2, 4]

    ticks(project, "03:01", "03:09", hosts=["web-1", "web-2"])
    assert users(project) == [0, 1]
    ticks(project, "03:10", "09:00", hosts=["web-1", "web-2"])
    assert project.ledger()[2:] == ["2 one_off 04:10 CET", "4 one_off 04:20 CET"]
    last = project.json("history")[0]
    assert (last["key"], last["minutes_late"], last["params"]) == ("trial", 340, {"user": 4})
    assert (project.json("waiting"), schedule.cancel("trial")) == ([], False)


def test_many_at_once_keep_to_the_limit_and_none_is_skipped(project, app_of):
    project.define(f"{REMIND}\n    task.without_overlapping()")
    schedule = app_of(project)
    for user in range(1, 16):
        schedule.run_later("remind", timedelta(0), {"user": user})
    ticks(project, "03:01")
    assert users(project) == list(range(1, 16))
    assert set(project.statuses()) == {"succeeded"}


def test_it_waits_for_a_switch_or_a_lock_and_can_be_withdrawn_until_it_starts(project, app_of):
    project.define("""
        task = schedule.call(linger).name("t").on_demand()
        task.without_overlapping().after(lambda: mark("after"))
    """)
    schedule = app_of(project)
    schedule.run_later("t", timedelta(0), key="k")
    project.cli("pause", "--for", "90s")
    ticks(project, "03:01")
    assert "and waits for a switch to end: paused by" in project.cli("why", "t").stdout
    holder = project.spawn("test", "t")
    project.lingering()
    ticks(project, "03:02")
    assert project.json("waiting")[0]["waiting_for"] == "an earlier run of its task to end"
    schedule.run_later("t", timedelta(0), key="k")
    ticks(project, "03:03")
    project.cli("cancel", "k")
    project.release()
    holder.wait(60)
    ticks(project, "03:04")
    assert sorted(str(run.cause) for run in project.runs()) == ["None", "cancelled", "replaced"]
    assert project.ledger().count("after") == 1


def test_a_request_whose_task_is_removed_ends_with_that_reason_and_one_alert(
    alerted, webhook, app_of
):
    alerted.define(REMIND)
    schedule = app_of(alerted)
    for user in (1, 2):
        schedule.run_later("remind", instant("03:05"), {"user": user})
    alerted.define("")
    ticks(alerted, "03:04")
    assert "does not define" in alerted.json("waiting")[0]["waiting_for"]
    assert "requests_orphaned" in [each["code"] for each in alerted.json("doctor")]
    ticks(alerted, "03:05", "03:06")
    assert [(run.status, run.cause) for run in alerted.runs()] == [("skipped", "removed")] * 2
    assert webhook.titles() == ["remind cannot run as requested"]
    assert "its task has been removed" in webhook.taken()[0]["message"]
    assert alerted.json("waiting") == []


@pytest.mark.parametrize(
    "meanwhile", ["", f"{REMIND}\n    task.timeout('soon')", "schedule.define(lambda s: 1 / 0)"]
)
def test_a_request_outlasts_a_late_deploy_an_invalid_task_and_a_failing_define(
    project, app_of, meanwhile
):
    project.define(meanwhile)
    ticks(project, "02:58")
    project.define(REMIND)
    project.set_time("03:00")
    app_of(project).run_later("remind", timedelta(0), {"user": 7})
    project.define(meanwhile)
    ticks(project, "03:01")
    project.define(REMIND)
    ticks(project, "03:02")
    assert users(project) == [7]


def test_one_tick_whose_clock_is_years_ahead_starts_no_request(project, app_of):
    project.define(REMIND)
    app_of(project).run_later("remind", timedelta(days=30), {"user": 7})
    ticks(project, "03:00", "2031-01-01 00:00", "03:01")
    assert users(project) == []
    ticks(project, "2027-04-01 00:00")
    assert users(project) == [7]


def test_a_request_that_was_skipped_under_a_clock_that_was_ahead_keeps_its_row(project):
    project.define('schedule.exec("true").name("t").every_minute().when(False)')
    ticks(project, "03:00")
    project.cli("run-later", "t", "--at", "04:00")
    ticks(project, "05:00", "03:01", "03:02")
    assert [run.cause for run in project.runs() if run.trigger == "one_off"] == ["condition"]


def test_the_ticks_query_reads_no_request_that_is_still_to_come(project):
    with project.store.read() as tx:
        sent = []
        event.listen(tx.connection, "before_cursor_execute", lambda *call: sent.append(call[2:4]))
        one_offs.tasks_with_due(tx, tx.now)
        statement, values = sent[0]
        plan = tx.connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", values).all()
    assert "due_at<?" in str(plan)


def test_a_deploy_that_drops_a_parameter_fails_the_run_and_says_so(project):
    project.define(REMIND)
    project.cli("run-later", "remind", "--at", "in 1m", "--param", "user=7")
    project.define('schedule.call(mark, "ran").name("remind").on_demand().without_overlapping()')
    project.cli("run-later", "remind", "--at", "in 90s")
    ticks(project, "03:02")
    # The ticks may be about to get the code that has it.
    assert [run.params for run in project.runs()] == [None]
    ticks(project, "03:12")
    assert "could not start: remind has no parameter 'user'" in project.runs()[0].reason
    assert project.ledger() == ["ran"]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (("remnid", timedelta(0)), "Did you mean 'remind'"),
        ((print, timedelta(0)), "Give the task's name"),
        (("remind", timedelta(0)), "needs the parameter user"),
        (("remind", timedelta(0), {"user": "x"}), "user must be a whole number"),
        (("remind", timedelta(0), [("user", 1)]), "params must map names"),
        (("remind", 60, {"user": 1}), "a datetime or a timedelta, not int"),
        (("remind", date(2027, 3, 2), {"user": 1}), "not date"),
        (("remind", timedelta.max, {"user": 1}), "from 1970 to 9899"),
        (("remind", timedelta(0), {"user": 1}, ""), "The key is empty"),
        (("remind", timedelta(0), {"user": 1}, "k" * 256), "over 255 characters"),
    ],
)
def test_a_wrong_call_raises_and_stores_nothing(project, app_of, arguments, error):
    project.define(REMIND)
    with pytest.raises(SchedulerError, match=error):
        app_of(project).run_later(*arguments)
    assert not (project.folder / "instance/schedule.sqlite").exists()


def test_a_view_of_a_factorys_app_can_ask_for_a_task_that_data_has_just_added(tmp_path):
    schedule, tenants = Scheduler(), []
    schedule.define(lambda s: [s.exec("true").name(name).on_demand() for name in tenants])
    app = Flask("shop", instance_path=str(tmp_path))
    schedule.init_app(app)

    @app.post("/<name>")
    def sign_up(name):
        tenants.append(name)
        return schedule.run_later(name, timedelta(days=3)).task

    assert [app.test_client().post(f"/{name}").text for name in "ab"] == ["a", "b"]
    with pytest.raises(RuntimeError, match="context of an app"):
        schedule.cancel("key")
    app.extensions["scheduler"].engine().store.close()


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("09:30", "2027-03-01 09:30"),
        ("02:30", "2027-03-02 02:30"),
        ("3:30", "2027-03-01 03:30"),
        ("4:15", "2027-03-01 04:15"),
        ("9pm", "2027-03-01 21:00"),
        ("09:30+02:00", "2027-03-01 07:30"),
        ("noon", "2027-03-01 12:00"),
        ("midnight", "2027-03-02 00:00"),
        ("1 Dec 09:00", "2027-12-01 09:00"),
        ("1 Mar", "2027-03-01 00:00"),
        ("5 min ago", "2027-03-01 02:55"),
        ("3d", "2027-03-04 03:00"),
        ("in 90m", "2027-03-01 04:30"),
        ("now", "2027-03-01 03:00"),
        ("today 02:30", "2027-03-01 02:30"),
        ("20270302", "2027-03-02 00:00"),
    ],
)
def test_a_time_of_day_alone_is_the_next_one(typed, expected):
    assert parse_coming(typed, find_zone("UTC"), instant("03:00")) == instant(expected)
