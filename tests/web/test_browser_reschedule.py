"""Typing a new timetable, in Chromium against gunicorn."""

from playwright.sync_api import expect

from scheduler_core.actions.reschedule import reschedule
from tests.support.browser import accessibility_faults, button, refresh_and_wait, toast
from tests.support.dashboard import SHELL
from tests.support.gunicorn import start_gunicorn

REPORT = 'schedule.call(print).name("report").daily_at("01:00").timezone("Asia/Tokyo")'


def test_a_timetable_is_previewed_as_it_is_typed_and_outlasts_a_refresh(page, project, client_of):
    engine = client_of(REPORT).engine
    page.goto(f"{start_gunicorn(project)}/schedule/task?name=report")
    card, field = page.locator("#reschedule"), page.get_by_label("New timetable")
    reason = page.get_by_label("Reason for the change")
    field.fill("30 4 * *")
    expect(card).to_contain_text("That is no timetable")
    reason.fill("audit")
    field.press("End")
    field.press_sequentially(" 1")
    expect(card).to_contain_text("At 04:30, only on Monday")
    expect(card.get_by_role("listitem")).to_have_count(5)

    place = field.bounding_box()
    reschedule(engine, "report", "0 5 * * *", SHELL)
    refresh_and_wait(page)
    expect(page.locator("#override")).to_contain_text("deploy set it to 0 5 * * *")
    expect(field).to_be_focused()
    assert (field.input_value(), reason.input_value()) == ("30 4 * * 1", "audit")
    assert abs(field.bounding_box()["y"] - place["y"]) < 1
    assert accessibility_faults(page) == []

    page.get_by_label("Replace that override").check()
    refresh_and_wait(page)
    button(page, "Save the previewed timetable").click()
    expect(page.locator("#override")).to_contain_text("ops set it to 30 4 * * 1")
    expect(page.locator("#override")).to_contain_text("audit")
    expect(field).to_have_value("")
    button(page, "Use the code's timetable").click()
    expect(toast(page)).to_have_text("report is back on the code's timetable: At 01:00.")
    expect(page.locator("#override")).to_have_count(0)
