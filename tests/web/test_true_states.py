"""What the pages, the commands and the API say of dead runs, locks, stops and switches."""

import json
import re
from datetime import timedelta

import pytest

from scheduler_core.access.tokens import add_token
from scheduler_core.actions.switch_verbs import VERBS
from scheduler_core.actions.switches import set_switch
from scheduler_core.status.activity import list_activity
from scheduler_core.store import load_failures, switches
from tests.support.dashboard import PAGES, SHELL, hold_lock, leave_running, record
from tests.support.project import instant

TASKS = """
    schedule.call(print).name("locked").hourly().without_overlapping()
    schedule.call(print).name("free").hourly()
"""


@pytest.fixture
def client(client_of):
    return client_of(TASKS)


def cli(client, *words):
    return client.app.test_cli_runner().invoke(args=["schedule", *words]).output


def actions(client):
    return [entry.action for entry in list_activity(client.engine, 50, None)]


@pytest.mark.parametrize(("silent", "state"), [(False, "dead"), (True, "silent")])
def test_a_run_that_is_gone_is_running_nowhere(client, project, silent, state):
    leave_running(project.store, "free", silent=silent)
    assert client.listed()["free"] == state.title()
    assert "Failing 1 Running 0" in client.read()
    assert f"Last 1: 1 {state}" in client.get().text
    for path in ("/runs", "/runs/1", "/task?name=free"):
        assert state.title() in client.read(path)
        assert 'class="icon i-spinner' not in client.get(path).text
    assert f"is stored as running, but run 1 on web-2 is {state}" in client.read("/health")
    assert "running" not in cli(client, "list") + cli(client, "history")
    assert json.loads(cli(client, "history", "--json"))[0]["liveness"] == state


@pytest.mark.parametrize("path", ["/runs/1/clear-lock", "/locks/clear-stuck", "/runs/1/stop"])
def test_an_action_on_a_dead_run_records_it_as_lost(client, project, path):
    hold_lock(project.store, "locked")
    assert "The lock of locked is stuck. Run 1 on web-2 is dead" in client.read("/health")
    assert client.act(path).status_code == 200
    assert (project.statuses(), project.locks()) == (["lost"], [])
    assert client.listed()["locked"] == "Lost"
    assert actions(client) == ["stop" if path.endswith("stop") else "clear-lock"]
    assert "stuck." not in client.read("/health")


def test_a_dead_test_run_does_not_count_as_making_a_slot_up(client, project):
    record(project.store, "free", "03:00", "missed", cause="no_tick", reason="no tick claimed it")
    project.set_time("03:10")
    leave_running(project.store, "free")
    shown = cli(client, "why", "free", "--at", "03:00")
    assert "on web-2, and is dead" in shown
    assert "Run this slot, if it is wanted" in shown


def test_a_silent_holder_loses_its_lock_only_after_a_warning(client, project):
    hold_lock(project.store, "locked", silent=True)
    for path in ("/", "/locks", "/health", "/task?name=locked", "/runs/1"):
        assert 'data-despite="silent"' in client.get(path).text
    assert "may still be alive" in client.act("/runs/1/clear-lock").text
    assert "Kept 1 silent lock" in client.act("/locks/clear-stuck").text
    assert client.act("/runs/1/clear-lock", despite="silent").status_code == 200
    assert (project.statuses(), project.locks()) == (["running"], [])

    hold_lock(project.store, "locked", silent=True)
    assert "Warning: Run 2 on web-2 is silent" in cli(client, "clear-cache")
    hold_lock(project.store, "locked", silent=True)
    bearer = {"Authorization": f"Bearer {add_token(client.engine, 'ci', 'admin', SHELL)}"}
    (cleared,) = client.http.post("/schedule/api/locks/clear", headers=bearer).json["cleared"]
    assert "a second copy of locked can start" in cleared["warning"]


def test_a_holder_that_has_come_back_since_the_warning_keeps_its_lock(client, project):
    hold_lock(project.store, "locked", alive=True)
    assert client.act("/runs/1/clear-lock", despite="silent").status_code == 409


def test_a_run_without_a_lock_can_be_stopped_from_both_lists(client, project):
    leave_running(project.store, "free", alive=True)
    for path in ("/", "/runs"):
        assert 'action="/schedule/runs/1/stop"' in client.get(path).text


def test_a_stop_ends_no_failure_and_hides_no_later_one(client_of, each_database):
    client, store = client_of(TASKS, on=each_database), each_database.store
    for time, status, state in (
        ("01:00", "succeeded", "Waiting for cron"),
        ("02:00", "stopped", "Waiting for cron"),
        # It began before the run that was stopped.
        ("01:30", "failed", "Failed"),
        ("02:30", "stopped", "Failed"),
        ("02:40", "succeeded", "Waiting for cron"),
    ):
        record(store, "free", time, status)
        assert client.listed()["free"] == state


def test_activity_has_only_what_happened(client, project):
    hold_lock(project.store, "locked", alive=True)
    assert client.act("/task/run", name="locked").status_code == 409
    for _ in range(2):
        client.act("/runs/1/stop")
        client.act("/switch", to="pause")
        client.act("/switch", to="enable", name="free")
    assert actions(client) == ["pause", "stop"]


@pytest.mark.parametrize(("on", "off"), [("disable", "enable"), ("pause", "resume")])
def test_a_switch_is_replaced_or_ended_only_by_somebody_who_has_seen_it(client, project, on, off):
    def seen():
        return re.search(r'data-seen="(\w+)"', client.get().text)[1]

    def reasons():
        with project.store.read() as tx:
            return [switch.reason for switch in switches.active(tx)]

    set_switch(client.engine, VERBS[on], SHELL, "free", "first")
    first = seen()
    set_switch(client.engine, VERBS[on], SHELL, "free", "audit", timedelta(hours=2))
    for fields in ({"to": on}, {"to": on, "seen": first}, {"to": off, "seen": first}):
        refusal = client.act("/switch", name="free", **fields)
        assert refusal.status_code == 409
        assert "by deploy: audit, until 2027-03-01 05:00" in refusal.text
    assert reasons() == ["audit"]

    client.act("/switch", to=on, name="free", reason="mine", seen=seen())
    assert reasons() == ["mine"]
    assert "mine (replacing: " in client.read("/activity")
    assert "This replaces a switch: " in cli(client, on, *["free"] * (on == "disable"))


def test_health_names_an_app_that_does_not_load_and_asks_for_no_restart(client, project):
    project.tick()
    project.set_time("03:05")
    with project.store.write() as tx:
        load_failures.record(tx, "web-1", instant("03:05"), "ended, after KeyError at app.py:1")
    shown = client.read("/health")
    assert "the app did not load on web-1, where the tick ended, after KeyError" in shown
    assert "Ticks have stopped" not in shown
    project.tick("03:06")
    assert "did not load" not in client.read("/health")


def test_every_page_says_so_while_the_ticks_have_another_schedule(client, project):
    project.tick()
    assert "another schedule" not in client.read()
    project.define(TASKS.replace("hourly", "daily"))
    project.tick("03:01")
    assert all("another schedule" in client.read(path) for path in PAGES)
