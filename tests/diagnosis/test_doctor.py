import os
import shutil

import pytest

from scheduler_core.actions import switches
from scheduler_core.actions.switch_verbs import VERBS
from scheduler_core.diagnosis.doctor import examine
from scheduler_core.store.models import Actor
from tests.support.project import BIN
from tests.support.ticking import minutes, ticks
from tests.support.waiting import free_port

TASK = 'schedule.call(mark).name("report").every_minute()\n'
OTHER = 'schedule.call(mark).name("extra").hourly()\n'
BOTH = ("web-1", "web-2")


@pytest.fixture
def doctor(project, engine_of):
    project.define(TASK)
    return lambda: {finding.code: finding for finding in examine(engine_of(project))}


def severities(findings):
    return {code: finding.severity for code, finding in findings.items()}


def codes(project, **options):
    return [finding["code"] for finding in project.json("doctor", **options)]


def test_a_healthy_installation_gives_no_finding(each_database, cron):
    each_database.define(TASK)
    cron.add(each_database.cli("crontab", "show").stdout)
    ticks(each_database, *minutes("03:00", 3), hosts=BOTH)
    assert each_database.json("doctor") == []


def test_a_problem_is_printed_with_its_fix_and_exits_1(project):
    said = project.cli("doctor", code=1).stdout
    assert said.startswith("Problem: The scheduler has never ticked")
    assert said.endswith("    flask schedule crontab install\n")


def test_ticks_that_stopped(project, doctor):
    ticks(project, "03:00")
    project.set_time("03:05")
    assert severities(doctor()) == {"ticks_stopped": "problem"}


def test_ticks_that_come_twice_a_minute_differ_from_a_restart(project, doctor):
    ticks(project, "03:00", "03:01", "03:01")
    assert severities(doctor()) == {"ticks_doubled": "notice"}
    ticks(project, "03:02", "03:02", "03:03")
    assert severities(doctor()) == {"ticks_doubled": "problem"}


@pytest.mark.parametrize("every", [5, 15])
def test_rare_ticks_differ_from_stopped_ones(project, doctor, every):
    ticks(project, *minutes("03:00", 3, every))
    project.set_time(f"03:{3 * every - 1}")
    assert list(doctor()) == ["ticks_rare"]
    assert f"--every {every}" in doctor()["ticks_rare"].fix.advice
    project.set_time("04:00")
    assert list(doctor()) == ["ticks_stopped"]
    ticks(project, "04:00", "04:01")
    assert doctor() == {}


def test_work_that_stopped_is_not_blamed_on_cron(project, doctor):
    project.cli("run", "--minute", "2027-03-01T03:00+00:00")
    project.set_time("03:05")
    assert doctor()["ticks_stopped"].fix.command == "flask schedule work"


def test_one_silent_host_is_a_notice_until_it_is_retired(project, doctor):
    ticks(project, "03:00", "03:01", hosts=BOTH)
    ticks(project, "03:05", "03:06")
    assert severities(doctor()) == {"host_stopped": "notice"}
    ticks(project, "04:05", "04:06")
    assert doctor() == {}


def test_a_host_that_was_replaced_is_no_finding(project, doctor):
    ticks(project, "03:00", "03:01", hosts=["old"])
    ticks(project, *minutes("03:02", 4), hosts=["new"])
    assert doctor() == {}


def test_hosts_with_different_schedules_and_settings(project, doctor):
    ticks(project, "03:00")
    project.define(TASK + OTHER)
    ticks(project, "03:00", hosts=["web-2"], env={"SCHEDULE_KEEP_FOR": "2d"})
    finding = doctor()["hosts_differ"]
    assert (finding.severity, finding.message) == (
        "problem",
        "web-1 and web-2 differ in their schedules (1 task against 2), SCHEDULE_KEEP_FOR.",
    )


def test_a_rolling_deploy_is_a_problem_only_if_it_never_ends(project, doctor):
    ticks(project, "03:00", hosts=BOTH)
    for time, severity in (("03:01", "notice"), ("03:20", "problem")):
        project.define(TASK + OTHER)
        ticks(project, time, hosts=["web-2"])
        project.define(TASK)
        ticks(project, time)
        assert doctor()["hosts_differ"].severity == severity


