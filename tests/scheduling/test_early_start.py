"""What a tick does before its minute, under `schedule work`."""

from scheduler_core.runner.steps import Reporter
from scheduler_core.runs.finish import new_supervisor
from scheduler_core.scheduling.early_start import prepare_for_minute
from tests.support.project import instant


def test_preparing_for_a_minute_stores_nothing(each_database):
    project = each_database
    project.define('schedule.exec("true").name("due").hourly()')
    project.tick("02:59")
    recorded = project.hosts()
    project.hold_time("02:59:55")
    engine = project.load_app().extensions["scheduler"].engine()

    prepare_for_minute(engine, new_supervisor(engine, Reporter(), None), instant("03:00"))

    engine.store.close()
    assert recorded and project.hosts() == recorded
    project.tick("03:00")
    assert project.statuses("due") == ["succeeded"]
