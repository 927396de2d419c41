import re
from datetime import timedelta

import pytest

from scheduler_core.actions.switch_verbs import VERBS
from scheduler_core.actions.switches import set_switch
from scheduler_core.status.timeline import Timeline
from tests.support.dashboard import SHELL, leave_running, record
from tests.support.project import instant

TASKS = """
    for name in ("a", "b", "off"):
        schedule.call(print).name(name).hourly()
    schedule.call(print).name("always").hourly().even_when_paused()
    schedule.call(print).name("staging").hourly().environments("staging")
    schedule.call(print).name("never").hourly().when(False)
    schedule.call(print).name("odd").daily_at("05:07")
"""


@pytest.fixture
def client(client_of, project):
    client = client_of(TASKS)
    project.hold_time("03:10")
    set_switch(client.engine, VERBS["disable"], SHELL, "off", "audit", timedelta(hours=3))
    return client


def test_only_tasks_that_would_start_are_counted_and_drawn(client):
    set_switch(client.engine, VERBS["pause"], SHELL, duration=timedelta(hours=1))
    timeline = Timeline(client.engine, instant("03:10"))
    sizes = {f"{peak.minute:%d %H:%M}": peak.size for peak in timeline.load()}
    assert [sizes[f"01 0{hour}:00"] for hour in (3, 4, 5, 6, 7)] == [4, 1, 3, 3, 4]
    bars = timeline.bars(list(client.engine.tasks))
    assert bars["staging"] == bars["never"] == []
    firsts = [f"{bars[name][0].start:%H:%M}" for name in ("always", "a", "off")]
    assert firsts == ["04:00", "05:00", "07:00"]


def test_every_peak_can_be_listed_and_leads_to_its_minute(client):
    def peaks(**query):
        return re.findall(
            r'<a href="/schedule(/timeline\?at=.*?)"', client.get("/timeline", **query).text
        )

    assert "Show more" in client.read("/timeline")
    assert (len(peaks()), len(peaks(peaks=40))) == (10, 24)
    assert "Due 4 tasks, and 2 to be skipped" in client.read(peaks()[0])


def test_any_minute_opens_its_tasks(client, project):
    shown = client.read("/timeline", at="today 04:00")
    assert "off Every hour Skipped: disabled by deploy: audit" in shown
    assert "Skipped: runs only in staging" in shown
    assert "odd Daily at 05:07" in client.read("/timeline", at="2027-09-01 05:07:30")
    assert "No task is due" in client.read("/timeline", at="today 04:01")

    record(project.store, "removed", "02:30", "failed", reason="KeyError: 7")
    record(project.store, "a", "02:29")
    shown = client.read("/timeline", at="02:30")
    assert "Failed, run 1 removed" in shown
    assert "run 2" not in shown


def test_a_click_near_a_bar_opens_the_bars_minute(client, project):
    record(project.store, "odd", "01:33")
    for near, name, minute in (
        ("today 05:01", "odd", "05:07"),
        ("01:25", "odd", "01:33"),
        ("01:50", "odd", "01:33"),
        ("today 05:02", "", "05:00"),
    ):
        assert f"T{minute}:00" in client.get("/timeline", near=near, name=name).location


def test_a_dead_run_is_not_drawn_as_running(client, project):
    leave_running(project.store, "a")
    assert '<path class="running"' not in client.get("/timeline").text
