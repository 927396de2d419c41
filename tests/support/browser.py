"""Debian's Chromium, on a project's dashboard."""

import textwrap

from playwright.sync_api import expect

from tests.support.dashboard import LET_IN, PASSWORD, start_gunicorn

expect.set_options(timeout=30_000)


def open_dashboard(page, project, source):
    """Define these tasks, serve them to anybody as an admin, and go there."""
    project.define(textwrap.dedent(source) + LET_IN)
    address = f"{start_gunicorn(project)}/schedule"
    page.goto(f"{address}/")
    return address


def sign_in(page, name):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator(".who")).to_contain_text(name)


def row(page, name):
    return page.locator("tr").filter(has=page.get_by_role("link", name=name, exact=True))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def refresh(page):
    """Do now what the page does by itself every few seconds."""
    page.evaluate("refresh()")


def toast(page):
    return page.locator("#toasts")
