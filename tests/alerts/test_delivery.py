import re
import sqlite3
from contextlib import closing

from tests.support.selections import only_on
from tests.support.ticking import minutes, ticks
from tests.support.waiting import free_port, wait_until

FAILING = 'schedule.exec("test -e go").name("report").every_minute()'


@only_on("sqlite", "postgresql")
def test_a_failed_send_is_tried_again_and_only_where_it_failed(each_database, webhook, smtp):
    mail = f"mailto://127.0.0.1:{smtp.port}?from=cron@example.com&to=ops@example.com"
    each_database.env["SCHEDULE_NOTIFY"] = f"{webhook.url()} {mail}"
    each_database.define(FAILING)
    webhook.http.status = 500
    assert "will be tried again" in ticks(each_database, *minutes("03:00", 8))
    assert 3 <= len(webhook.http.requests) <= 5
    each_database.release()
    webhook.http.status = 200
    ticks(each_database, *minutes("03:08", 10), hosts=["web-2"])
    (late,) = webhook.taken()
    assert late["message"].index("report failed") < late["message"].index("report recovered")
    assert [message["Subject"] for message in smtp.inbox] == ["report failed", "report recovered"]


def test_a_destination_that_hangs_holds_up_no_other(alerted, webhook):
    alerted.env["SCHEDULE_NOTIFY"] = f"{webhook.url('/hang?rto=600')} {webhook.url()}"
    alerted.env["SCHEDULE_HOOK_TIMEOUT"] = "10m"
    alerted.define(FAILING)
    tick = alerted.spawn("run")
    wait_until(lambda: len(webhook.http.requests) == 2)
    ticks(alerted, "03:01", hosts=["web-2"])
    assert (webhook.titles(), len(webhook.http.requests)) == (["report failed"], 2)
    assert tick.poll() is None


def test_a_send_has_a_time_limit(project, webhook):
    project.env["SCHEDULE_NOTIFY"] = webhook.url("/hang?rto=600")
    project.env["SCHEDULE_HOOK_TIMEOUT"] = "1s"
    project.define(FAILING)
    assert "URL 1 of SCHEDULE_NOTIFY (json://) will be tried again" in project.tick().stderr


def test_a_test_alert_has_a_time_limit(project, webhook):
    project.env["SCHEDULE_NOTIFY"] = webhook.url("/hang?rto=600")
    project.env["SCHEDULE_HOOK_TIMEOUT"] = "1s"
    assert "gave no answer within 1 s" in project.cli("test-alert", code=1).stderr


def test_a_task_alerts_its_own_destination_as_well(project, webhook):
    project.define(f"""
        schedule.exec("false").name("own").hourly().notify({webhook.url("/own")!r})
        schedule.exec("false").name("other").hourly()
    """)
    ticks(project, "03:00")
    assert (webhook.titles("/own"), webhook.titles()) == (["own failed"], [])
    ticks(project, "03:01", env={"SCHEDULE_NOTIFY": webhook.url()})
    assert (webhook.titles("/own"), webhook.titles()) == (["own failed"], ["other failed"])


def test_no_secret_reaches_an_alert_or_the_database(project, webhook):
    project.env["SCHEDULE_NOTIFY"] = f"{webhook.url()} {webhook.url('/broken/hunter-url')}"
    project.define("""
        schedule.defaults().hourly().env(KEY="hunter-env")
        schedule.exec(["sh", "-c", "echo printed; exit 2", "hunter-argument"])
        schedule.exec("true").cwd("/no/hunter-env")
    """)
    ticks(project, "03:00")
    assert "exit code 2" in str(webhook.taken())
    assert "working directory" in str(webhook.taken())
    assert "hunter" not in str(webhook.taken())
    assert "printed" not in str(webhook.taken())
    with closing(sqlite3.connect(project.folder / "instance/schedule.sqlite")) as database:
        stored = "\n".join(database.iterdump())
    assert "error=500" in stored
    assert "hunter-url" not in stored


def test_a_tick_with_no_database_alerts_once_and_again_when_it_is_back(alerted, webhook):
    away = {"SCHEDULE_DATABASE_URL": f"postgres://shop:hunter2@127.0.0.1:{free_port()}/shop"}
    webhook.http.status = 500
    alerted.tick_in_outage("03:01", env=away)
    webhook.http.status = 200
    for time in ("03:02", "03:03"):
        assert "Cannot use the database" in alerted.tick_in_outage(time, env=away).stderr
    ticks(alerted, "03:04", "03:05")
    assert webhook.titles() == [
        "No task starts on web-1: the database cannot be used",
        "web-1 recovered",
    ]
    assert "hunter2" not in str(webhook.taken())


def test_the_heartbeat_is_pinged_by_healthy_ticks_only(project, http):
    project.env["SCHEDULE_HEARTBEAT_URL"] = f"{http.url}/hunter2"
    project.define(FAILING)
    ticks(project, "03:00", "03:01")
    project.tick(code=1, env={"SCHEDULE_DATABASE_URL": "sqlite:////no/such/folder/state.db"})
    assert [request.path for request in http.requests] == ["/hunter2"] * 2
    http.status = 500
    warned = project.tick("03:02").stderr
    assert "HTTP 500" in warned
    assert "hunter2" not in warned


WATCHED = """
    import atexit
    from sqlalchemy import Engine, event

    schedule.exec("false").every_minute()
    event.listen(Engine, "before_cursor_execute", lambda *given: mark(*given[2].split()))
    atexit.register(lambda me=os.getpid(): me == os.getpid() and mark(*sys.modules))
"""


def test_without_a_destination_a_tick_does_nothing_for_alerts(project):
    project.cli("migrate")
    project.define(WATCHED)
    project.tick("03:00")
    project.tick("04:00")
    seen = " ".join(project.ledger())
    assert "schedule_runs" in seen
    assert "scheduler_core.scheduling.tick" in seen
    for word in ("outbox", "alerts", "apprise", "prometheus", "requests"):
        assert word not in seen
    assert set(re.findall(r"web\.(?:api|views)\.\w+", seen)) == {"web.api.routes"}


def test_the_supervisor_itself_never_imports_apprise(alerted, webhook):
    alerted.define(WATCHED)
    alerted.tick()
    assert webhook.titles() == ["false failed"]
    assert "scheduler_core.alerts" in alerted.ledger()[-1]
    assert "apprise" not in alerted.ledger()[-1]


def test_the_test_alert_says_where_it_arrived(project, webhook):
    assert "Set SCHEDULE_NOTIFY" in project.cli("test-alert", code=1).stderr
    project.env["SCHEDULE_NOTIFY"] = webhook.url()
    project.define(f"""
        schedule.exec("true").name("plain").hourly()
        schedule.exec("true").name("own").hourly().notify({webhook.url("/broken/hunter2")!r})
    """)
    assert (
        project.cli("test-alert", "plain").stdout == "Sent to URL 1 of SCHEDULE_NOTIFY (json://).\n"
    )
    refused = project.cli("test-alert", code=1).stderr
    assert "Not sent to URL 1 of the task own" in refused
    assert "hunter2" not in refused
    assert webhook.titles() == ["Test alert from Tickboard"] * 2
