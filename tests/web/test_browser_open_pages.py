"""An open page follows what happens elsewhere. In Chromium against gunicorn."""

import requests
from playwright.sync_api import expect

from scheduler_core.access import accounts
from scheduler_core.actions.switch_verbs import VERBS
from scheduler_core.actions.switches import set_switch
from tests.support.browser import button, open_dashboard, refresh, row, sign_in, toast
from tests.support.dashboard import PASSWORD, SHELL, record
from tests.support.gunicorn import start_gunicorn

TASK = 'schedule.call(print).name("report").hourly()'


def signed_in(page, project, client_of, path):
    client = client_of(TASK, let_in=False)
    for name in ("ops", "zoe"):
        client.add_account(name)
    address = f"{start_gunicorn(project)}/schedule"
    page.goto(address + path)
    sign_in(page, "ops")
    return client, address


def test_a_finished_run_gets_its_hooks_error_and_loses_old_banners(page, project):
    source = f"{TASK}.after(lambda: wait_for() or 1 / 0)"
    open_dashboard(page, project, source)
    button(page, "Pause all").click()
    button(page, "Test-run report").click()
    expect(page.locator("#state")).to_contain_text("Succeeded")
    expect(page.locator("#banner-paused")).to_be_visible()
    project.release()
    project.cli("resume")
    expect(page.locator("#summary")).to_contain_text("ZeroDivisionError")
    expect(page.locator("#banner-paused")).to_have_count(0)


def test_the_dialog_shows_a_switch_that_was_set_meanwhile_before_it_replaces_it(
    page, project, client_of
):
    client, _ = signed_in(page, project, client_of, "/task?name=report")
    button(page, "Disable for…").click()
    page.get_by_label("Reason", exact=True).fill("mine")
    set_switch(client.engine, VERBS["disable"], SHELL, "report", "audit")
    button(page, "Disable").click()
    expect(page.get_by_role("dialog")).to_contain_text("Nothing was changed")
    expect(page.get_by_role("dialog").locator(".note")).to_contain_text(
        "deploy has set this switch already, until further notice: audit"
    )
    button(page, "Replace the switch").click()
    expect(page.locator("#state")).to_contain_text("mine")


def test_an_admin_makes_a_token_and_resets_a_password(page, project, client_of):
    client, address = signed_in(page, project, client_of, "/accounts")
    button(page, "Make a token…").click()
    page.get_by_label("What it is for").fill("prometheus")
    button(page, "Make the token").click()
    expect(page.locator("#secret")).to_contain_text("tickboard_")
    secret = page.locator("#secret").text_content()
    bearer = {"Authorization": f"Bearer {secret}"}
    assert requests.get(f"{address}/metrics", headers=bearer).status_code == 200
    assert requests.post(f"{address}/api/pause", headers=bearer).status_code == 403
    button(page, "Done").press("Enter")
    expect(page.locator("#tokens")).to_contain_text("prometheus")
    expect(button(page, "Make a token…")).to_be_focused()
    assert secret not in page.content()

    button(page.locator("tr", has_text="zoe"), "Reset password…").click()
    page.get_by_label("Password to give them").fill("a fresh password")
    button(page, "Reset password").click()
    expect(toast(page)).to_contain_text("zoe has a new password")
    assert client.sign_in("zoe", PASSWORD).status_code == 401
    assert client.sign_in("zoe", "a fresh password").status_code == 303
    assert client.act("/accounts/password", username="Zoe", password=PASSWORD).status_code == 409


def test_a_change_of_role_changes_the_whole_page(page, project, client_of):
    client, address = signed_in(page, project, client_of, "/accounts")

    def demote_first(route):
        accounts.set_role(client.engine, "ops", "viewer", SHELL)
        route.continue_()

    page.get_by_label("Current password").fill("half typed")
    accounts.set_role(client.engine, "ops", "viewer", SHELL)
    refresh(page)
    expect(page.locator(".who")).to_contain_text("viewer")
    assert page.locator("#add-account, #tokens, dialog").count() == 0
    expect(page.get_by_label("Current password")).to_have_value("half typed")

    page.goto(address)
    accounts.set_role(client.engine, "ops", "admin", SHELL)
    refresh(page)
    button(page, "Disable report with a reason or for a while").click()
    button(page, "Disable").click()
    expect(row(page, "report")).to_contain_text("Disabled by ops")

    button(page, "Disable report with a reason or for a while").press("Enter")
    page.keyboard.type("too late")
    with page.expect_request("**/switch"):
        page.route("**/switch", demote_first)
        page.keyboard.press("Enter")
    expect(toast(page)).to_have_text("Only an admin can do this.")
    expect(row(page, "report").locator("td")).to_have_count(6)
    assert page.locator(".gap").count() == 0


def test_a_click_on_a_bar_of_the_timeline_opens_its_minute(page, project):
    record(project.store, "report", "2027-02-28 15:00", "failed")
    page.goto(f"{open_dashboard(page, project, TASK)}/timeline")
    page.locator("path.failed").click(force=True)
    expect(page.locator("h1")).to_contain_text("Yesterday 15:00")
    expect(page.locator("#recorded")).to_contain_text("Failed")
    page.get_by_role("link", name="Later").click()
    expect(page.locator("h1")).to_contain_text("Yesterday 16:00")
