"""Nothing moves under the pointer or the focus, and a double click acts once. In Chromium."""

import time
from datetime import timedelta
from itertools import count
from textwrap import dedent

import pytest
from playwright.sync_api import expect

from scheduler_core.access import accounts, tokens
from scheduler_core.actions.backfill import Range, cancel_backfill, start_backfill
from scheduler_core.actions.one_offs import cancel_key, run_later
from scheduler_core.actions.switch_verbs import VERBS
from scheduler_core.actions.switches import set_switch
from scheduler_core.reasons import Cause
from scheduler_core.store import runs, transitions
from scheduler_core.store.models import Ending
from tests.support.browser import button, refresh_and_wait, row, sign_in, toast
from tests.support.dashboard import PAGES, PASSWORD, SHELL, hold_lock, record
from tests.support.gunicorn import start_gunicorn
from tests.support.project import instant

TASKS = """
    for n in range(12):
        schedule.exec("true").name(f"task {n}").hourly().without_overlapping().tags("mail")
"""
# One control of each kind. It is the last one, since most can go wrong above that.
KINDS = """(root) => {
    const kinds = new Map();
    for (const each of document.querySelectorAll(`${root} :is(a[href], button, input, select)`)) {
        if (!each.checkVisibility({ visibilityProperty: true })) continue;
        const place = each.closest("td, [id]:not(tr, .track, a)");
        const words = each.matches("button") ? each.textContent.replace(/\\d+/, "") : "";
        const kind = [place.className || place.id, each.tagName, each.className, each.name, words];
        kinds.set(kind.join(), each);
    }
    return [...kinds.values()];
}"""
WHERE = """(control) => {
    const { left, top } = survivorOf(control).getBoundingClientRect();
    return { left, top, isThere: control.isConnected };
}"""


class World:
    """Goes back and forth between two states, in which every page looks very different."""

    def __init__(self, client, project):
        self.engine, self.store, self._minutes = client.engine, project.store, count()
        self._is_troubled = False
        client.add_account("ops")
        client.add_account("zoe", "viewer")
        tokens.add_token(self.engine, "metrics", "viewer", SHELL)
        self._record("succeeded")
        self.live = hold_lock(self.store, "task 5", alive=True)
        run_later(self.engine, "task 7", timedelta(days=2))
        self._backfill("task 2")

    def change(self):
        self._is_troubled = not self._is_troubled
        (self._trouble if self._is_troubled else self._calm)()

    def _trouble(self):
        self._record(
            "failed", reason="ConnectionError: " + "the gateway said 503, " * 6, is_job=True
        )
        self._held = [hold_lock(self.store, "task 3"), hold_lock(self.store, "task 9", silent=True)]
        set_switch(self.engine, VERBS["pause"], SHELL, reason="a migration")
        set_switch(self.engine, VERBS["disable"], SHELL, "task 7", "an audit")
        tokens.add_token(self.engine, "a new one with a long name", "admin", SHELL)
        run_later(self.engine, "task 7", timedelta(days=1), key="a sooner one")
        self._unfinished = self._backfill("task 7")

    def _calm(self):
        self._record("succeeded")
        with self.store.write() as tx:
            live = [run for run in runs.current(tx, self._held).values() if run.is_live]
            stopped = Cause.stop_request.outcome(who="ops")
            transitions.finish(tx, [Ending(run, stopped, tx.now) for run in live])
        set_switch(self.engine, VERBS["resume"], SHELL)
        set_switch(self.engine, VERBS["enable"], SHELL, "task 7")
        tokens.revoke_token(self.engine, "a new one with a long name", SHELL)
        cancel_key(self.engine, "a sooner one")
        cancel_backfill(self.engine, self._unfinished.id, SHELL)

    def _backfill(self, name):
        wanted = Range(name, instant("01:00"), instant("02:00"))
        return start_backfill(self.engine, wanted, SHELL).backfill

    def _record(self, status, **fields):
        for name in ("task 11", "task 7"):
            slot = instant("03:00") + timedelta(milliseconds=next(self._minutes))
            record(self.store, name, slot, status, printed=b"a line\n", **fields)


@pytest.fixture
def world(page, project, client_of, rq):
    world = World(client_of(rq.setup + dedent(TASKS), let_in=False), project)
    world.address = f"{start_gunicorn(project)}/schedule"
    page.goto(world.address)
    sign_in(page, "ops")
    return world


def controls(page, root="#main"):
    found = page.evaluate_handle(KINDS, root).get_properties()
    return [each.as_element() for each in found.values()]


def every_page(world):
    one = ("/task?name=task+7", f"/runs/{world.live.id}", "/runs/1", "/timeline?at=03:00")
    return [*PAGES, *one, "/backfills/1"]


