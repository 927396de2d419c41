"""The history has one order, wherever it is shown and however it is paged."""

import json
import random
import re
from datetime import timedelta

import pytest

from scheduler_core.access.tokens import add_token
from scheduler_core.store import history, plans, runs
from scheduler_core.store.models import Run
from tests.support.dashboard import LET_IN, SHELL, Client
from tests.support.project import instant

ONLY_TEST_RUNS_SUCCEED = """
line = 'echo "slot $SCHEDULE_SLOT"; test $SCHEDULE_TRIGGER = manual'
schedule.exec(line).name("t").hourly().catch_up()
"""


@pytest.mark.parametrize(("time", "trigger"), [("03:00:05", "schedule"), ("03:20", "catch_up")])
def test_a_slot_claimed_after_test_runs_is_the_latest_everywhere(project, time, trigger):
    project.define(LET_IN + ONLY_TEST_RUNS_SUCCEED)
    project.tick("02:30")
    project.set_time(time)
    project.cli("test", "t")
    project.cli("test", "t")
    project.tick()
    client = Client(project.load_app())
    bearer = {"Authorization": f"Bearer {add_token(client.engine, 'ci', 'viewer', SHELL)}"}

    def cli(*arguments):
        return client.app.test_cli_runner().invoke(args=["schedule", *arguments]).output

    def on_page(path, **query):
        return [int(n) for n in re.findall(r'<tr id="run-(\d+)"', client.get(path, **query).text)]

    listed = json.loads(cli("history", "--json"))
    assert [run["trigger"] for run in listed] == [trigger, "manual", "manual"]
    assert json.loads(cli("history", "t", "--json", "--limit", "1")) == listed[:1]
    assert "slot 2027-03-01T03:00" in cli("logs", "t")
    assert json.loads(cli("list", "--json"))[0]["last_status"] == "failed"

    assert client.get("/api/runs", bearer).json == listed
    assert client.get("/api/runs", bearer, name="t", before=listed[0]["id"]).json == listed[1:]
    assert client.get("/api/task", bearer, name="t").json["last_status"] == "failed"

    ids = [run["id"] for run in listed]
    assert on_page("/runs") == on_page("/runs", task="t") == on_page("/task", name="t") == ids
    assert on_page("/runs", until="03:00:00") == ids[:1]
    assert client.listed() == {"t": "Failed"}
    client.engine.store.close()


def test_reading_a_tasks_history_and_log_runs_no_define_function(project):
    project.define("""
        @schedule.define
        def tenants(schedule):
            mark("defined")
            schedule.exec("echo copied").name("backup").hourly()
    """)
    project.tick()
    assert project.ledger() == ["defined"]
    assert [run["status"] for run in project.json("history", "backup")] == ["succeeded"]
    assert project.cli("logs", "backup").stdout == "copied\n"
    assert project.ledger() == ["defined"]


def busy_history(store):
    """Ticks of a few tasks, with bursts of test-runs before and after some of them."""
    chance, names = random.Random(1), ["a", "b", "c", "d"]
    with store.write() as tx:
        task_ids = plans.task_ids(tx, names)

        def add(name, slot, due_at):
            status = chance.choice(["succeeded", "failed", "lost"])
            trigger = "schedule" if slot else "manual"
            row = Run(name, 0, task_ids[name], "", slot, due_at, 1, trigger, status, host="web-1")
            runs.add(tx, [row])

        for minute in range(12):
            slot = instant("03:00") + timedelta(minutes=minute)
            for second in range(1, chance.choice([1, 2, 3, 14])):
                add(chance.choice(names), None, slot + timedelta(seconds=second))
            for name in names:
                add(name, slot, slot)
            if chance.random() < 0.5:
                add(chance.choice(names), None, slot + timedelta(seconds=30))
    return names


def test_pages_of_any_size_have_no_gaps_or_repeats(each_database):
    busy_history(each_database.store)
    with each_database.store.read() as tx:
        for filters in ({}, {"name": "a"}, {"statuses": ["failed", "lost"]}):
            whole = history.page_of_runs(tx, 1000, **filters)
            assert whole != sorted(whole, key=lambda run: (run.due_at, run.id), reverse=True)
            for size in (1, 7):
                paged = history.page_of_runs(tx, size, **filters)
                while len(paged) <= len(whole):
                    before = paged[-1].due_at, paged[-1].id
                    if not (page := history.page_of_runs(tx, size, before=before, **filters)):
                        break
                    paged += page
                assert paged == whole


def test_the_task_list_shows_the_top_of_each_history(each_database):
    each_database.set_time("03:12")
    names = busy_history(each_database.store)
    with each_database.store.write() as tx:
        for run_id in sorted((run.id for run in history.page_of_runs(tx, 1000)), reverse=True):
            runs.remove(tx, [run_id])
            latest = history.latest_rows(tx, names, recent=20)["a"]
            top = history.page_of_runs(tx, 3, name="a")
            assert latest.newest == next(iter(top), None)
            assert [run.id for run in latest.recent][::-1][:3] == [run.id for run in top]
