"""Ticks, `list`, `upcoming`, `why` and `backfill` agree on the new timetables."""

from datetime import datetime, timedelta

from scheduler_core.store.tables import environments
from tests.support.project import instant
from tests.support.ticking import ticks


def by_name(project):
    return {task["name"]: task for task in project.json("list")}


def test_an_outage_is_recorded_and_made_up_by_the_same_slots(project, rows):
    project.define("""
        with schedule.group().every("90m").starting("2027-03-01 03:00").ending("2027-03-01 12:00"):
            schedule.exec("true").name("sync").unless_between("07:00", "08:00")
            schedule.exec("true").name("eager").catch_up()
        schedule.exec("true").name("holiday").hourly().except_dates(["2027-03-01"])
    """)
    upcoming = project.json("upcoming", "sync", "--from", "2027-03-01T00:00")
    times = ["03:00", "04:30", "06:00", "09:00", "10:30", "12:00"]
    assert [each["due"][11:16] for each in upcoming] == times
    ticks(project, "01:30", "03:00", "10:00", "12:00", "13:30")
    done = [("03:00", "succeeded", 1), ("04:30", "no_tick", 4), ("12:00", "succeeded", 1)]
    assert rows(project, "sync") == done
    assert rows(project, "eager")[1:3] == [("04:30", "no_tick", 3), ("09:00", "succeeded", 1)]
    assert rows(project, "holiday") == []
    wanted = project.json("backfill", "sync", "--from", "00:00", "--to", "13:00", "--dry-run")
    assert [each["slot"][11:16] for each in wanted] == times[1:-1]
    assert "2027-03-01 09:00 UTC" in project.cli("why", "sync", "--at", "09:00").stdout
    assert "not due at 2027-03-01 07:30" in project.cli("why", "sync", "--at", "07:30").stdout

    assert (
        "except_dates() leaves that day out"
        in project.cli("why", "holiday", "--at", "09:00").stdout
    )

    project.set_time("2027-03-02 09:00")
    tasks = by_name(project)
    assert [tasks[name]["state"] for name in tasks] == ["finished", "finished", "no_ticks"]
    assert tasks["sync"]["next_due"] is None
    why = project.cli("why", "sync").stdout
    assert "It has finished" in why and "may not start" not in why


def test_a_once_at_runs_once_or_is_missed_and_alerted(alerted, webhook, rows):
    project = alerted
    project.define("""
        for name, at in dict(unseen="02:00", late="02:58", due="03:10", out="04:00").items():
            schedule.exec("true").name(name).once_at(f"2027-03-01 {at}")
        schedule.exec("true").name("seen").once_at("2027-03-01 04:00").catch_up()
        schedule.exec("true").name("old").once_at("2020-03-01 04:00").catch_up()
    """)
    states = {name: task["state"] for name, task in by_name(project).items()}
    assert [*states.values()] == ["missed", *["no_ticks"] * 4, "finished"]
    ticks(project, "03:00", "03:10", "03:10:30", "03:11", "05:00", "05:01")
    assert {name: rows(project, name) for name in states} == {
        "unseen": [("02:00", "no_tick", 1)],
        "late": [("02:58", "succeeded", 1)],
        "due": [("03:10", "succeeded", 1)],
        "out": [("04:00", "no_tick", 1)],
        "seen": [("04:00", "succeeded", 1)],
        "old": [("04:00", "no_tick", 1)],
    }
    assert webhook.titles() == ["Scheduled tasks: 2 missed", "out was missed"]
    tasks = by_name(project).values()
    assert [task["name"] for task in tasks if task["state"] != "finished"] == ["unseen", "out"]
    assert all(task["finished"] for task in tasks)
    project.cli("test", "out", "--slot", "04:00")
    assert by_name(project)["out"]["state"] == "finished"
    project.set_time("2027-03-09 03:00")
    assert by_name(project)["unseen"]["state"] == "finished"


def test_a_slot_inside_a_minute_starts_on_its_second_and_outlasts_an_interrupt(project):
    project.define("""
        schedule.exec("true").name("soon").every("90s").starting("2027-03-01 03:00:03")
        schedule.exec("true").name("later").once_at("2027-03-01 03:00:50")
    """)
    project.set_time("03:00")
    tick = project.spawn("run")
    assert "soon" in tick.stdout.readline()
    project.cli("interrupt")
    tick.communicate(timeout=60)
    [run] = project.runs()
    assert run.slot == instant("03:00:03") <= run.started_at
    project.tick("03:01:33")
    started = [(run.name, f"{run.slot:%M:%S}", run.status) for run in project.runs()[1:]]
    assert started == [("later", "00:50", "succeeded"), ("soon", "01:33", "succeeded")]


def test_a_slot_starts_late_in_the_minute_of_the_next_one(project):
    project.define('schedule.exec("true").name("poll").every("90s")')
    ticks(project, "02:59")
    project.hold_time("03:01:10")
    tick = project.spawn("run")
    assert "03:00 UTC  poll  succeeded" in tick.stdout.readline()
    project.set_time("03:01:30")
    assert "03:01:30 UTC  poll  succeeded" in tick.communicate(timeout=60)[0]


SPREAD = """
    for number in range(4):
        schedule.exec("true").name(f"call {number}").daily_at("04:00").spread("6h")
"""


def due_times(project, **options):
    upcoming = project.json("upcoming", "--count", "4", **options)
    return {each["name"]: each["due"] for each in upcoming}


