import pytest

from scheduler_core.diagnosis.doctor import examine

APSCHEDULER = """
from apscheduler.schedulers.background import BackgroundScheduler
scheduler = BackgroundScheduler()
{start}
schedule.exec("true").every_minute()
"""


def findings(project):
    return [each for each in project.json("doctor", code=None) if each["code"] == "other_scheduler"]


def test_doctor_names_apscheduler_and_its_guard_works(project):
    project.define(APSCHEDULER.format(start="scheduler.start()"))
    project.tick()
    (finding,) = findings(project)
    assert finding["severity"] == "problem" and "starts APScheduler" in finding["message"]

    guard = 'if "schedule" not in sys.orig_argv: scheduler.start()'
    assert guard in project.cli("doctor", code=1).stdout
    project.define(APSCHEDULER.format(start=guard))
    assert findings(project) == []


@pytest.mark.parametrize(("start", "count"), [("start()", 1), ("start(paused=True)", 0)])
def test_the_dashboard_learns_of_it_from_the_ticks(project, start, count):
    project.define(APSCHEDULER.format(start=f"scheduler.{start}"))
    project.tick()
    project.define("")
    found = examine(project.load_app().extensions["scheduler"].engine())
    assert [each.code for each in found].count("other_scheduler") == count
