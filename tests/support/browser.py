"""Debian's Chromium, on a project's dashboard."""

import textwrap

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.dashboard import LET_IN, PASSWORD
from tests.support.gunicorn import start_gunicorn

expect.set_options(timeout=30_000)
_WCAG = {"type": "tag", "values": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]}
_LAYOUT_FAULTS = """() => {
    const root = document.querySelector("dialog[open]") ?? document.body;
    const isShown = (each) => each.checkVisibility() && !each.closest(".sr, .skip, .log");
    const all = (selector) => [...root.querySelectorAll(selector)].filter(isShown);
    const named = (each) => each.outerHTML.slice(0, 120);
    const faults = document.documentElement.scrollWidth > innerWidth ? ["scrolls sideways"] : [];
    const boxes = all("a[href], button, input, select, .strip").flatMap(
        (each) => [...each.getClientRects()].map((box) => [each, box]));
    for (const [n, [one, a]] of boxes.entries()) {
        const isInSentence = one.matches("p a:not(.crumbs a), td.wide a");
        const target = (one.closest("label.check") ?? one).getBoundingClientRect();
        const isSmall = Math.min(target.width, target.height) < 43.5;
        if (innerWidth <= 600 && isSmall && !isInSentence && !one.matches(".strip")) {
            faults.push(`too small: ${named(one)}`);
        }
        for (const [other, b] of boxes.slice(n + 1)) {
            const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
            const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
            if (one !== other && across > 1.5 && down > 1.5) {
                faults.push(`overlap: ${named(one)} ${named(other)}`);
            }
        }
    }
    for (const each of all("main *:not(svg *, input, select), dialog *:not(svg *, input)")) {
        const style = getComputedStyle(each);
        const isCut = style.overflowX !== "visible" && each.scrollWidth > each.clientWidth + 1;
        if (isCut && !each.matches("svg")) faults.push(`cut: ${named(each)}`);
    }
    return faults;
}"""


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


def refresh_and_wait(page):
    page.evaluate("""() => new Promise((done) => {
        // One that is under way may have been answered before the change.
        let isOurs = false;
        document.addEventListener("htmx:beforeSend", () => (isOurs = true), { once: true });
        document.addEventListener("htmx:afterSwap", () => isOurs && done());
        refresh();
    })""")


def toast(page):
    return page.locator("#toasts")


def layout_faults(page):
    """What overlaps, is cut, or on a phone is too small to tap."""
    return [(page.url, fault) for fault in page.evaluate(_LAYOUT_FAULTS)]


def accessibility_faults(page):
    """With what axe-core objects to, in the dark on a phone and in the light on a desktop."""
    faults = []
    for scheme, width in (("dark", 360), ("light", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 720})
        results = Axe().run(page, options={"runOnly": _WCAG, "resultTypes": ["violations"]})
        for found in results.response["violations"]:
            faults.append((page.url, scheme, found["id"], found["nodes"][0]["html"]))
        faults += layout_faults(page)
    return faults
