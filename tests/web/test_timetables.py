"""What the pages say of intervals, dates, startup and renames, and rescheduling on them."""

import re

import pytest

from scheduler_core.actions.reschedule import reschedule
from scheduler_core.timing.describe import briefly
from tests.support.dashboard import SHELL, record, text_of
from tests.support.forms import form_fields, forms_of
from tests.support.ticking import ticks

SAVE, RESET = "/task/reschedule", "/task/reset-schedule"
REPORT = """
    schedule.call(print).name("report").daily_at("01:00").timezone("America/New_York")
    schedule.call(print).name("mail").depends_on("report")
"""
KINDS = """
    schedule.call(print).name("poll").every("90m")
    schedule.call(print).name("warm").at_startup()
    schedule.call(print).name("launch").once_at("2027-03-01 03:10")
    schedule.call(print).name("sale").daily_at("02:00").ending("2027-03-01")
"""


@pytest.fixture
def client(client_of):
    return client_of(REPORT)


def override_of(client):
    return client.engine.current_tasks().find("report").override


def part(response, element_id):
    """The text of a banner or of a card."""
    found = re.search(rf'<(div|section)[^>]* id="{element_id}".*?</\1>', response.text, re.DOTALL)
    return text_of(found[0])


def previewed(client, expression, opened=None):
    """The page that "Preview" leads to from one that was opened earlier."""
    opened = opened or client.get("/task", name="report")
    seen = re.search(r'name="seen" value="(\w*)"', opened.text.partition('id="reschedule"')[2])[1]
    return client.get("/task", name="report", seen=seen, expression=expression)


def test_the_preview_shows_words_slots_in_both_zones_and_what_else_changes(client):
    shown = part(previewed(client, "30 23 LW * *"), "reschedule")
    assert "At 23:30, on the last weekday of the month (America/New_York)" in shown
    assert re.search(r"Thu 1 Apr 03:30 UTC in 31 d[ \w]* Wed 31 Mar 23:30 EDT", shown)
    assert shown.count("23:30 EDT") == 5
    assert "all of the code's timetable: “At 01:00”" in shown
    assert "move too: mail." in shown
    assert override_of(client) is None


def test_a_wrong_expression_is_explained_and_cannot_be_saved(client):
    page = previewed(client, "<b>61</b> * * * *")
    assert page.status_code == 200
    assert "That is no timetable" in part(page, "reschedule")
    assert "<b>61" not in page.text
    assert "data-unavailable>Save" in page.text
    assert client.act(SAVE, **form_fields(page, SAVE)).status_code == 400


def test_it_is_saved_and_undone_without_scripts(client):
    fields = form_fields(previewed(client, "every 90m"), SAVE, {"reason": "<i>audit</i>"})
    assert client.act(SAVE, None, **fields).location == "/schedule/task?name=report"
    page = client.get("/task", name="report")
    assert "ops set it to every 90m (today 03:00" in part(page, "override")
    assert "<i>audit</i> The code has “At 01:00”." in part(page, "override")
    assert "Every 90 minutes America/New_York Overridden by ops" in client.read()
    assert "Every 90 minutes · America/New_York Overridden" in client.read("/timeline", at="03:00")
    for path in ("/", "/task?name=report", "/health", "/activity"):
        assert "&lt;i&gt;audit" in client.get(path).text
        assert "<i>audit" not in client.get(path).text

    undone = client.act(RESET, None, **form_fields(page, RESET))
    assert (undone.location, override_of(client)) == ("/schedule/task?name=report", None)
    assert "Went back to the code's timetable of report" in client.read("/activity")
    assert "was already on the code's" in client.act(RESET, **form_fields(page, RESET)).text


def test_what_was_typed_after_the_preview_is_not_saved_as_the_preview(client):
    fields = form_fields(previewed(client, "0 4 * * *"), SAVE)
    for typed in ("0 4 * * 1", ""):
        assert client.act(SAVE, expression=typed, **fields).status_code == 409
    assert override_of(client) is None


def test_a_stale_page_replaces_a_newer_override_only_when_told_to(client):
    opened = client.get("/task", name="report")
    stale = form_fields(previewed(client, "0 4 * * *", opened), SAVE)
    reschedule(client.engine, "report", "0 5 * * *", SHELL)
    assert "deploy has rescheduled it" in client.act(SAVE, **stale).text

    page = previewed(client, "0 4 * * *", opened)
    assert "deploy has rescheduled it since you opened this page" in part(page, "reschedule")
    assert client.act(SAVE, **form_fields(page, SAVE)).status_code == 409
    assert client.act(SAVE, **form_fields(page, SAVE, {"seen": True})).status_code == 200
    assert client.act(RESET, **form_fields(page, RESET)).status_code == 409
    assert override_of(client).expression == "0 4 * * *"


def test_an_override_that_the_page_was_opened_with_is_replaced_without_a_question(client):
    reschedule(client.engine, "report", "0 5 * * *", SHELL)
    page = previewed(client, "0 4 * * *")
    assert "It replaces deploy's override, 0 5 * * *." in part(page, "reschedule")
    client.act(SAVE, **form_fields(page, SAVE))
    assert override_of(client).set_by == "ops"


