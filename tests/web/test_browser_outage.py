"""Three days of downtime, made good from the dashboard alone. In Chromium."""

from playwright.sync_api import expect

from tests.requests.test_outage_story import BILLING
from tests.support.browser import button, open_dashboard, refresh, refresh_and_wait
from tests.support.ticking import ticks


def test_missed_slots_are_backfilled_and_their_dependents_follow(page, project):
    project.define(BILLING)
    ticks(project, "01:00", "2027-03-04 12:00")
    open_dashboard(page, project, BILLING)
    state = page.locator("#state")

    page.get_by_role("link", name="report", exact=True).click()
    page.locator("#history").get_by_role("link", name="Backfill").click()
    expect(page.locator("#preview time")).to_have_text(
        ["Tue 2 Mar 01:00", "Yesterday 01:00", "Today 01:00"]
    )
    expect(page.locator("#preview")).to_contain_text("3 missed")
    page.get_by_label("region").select_option("us")
    page.get_by_label("From", exact=True).fill("yesterday")
    expect(button(page, "Backfill 2 slots")).to_be_visible()
    page.get_by_label("From", exact=True).fill("2027-03-02")
    button(page, "Preview").click()
    expect(page.locator("#preview")).to_contain_text("3 missed")
    expect(page.get_by_label("region")).to_have_value("us")
    page.get_by_label("region").select_option("eu")
    button(page, "Backfill 3 slots").click()
    expect(state).to_contain_text("0 of 3 slots done")
    backfill = page.url

    project.set_time("2027-03-04 12:01")
    tick = project.spawn("run")
    expect(page.get_by_role("progressbar", name="Progress of run")).to_have_attribute("value", "50")
    expect(page.locator("#summary")).to_contain_text("1 of 2: invoices")
    project.release()
    assert tick.wait(60) == 0
    refresh(page)
    expect(state).to_contain_text("2 succeeded, 1 failed")
    expect(page.locator("#failed")).to_contain_text("no rates for eu")

    page.locator("#failed").get_by_role("link", name="Failed").click()
    page.get_by_role("link", name="Run with other parameters").click()
    slot, region = page.get_by_label("Slot"), page.get_by_label("region")
    region.select_option("us")
    slot.fill("yesterday 02:00")
    button(page, "Run now").click()
    expect(page.locator("#run-form .error")).to_contain_text("has no slot at 2027-03-03 02:00")
    slot.focus()
    refresh_and_wait(page)
    expect(slot).to_be_focused()
    expect(slot).to_have_value("yesterday 02:00")
    expect(region).to_have_value("us")
    slot.fill("")
    button(page, "Run now").click()
    expect(state).to_contain_text("Succeeded")
    expect(page.locator("#parameters dd")).to_have_text("us")

    page.get_by_role("button", name="Run this slot: send").click()
    expect(page.locator(".crumbs")).to_contain_text("send")
    expect(state).to_contain_text("Succeeded")
    assert project.ledger()[2:] == ["report 2 eu", "report 4 eu", "report 3 us", "send 3"]

    page.goto(backfill)
    expect(page.locator("#failed")).to_contain_text("Made up by run")
    page.get_by_role("link", name="Backfill: send").click()
    button(page, "Backfill 2 slots").click()
    expect(state).to_contain_text("0 of 2 slots done")
    ticks(project, "2027-03-04 12:02")
    refresh(page)
    expect(state).to_contain_text("Succeeded")
    assert project.ledger()[6:] == ["send 2", "send 4"]
