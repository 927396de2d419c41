"""A slot exists only under the timetable in force at its time."""

from tests.support.ticking import ticks

TASK = 'schedule.exec("true").name({!r}).catch_up().{}'


def define(project, releases, *, choice='f"{schedule.clock.now():%H:%M}"'):
    """Each release maps tasks to their timing, and is in force from its key on."""
    sources = {
        key: "\n".join(TASK.format(*task) for task in tasks.items())
        for key, tasks in releases.items()
    }
    project.define(f"""
        @schedule.define
        def tasks(schedule):
            sources = {sources!r}
            exec(sources[max(key for key in sources if key <= {choice})])
    """)


def define_by_host(project, **releases):
    define(project, releases, choice='os.environ["SCHEDULE_HOST"]')


def rows(project, name):
    return [(f"{r.slot:%H:%M}", r.cause or r.status, r.slot_count) for r in project.runs(name)]


def test_a_slot_that_a_change_moves_into_the_past_is_missed_and_alerted(each_database, http):
    project = each_database
    project.env["SCHEDULE_NOTIFY"] = f"json://127.0.0.1:{http.port}"
    changes = {
        "earlier": ('daily_at("10:00")', 'daily_at("09:00")'),
        "zone": ('daily_at("10:00")', 'daily_at("10:00").timezone("Europe/Berlin")'),
        "window": ('hourly().between("10:00", "10:30")', 'hourly().between("9:00", "9:10")'),
        "everywhere": ("daily_at(10).on_every_server()", "daily_at(9).on_every_server()"),
        "done": ('daily_at("09:00")', 'daily_at("09:15")'),
    }
    before, after = ({name: pair[n] for name, pair in changes.items()} for n in (0, 1))
    define(project, {"00:00": before, "09:30": after})
    ticks(project, "09:00", "09:30", "09:31", "09:36", "10:00", "10:06")
    assert rows(project, "done") == [("09:00", "succeeded", 1)]
    for name in changes.keys() - {"done"}:
        assert rows(project, name) == [("09:00", "rescheduled", 1)], name
    (alert,) = http.requests
    assert alert.body.count(b"moved it into the past") == 4


def test_a_day_whose_run_happened_under_a_third_timetable_has_lost_nothing(project):
    times = {"00:00": 8, "08:30": 10, "09:30": 9}
    define(project, {at: {"t": f"daily_at({hour})"} for at, hour in times.items()})
    ticks(project, "08:00", "08:30", "09:30", "09:40")
    assert rows(project, "t") == [("08:00", "succeeded", 1)]


def test_changing_back_invents_no_slots_however_soon(project):
    usual = dict.fromkeys(("changed", "removed", "everywhere"), "every_two_minutes()")
    other = {"changed": "yearly()", "everywhere": "yearly().on_every_server()"}
    define(
        project, {"00:00": usual, "03:01": other, "03:03": usual, "03:04": other, "06:01": usual}
    )
    ticks(project, "03:00", "03:01", "03:03", "03:04", "06:01", "06:02", "06:03")
    for name in usual:
        assert rows(project, name) == [("03:00", "succeeded", 1), ("06:02", "succeeded", 1)], name


def test_slots_owed_at_a_change_get_their_rows_under_the_old_timetable(project):
    old = {"t": 'hourly().timezone("UTC+05:30").unless_between("23:00", "23:30")'}
    define(project, {"00:00": old, "04:00": {"t": "yearly()"}})
    ticks(project, "00:00", "04:33")
    expected = [("00:30", "no_tick", 4), ("04:30", "succeeded", 1)]
    assert rows(project, "t") == expected
    ticks(project, "04:38", "07:00")
    assert rows(project, "t") == expected


def test_a_test_run_puts_no_timetable_in_force(project):
    define(project, {"00:00": {"t": "hourly()"}})
    project.cli("test", "t")
    ticks(project, "06:30")
    assert project.statuses() == ["succeeded"]


def test_a_rollback_to_a_stopped_host_invents_no_slots(project):
    define_by_host(project, blue={"t": "hourly()"}, green={"t": "yearly()"})
    for host, *times in [("blue", "01:00"), ("green", "01:01", "06:29"), ("blue", "06:30")]:
        ticks(project, *times, hosts=[host])
    assert rows(project, "t") == [("01:00", "succeeded", 1)]


def test_a_slot_is_moved_only_once_no_host_has_the_old_timetable(project):
    define_by_host(
        project,
        new={"soon": "daily_at(9)", "late": "daily_at(9)"},
        old={"soon": 'daily_at("09:37")', "late": "daily_at(10)"},
    )
    ticks(project, "09:29", hosts=["old"])
    ticks(project, "09:30", "09:33", "09:37", hosts=["new", "old"])
    assert project.statuses() == ["succeeded"]
    ticks(project, "09:38", "09:43", hosts=["new"])
    assert rows(project, "soon") == [("09:37", "succeeded", 1)]
    assert rows(project, "late") == [("09:00", "rescheduled", 1)]


def test_another_hosts_tick_does_not_prolong_a_schedule_of_this_host_alone(project):
    define(project, {"00:00": {"t": "hourly().on_every_server()"}})
    ticks(project, "00:59", hosts=["a", "b"])
    define_by_host(project, a={"t": "yearly()", "other": "yearly()"}, b={"t": "yearly()"})
    ticks(project, "01:00", "01:10", hosts=["a", "b"])
    assert project.runs() == []


def test_a_host_with_tasks_of_its_own_still_owes_the_slots_of_its_downtime(project):
    define_by_host(project, reports={"t": "hourly()"}, web={})
    ticks(project, "00:30", hosts=["reports"])
    ticks(project, "00:31", "03:29", hosts=["web"])
    ticks(project, "03:30", hosts=["reports"])
    assert rows(project, "t") == [("01:00", "no_tick", 2), ("03:00", "succeeded", 1)]
