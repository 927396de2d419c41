"""`at_startup()`. A new PID namespace is what a container's start is."""

from tests.support.namespaces import as_process_1
from tests.support.project import BIN
from tests.support.selections import only_on
from tests.support.ticking import ticks

WARM = 'schedule.exec("echo $SCHEDULE_HOST $SCHEDULE_TRIGGER >> ledger").name("warm").at_startup()'


def tick_in_a_new_container(project, at):
    project.set_time(at)
    # With a process 1 that outlasts the ticks, as in a container that runs cron.
    script = f"{BIN}/flask schedule run && {BIN}/flask schedule run; exit"
    process = project.start(*as_process_1(), "sh", "-c", script)
    _, stderr = process.communicate(timeout=120)
    assert process.returncode == 0, stderr


@only_on("mariadb")
def test_it_runs_once_on_each_host_for_each_start(each_database):
    project = each_database
    project.define(WARM)
    ticks(project, "03:00", "03:00:30", "03:01", "04:00", hosts=("web-1", "web-2"))
    assert project.ledger() == ["web-1 startup", "web-2 startup"]
    tick_in_a_new_container(project, "05:00")
    ticks(project, "05:01")
    assert project.ledger()[2:] == ["web-1 startup"]
    assert project.statuses() == ["succeeded"] * 3


def test_a_deploy_is_no_start(project):
    project.define('schedule.exec("true").hourly()')
    ticks(project, "03:01")
    project.define(f'schedule.exec("true").hourly()\n{WARM}')
    ticks(project, "03:02", "03:30")
    assert project.runs() == []
    assert "first ticks after a boot" in project.cli("why", "warm").stdout
    [_, task] = project.json("list")
    assert (task["schedule"], task["next_due"], task["state"]) == ("At startup", None, "new")


def test_switches_and_hours_apply_to_the_start(project):
    project.define(f"""
        {WARM}
        schedule.exec("true").name("office").at_startup().between("08:00", "18:00")
    """)
    project.cli("pause")
    ticks(project, "03:01")
    project.cli("resume")
    ticks(project, "03:02", "09:00")
    assert [(run.name, run.cause) for run in project.runs()] == [("warm", "paused")]
    assert "paused by" in project.cli("why", "warm").stdout


def test_a_define_function_that_fails_at_the_start_does_not_lose_it(project):
    project.define(f"""
        @schedule.define
        def tasks(schedule):
            assert not (HERE / "broken").exists()
            {WARM}
    """)
    tick_in_a_new_container(project, "02:00")
    (project.folder / "broken").touch()
    ticks(project, "03:00", "03:30")
    (project.folder / "broken").unlink()
    ticks(project, "03:31", "03:32")
    assert project.statuses("warm") == ["succeeded"] * 2
