"""Every slot that did not run has a row that says so."""

from tests.support.project import instant


def rows(project, name=None):
    return [(run.status, f"{run.slot:%H:%M}", run.slot_count) for run in project.runs(name)]


def test_a_month_of_downtime_is_one_row_with_a_count(each_database):
    project = each_database
    project.define("""
        from scheduler_core import task_missed
        schedule.exec("true").every_minute()
        task_missed.connect(lambda app, run: mark(run.slot_count), weak=False)
    """)
    project.tick("03:00")
    project.tick("2027-03-31 03:00")
    project.tick("2027-03-31 03:05")
    month = 30 * 24 * 60
    assert rows(project) == [
        ("succeeded", "03:00", 1),
        ("missed", "03:01", month - 1),
        ("succeeded", "03:00", 1),
        ("succeeded", "03:05", 1),
    ]
    assert project.ledger() == [str(month - 5), "4"]


def test_slots_before_a_task_existed_are_neither_missed_nor_caught_up(project):
    project.tick("01:30")
    project.define('schedule.call(mark, "ran").hourly().catch_up()')
    project.tick("03:02")
    project.tick("03:10")
    assert project.runs() == []
    project.tick("04:00")
    assert rows(project) == [("succeeded", "04:00", 1)]


def test_equal_skips_become_one_row_once_they_are_settled(each_database):
    project = each_database
    project.define('schedule.exec("true").every_minute()')
    project.set_time("02:59")
    project.cli("disable", "true", "--reason", "waiting for the vendor")
    for minute in ("03:00", "03:01", "03:02", "03:09"):
        project.tick(minute)
    assert rows(project) == [("skipped", "03:00", 5), ("skipped", "03:09", 1)]
    assert project.runs()[0].reason.endswith(": waiting for the vendor")


def test_catch_up_runs_the_latest_missed_slot_once(each_database):
    project = each_database
    project.define("""
        schedule.call(mark, "ran").name("eager").hourly().catch_up()
        schedule.call(mark, "no").name("plain").hourly()
        schedule.call(mark, "no").name("stale").hourly().catch_up("10m")
    """)
    project.tick("00:30")
    for minute in ("03:30", "03:31"):
        project.tick(minute)
    assert project.ledger() == ["ran"]
    assert rows(project, "eager") == [("missed", "01:00", 2), ("succeeded", "03:00", 1)]
    assert project.runs("eager")[-1].trigger == "catch_up"
    assert rows(project, "plain") == rows(project, "stale") == [("missed", "01:00", 3)]


def test_catch_up_inside_the_claim_window_does_not_run_an_older_slot_too(project):
    project.define(
        'schedule.call(mark, "ran").hourly().catch_up().when(lambda: mark("asked") or 1)'
    )
    for minute in ("00:30", "03:02", "03:03", "03:08"):
        project.tick(minute)
    assert project.ledger() == ["asked", "ran"]
    assert rows(project) == [("missed", "01:00", 2), ("succeeded", "03:00", 1)]


def test_a_slot_that_fell_while_disabled_is_not_caught_up(each_database):
    project = each_database
    project.define('schedule.call(mark, "ran").name("t").daily_at("17:00").catch_up()')
    project.tick("16:55")
    project.cli("disable", "t")
    project.set_time("17:05")
    project.cli("enable", "t")
    project.tick("17:05")
    project.tick("17:06")
    assert project.ledger() == []
    assert [(run.status, run.cause) for run in project.runs()] == [("skipped", "disabled")]


def test_a_changed_schedule_has_no_missed_slots_from_before_the_change(project):
    project.define('schedule.call(mark, "ran").name("t").daily_at("00:30").catch_up()')
    project.tick("01:00")
    project.define('schedule.call(mark, "ran").name("t").daily_at("02:00").catch_up()')
    project.tick("03:00")
    project.tick("03:10")
    assert project.runs() == []
    project.tick("2027-03-02 02:30")
    assert [(run.slot, run.trigger) for run in project.runs()] == [
        (instant("2027-03-02 02:00"), "catch_up")
    ]


def test_a_task_that_comes_back_keeps_its_history_and_has_missed_nothing(each_database):
    project = each_database
    source = 'schedule.call(mark, "ran").name("t").hourly().catch_up()'
    project.define(source)
    project.tick("01:00")
    project.define("")
    project.tick("01:01")
    project.tick("06:29")
    assert [run["status"] for run in project.json("history", "t")] == ["succeeded"]
    project.define(source)
    project.tick("06:30")
    project.tick("07:00")
    assert rows(project) == [("succeeded", "01:00", 1), ("succeeded", "07:00", 1)]


def test_a_deploy_during_downtime_still_records_the_misses(project):
    source = 'schedule.exec("true").hourly()\n'
    project.define(source)
    project.tick("00:30")
    project.define(source + 'schedule.exec("false").daily()')
    project.tick("03:30")
    assert rows(project) == [("missed", "01:00", 3)]


def test_slots_of_a_failing_define_function_are_missed_not_forgotten(project):
    project.define("""
        @schedule.define
        def tasks(schedule):
            assert not (HERE / "broken").exists(), "no settings"
            schedule.exec("true").hourly()
    """)
    project.tick("00:30")
    project.release("broken")
    assert "no settings" in project.tick("02:30", code=1).stderr
    (project.folder / "broken").unlink()
    project.tick("02:31")
    assert rows(project) == [("missed", "01:00", 2)]


def test_two_releases_side_by_side_account_for_each_slot_once(each_database):
    project = each_database
    project.define("""
        is_new = os.environ["SCHEDULE_HOST"] == "new"
        schedule.exec("true").name("both").every_ten_minutes()
        if is_new:
            schedule.exec("true").name("added").hourly()
    """)
    for minute in ("00:55", "01:37"):
        for host in ("old", "new"):
            project.tick(minute, env={"SCHEDULE_HOST": host})
    assert rows(project, "both") == [("missed", "01:00", 4)]
    assert rows(project, "added") == [("missed", "01:00", 1)]


def test_releases_that_disagree_on_a_timetable_count_the_slots_of_both(project):
    project.define("""
        is_new = os.environ["SCHEDULE_HOST"] == "new"
        schedule.exec("true").cron("*/10 * * * *" if is_new else "*/20 * * * *")
    """)
    for minute in ("00:55", "01:49"):
        for host in ("old", "new"):
            project.tick(minute, env={"SCHEDULE_HOST": host})
    assert rows(project) == [("missed", "01:00", 5)]


def test_misses_follow_the_clock_across_a_change(project):
    project.define('schedule.exec("true").hourly().timezone("Europe/Berlin")')
    project.tick("2027-10-30 21:30")
    project.tick("2027-10-31 22:30")
    (missed,) = project.runs()
    assert (missed.slot_count, missed.due_at) == (25, instant("2027-10-31 22:00"))