def test_a_viewer_sees_the_override_and_cannot_change_it(client_of):
    client = client_of(REPORT, let_in=False)
    client.add_account("guest", "viewer")
    client.sign_in("guest")
    stamp = reschedule(client.engine, "report", "0 5 * * *", SHELL, "audit").task.override.stamp
    page = client.get("/task", name="report", expression="0 4 * * *")
    assert "deploy set it to 0 5 * * *" in part(page, "override")
    assert forms_of(page, SAVE) == forms_of(page, RESET) == []
    for path in (SAVE, RESET):
        assert client.act(path, name="report", previewed="0 4 * * *", seen=stamp).status_code == 403


def test_the_pages_say_when_the_code_has_changed_under_an_override(client, client_of):
    reschedule(client.engine, "report", "0 5 * * *", SHELL)
    assert "changed since" not in client.read() + client.read("/task", name="report")
    deployed = client_of(REPORT.replace("01:00", "02:00"))
    banner = part(deployed.get("/task", name="report"), "override")
    assert "has changed since, from “At 01:00” to “At 02:00”." in banner
    assert "The code has changed since" in deployed.read()
    assert "the code has changed since" in deployed.read("/health")


def test_the_override_of_a_task_that_has_left_the_code_can_be_removed(client, client_of, project):
    record(project.store, "report", "01:00")
    reschedule(client.engine, "report", "0 5 * * *", SHELL)
    deployed = client_of("")
    page = deployed.get("/task", name="report")
    assert "applies again if the task comes back" in part(page, "override")
    deployed.act(RESET, **form_fields(page, RESET))
    assert deployed.get("/task", name="report").location == "/schedule/runs?task=report"


def test_each_kind_of_timetable_has_words_and_no_page_says_none(client_of):
    client = client_of(KINDS)
    for name, words in (
        ("poll", "Every 90 minutes"),
        ("warm", "At startup"),
        ("launch", "Once, at 2027-03-01 03:10"),
        ("sale", "At 02:00, through 2027-03-01"),
    ):
        schedule = part(client.get("/task", name=name), "schedule")
        assert f"{words} (UTC)" in schedule
        assert f"{name} {briefly(words)}" in client.read()
        assert not re.search("None|On demand", schedule + client.read())


def test_a_task_that_runs_at_startup_says_so_and_so_do_its_runs(client_of, project):
    client = client_of(KINDS)
    page = client.read("/task", name="warm")
    assert "at the first tick after that server starts" in page
    assert "Servers Runs on each server as it starts" in page
    run = record(project.store, "warm", "02:00", trigger="startup", scope="web-1")
    assert "Trigger Startup" in client.read(f"/runs/{run.id}")
    assert "Startup web-1" in client.read("/runs")


def test_a_task_whose_last_slot_has_passed_is_finished_although_nothing_ticks(client_of, project):
    client = client_of(KINDS)
    record(project.store, "sale", "02:00")
    assert client.listed()["sale"] == "Finished"
    assert part(client.get("/task", name="sale"), "state") == (
        "Finished. Its last slot was today 02:00, and no other will come. "
        "Its latest result: succeeded."
    )


def test_a_single_slot_that_no_tick_has_recorded_is_missed(client_of, project):
    client = client_of(KINDS)
    record(project.store, "launch", "02:00", trigger="manual", slot=None)
    project.set_time("03:20")
    assert client.listed()["launch"] == "Missed"
    assert "launch No tick has claimed its only slot" in client.read()
    state = part(client.get("/task", name="launch"), "state")
    assert state == "Missed. No tick has claimed its only slot, today 03:10."


def test_a_single_slot_that_a_tick_can_still_start_is_not_on_demand(client_of, project):
    client = client_of(KINDS)
    ticks(project, "03:09")
    project.set_time("03:10:30")
    assert "a tick can still start it" in part(client.get("/task", name="launch"), "state")


def test_a_tasks_old_name_leads_to_its_page_and_its_runs(client_of, project):
    record(project.store, "old", "02:00")
    client = client_of('schedule.call(print).name("new").hourly().renamed_from("old")')
    assert client.get("/task", name="old").location == "/schedule/task?name=new"
    page = client.read("/task", name="new")
    assert "old has been renamed to new." in page
    assert "Renamed from old" in page
    assert "Succeeded, run 1 new" in client.read("/runs", task="old")


def test_long_descriptions_are_shortened_for_the_list():
    words = (
        "Every 2 weeks, at 06:00, on Monday, except on 4 dates from 2027-05-01 to 2027-12-26, "
        "from 2027-01-04, through 2027-12-31, spread over 30 min (here 8 min later)"
    )
    assert briefly(words) == (
        "Every 2 weeks at 06:00, Monday, except 4 dates, "
        "from 2027-01-04 to 2027-12-31, spread +8 min"
    )
