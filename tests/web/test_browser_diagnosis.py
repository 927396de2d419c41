"""Why, Health, API tokens and Queues, in Chromium against gunicorn."""

import signal

from playwright.sync_api import expect

from scheduler_core.access import tokens
from tests.queues.brokers import PASSWORD
from tests.support.browser import accessibility_faults, button, open_dashboard, refresh, toast
from tests.support.dashboard import SHELL, hold_lock

REPORT = 'schedule.call(print).name("report").hourly().without_overlapping()'


def test_why_explains_a_slot_and_its_button_fixes_the_cause(page, project):
    address = open_dashboard(page, project, REPORT)
    hold_lock(project.store, "report", alive=True)
    project.tick("03:00:10")
    page.goto(f"{address}/task?name=report")
    why = page.locator("#why")
    expect(why).to_contain_text("was skipped: run 1 on web-2 has held the lock")
    button(why, "Stop run 1").click()
    expect(toast(page)).to_have_text("Run 1 of report is being stopped.")

    page.get_by_role("switch").click()
    expect(why).to_contain_text("flask schedule enable report")
    button(why, "Enable").click()
    expect(page.get_by_role("switch")).to_be_checked()

    for typed, answer in (("02:30", "It is not due at"), ("teatime", "is not a date and time")):
        page.get_by_label("The date or time to explain").fill(typed)
        button(page, "Explain").click()
        expect(why).to_contain_text(answer)


def test_health_lists_findings_and_sends_a_test_alert(page, project, http):
    project.env["SCHEDULE_NOTIFY"] = f"json://127.0.0.1:{http.port}/hunter2"
    address = open_dashboard(page, project, REPORT)
    page.goto(f"{address}/health")
    expect(page.locator("#findings")).to_contain_text("flask schedule crontab install")

    button(page, "Send a test alert").click()
    expect(toast(page)).to_have_text("Sent a test alert to 1 destination.")
    assert b"ops sent this test" in http.requests[0].body
    http.status = 500
    button(page, "Send a test alert").click()
    expect(toast(page)).to_contain_text("Not sent to URL 1 of SCHEDULE_NOTIFY")
    assert "hunter2" not in page.content()

    project.tick()
    refresh(page)
    expect(page.locator("#findings")).to_contain_text("No problem was found.")


def test_a_token_is_listed_and_revoked(page, project, client_of):
    engine = client_of().engine
    secret = tokens.add_token(engine, "metrics", "viewer", SHELL)
    page.goto(f"{open_dashboard(page, project, REPORT)}/accounts")
    expect(page.locator("#tokens")).to_contain_text("metrics")
    assert secret not in page.content()
    button(page, "Revoke…").click()
    button(page, "Revoke").click()
    expect(toast(page)).to_have_text("Revoked the token metrics.")
    assert tokens.token_of(engine, secret) is None


def test_a_job_is_followed_through_its_queue_and_retried(page, project, rq):
    source = """
def export():
    print((HERE / "input").read_text())

schedule.job(export).name("export").daily().on_queue("exports")
"""
    address = open_dashboard(page, project, rq.setup + source)
    button(page, "Test-run export").click()
    expect(page.locator("#state")).to_contain_text("No worker is listening on queue exports")
    page.goto(f"{address}/task?name=export")
    expect(page.locator("#queue-obstacle")).to_contain_text("no worker is listening on queue")
    page.locator(".top").get_by_role("link", name="Queues").click()
    expect(page.locator("#waiting")).to_contain_text("Run 1")
    assert accessibility_faults(page) == []

    rq.worker()
    expect(page.locator("#workers")).to_contain_text("exports")
    expect(page.locator("#failed")).to_contain_text("Run 1")
    assert accessibility_faults(page) == []
    (project.folder / "input").write_text("all rows")
    button(page, "Retry run 1").click()
    expect(page.locator("#log")).to_contain_text("all rows")
    expect(page.locator("#facts")).to_contain_text("worker-1")

    # A broker that hangs, which is worse than one that refuses.
    rq.redis.process.send_signal(signal.SIGSTOP)
    page.goto(f"{address}/queues")
    expect(page.locator("#queue-warnings")).to_contain_text("The broker cannot be used.")
    expect(page.locator("#failed")).to_contain_text("No failed job")
    assert PASSWORD not in page.content()
