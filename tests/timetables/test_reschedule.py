"""`flask schedule reschedule`."""

import pytest

from tests.support.selections import only_on
from tests.support.ticking import ticks

TASKS = """
    schedule.exec("true").name("report").daily_at("{}").weekdays().timezone("Europe/London")
    schedule.exec("true").name("send").depends_on("report")
    schedule.exec("true").name("clean").daily_at("04:00").on_every_server()
"""


def findings(project):
    found = project.json("doctor", code=None)
    return {each["code"]: each for each in found}


@only_on("postgresql", "mariadb")
def test_an_override_holds_from_its_minute_until_it_is_reset(each_database, rows):
    project, hosts = each_database, ("web-1", "web-2")
    project.define(TASKS.format("04:00"))
    ticks(project, "03:00", hosts=hosts)
    said = project.cli("reschedule", "report", "0 5,6,7 * * *", "--reason", "late data").stdout
    assert "At 05:00, 06:00 and 07:00" in said and "move too: send" in said
    project.cli("reschedule", "clean", "every", "5h")
    assert [each["due"][11:16] for each in project.json("upcoming", "send")[:2]] == [
        "05:00",
        "06:00",
    ]
    # No tick comes until after the code's slot, which is not missed for that.
    ticks(project, "06:00", "06:06", hosts=hosts)
    assert rows(project, "report") == [("05:00", "no_tick", 1), ("06:00", "succeeded", 1)]
    assert rows(project, "send") == rows(project, "report")
    assert "04:00" not in {slot for slot, *_ in rows(project, "clean")}
    assert not {"hosts_differ", "process_differs"} & findings(project).keys()

    assert "back on the code's timetable" in project.cli("reschedule", "report", "--reset").stdout
    ticks(project, "07:10", "2027-03-02 04:00", hosts=hosts)
    assert rows(project, "report")[2:] == rows(project, "send")[2:] == [("04:00", "succeeded", 1)]


def test_list_doctor_and_why_say_who_overrode_it_and_that_the_code_has_changed(project):
    project.define(TASKS.format("04:00"))
    ticks(project, "03:00")
    project.cli("reschedule", "report", "@hourly", "--reason", "audit", env={"SUDO_USER": "ops"})
    told = 'overridden by ops: audit; the code has "At 04:00, Monday through Friday"'
    listed, found = project.cli("list").stdout, findings(project)
    assert told in listed and "flask schedule reschedule report --reset" in listed
    assert told in found["overridden"]["message"] and "process_differs" not in found
    assert told in project.cli("why", "report").stdout

    project.define(TASKS.format("05:00"))
    [task, *_] = project.json("list")
    assert (task["expression"], task["timezone"]) == ("0 * * * *", "Europe/London")
    assert task["override"]["code_changed"] and task["override"]["set_by"] == "ops"
    changed = 'the code has changed since, from "At 04:00, Monday through Friday" to "At 05:00'
    assert changed in findings(project)["override_outdated"]["message"]
    project.cli("reschedule", "report", "@hourly")
    assert not project.json("list")[0]["override"]["code_changed"]

    project.define('schedule.exec("true").name("clean").daily_at("04:00").on_every_server()')
    assert "override_orphaned" in findings(project)
    assert "is removed" in project.cli("reschedule", "report", "--reset").stdout
    assert "override_orphaned" not in findings(project)


def test_a_short_override_leaves_no_false_miss_and_repeats_no_slot(project, rows):
    project.define('schedule.exec("true").name("poll").every_minute()')
    hosts = ("web-1", "web-2")
    ticks(project, "03:00", hosts=hosts)
    for words in (["*/2 * * * *"], ["--reset"], ["0 0 1 1 *"]):
        project.cli("reschedule", "poll", *words)
    ticks(project, "03:00:40", "03:01", "03:02", hosts=hosts)
    project.cli("reschedule", "poll", "--reset")
    ticks(project, "03:03", "03:04", hosts=hosts)
    project.cli("reschedule", "poll", "0 0 1 1 *")
    ticks(project, "03:20", hosts=hosts)
    assert rows(project, "poll") == [(at, "succeeded", 1) for at in ("03:00", "03:03", "03:04")]


def test_an_override_may_take_a_task_out_of_its_lanes_spread(project):
    project.define("""
        with schedule.group().in_sequence("night"):
            schedule.exec("true").name("a").daily().spread("1h")
            schedule.exec("true").name("b").depends_on("a")
            schedule.exec("true").name("c").daily().spread("1h")
    """)
    assert "move too: b" in project.cli("reschedule", "a", "@hourly").stdout


def test_a_fresh_interpreter_knows_the_override(project):
    project.env["SCHEDULE_FORK"] = "false"
    project.define("""
        schedule.exec("true").name("import").on_demand()
        schedule.call(mark, "sent").name("send").depends_on("import")
    """)
    project.cli("reschedule", "import", "@hourly")
    project.tick("04:00")
    assert project.ledger() == ["sent"]


@pytest.fixture
def refusal(project):
    from scheduler_core.actions.reschedule import reschedule
    from scheduler_core.errors import SchedulerError
    from scheduler_core.store.models import Actor

    project.define("""
        schedule.exec("true").name("report").hourly()
        schedule.exec("true").name("send").depends_on("report").between("08:00", "18:00")
        schedule.exec("true").name("broken").at("25:00")

        @schedule.task().name("export").on_demand().parameters("region")
        def export(region: str): ...
    """)
    engine = project.load_app().extensions["scheduler"].engine()

    def refuse(name, expression, **options):
        with pytest.raises(SchedulerError) as caught:
            reschedule(engine, name, expression, Actor("ops", "cli"), **options)
        assert not any(task.override for task in engine.current_tasks())
        return str(caught.value)

    yield refuse
    engine.store.close()


@pytest.mark.parametrize(
    "name, expression, cause",
    [
        ("report", "61 * * * *", "'61' is not a minute"),
        ("report", "0 3 * * * rm -rf /tmp/x", "That is no timetable"),
        ("report", "@reboot", "not a time on the clock"),
        ("report", "every 90", "has no unit"),
        ("report", "  ", "Give a cron expression"),
        ("report", "1," * 300 + "1 * * * *", "500 characters long at most"),
        ("report", "0 3 * * *", "That would make send invalid"),
        ("export", "0 3 * * *", "its parameter region"),
        ("broken", "0 3 * * *", "is invalid"),
        ("reprot", "0 3 * * *", "Did you mean 'report'"),
    ],
)
def test_a_wrong_override_is_refused_and_changes_nothing(name, expression, cause, refusal):
    assert cause in refusal(name, expression)


def test_an_expression_that_the_shell_has_split_is_refused(project):
    project.define('schedule.exec("true").name("report").hourly()')
    assert "in quotes" in project.cli("reschedule", "report", "0", "3", "app.py", code=2).stderr
    assert "03:00" in project.cli("reschedule", "report", "'0 3 * * *'", "--dry-run").stdout
    assert project.json("list")[0]["override"] is None