@pytest.mark.parametrize(("resting", "width"), [("pointer", 1280), ("focus", 360)])
def test_a_refresh_moves_no_control_that_is_pointed_at_or_focused(page, world, resting, width):
    page.set_viewport_size({"width": width, "height": 720})
    page.mouse.move(0, 719)
    moved, tried = [], 0
    for path in every_page(world):
        world.change()
        page.goto(world.address + path)
        root = "#page" if path == "/" else "#main"
        for number in range(len(controls(page, root))):
            if not (found := controls(page, root)[number : number + 1]):
                break
            (control,) = found
            control.hover(force=True) if resting == "pointer" else control.focus()
            before = control.evaluate(WHERE)
            world.change()
            refresh_and_wait(page)
            after, tried = control.evaluate(WHERE), tried + 1
            if resting == "pointer":
                held = """(control) => {
                    const under = document.elementFromPoint(pointer.x, pointer.y);
                    return control.isConnected ? control.contains(under) : under.closest(".gap");
                }"""
            else:
                held = """(control) => control.isConnected ? control === document.activeElement
                    : document.activeElement.matches(".gap")"""
            distance = max(abs(after[side] - before[side]) for side in ("left", "top"))
            if (after["isThere"] and distance > 1) or not control.evaluate(f"c => !!({held})(c)"):
                moved.append((path, control.evaluate("c => c.outerHTML.slice(0, 150)"), distance))
    assert not moved, moved
    assert tried > 70


def test_a_held_list_is_kept_true_and_is_sorted_when_it_is_let_go(page, project, world):
    names = page.locator("tbody a.name")
    order = names.all_text_contents()
    button(page, "Test-run task 1").hover()
    world.change()
    refresh_and_wait(page)
    assert names.all_text_contents() == order
    expect(row(page, "task 11")).to_contain_text("ConnectionError")
    expect(page.locator("#banner-paused")).to_be_in_viewport()

    button(page, "The list has changed. Update it").click()
    expect(names.first).to_have_text("task 3")
    expect(page.locator("#list-changed")).to_be_hidden()
    page.mouse.move(0, 0)
    world.change()
    refresh_and_wait(page)
    assert names.all_text_contents() == order


def test_a_row_that_leaves_a_filter_stays_under_the_pointer_and_stays_true(page, project, world):
    world.change()
    page.goto(f"{world.address}/?show=failing")
    hold_lock(project.store, "task 0")
    refresh_and_wait(page)
    button(page, "Test-run task 11").hover()
    world.change()
    refresh_and_wait(page)
    expect(page.locator("tr[data-unlisted]", has_text="task 11")).to_contain_text("Succeeded")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".crumbs")).to_contain_text("task 11")


def test_on_a_touch_screen_a_list_waits_for_a_tap_before_it_is_sorted(browser, page, world):
    cookies = page.context.storage_state()
    size = {"width": 360, "height": 720}
    with browser.new_context(
        storage_state=cookies, viewport=size, has_touch=True, is_mobile=True
    ) as phone:
        screen = phone.new_page()
        screen.goto(world.address)
        target = button(screen, "Test-run task 4")
        target.evaluate("button => button.scrollIntoView({block: 'center'})")
        before = target.bounding_box()
        world.change()
        refresh_and_wait(screen)
        assert target.bounding_box() == pytest.approx(before, abs=1)
        button(screen, "The list has changed. Update it").tap()
        expect(screen.locator("tbody a.name").first).to_have_text("task 3")


class DoubleClicks:
    """The page's clock stands still, so the second click is soon enough however slow the server."""

    def __init__(self, page):
        self._page, self._now, self.acts = page, time.time(), []
        page.on(
            "request", lambda request: request.method == "POST" and self.acts.append(request.url)
        )
        page.add_init_script("""
            const leave = () => document.documentElement.classList.add("leaving");
            addEventListener("submit", (event) => event.defaultPrevented || leave());
            addEventListener("htmx:beforeOnLoad", ({ detail: { xhr } }) => {
                if (xhr.getResponseHeader("HX-Redirect")) leave();
            });
        """)

    def much_later(self):
        self._now += 60
        self._page.clock.set_fixed_time(self._now)

    def on(self, control):
        """Returns what the second click changed, which should be nothing."""
        page = self._page
        self.much_later()
        control.scroll_into_view_if_needed()
        box, states = control.bounding_box(), []
        self.acts.clear()
        for _ in range(2):
            page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            expect(page.locator(".leaving, .htmx-request")).to_have_count(0)
            page.wait_for_load_state()
            dialogs = page.locator("dialog[open]").evaluate_all("all => all.map(each => each.id)")
            states.append((list(self.acts), page.url, dialogs))
        return states if states[0] != states[1] or len(self.acts) > 1 else None