def test_a_dashboard_that_runs_older_code_than_the_ticks(project, engine_of, doctor):
    stale = engine_of(project)
    project.define(TASK + OTHER)
    ticks(project, "03:00")
    assert [(f.code, f.severity) for f in examine(stale)] == [("process_differs", "problem")]
    project.define(TASK)
    project.set_time("03:01")
    assert severities(doctor()) == {"process_differs": "notice"}


def test_clock_skew(make_project, engine_of):
    project = make_project("postgresql")
    project.tick(env={"TEST_CLOCK_SKEW": "95", "SCHEDULE_HOST": "web-2"})
    (finding,) = examine(engine_of(project))
    assert finding.code == "clock_skew"
    assert "web-2 is 1 min 3" in finding.message
    assert "ahead of" in finding.message


def test_what_tasks_ask_for_and_do_not_get(project, doctor):
    project.define("""
        schedule.defaults().hourly()
        schedule.exec("true").name("shared").on_one_server()
        schedule.exec("true").name("mailed").email_output_on_failure("ops@example.com")
        schedule.exec("true").name("alerted").notify("nosuchservice://hunter2")
        schedule.exec("false").name("unheard")
        schedule.command("no-such-command")
    """)
    ticks(project, "03:00")
    found = doctor()
    assert severities(found) == {
        "store_not_shared": "problem",
        "mail_not_set_up": "problem",
        "alert_url_unusable": "problem",
        "invalid": "problem",
        "alerts_not_set_up": "notice",
    }
    assert "hunter2" not in str(found)


def test_alerts_that_cannot_be_delivered(project, doctor, http):
    project.env["SCHEDULE_NOTIFY"] = f"json://127.0.0.1:{http.port}/broken"
    project.define('schedule.exec("false").hourly()')
    ticks(project, "03:00")
    assert "error=500" in doctor()["alerts_undelivered"].message


def test_a_switch_whose_task_is_gone_and_a_pause(project, engine_of, doctor):
    for word in ("disable", "pause"):
        switches.set_switch(engine_of(project), VERBS[word], Actor("ops", "cli"), name="report")
    project.define(OTHER)
    ticks(project, "03:00")
    assert severities(doctor()) == {"switch_orphaned": "problem", "paused": "notice"}
    project.cli(*doctor()["switch_orphaned"].fix.command.split()[2:])
    assert list(doctor()) == ["paused"]


def test_what_prevents_forking_reaches_the_command_and_the_dashboard(project, doctor):
    holding = 'held = open(HERE / "clock.json") if os.environ.get("TEST_PROJECT") else None\n'
    project.define(holding + 'schedule.call(mark).name("report").hourly()')
    ticks(project, "02:59")
    assert doctor() == {}
    assert codes(project) == ["cannot_fork"]
    project.tick("03:00")
    assert "clock.json" in doctor()["cannot_fork"].message
    project.define(TASK)
    project.tick("03:01")
    assert doctor() == {}


@pytest.mark.parametrize(
    ("key", "value", "code"),
    [
        ("SCHEDULE_DATABASE_URL", "postgres://shop:hunter2@127.0.0.1:{}/shop", "database_unusable"),
        ("SCHEDULE_DATABASE_URL", "hunter2", "database_unusable"),
        ("SCHEDULE_TIMEZONE", "Mars/Olympus", "setting_wrong"),
    ],
)
def test_what_cannot_be_used_is_a_finding_and_no_crash(project, key, value, code):
    (finding,) = project.json("doctor", code=1, env={key: value.format(free_port())})
    assert finding["code"] == code
    assert "hunter2" not in str(finding)


def test_state_files_of_another_user(project, doctor):
    ticks(project, "03:00")
    database = project.folder / "instance/schedule.sqlite"
    if os.geteuid() == 0:
        shutil.chown(database, "nobody")
    else:
        # Only root can give a file away, so here the tick is the stranger.
        project.define(f"os.geteuid = lambda: {os.geteuid() + 1}\n{TASK}")
        ticks(project, "03:01")
        project.define(TASK)
    finding = doctor()["state_files_foreign"]
    assert str(database) in finding.message
    assert finding.fix.command.startswith("sudo chown")


