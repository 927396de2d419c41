"""Debian's Chromium, on a project's dashboard."""

import textwrap

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.dashboard import LET_IN, PASSWORD
from tests.support.gunicorn import start_gunicorn

expect.set_options(timeout=30_000)
_WCAG = {"type": "tag", "values": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]}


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


def accessibility_faults(page):
    """What axe-core objects to, in the dark on a phone and in the light on a desktop."""
    faults = []
    for scheme, width in (("dark", 375), ("light", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 720})
        results = Axe().run(page, options={"runOnly": _WCAG, "resultTypes": ["violations"]})
        for found in results.response["violations"]:
            faults.append((page.url, scheme, found["id"], found["nodes"][0]["html"]))
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((page.url, width, "scrolls sideways"))
    return faults