def fix_the_seed(project):
    """A random one would now and then draw no offset."""
    with project.store.write() as tx:
        tx.update_ids(environments, [tx.environment_id], seed="fixed")


def test_a_spread_differs_by_installation_and_not_by_host(make_project):
    here, there = make_project("postgresql"), make_project()
    for project in (here, there):
        project.define(SPREAD)
    times = due_times(here)
    assert times != due_times(there)
    assert times == due_times(here, env={"SCHEDULE_HOST": "web-2"})
    assert times == {name: task["next_due"] for name, task in by_name(here).items()}
    ticks(here, "03:00", *sorted({"04:00", *(at[11:16] for at in times.values())}), hosts="ab")
    assert {run.name: run.slot.isoformat() for run in here.runs()} == times
    assert here.statuses() == ["succeeded"] * 4


def test_upcoming_still_works_without_a_database(project):
    project.define(SPREAD)
    away = {"SCHEDULE_DATABASE_URL": f"postgresql:///shop?host={project.folder}"}
    result = project.cli("upcoming", "--count", "1", env=away)
    assert "04:00" in result.stdout
    assert "before spread() moves them" in result.stderr
    project.define('schedule.exec("true").daily()')
    project.cli("upcoming", env={"SCHEDULE_DATABASE_URL": f"sqlite:///{project.folder}/new.db"})
    assert not (project.folder / "new.db").exists()


def test_adding_a_spread_does_not_repeat_a_run(project):
    project.define('schedule.exec("true").name("bill").weekly_on("Monday", "03:00")')
    ticks(project, "03:00")
    fix_the_seed(project)
    project.define("""
        schedule.exec("true").name("bill").weekly_on("Monday", "03:00").spread("6 days")
    """)
    project.set_time("03:00")
    moved = datetime.fromisoformat(by_name(project)["bill"]["next_due"])
    later = [moved + timedelta(weeks=weeks) for weeks in (0, 1)]
    ticks(project, "03:01", *(f"{at:%Y-%m-%d %H:%M}" for at in later))
    outcomes = [run.cause or run.status for run in project.runs()]
    assert outcomes == ["succeeded", "ran_earlier", "succeeded"]


def test_a_slot_that_ran_earlier_is_not_missed_and_counts_for_dependents(project, rows):
    tasks = """
        schedule.exec("true").name("report").daily_at("03:00"){}
        schedule.exec("true").name("send").daily_at("23:30").depends_on("report")
    """
    project.define(tasks.format(""))
    ticks(project, "03:00")
    fix_the_seed(project)
    project.define(tasks.format('.spread("20h")'))
    ticks(project, "03:01", "23:20", "23:30")
    assert [outcome for _, outcome, _ in rows(project, "report")] == ["succeeded", "ran_earlier"]
    assert project.statuses("send") == ["succeeded"]


def test_a_spread_across_midnight_loses_and_invents_no_run(project):
    task = 'schedule.exec("true").name("report").daily_at("23:59")'
    project.define(task)
    ticks(project, "23:59")
    fix_the_seed(project)
    project.define(f'{task}.spread("10h")')
    ticks(project, "2027-03-02 12:00", "2027-03-02 23:59")
    assert project.statuses() == ["succeeded"]
    project.define(task)
    ticks(project, "2027-03-03 00:00", "2027-03-03 00:10")
    assert [(run.slot.day, run.cause) for run in project.runs()] == [(1, None), (2, "rescheduled")]


def test_a_once_at_that_has_run_is_owed_again_only_for_another_written_time(project):
    def define(**calls):
        task = 'schedule.exec("true").name({!r}).catch_up().{}'
        project.define("\n".join(task.format(*each) for each in calls.items()))

    once = 'once_at("2027-03-01 03:00")'
    define(spread=once, zone=once, later=once)
    ticks(project, "03:00")
    zone = f'{once}.timezone("America/Lima")'
    define(spread=f'{once}.spread("4h")', zone=zone, later='once_at("2027-03-01 07:00")')
    ticks(project, "08:02", "08:10")
    assert project.statuses("spread") == project.statuses("zone") == ["succeeded"]
    assert project.statuses("later") == ["succeeded", "missed"]
    assert [t["state"] for t in by_name(project).values()] == ["finished", "finished", "missed"]


def test_a_holiday_that_its_calendar_forgets_is_not_missed(project):
    project.define("""
        class Upcoming:
            def __contains__(self, day):
                return day.day == 2 and day >= schedule.clock.now().date()

        schedule.exec("true").name("bank").daily_at("03:00").except_dates(Upcoming())
    """)
    days = ["03:00", "03:10", "2027-03-02 03:00", "2027-03-02 03:10"]
    ticks(project, *days, "2027-03-03 03:00", "2027-03-03 03:10")
    assert project.statuses() == ["succeeded"] * 2


def test_a_dependent_waits_for_the_slot_that_a_spread_moved_past_it(project):
    project.define("""
        schedule.exec("true").name("report").weekly_on("Monday", "04:00").spread("20h")
        schedule.exec("true").name("send").weekly_on("Monday", "04:00").depends_on("report")
    """)
    ticks(project, "03:00")
    fix_the_seed(project)
    moved = by_name(project)["report"]["next_due"][11:16]
    assert moved > "04:05"
    ticks(project, "04:00", moved)
    (report,), (send,) = project.runs("report"), project.runs("send")
    assert send.succeeded and send.started_at >= report.finished_at
