"""The log panel of a run's page, in Chromium against gunicorn."""

import subprocess

from playwright.sync_api import expect

from tests.support.browser import button, open_dashboard
from tests.support.waiting import wait_until


def test_the_log_follows_yields_redraws_and_stops_polling(page, project):
    source = """
        @schedule.task().name("chatty").daily()
        def chatty():
            print("".join(f"early {n}\\n" for n in range(15_000)) + "10%", end="")
            wait_for("more")
            print("\\r100%")
            linger()
            print("the end")
    """
    address = open_dashboard(page, project, source)
    project.spawn("test", "chatty", stdout=subprocess.DEVNULL)
    wait_until(lambda: [run for run in project.runs() if run.output_size > 160_000])
    page.clock.install()
    page.goto(f"{address}/runs/1")
    log, follow = page.locator("#log"), page.get_by_label("Follow")
    from_end = "log => log.scrollHeight - log.scrollTop - log.clientHeight"
    assert log.evaluate(from_end) < 8

    log.evaluate("log => log.scrollTop = 500")
    expect(follow).not_to_be_checked()
    project.release("more")
    expect(log).to_contain_text("early 14999 100%")
    assert log.evaluate("log => log.scrollTop") == 500

    button(page, "Show earlier output").click()
    expect(button(page, "Show earlier output")).to_be_hidden()
    lines = log.locator("pre").text_content().splitlines()
    assert lines == [*(f"early {n}" for n in range(15_000)), "100%"]

    follow.check()
    log.focus()
    project.release()
    expect(log).to_contain_text("the end")
    assert log.evaluate(from_end) < 8
    page.get_by_label("Wrap").uncheck()
    expect(log.locator("pre")).to_have_css("white-space", "pre")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text().endswith("100%\nthe end\n")

    expect(page.locator("#state")).to_contain_text("Succeeded")
    expect(follow).to_be_hidden()
    page.evaluate("""() => {
        window.asked = 0;
        window.fetch = XMLHttpRequest.prototype.send = () => asked++;
    }""")
    page.clock.run_for(60_000)
    assert page.evaluate("asked") == 0
