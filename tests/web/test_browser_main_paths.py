"""The dashboard's main paths, in other browsers and on other databases."""

from scheduler_core.access import accounts
from scheduler_core.store import switches
from tests.support.dashboard import PAGES, SHELL, SLOW, hold_lock, record
from tests.support.waiting import is_alive
from tests.support.window import ENTER, ESCAPE, TAB

TASKS = SLOW + '    schedule.call(print).name("weekly report").weekly()\n'
QUICK = "#task-rows [data-task=quick]"
LISTED = "[...document.querySelectorAll('[data-task]')].map((row) => row.dataset.task).join()"


def test_an_admin_signs_in_searches_and_is_told_when_the_session_ends(window, client_of):
    client = client_of(on=window.project)
    client.add_account("ops")
    window.open(TASKS, let_in=False)
    window.sign_in("ops")
    assert window.evaluate(LISTED) == "slow,quick,weekly report"

    window.click("Search tasks")
    window.type("ly rep")
    window.wait_for(f"{LISTED} === 'weekly report' && location.search === '?q=ly+rep'")
    assert window.focused() == "Search tasks"

    accounts.end_sessions(client.engine, "ops", SHELL)
    window.refresh()
    window.wait_for_text("#connection", "Your session has ended.")
    assert window.evaluate(LISTED) == "weekly report"
    window.click("Sign in again")
    window.sign_in("ops")
    assert window.evaluate(LISTED) == "weekly report"


def test_a_test_run_is_tailed_stopped_and_run_again(window):
    project = window.project
    window.open(TASKS)
    window.double_click("Test-run slow")
    window.wait_for_text("#log", "first line")
    project.release("more")
    window.wait_for_text("#log .fg1", "second line")
    pid = project.lingering()
    assert project.statuses("slow") == ["running"]

    window.click("Stop slow")
    window.wait_for_text("#state", "Stopped by ops")
    assert not is_alive(pid)

    project.set_time("03:10")
    window.click("Run again slow")
    window.wait_for_text("#heading", "Run 2")
    project.release()
    window.wait_for_text("#state", "Succeeded")
    window.wait_for_text("#log", "last line")
    assert window.text("#log pre") == "first line second line last line"
    assert project.statuses("slow") == ["stopped", "succeeded"]


def test_a_task_is_switched_off_all_are_paused_and_a_stuck_lock_is_cleared(window):
    project = window.project
    hold_lock(project.store, "slow")
    window.open(TASKS)
    window.click("Clear lock of slow")
    window.wait_for_text("#task-rows [data-task=slow] .c-lock", "Free")
    assert project.locks() == []

    window.click("Enable quick")
    window.wait_for_text(QUICK, "Disabled by ops")
    assert [switch.task for switch in active_switches(project)] == ["quick"]
    window.click("Enable quick")
    window.wait_for_text("#toasts", "quick is enabled.")

    window.click("Pause all")
    window.wait_for_text("#banner-paused", "All tasks are paused")
    assert [switch.kind for switch in active_switches(project)] == ["paused"]
    window.click("Resume")
    window.move_pointer_away()
    window.wait_until_gone("#banner-paused")
    assert active_switches(project) == []


def test_the_disable_dialog_works_by_keyboard_and_gives_the_focus_back(window):
    opener = "Disable quick with a reason or for a while"
    window.open(TASKS)
    window.tab_to(opener)
    window.type(ENTER)
    window.wait_for_focus("Reason")
    window.type(ESCAPE)
    window.wait_for_focus(opener)

    window.type(ENTER)
    window.wait_for_focus("Reason")
    window.type(f"repairs{TAB}3{ENTER}")
    window.wait_for_text("#switch-dialog", "'3' has no unit")
    window.refresh()
    assert window.focused() == "Duration"
    window.type(f"h{ENTER}")
    window.wait_for_text(QUICK, "Disabled by ops: repairs")
    window.wait_for_focus(opener)
    (switch,) = active_switches(window.project)
    assert (switch.ends_at - switch.started_at).total_seconds() == 3 * 3600


def test_a_refresh_keeps_the_focus_and_the_selection(window):
    window.open(TASKS)
    window.tab_to("Enable slow")
    window.evaluate("getSelection().selectAllChildren(testing.find(arguments[0]))", f"{QUICK} code")
    assert window.focused() == "Enable slow"
    record(window.project.store, "slow", "02:00", "failed")
    window.refresh()
    window.wait_for_text("#task-rows [data-task=slow]", "Failed")
    assert window.focused() == "Enable slow"
    assert window.evaluate("getSelection().toString()") == "* * * * *"


def test_a_refresh_leaves_the_button_under_the_pointer_and_a_double_click_acts_once(window):
    project = window.project
    window.open(TASKS)
    window.rest_pointer_on("Enable quick")
    record(project.store, "weekly report", "02:00", "failed")
    record(project.store, "slow", "02:00", "failed", reason="a long reason " * 20)
    project.cli("down")
    window.refresh()
    window.wait_for_text("#banner-maintenance", "Maintenance mode is on")
    assert window.evaluate(LISTED) == "slow,quick,weekly report"
    window.click_in_place()
    window.wait_for_text(QUICK, "Disabled by ops")

    window.double_click("End maintenance")
    window.wait_until_gone("#banner-maintenance")
    window.double_click("Enable slow")
    window.wait_for_text("#task-rows [data-task=slow]", "Disabled by ops")
    assert sorted(str(switch.task) for switch in active_switches(project)) == ["quick", "slow"]


def test_no_page_scrolls_sideways_in_a_narrow_window(window):
    run = record(window.project.store, "slow", "02:00", "failed", printed=b"wide" * 200)
    hold_lock(window.project.store, "quick")
    window.open(TASKS)
    window.resize(375)
    window.wait_for("innerWidth <= 375")
    for path in (*PAGES, "/task?name=slow", f"/runs/{run.id}"):
        window.go(path)
        assert window.evaluate("Boolean(testing.find('#page'))"), path
        root = "document.documentElement"
        assert window.evaluate(f"{root}.scrollWidth - {root}.clientWidth") == 0, path


def active_switches(project):
    with project.store.read() as tx:
        return switches.active(tx)
