from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import Engine, event

from tests.support.project import instant
from tests.support.ticking import minutes, ticks
from tests.support.waiting import wait_until

NAME = '../گزارش/"daily" \\ {x}?#'


def test_tasks_runs_logs_and_why(each_database, serve):
    each_database.define(f"""
        schedule.exec("echo سلام; exit 3").name({NAME!r}).every_minute()
        schedule.exec("true").hourly()
    """)
    ticks(each_database, *minutes("03:00", 3))
    api = serve(each_database)
    assert api.get("/tasks")[0] == api.get("/task", name=NAME)
    assert api.get("/task", name=NAME)["last_status"] == "failed"
    first_page = api.get("/runs", name=NAME, limit=2)
    (oldest,) = api.get("/runs", name=NAME, before=first_page[-1]["id"])
    assert api.get(f"/runs/{oldest['id']}") == oldest
    assert oldest["slot"] == "2027-03-01T03:00:00+00:00"
    assert [run["name"] for run in api.get("/runs", status="succeeded,lost")] == ["true"]
    log = api.get(f"/runs/{oldest['id']}/log")
    assert (log["text"], log["is_last"]) == ("سلام\n", True)
    assert api.get(f"/runs/{oldest['id']}/log", offset=log["next_offset"])["text"] == ""
    assert api.get("/why", name=NAME, at="03:00")["run"] == oldest
    assert [finding["code"] for finding in api.get("/doctor")] == ["alerts_not_set_up"]
    assert api.get("/status")["hosts"][0]["state"] == "ticking"
    assert api.get("/queues") is None


def test_switches_are_set_lifted_and_logged(project, serve):
    project.define(f'schedule.exec("true").name({NAME!r}).hourly()')
    api = serve(project)
    assert api.post("/task/disable", name=NAME, reason="<b>", duration="2h")["ends_at"]
    api.post("/pause")
    api.post("/down")
    assert len(api.get("/status")["switches"]) == 3
    assert not api.get("/task", name=NAME)["enabled"]
    assert api.post("/task/enable", name=NAME) == {"changed": True}
    assert api.post("/resume") == api.post("/up") == {"changed": True}
    assert api.post("/up") == {"changed": False}
    (entry,) = api.get("/activity", limit=1)
    assert (entry["actor"], entry["via"], entry["action"]) == ("admin bot", "api", "up")


def test_a_run_is_started_followed_unlocked_and_stopped(project, serve):
    project.define("""
        schedule.call(lambda: print("begun") or linger()).name("slow").hourly() \\
            .without_overlapping()
    """)
    api = serve(project)
    path = f"/runs/{api.post('/task/run', 202, name='slow')['id']}"
    wait_until(lambda: api.get(f"{path}/log")["text"] == "begun\n")
    assert [(lock["name"], lock["holder"]) for lock in api.get("/locks")] == [("slow", "alive")]
    project.set_time("03:10")
    assert "holds the lock" in api.post("/task/run", 409, name="slow")["error"]
    assert len(api.post("/locks/clear")["kept"]) == 1
    api.post(f"{path}/clear-lock", 409)
    assert api.post(f"{path}/clear-lock", force=True)["name"] == "slow"
    assert len(api.post("/task/stop", 202, name="slow")) == 1
    wait_until(lambda: api.get(path)["status"] == "stopped")
    assert "ended already" in api.post(f"{path}/stop", 409)["error"]


def test_a_test_alert_is_sent(project, serve, http):
    project.env["SCHEDULE_NOTIFY"] = f"json://127.0.0.1:{http.port}"
    (delivery,) = serve(project).post("/test-alert")
    assert (delivery["error"], len(http.requests)) == (None, 1)


def test_metrics_keep_names_as_text_and_cost_no_more_with_history(each_database, serve):
    each_database.define(f'schedule.exec("false").name({NAME!r}).every_minute()')
    api = serve(each_database)

    def scrape():
        statements = []

        def note(*given):
            statements.append(given[2])

        api.request("GET", "/metrics", "viewer", 200)
        event.listen(Engine, "before_cursor_execute", note)
        text = api.request("GET", "/metrics", "viewer", 200).text
        event.remove(Engine, "before_cursor_execute", note)
        samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
        return {sample.name.removeprefix("tickboard_"): sample for sample in samples}, statements

    ticks(each_database, "03:00")
    _, early = scrape()
    ticks(each_database, *minutes("03:01", 10))
    samples, late = scrape()
    assert late == early
    assert samples["ticking"].value == samples["task_failing"].value == 1
    assert samples["task_next_due_timestamp_seconds"].value == instant("03:11").timestamp()
    outcome = samples["task_last_outcome_timestamp_seconds"]
    assert outcome.labels == {"task": NAME, "outcome": "failed"}
    assert samples["task_last_duration_seconds"].value > 0