def test_an_app_that_fails_to_boot_under_cron(project, cron):
    project.define('os.environ["ONLY_IN_A_SHELL"]')
    project.env["ONLY_IN_A_SHELL"] = "1"
    cron.add(project.cli("crontab", "show").stdout)
    cron.fire(project)
    failing, never = project.json("doctor", code=1)
    assert (failing["code"], never["code"]) == ("cron_failing", "never_ticked")
    assert "KeyError: 'ONLY_IN_A_SHELL'" in failing["message"]


def test_a_tick_that_exits_1_for_an_invalid_task_is_not_a_failing_cron(project, cron):
    project.define('schedule.command("no-such-command").hourly()')
    cron.add(project.cli("crontab", "show").stdout)
    cron.fire(project)
    assert "exit code 1" in (project.folder / "instance/cron.log").read_text()
    assert codes(project, code=1) == ["invalid_task"]

    working = (project.folder / "app.py").read_text()
    (project.folder / "app.py").write_text("raise KeyError('SECRET_KEY')")
    cron.fire(project)
    (project.folder / "app.py").write_text(working)
    assert codes(project, code=1) == ["cron_failing", "invalid_task"]


def test_a_task_that_is_invalid_only_under_cron_is_a_failing_cron(project, cron):
    project.define('schedule.exec("true").daily().ping_on_success(os.environ.get("PING", ""))')
    project.env["PING"] = "http://127.0.0.1/ping"
    cron.add(project.cli("crontab", "show").stdout)
    cron.fire(project)
    findings = {each["code"]: each["message"] for each in project.json("doctor", code=1)}
    assert "ping_on_success(): the URL is empty" in findings["cron_failing"]


def test_an_invalid_task_hides_no_later_crash_in_the_same_entry(project, cron):
    project.define('schedule.command("no-such-command").hourly()')
    cron.add(project.cli("crontab", "show").stdout)
    cron.fire(project)
    # With `--every`, one entry has the errors of several ticks.
    log = project.folder / "instance/cron.log"
    log.write_text(log.read_text().replace("exit code 1", "KeyError: 'SHOP_KEY'\nexit code 1"))
    failing, invalid = project.json("doctor", code=1)
    assert (failing["code"], invalid["code"]) == ("cron_failing", "invalid_task")
    assert "KeyError: 'SHOP_KEY'" in failing["message"]


def test_an_error_that_is_worded_differently_each_time_is_not_a_failing_cron(project, cron):
    project.define("""
        @schedule.define
        def tenants(schedule):
            raise ConnectionError(f"request {os.getpid()} refused")
    """)
    cron.add(project.cli("crontab", "show").stdout)
    cron.fire(project)
    assert codes(project, code=1) == ["invalid_task"]


def test_cron_lines_that_are_rare_doubled_or_lead_nowhere(project, cron):
    ticks(project, "03:00")
    cron.ticking(project.folder)
    cron.add(f"*/5 * * * * cd {project.folder} && {BIN}/flask schedule run\n")
    assert codes(project, code=1) == ["cron_path_missing", "cron_line_rare", "cron_lines_doubled"]


def test_a_cron_line_that_points_at_one_release(project, cron):
    root = project.folder
    for number in "12":
        (root / "releases" / number).mkdir(parents=True)
        (root / "releases" / number / "app.py").write_text(
            (root / "app.py").read_text().replace("Path(__file__).parent", f"Path({str(root)!r})")
        )
    ticks(project, "03:00")
    cron.add(f"* * * * * cd {root}/releases/1 && {BIN}/flask schedule run\n")
    for number, code in (("1", "cron_pinned_release"), ("2", "cron_old_release")):
        (root / "current").unlink(missing_ok=True)
        (root / "current").symlink_to(f"releases/{number}")
        assert codes(project, code=1, cwd=root / "current") == [code]
