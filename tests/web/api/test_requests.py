from tests.support.ticking import ticks
from tests.support.waiting import wait_until

REPORT = """
    from scheduler_core import current_run

    @schedule.task().name("report").hourly_at(30).parameters("limit")
    def report(limit: int = 5):
        mark(f"{current_run.slot:%H:%M}", limit)
        assert current_run.slot.hour
"""


def test_a_slot_is_run_with_parameters_and_run_again(project, serve):
    project.define(REPORT)
    api = serve(project)
    assert api.get("/task", name="report")["parameters"][0]["type"] == "integer"
    for wrong, named in (({"limit": "x"}, "limit"), ({"other": 1}, "other"), ([1], "params")):
        assert named in api.post("/task/run", 400, name="report", params=wrong)["error"]
    assert api.get("/runs") == []
    run = api.post("/task/run", 202, name="report", slot="01:30", params={"limit": 7})
    assert (run["slot"], run["params"]) == ("2027-03-01T01:30:00+00:00", {"limit": 7})
    wait_until(lambda: project.statuses() == ["succeeded"])
    project.set_time("03:01")
    api.post("/task/run", 202, name="report", again=run["id"])
    wait_until(lambda: project.ledger() == ["01:30 7"] * 2)


def test_a_backfill_is_previewed_queued_followed_and_cancelled(project, serve):
    project.define(REPORT)
    api, wanted = serve(project), {"name": "report", "from": "00:00", "to": "02:00"}
    preview = api.post("/task/backfill", dry_run=True, **wanted)
    assert (len(preview["slots"]), preview["backfill"], api.get("/backfills")) == (2, None, [])
    number = api.post("/task/backfill", params={"limit": 1}, **wanted)["backfill"]["id"]
    assert api.post("/task/backfill", **wanted)["left_out"] == {"queued": 2}
    ticks(project, "03:01")
    ended = api.get(f"/backfills/{number}")
    assert (ended["state"], ended["done"], ended["failed"]) == ("failed", 2, 1)
    assert [slot["status"] for slot in ended["slots"]] == ["failed", "succeeded"]
    api.post(f"/backfills/{number}/cancel", 409)
    second = api.post("/task/backfill", **wanted)["backfill"]
    assert api.post(f"/backfills/{second['id']}/cancel")["counts"] == {"cancelled": 1}
    actions = [entry["action"] for entry in api.get("/activity")][:3]
    assert actions == ["cancel-backfill", "backfill", "backfill"]


def test_one_off_runs_are_asked_for_listed_in_pages_and_cancelled(project, serve):
    project.define(REPORT)
    api = serve(project)
    for key in "abc":
        api.post("/task/run-later", 202, name="report", at="04:00", key=key, params={"limit": 1})
    first, second = api.get("/waiting", limit=2)
    (third,) = api.get("/waiting", after=second["at"], after_id=second["id"])
    assert (first["key"], third["key"], third["waiting_for"]) == ("a", "c", "its time")
    answers = [api.post("/waiting/cancel", **by) for by in ({"key": "a"}, {"id": third["id"]})]
    assert answers == [{"cancelled": True}] * 2
    assert api.post("/waiting/cancel", key="a") == {"cancelled": False}
    assert [each["key"] for each in api.get("/waiting")] == ["b"]
    assert api.get("/activity")[0]["detail"] == "for 2027-03-01 04:00 UTC, key c, with limit=1"
