import os
import signal

import pytest

from tests.support.selections import only_on
from tests.support.ticking import minutes, ticks
from tests.support.waiting import is_alive, wait_until

UNTIL_RELEASED = 'schedule.exec("test -e go").name("report").every_minute()'
BOTH = ("web-1", "web-2")


@only_on("postgresql")
def test_sixty_failures_on_two_hosts_and_a_recovery_send_two(each_database, webhook, smtp):
    mail = f"mailto://127.0.0.1:{smtp.port}?from=cron@example.com&to=ops@example.com"
    project = each_database
    project.env["SCHEDULE_NOTIFY"] = f"{webhook.url()} {mail}"
    project.env["SCHEDULE_PUBLIC_URL"] = "https://shop.example/schedule/"
    project.define(UNTIL_RELEASED)
    ticks(project, *minutes("03:00", 30), hosts=BOTH)
    ticks(project, *minutes("03:30", 30), hosts=BOTH[::-1])
    project.release()
    ticks(project, "04:00", "04:01", hosts=BOTH)
    assert project.statuses() == ["failed"] * 60 + ["succeeded"] * 2
    assert webhook.titles() == ["report failed", "report recovered"]
    assert [message["Subject"] for message in smtp.inbox] == webhook.titles()
    assert "exit code 1" in smtp.inbox[0].get_body(["plain"]).get_content()
    assert webhook.taken()[0]["message"].endswith("https://shop.example/schedule/runs/1")


def test_ticks_that_race_send_one_alert(each_database, webhook):
    each_database.env["SCHEDULE_NOTIFY"] = webhook.url()
    each_database.define('schedule.exec("false").name("report").hourly().on_every_server()')
    racing = [each_database.spawn("run", env={"SCHEDULE_HOST": f"web-{n}"}) for n in range(3)]
    assert [tick.wait() for tick in racing] == [0, 0, 0]
    assert each_database.statuses() == ["failed"] * 3
    assert webhook.titles() == ["report failed"]


def test_a_task_on_every_server_recovers_when_the_last_one_does(alerted, webhook):
    alerted.define("""
        schedule.exec('test -e "$SCHEDULE_HOST"').name("report").every_minute().on_every_server()
    """)
    ticks(alerted, "03:00", hosts=BOTH)
    alerted.release("web-1")
    ticks(alerted, "03:01", "03:02", hosts=BOTH)
    assert webhook.titles() == ["report failed"]
    alerted.release("web-2")
    ticks(alerted, "03:03", hosts=BOTH)
    assert webhook.titles() == ["report failed", "report recovered"]


def test_an_incident_on_a_retired_host_ends_once(alerted, webhook):
    alerted.define('schedule.exec("false").name("report").daily_at("03:00").on_every_server()')
    ticks(alerted, "03:00", hosts=["web-2"])
    ticks(alerted, *minutes("04:05", 3))
    assert webhook.titles() == ["report failed", "report recovered"]


def test_each_kind_of_failure_is_alerted_once_until_a_recovery(alerted, webhook):
    alerted.define("""
        schedule.exec("test -e hang && sleep 60; test -e go").name("report").every_minute() \\
            .timeout("50ms" if (HERE / "hang").exists() else "1h")
    """)
    ticks(alerted, "03:00")
    alerted.release("hang")
    ticks(alerted, "03:01")
    (alerted.folder / "hang").unlink()
    ticks(alerted, "03:02")
    alerted.release()
    ticks(alerted, "03:03")
    (alerted.folder / "go").unlink()
    ticks(alerted, "03:04")
    assert webhook.titles() == [
        f"report {s}" for s in ("failed", "timed out", "recovered", "failed")
    ]


def test_a_lost_run(alerted, webhook):
    alerted.define('schedule.call(linger).name("report").hourly()')
    tick = alerted.spawn("run")
    pid = alerted.lingering()
    tick.kill()
    tick.wait()
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_alive(pid))
    ticks(alerted, "03:01", "03:02")
    assert webhook.titles() == ["report was lost"]


def test_misses_are_alerted_once_although_later_slots_succeeded(each_database, webhook):
    each_database.env["SCHEDULE_NOTIFY"] = webhook.url()
    each_database.define('schedule.exec("true").name("report").every_minute()')
    ticks(each_database, "03:00", *minutes("03:04", 8))
    assert each_database.statuses().count("missed") == 1
    assert webhook.titles() == ["report was missed"]
    ticks(each_database, "05:00")
    assert webhook.titles() == ["report was missed"] * 2


