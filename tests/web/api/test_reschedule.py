import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.dashboard import record

PATH = "/task/reschedule"
REPORT = """
    schedule.call(print).name("report").daily_at("01:00")
    schedule.call(print).name("mail").depends_on("report").between("00:00", "12:00")
"""


@pytest.fixture
def api(project, serve):
    project.define(REPORT)
    return serve(project)


def test_a_task_is_rescheduled_and_reset(api):
    done = api.post(PATH, name="report", expression="30 4 * * *", reason="audit")
    assert done["slots"] == [f"2027-03-0{day}T04:30:00+00:00" for day in range(1, 6)]
    assert (done["dependents"], done["changed"]) == (["mail"], True)
    assert (done["override"]["set_by"], done["override"]["reason"]) == ("admin bot", "audit")
    assert api.get("/task", name="report").items() <= done.items()
    assert not api.post(PATH, name="report", expression="30 4 * * *", reason="audit")["changed"]

    undone = api.post(PATH, name="report", reset=True)
    assert (undone["override"], undone["schedule"], undone["changed"]) == (None, "At 01:00", True)
    assert not api.post(PATH, name="report", reset=True)["changed"]
    assert [entry["action"] for entry in api.get("/activity")][:2] == [
        "reset-schedule",
        "reschedule",
    ]


def test_a_dry_run_shows_the_task_as_it_would_be_and_stores_nothing(api):
    shown = api.post(PATH, name="report", expression="every 90m", reason="audit", dry_run=True)
    assert (shown["schedule"], shown["expression"]) == ("Every 90 minutes", None)
    assert shown["next_due"] == shown["slots"][0] == "2027-03-01T04:30:00+00:00"
    assert (shown["override"]["reason"], shown["changed"]) == ("audit", False)
    assert api.get("/task", name="report")["override"] is None


def test_what_cannot_be_used_changes_nothing(api):
    for body, status, cause in (
        ({}, 400, "'expression' is missing"),
        ({"expression": "61 * * * *"}, 400, "no timetable"),
        ({"expression": 5}, 400, "must be text"),
        ({"expression": "0 4 * * *", "command": "ls"}, 400, "no parameter 'command'"),
        ({"expression": "0 4 * * *", "reset": True}, 400, "'reset' takes no"),
        ({"reset": True, "dry_run": True}, 400, "'reset' takes no"),
        ({"expression": "0 20 * * *"}, 409, "would make mail invalid"),
        ({"expression": "0 4 * * *", "name": "reprot"}, 404, "Did you mean 'report'"),
        ({"reset": True, "name": "reprot"}, 404, "No task is named"),
    ):
        assert cause in api.post(PATH, status, **{"name": "report"} | body)["error"]
    assert api.get("/task", name="report")["override"] is None


def test_the_override_of_a_task_that_has_left_the_code_is_reset(api, project):
    api.post(PATH, name="report", expression="30 4 * * *")
    project.define("")
    api.client = project.load_app().test_client()
    assert api.post(PATH, name="report", reset=True)["changed"]
    api.post(PATH, 404, name="report", reset=True)
    api.client.application.extensions["scheduler"].engine().store.close()


def test_a_finished_task_is_neither_due_nor_failing_in_the_metrics(project, serve):
    project.define("""
        schedule.call(print).name("sale").daily().ending("2027-02-01")
        schedule.call(print).name("launch").once_at("2027-03-01 02:00")
        schedule.call(print).name("report").daily()
    """)
    api = serve(project)
    record(project.store, "sale", "2027-02-01 00:00", "failed")
    text = api.request("GET", "/metrics", "viewer", 200).text
    tasks = {
        family.name: {sample.labels.get("task") for sample in family.samples if sample.value}
        for family in text_string_to_metric_families(text)
    }
    assert tasks["tickboard_task_finished"] == {"sale", "launch"}
    assert tasks["tickboard_task_failing"] == {"launch"}
    assert tasks["tickboard_task_next_due_timestamp_seconds"] == {"report"}