def test_a_double_click_on_any_button_acts_once(page, project, world):
    clicks, twice, acted = DoubleClicks(page), [], set()
    world.change()
    hold_lock(project.store, "task 2")

    def try_twice(control):
        html = control.evaluate("c => c.outerHTML.slice(0, 150)")
        if states := clicks.on(control):
            twice.append((html, states))
        acted.update(url.rpartition("/")[2] for url in clicks.acts)

    def buttons(path):
        page.goto(world.address + path)
        return [each for each in controls(page) if each.evaluate("c => c.matches('button')")]

    for path in sorted(every_page(world), key=lambda path: path == "/"):
        for number in reversed(range(len(buttons(path)))):
            for control in buttons(path)[number : number + 1]:
                try_twice(control)
            if (dialog := page.locator("dialog[open]")).count():
                for field in dialog.locator("input[required]").all():
                    field.fill(PASSWORD)
                try_twice(dialog.locator("form button:not([data-closes]):visible").first)
            if not accounts.list_accounts(world.engine)[0][1]:
                page.goto(world.address)
                sign_in(page, "ops")
    assert twice == []
    assert acted >= {
        "run",
        "stop",
        "switch",
        "clear-lock",
        "clear-stuck",
        "add-token",
        "role",
        "retry",
        "cancel",
    }


def test_a_second_press_or_a_second_click_beside_the_first_does_nothing(page, world):
    clicks = DoubleClicks(page)
    page.goto(f"{world.address}/task?name=task+1")
    switch = page.get_by_role("switch")
    clicks.much_later()
    switch.press("Space")
    expect(switch).not_to_be_checked()
    switch.press("Space")

    clicks.much_later()
    button(page, "Disable for…").press("Enter")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")

    clicks.much_later()
    box = switch.bounding_box()
    page.mouse.click(box["x"] + 3, box["y"] + 14)
    expect(switch).to_be_checked()
    page.mouse.click(box["x"] + 30, box["y"] + 14)
    refresh_and_wait(page)
    assert len(clicks.acts) == 2


def test_a_button_that_steps_takes_every_quick_click(page, world):
    DoubleClicks(page).much_later()
    page.goto(f"{world.address}/timeline?at=today+05:00")
    for hour in (6, 7, 8):
        page.get_by_role("link", name="Later").click(force=True)
        expect(page.locator("h1")).to_contain_text(f"0{hour}:00")
        page.wait_for_load_state()


def test_a_click_just_after_a_switch_has_changed_under_the_pointer_is_dropped(page, world):
    clicks = DoubleClicks(page)
    page.goto(world.address)
    clicks.much_later()
    row(page, "task 7").get_by_role("switch").hover()
    world.change()
    refresh_and_wait(page)
    page.mouse.down()
    page.mouse.up()
    refresh_and_wait(page)
    assert clicks.acts == []


def test_a_late_answer_reaches_its_reader_and_no_other_dialog(page, world):
    waiting = []
    page.route("**/switch", lambda route: waiting.append(route))
    for name, duration in (("task 1", "soon"), ("task 2", "1h")):
        button(page, f"Disable {name} with a reason or for a while").click()
        page.get_by_label("Duration").fill(duration)
        with page.expect_request("**/switch"):
            page.keyboard.press("Enter")
        page.keyboard.press("Escape")
        button(page, "Disable task 8 with a reason or for a while").click()
        page.get_by_label("Reason", exact=True).fill("half typed")
        waiting.pop().continue_()
        expect(toast(page)).to_contain_text("not a duration" if duration == "soon" else name)
        expect(page.get_by_label("Reason", exact=True)).to_have_value("half typed")
        expect(page.locator("dialog[open] .error")).to_be_empty()
        page.keyboard.press("Escape")


def test_the_forms_that_make_a_session_are_sent_once(page, project, client_of):
    token = accounts.issue_setup_token(client_of(let_in=False).engine)
    page.goto(f"{start_gunicorn(project)}/schedule/setup?token={token}")
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    page.get_by_label("Name").fill("ops")
    page.get_by_label("Password").fill(PASSWORD)
    page.evaluate("""() => {
        document.forms[0].requestSubmit();
        setTimeout(() => document.forms[0].requestSubmit(), 5);
    }""")
    expect(toast(page)).to_have_text("Your account is ready.")
    assert len(sent) == 1


def test_tabbing_never_puts_the_focus_off_the_screen_or_under_something(page, world):
    is_seen = """() => {
        const control = document.activeElement;
        const { left, top, width, height } = control.getClientRects()[0];
        const above = document.elementFromPoint(left + width / 2, top + Math.min(height, 40) / 2);
        return control === document.body || control.contains(above) || control.outerHTML;
    }"""
    page.set_viewport_size({"width": 360, "height": 500})
    page.mouse.move(0, 0)
    for path in ("/", "/timeline"):
        page.goto(world.address + path)
        for number, key in enumerate(["Tab"] * 40 + ["Shift+Tab"] * 39):
            page.keyboard.press(key)
            if number % 20 == 19:
                world.change()
                refresh_and_wait(page)
            assert page.evaluate(is_seen) is True


def test_the_focus_survives_a_dialog_whose_row_it_removes(page, world):
    page.goto(f"{world.address}/accounts")
    zoe = page.locator("tr", has_text="zoe")
    button(zoe, "Remove…").press("Enter")
    page.keyboard.press("Escape")
    expect(button(zoe, "Remove…")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(zoe).to_have_count(0)
    expect(page.locator("#accounts .gap")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_label("Current password")).to_be_focused()
