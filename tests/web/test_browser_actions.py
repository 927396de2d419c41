"""Each action, in Chromium against gunicorn."""

import os
import re
import signal

from playwright.sync_api import expect

from scheduler_core.store import switches
from tests.support.browser import button, open_dashboard, refresh, row, sign_in, toast
from tests.support.dashboard import PASSWORD, SLOW, hold_lock, record
from tests.support.gunicorn import start_gunicorn
from tests.support.waiting import is_alive, wait_until


def test_an_admin_watches_a_test_run_disables_a_task_and_clears_a_lock(page, project, client_of):
    client_of(SLOW, let_in=False).add_account("ops")
    page.goto(f"{start_gunicorn(project)}/schedule")
    sign_in(page, "ops")

    button(page, "Test-run slow").dblclick()
    expect(page.locator("#log")).to_contain_text("first line")
    project.release("more")
    expect(page.locator("#log .fg1")).to_have_text("second line")
    assert project.statuses("slow") == ["running"]
    project.release()
    expect(page.locator("#state")).to_contain_text("Succeeded")
    expect(page.locator("#log pre")).to_have_text("first line\nsecond line\nlast line\n")

    page.get_by_role("link", name="Tickboard").click()
    row(page, "quick").get_by_role("switch").click()
    expect(row(page, "quick").get_by_role("switch")).not_to_be_checked()
    project.tick("03:10")
    assert [run.reason for run in project.runs("quick")] == ["disabled by ops"]
    row(page, "quick").get_by_role("switch").click()
    expect(toast(page)).to_have_text("quick is enabled.")

    (project.folder / "go").unlink()
    supervisor = project.spawn("test", "slow")
    pid = project.lingering(2)
    supervisor.kill()
    supervisor.wait()
    os.kill(pid, signal.SIGKILL)
    # No refresh is asked for: the page finds the lock by itself.
    button(page, "Clear lock of slow").click()
    expect(row(page, "slow").locator(".c-lock")).to_have_text("Free")
    assert project.locks() == []


def test_a_run_is_stopped_and_run_again_and_a_second_one_is_refused(page, project):
    project.release("more")
    address = open_dashboard(page, project, SLOW)
    button(page, "Test-run slow").click()
    pid = project.lingering()
    button(page, "Stop slow").click()
    expect(page.locator("#state")).to_contain_text("Stopped by ops")
    assert not is_alive(pid)

    project.set_time("03:10")
    button(page, "Run again slow").click()
    expect(page.locator("h1")).to_have_text("Run 2")
    project.lingering(2)
    project.set_time("03:11")
    page.goto(f"{address}/task?name=slow")
    button(page, "Test-run slow").click()
    expect(toast(page)).to_contain_text("slow was not started: run 2 on web-1 holds the lock")

    button(page, "Clear lock of slow…").click()
    expect(page.get_by_role("dialog").get_by_role("button").first).to_have_text("Stop run")
    button(page, "Stop run").click()
    wait_until(lambda: project.statuses("slow") == ["stopped", "stopped", "skipped"])


def test_an_app_that_no_longer_boots_says_why_in_the_log(page, project):
    open_dashboard(page, project, SLOW)
    project.define("import absent_module")
    button(page, "Test-run quick").click()
    expect(page.locator("#state")).to_contain_text("the app did not boot")
    expect(page.locator("#log")).to_contain_text("absent_module")


def test_locks_are_cleared_only_as_they_were_shown(page, project):
    hold_lock(project.store, "quick")
    alive = hold_lock(project.store, "slow", alive=True)
    address = open_dashboard(page, project, SLOW)
    button(page, "Clear all stuck locks").click()
    expect(toast(page)).to_have_text("Cleared 1 stuck lock. Kept 1 live lock.")

    page.goto(f"{address}/locks")
    expect(row(page, "slow")).to_contain_text(re.compile(r"Alive.*Run 2.*web-2", re.DOTALL))
    button(page, "Clear lock of slow…").click()
    expect(page.get_by_role("dialog")).to_contain_text("starts a second copy")
    newer = hold_lock(project.store, "slow", alive=True)
    button(page, "Force the lock").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"Run {alive.id} no longer holds a lock")
    assert [lock.run.id for lock in project.locks()] == [newer.id]

    button(page, "Cancel").click()
    expect(row(page, "slow")).to_contain_text(f"Run {newer.id}")
    button(page, "Clear lock of slow…").click()
    button(page, "Force the lock").click()
    expect(page.locator("#locks")).to_contain_text("No lock is held")


def test_switches_take_a_reason_and_a_duration_from_the_keyboard_alone(page, project):
    open_dashboard(page, project, SLOW)
    opener = button(page, "Disable quick with a reason or for a while")
    for _ in range(60):
        page.keyboard.press("Tab")
        if opener.evaluate("element => element === document.activeElement"):
            break
    page.keyboard.press("Enter")
    page.keyboard.type("در حال بررسی")
    page.keyboard.press("Tab")
    page.keyboard.type("2")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("'2' has no unit")
    page.keyboard.type("h")
    page.keyboard.press("Enter")
    expect(row(page, "quick")).to_contain_text("Disabled by ops: در حال بررسی")
    expect(opener).to_be_focused()
    with project.store.read() as tx:
        (switch,) = switches.active(tx)
    assert (switch.ends_at - switch.started_at).total_seconds() == 7200

    button(page, "Pause all").click()
    button(page, "Resume").click()
    expect(page.locator("#banner-paused")).to_have_count(0)
    button(page, "Pause with a reason or for a while").click()
    page.get_by_label("Reason", exact=True).fill("migration")
    page.keyboard.press("Enter")
    expect(page.locator("#banner-paused")).to_contain_text("migration")

    project.cli("down")
    refresh(page)
    button(page, "End maintenance").click()
    expect(toast(page)).to_have_text("Maintenance mode is off.")


def test_an_admin_manages_accounts_and_a_viewer_sees_no_action(page, project, client_of):
    client_of(SLOW, let_in=False).add_account("ops")
    failed = record(project.store, "quick", "02:00", "failed")
    hold_lock(project.store, "quick")
    live = hold_lock(project.store, "slow", alive=True)
    project.cli("pause")
    address = f"{start_gunicorn(project)}/schedule"
    page.goto(f"{address}/accounts")
    sign_in(page, "ops")
    for name in ("guest", "spare"):
        page.get_by_label("Name", exact=True).fill(name)
        page.get_by_label("First password").fill(PASSWORD)
        button(page, "Add account").click()
        expect(page.locator("#accounts")).to_contain_text(name)
    spare = page.locator("tr", has_text="spare")
    button(spare, "Make admin").click()
    expect(spare).to_contain_text("Make viewer")
    button(spare, "Remove…").click()
    button(page, "Remove").click()
    expect(spare).to_have_count(0)
    page.get_by_label("Current password").fill(PASSWORD)
    for label in ("New password", "New password, again"):
        page.get_by_label(label, exact=True).fill("another password")
    button(page, "Change password").click()
    expect(toast(page)).to_contain_text("Your password is changed")
    button(page, "Sign out").click()

    sign_in(page, "guest")
    pages = [link.get_attribute("href") for link in page.locator(".top nav a").all()]
    pages = [path.removeprefix("/schedule") for path in pages]
    for path in (*pages, "/task?name=quick", f"/runs/{failed.id}", f"/runs/{live.id}"):
        page.goto(address + path)
        expect(page.locator("h1")).to_be_visible()
        assert page.locator("main form[method=post], [data-opens], dialog").count() == 0, path
