"""A database that the release made opens whole, and carries on where the release stopped."""

import pytest

from tests.queues.brokers import RQProject
from tests.support.dashboard import Client
from tests.support.ticking import ticks
from tests.upgrade.released import load_database
from tests.upgrade.shop import PASSWORD

REPORT = "12 orders, 100% paid; Zoë's café: 5 € ✓"
# A task, a slot of it, and what `why` must say of that slot.
REASONS = [
    ("stuck", "02:58", "stopped by sam"),
    ("crash", "02:59", "its supervisor died, and its exit code is unknown"),
    ("slow", "03:00", "500 ms"),
    ("flaky", "03:00", "exit code 4"),
    ("gated", "03:01", "its when() condition was false"),
    ("calendar", "03:00", "LookupError: no calendar"),
    ("staging", "03:00", "runs only in staging"),
    ("digest", "03:02", "paused by sam: deploy"),
    ("digest", "03:03", "new database"),
    ("poll", "03:06", "missed"),
    ("import", "03:20", "run 13 on web-1"),
    ("cleanup", "03:20", "the disk is being replaced"),
    ("sync", "03:20", "exit code 3"),
]


@pytest.fixture
def shop(each_database, redis_server):
    return RQProject(each_database, redis_server)


def as_released(rows, released):
    """Only the fields that the release had, by id. A later version may add more."""
    return {row["id"]: {field: row[field] for field in released[0]} for row in rows}


def test_the_downtime_of_the_upgrade_misses_no_slot_of_another_environment(shop):
    load_database(shop)
    ticks(shop, "2027-03-03 03:30")
    assert {run.cause for run in shop.runs("staging")} == {"environment"}


def test_everything_that_the_release_stored_is_there(shop):
    told = load_database(shop)
    history = told["history"]
    assert len(history) == 19
    stored = as_released(history, history)
    assert as_released(shop.json("history", "--limit=100"), history) == stored
    assert shop.cli("history", "stuck").stdout.splitlines()[-1].endswith("  stopped by sam")
    assert shop.cli("logs", "report").stdout == f"{REPORT}\n"

    client = Client(shop.load_app())

    def api(path, **query):
        response = client.get(f"/api{path}", {"Authorization": f"Bearer {told['token']}"}, **query)
        assert response.status_code == 200, response.text
        return response.json

    assert as_released(api("/runs"), history) == stored
    for name, slot, reason in REASONS:
        answer = api("/why", name=name, at=f"2027-03-01 {slot}")
        assert reason in " ".join([answer["sentence"], *answer["evidence"]]), answer
    assert [task["name"] for task in api("/tasks") if not task["enabled"]] == ["cleanup"]
    assert [task["name"] for task in api("/tasks") if task["locked"]] == ["import"]
    assert [job["name"] for job in api("/queues")["waiting"]] == ["export"]
    assert [entry["action"] for entry in reversed(api("/activity"))] == [
        *("add-account", "add-token", "disable", "stop", "test-run"),
        *("pause", "resume", "down", "up"),
    ]

    assert client.get("/runs").status_code != 200
    client.http.set_cookie(*told["cookie"].split("="))
    pages = {row["id"]: client.read(f"/runs/{row['id']}") for row in history}
    for row in history:
        assert (row["reason"] or row["name"]).lower() in pages[row["id"]].lower()
        assert (REPORT in pages[row["id"]]) == (row["name"] == "report")
    assert "web-1" in client.read("/servers")
    assert "import" in client.read("/locks")
    assert "the disk is being replaced" in client.read("/activity")
    assert "the disk is being replaced" in client.read("/task", name="cleanup")

    browser = Client(client.app)
    browser.sign_in("ada", PASSWORD)
    assert len(browser.listed()) == 15


def test_no_slot_runs_again_and_the_next_minute_runs(shop, http):
    history = load_database(shop)["history"]
    shop.env["SCHEDULE_NOTIFY"] = f"json://127.0.0.1:{http.port}"
    shop.release("mended")
    # So that a run which wrongly starts does not linger.
    shop.release()

    shop.tick("03:20:40")
    assert shop.ledger() == []
    now = shop.json("history", "--limit=100")
    assert as_released(now, history) == as_released(history, history)

    shop.tick("03:21")
    assert shop.ledger() == ["report"]
    assert shop.statuses("report") == ["succeeded"] * 4
    for name, cause in [("import", "locked"), ("cleanup", "disabled")]:
        skipped = shop.run(name)
        assert (skipped.cause, f"{skipped.due_at:%H:%M}") == (cause, "03:21")
    # The release had alerted all of its incidents, and only this one has ended.
    (alert,) = http.requests
    assert b"sync" in alert.body
    assert b"recovered" in alert.body

    # This broker has lost even the message.
    shop.drain()
    assert (shop.statuses("export"), shop.ledger()) == (["succeeded"], ["report", "export"])


def test_a_run_that_waited_behind_a_live_one_starts_once_that_has_ended(shop):
    load_database(shop)
    shop.release()
    ticks(shop, "03:21", "03:22")
    assert [run.waits_for for run in shop.runs("publish")] == ["lane"]
    ticks(shop, "03:23", "03:24")
    assert (shop.statuses("import")[0], shop.statuses("publish")) == ("lost", ["succeeded"])
    assert shop.ledger().count("publish") == 1


def test_the_slots_that_pass_during_a_long_upgrade_are_recorded_as_missed(project):
    load_database(project)
    project.tick("04:30")
    missed = project.runs("report")[-1]
    assert (missed.status, f"{missed.slot:%H:%M}", missed.slot_count) == ("missed", "03:21", 39)
