"""How open pages behave, in Chromium against gunicorn."""

import re
import shutil
import sys

import pytest
from playwright.sync_api import expect

from scheduler_core.access import accounts, tokens
from tests.support.browser import (
    accessibility_faults,
    button,
    layout_faults,
    open_dashboard,
    refresh,
    row,
    sign_in,
)
from tests.support.dashboard import PAGES, SHELL, Client, hold_lock, record
from tests.support.databases import find_program
from tests.support.gunicorn import start_gunicorn
from tests.support.project import CHECKOUT
from tests.support.waiting import free_port, is_listening, wait_until

MANY = 'for n in range(40): schedule.call(print, "hello").name(f"task {n}").hourly()'
OPENER = "[data-opens]:not([data-unavailable])"
CHARGE = "/task?name=subscriptions+charge"
ON_REQUEST = (
    "/task?name=invoices+create",
    "/task/backfill?name=invoices+create&from=7+days+ago",
    "/backfills/1",
    "/task/run?name=reports+--full",
)
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        location /ops/ {{
            proxy_pass {upstream}/;
            proxy_set_header X-Forwarded-Prefix /ops;
        }}
    }}
}}
"""


def test_a_refresh_keeps_focus_selection_scroll_and_dialogs(page, project):
    open_dashboard(page, project, MANY)
    switch = row(page, "task 30").get_by_role("switch")
    row(page, "task 31").locator("code").select_text()
    switch.focus()
    scrolled = page.evaluate("scrollY")
    assert scrolled > 0
    record(project.store, "task 30", "02:00", "failed")
    refresh(page)
    expect(row(page, "task 30")).to_contain_text("Failed")
    expect(page).to_have_title(re.compile(r"^\(1\) "))
    expect(switch).to_be_focused()
    assert page.evaluate("getSelection().toString()") == "0 * * * *"
    assert page.evaluate("scrollY") == scrolled

    button(page, "Disable task 5 with a reason or for a while").click()
    page.keyboard.type("half a rea")
    record(project.store, "task 5", "02:00", "failed")
    refresh(page)
    expect(page).to_have_title(re.compile(r"^\(2\) "))
    expect(page.get_by_label("Reason", exact=True)).to_be_focused()
    expect(page.get_by_label("Reason", exact=True)).to_have_value("half a rea")


def test_a_search_applies_as_it_is_typed_and_lives_in_the_address(page, project):
    address = open_dashboard(page, project, MANY)
    page.get_by_label("Search tasks").press_sequentially("task 17")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_label("Search tasks")).to_be_focused()
    expect(page).to_have_url(f"{address}/?q=task+17")
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(1)


def test_a_lost_connection_and_an_ended_session_are_shown_as_such(page, project, client_of):
    client = client_of(MANY, let_in=False)
    client.add_account("ops")
    page.goto(f"{start_gunicorn(project)}/schedule/")
    sign_in(page, "ops")
    notice = page.locator("#connection p")

    page.context.set_offline(True)
    row(page, "task 1").get_by_role("switch").click()
    expect(page.locator("#toasts")).to_have_text("The connection is lost.")
    expect(notice).to_contain_text("The connection is lost.")
    expect(page).to_have_title("Out of date · Tickboard")
    page.context.set_offline(False)
    refresh(page)
    expect(notice).to_be_hidden()
    expect(page).to_have_title(re.compile("Tasks"))

    accounts.end_sessions(client.engine, "ops", SHELL)
    refresh(page)
    expect(notice).to_contain_text("Your session has ended.")
    expect(page.locator("tbody tr")).to_have_count(40)
    page.get_by_role("link", name="Sign in again").click()
    sign_in(page, "ops")


def test_the_hosts_login_form_never_lands_in_the_page(page, project):
    source = """
        from flask import redirect, request
        app.add_url_rule("/enter", view_func=lambda: '<div id="page">Enter your password</div>')

        @app.before_request
        def guard():
            if (HERE / "expired").exists() and request.path != "/enter":
                return redirect("/enter")
    """
    open_dashboard(page, project, source)
    project.release("expired")
    refresh(page)
    expect(page.locator("#connection")).to_contain_text("Your session has ended.")
    expect(page.locator("h1")).to_have_text("Tasks")


def test_every_page_of_the_example_passes_axe_and_fits_a_phone(page, project):
    shop = shutil.copytree(CHECKOUT / "examples" / "shop", project.folder, dirs_exist_ok=True)
    project.env["SCHEDULE_STATE_DIR"] = str(shop / "instance")
    assert project.start(sys.executable, "-m", "flask", "sample-history").wait() == 0
    client = Client(project.load_app(), "")
    client.add_account("ops")
    tokens.add_token(client.engine, "metrics", "viewer", SHELL)
    client.engine.store.close()
    address = start_gunicorn(project)
    page.goto(address)
    faults = accessibility_faults(page)
    sign_in(page, "ops")
    failed = page.get_by_role("link", name="Failed").first.get_attribute("href")
    for path in (
        *PAGES,
        *ON_REQUEST,
        failed,
        "/task?name=stock+sync",
        "/timeline?at=03:00",
        CHARGE,
    ):
        page.goto(address + path)
        faults += accessibility_faults(page)
    button(page, "Disable for…").click()
    assert faults + accessibility_faults(page) == []


def test_long_names_and_zones_can_be_read_on_a_phone(page, project, client_of):
    name, zone = "reconcile_" * 12, "America/Argentina/ComodRivadavia"
    source = f"""
        app.config["SCHEDULE_TIMEZONE"] = "America/North_Dakota/New_Salem"
        schedule.call(print).name({name!r}).hourly().timezone({zone!r}).tags("t" * 60) \\
            .without_overlapping()
    """
    client = client_of(source, let_in=False)
    client.add_account("ops")
    client.add_account("a" * 100, "viewer")
    tokens.add_token(client.engine, "b" * 100, "viewer", SHELL)
    record(project.store, name, "02:00", "failed", reason="E" * 300, host="h" * 90)
    hold_lock(project.store, name, silent=True)
    project.cli("disable", name, env={"SUDO_USER": "u" * 60})
    address, faults = f"{start_gunicorn(project)}/schedule", []
    page.goto(address)
    sign_in(page, "ops")
    page.set_viewport_size({"width": 360, "height": 720})
    for path in (*PAGES, f"/task?name={name}", "/runs/1", "/timeline?near=now"):
        page.goto(address + path)
        faults += layout_faults(page)
        for dialog in {each.get_attribute("data-opens") for each in page.locator(OPENER).all()}:
            page.locator(f"{OPENER}[data-opens={dialog}]").first.press("Enter")
            faults += layout_faults(page)
            page.keyboard.press("Escape")
    assert faults == []


def test_it_works_behind_nginx_under_a_sub_path(page, project, client_of):
    if not (nginx := find_program("nginx")):
        pytest.skip("nginx is not installed")
    name = "گزارش/روزانه ../a b"
    source = f'schedule.call(print, "سلام").name({name!r}).daily()'
    client_of(source, let_in=False).add_account("ops")
    port, configuration = free_port(), project.folder / "nginx.conf"
    configuration.write_text(NGINX.format(port=port, upstream=start_gunicorn(project)))
    project.start(nginx, "-p", project.folder, "-c", configuration, "-e", "stderr")
    wait_until(lambda: is_listening(port))
    missing = []
    page.on("response", lambda answer: answer.status >= 400 and missing.append(answer.url))

    assert page.goto(f"http://127.0.0.1:{port}/ops/schedule").ok
    sign_in(page, "ops")
    page.get_by_role("link", name=name).click()
    page.get_by_role("switch").click()
    expect(page.locator("#state")).to_contain_text("Disabled")
    button(page, f"Test-run {name}").click()
    expect(page.locator("#log")).to_contain_text("سلام")
    expect(page.locator("#log pre")).to_have_css("unicode-bidi", "plaintext")
    assert page.url == f"http://127.0.0.1:{port}/ops/schedule/runs/1"
    assert missing == []