def test_a_cron_that_comes_every_quarter_hour_is_alerted_once(alerted, webhook):
    alerted.define('schedule.exec("true").name("report").every_five_minutes()')
    ticks(alerted, *minutes("03:00", 8, every=15))
    assert webhook.titles() == ["report was missed"]


def test_a_missed_task_recovers_with_its_next_success(alerted, webhook):
    alerted.define('schedule.exec("true").name("report").hourly()')
    ticks(alerted, "02:59", "03:10", "04:00")
    assert webhook.titles() == ["report was missed", "report recovered"]


def test_an_outage_over_a_thousand_tasks_is_one_message(alerted, webhook):
    alerted.define("""
        for number in range(1200):
            schedule.exec("true").name(f"task {number}").hourly_at(number % 50)
    """)
    ticks(alerted, "02:59", "03:58", "04:00", "04:01")
    (message,) = webhook.taken()
    assert message["title"] == "Scheduled tasks: 1,200 missed"
    assert message["message"].endswith("And 1,180 more.")


def test_an_invalid_task_is_alerted_once_through_a_rolling_repair(alerted, webhook):
    broken = 'schedule.exec("true").name("report").weekends()'
    alerted.define(broken)
    ticks(alerted, "03:00", "03:01", hosts=BOTH)
    for time in ("03:02", "03:03"):
        alerted.define(f"{broken}.daily()")
        ticks(alerted, time)
        alerted.define(broken)
        ticks(alerted, time, hosts=["web-2"])
    assert webhook.titles() == ["report is invalid"]
    assert "app.py:" in webhook.taken()[0]["message"]
    alerted.define(f"{broken}.daily()")
    ticks(alerted, "03:04", hosts=BOTH)
    assert webhook.titles() == ["report is invalid", "report recovered"]


def test_a_failing_condition_is_alerted_without_its_message(alerted, webhook):
    alerted.define("""
        schedule.exec("true").name("report").every_minute() \\
            .skip(lambda: (HERE / "go").exists() or int("hunter2"))
    """)
    ticks(alerted, "03:00", "03:01")
    alerted.release()
    ticks(alerted, "03:02")
    assert webhook.titles() == ["report is skipped: its condition fails", "report recovered"]
    assert "ValueError" in str(webhook.taken())
    assert "hunter2" not in str(webhook.taken())


@pytest.mark.parametrize(
    ("call", "words"), [("int", "raised ValueError;"), ("sys.exit", "called sys.exit();")]
)
def test_a_failing_define_function_is_alerted_without_its_message(alerted, webhook, call, words):
    alerted.define(f'schedule.define(lambda schedule: {call}("hunter2"))')
    assert "hunter2" in alerted.tick(code=None).stderr
    (message,) = webhook.taken()
    assert words in message["message"]
    assert "hunter2" not in str(message)


def test_a_run_that_takes_far_longer_than_usual(alerted, webhook):
    alerted.define('schedule.call(linger).name("report").hourly()')
    alerted.release()
    ticks(alerted, *minutes("00:00", 3, every=60))
    (alerted.folder / "go").unlink()
    alerted.set_time("03:00")
    tick = alerted.spawn("run")
    alerted.lingering(4)
    ticks(alerted, "03:04")
    assert webhook.titles() == []
    ticks(alerted, "03:10", "03:11")
    assert webhook.titles() == ["report is running far longer than usual"]
    alerted.release()
    tick.wait()
    assert webhook.titles()[1:] == ["report recovered"]


def test_background_runs_and_test_runs_alert_without_another_tick(alerted, webhook):
    alerted.define("""
        schedule.call(lambda: wait_for() or sys.exit(1)).name("behind").hourly().run_in_background()
        schedule.exec("false").name("by hand").on_demand()
    """)
    alerted.tick()
    alerted.cli("test", "by hand", code=1)
    alerted.release()
    wait_until(lambda: webhook.titles() == ["by hand failed", "behind failed"])


def test_a_failure_that_had_no_alert_is_found_by_a_later_tick(alerted, webhook):
    alerted.define('schedule.exec("false").name("report").hourly()')
    ticks(alerted, "03:00", env={"SCHEDULE_NOTIFY": ""})
    ticks(alerted, "03:01", "03:02")
    assert webhook.titles() == ["report failed"]
