"""The log panel of a run's page, in Chromium against gunicorn."""

import re
import subprocess

from playwright.sync_api import expect

from scheduler_core.store import tables
from tests.support.browser import accessibility_faults, button, open_dashboard, refresh
from tests.support.dashboard import add_output, record
from tests.support.waiting import wait_until

PRINTED = "".join(f"order {n} {'failed' if n % 100 == 0 else 'sent'}\n" for n in range(1, 301))
BOXES = """() => [...document.querySelectorAll("#output :is(a, button, label)")].map((control) => {
    const [box, panel] = [control, output].map((each) => each.getBoundingClientRect());
    return [box.x, box.y - panel.y, box.width, box.height];
})"""


def change(project, run, **values):
    with project.store.write() as tx:
        tx.update_ids(tables.runs, [run.id], **values)


def test_the_log_follows_yields_redraws_and_stops_polling(page, project):
    source = """
        @schedule.task().name("chatty").daily()
        def chatty():
            print("".join(f"early {n}\\n" for n in range(3000)) + "10%", end="")
            wait_for("more")
            print("\\r100%")
            linger()
            print("the end")
    """
    address = open_dashboard(page, project, source)
    project.spawn("test", "chatty", stdout=subprocess.DEVNULL)
    wait_until(lambda: [run for run in project.runs() if run.output_size > 30_000])
    page.clock.install()
    page.goto(f"{address}/runs/1")
    log, follow = page.locator("#log"), page.get_by_label("Follow")
    from_end = "log => log.scrollHeight - log.scrollTop - log.clientHeight"
    assert log.evaluate(from_end) < 8

    log.evaluate("log => log.scrollTop = 500")
    expect(follow).not_to_be_checked()
    project.release("more")
    expect(log).to_contain_text("early 2999 100%")
    assert log.evaluate("log => log.scrollTop") == 500

    button(page, "Show earlier output").click()
    expect(button(page, "Show earlier output")).to_be_disabled()
    lines = log.locator("pre").text_content().splitlines()
    assert lines == [*(f"early {n}" for n in range(3000)), "100%"]

    follow.check()
    log.focus()
    project.release()
    expect(log).to_contain_text("the end")
    assert log.evaluate(from_end) < 8
    page.get_by_label("Wrap").uncheck()
    expect(log.locator("pre")).to_have_css("white-space", "pre")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes().endswith(b"10%\r100%\nthe end\n")

    expect(page.locator("#state")).to_contain_text("Succeeded")
    expect(page.locator("#output")).to_have_attribute("data-status", "succeeded")
    page.evaluate("""() => {
        window.asked = 0;
        window.fetch = () => asked++;
    }""")
    page.clock.run_for(60_000)
    assert page.evaluate("asked") == 0


def test_searching_a_live_log_on_a_phone_moves_no_control(page, project):
    address = open_dashboard(page, project, "")
    run = record(project.store, "a", "02:00", "running", printed=PRINTED.encode(), cap=8000)
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"{address}/runs/1")
    words, chosen = page.locator("#log-words"), page.locator("#log [aria-current]")
    boxes = page.evaluate(BOXES)

    page.get_by_label("Search the log").fill("FAILED")
    page.keyboard.press("Enter")
    expect(words).to_have_text("Match 1 of 3 so far.")
    button(page, "Previous match").dblclick()
    expect(chosen).to_have_text("order 300 failed")
    page.keyboard.press("Enter")
    expect(chosen).to_have_text("order 200 failed")
    expect(page.locator("#found")).to_be_in_viewport()
    expect(button(page, "Previous match")).to_be_focused()
    page.reload()
    expect(words).to_have_text("Match 2 of 3 so far.")
    expect(page.locator("#found")).to_be_in_viewport()

    page.locator("#log").press("ArrowDown")
    expect(page).to_have_url(re.compile(f"q=FAILED&at={PRINTED.index('order 201')}$"))
    add_output(project.store, run, b"more\n" * 2000, 8000)
    change(project, run, status="failed")
    expect(words).to_contain_text("That line was dropped. 1 match. The log was cut")
    assert page.evaluate(BOXES) == boxes
    page.get_by_label("Go to line").fill("3")
    page.keyboard.press("Enter")
    expect(chosen).to_have_text("order 3 sent")
    assert accessibility_faults(page) == []
    page.get_by_label("Go to the end of the log").click()
    expect(page).to_have_url(f"{address}/runs/1")
    expect(page.locator("#log pre > span").last).to_be_in_viewport()


def test_the_panel_learns_of_a_skip_and_of_late_output(page, project):
    address = open_dashboard(page, project, "")
    run = record(project.store, "a", "02:00", "queued", started_at=None, waits_for="tick")
    page.goto(f"{address}/runs/1")
    expect(page.locator("#log")).to_have_text("It has not started yet.")
    change(project, run, status="skipped", waits_for=None)
    expect(page.locator("#state")).to_contain_text("Skipped")
    expect(page.locator("#log")).to_have_text("It never started, so it has no output.")
    add_output(project.store, run, b"late\n")
    refresh(page)
    expect(page.locator("#log")).to_have_text("late")


def test_a_search_needs_no_script(browser, project):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        address = open_dashboard(page, project, "")
        record(project.store, "a", "02:00", printed=PRINTED.encode())
        page.goto(f"{address}/runs/1")
        page.get_by_label("Search the log").fill("failed")
        page.keyboard.press("Enter")
        expect(page.locator("#log-words")).to_have_text("Match 1 of 3.")
        button(page, "Next match").click()
        expect(page.locator("#log-words")).to_have_text("Match 2 of 3.")
        expect(page.locator("#log pre > span")).to_have_count(41)
        button(page, "Show earlier output").click()
        expect(page.locator("#log pre > span")).to_have_count(201)
        expect(page.locator("#found")).to_be_in_viewport()
