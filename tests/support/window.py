"""Using a project's dashboard with a real pointer and keyboard, in any browser of webdriver.py.

A `target` is the accessible name of a control, or a CSS selector that starts with an id.
"""

import textwrap
import time
from contextlib import suppress
from pathlib import Path

from tests.support.dashboard import LET_IN, PASSWORD
from tests.support.gunicorn import start_gunicorn
from tests.support.waiting import wait_until
from tests.support.webdriver import WebDriverError

TAB, ENTER, ESCAPE = "\ue004", "\ue007", "\ue00c"
_TIMEOUT = 30
_DOUBLE_CLICK_SECONDS = 0.6
_CLICK = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
# WebDriver itself reports no script errors, so each page gets a script that collects them.
_ADD_SCRIPT = f"""
import flask

@app.get("/window.js")
def window_script():
    return flask.send_file({str(Path(__file__).with_suffix(".js"))!r})

@app.after_request
def add_window_script(response):
    if response.mimetype == "text/html" and not response.direct_passthrough:
        script = b'<script src="/window.js"></script>'
        response.data = response.data.replace(b"<head>", b"<head>" + script)
    return response
"""


class Window:
    def __init__(self, driver, project):
        self._driver = driver
        self.project = project
        self.address = None
        self._clicked_at = {}

    def open(self, source, *, let_in=True):
        """Define these tasks, serve them, and go there. With `let_in`, anybody is an admin."""
        self.project.define(textwrap.dedent(source) + _ADD_SCRIPT + LET_IN * let_in)
        self.address = f"{start_gunicorn(self.project)}/schedule"
        self.resize(1280)
        self.go("/")

    def close(self):
        """Leave the browser ready for the next test, and return the errors of the scripts."""
        if not self.address:
            return ""
        self.move_pointer_away()
        errors = self.evaluate("sessionStorage.errors ?? ''")
        self.evaluate("sessionStorage.clear()")
        self._driver.send("delete cookies")
        self._driver.send("go", url="about:blank")
        return errors

    def go(self, path):
        self._driver.send("go", url=self.address + path)

    def resize(self, width):
        self._driver.send("resize", width=width, height=900)

    def refresh(self):
        """Do now what the page does by itself every few seconds, and wait for the answer."""
        self.wait_for("!document.querySelector('[data-refresher].htmx-request')")
        self.evaluate("refresh()")
        self.wait_for("!document.querySelector('.htmx-request, .htmx-settling')")

    def sign_in(self, name):
        self.click("Name")
        self.type(name + TAB + PASSWORD + ENTER)
        self.wait_for_text("#nav-accounts", name)

    # ---- Reading and waiting

    def evaluate(self, expression, *arguments):
        return self._driver.send("script", script=f"return {expression}", args=arguments)

    def wait_for(self, expression, *arguments):
        """Return the first true value of this JavaScript."""
        deadline, error = time.monotonic() + _TIMEOUT, None
        while time.monotonic() < deadline:
            # It may fail while one page gives way to the next.
            try:
                if value := self.evaluate(expression, *arguments):
                    return value
            except WebDriverError as raised:
                error = raised
            time.sleep(0.05)
        shown = None
        with suppress(WebDriverError):
            shown = self.evaluate("document.body.innerText")
        raise AssertionError(f"still false: {expression} {arguments}\n{shown}") from error

    def text(self, target):
        return self.evaluate("testing.words(testing.find(arguments[0]).innerText)", target)

    def wait_for_text(self, target, text):
        """Until it is visible, with this among its words."""
        self.wait_for(
            "testing.find(arguments[0])?.checkVisibility()"
            " && testing.words(testing.find(arguments[0]).innerText).includes(arguments[1])",
            target,
            text,
        )

    def wait_until_gone(self, target):
        self.wait_for("!testing.find(arguments[0])?.checkVisibility()", target)

    def focused(self):
        """The name of the control that has the focus."""
        return self.evaluate("testing.nameOf(document.activeElement)")

    def wait_for_focus(self, target):
        self.wait_for("testing.find(arguments[0]) === document.activeElement", target)

    # ---- The pointer

    def rest_pointer_on(self, target):
        self._point(self._move(**self.wait_for("testing.middleOf(arguments[0])", target)))

    def move_pointer_away(self):
        self._point(self._move(1, 1))

    def click(self, target):
        """Wait until the control takes clicks, and click it. The pointer stays there."""
        self._click(target, times=1)

    def double_click(self, target):
        self._click(target, times=2)

    def click_in_place(self):
        """Click at once, on whatever is under the pointer."""
        self._point(*_CLICK)

    def _click(self, target, times):
        # The page holds still under a pointer, and the control may have yet to appear.
        self.move_pointer_away()
        # WebKit counts two quick clicks as a double click even if the pointer left in between.
        wait_until(
            lambda: time.monotonic() > self._clicked_at.get(target, 0) + _DOUBLE_CLICK_SECONDS
        )
        ready = "testing.takesClicks(arguments[0]) && testing.middleOf(arguments[0])"
        self._point(self._move(**self.wait_for(ready, target)), *_CLICK * times)
        self._clicked_at[target] = time.monotonic()

    def _move(self, x, y):
        return {"type": "pointerMove", "x": x, "y": y, "duration": 0}

    def _point(self, *actions):
        mouse = {"type": "pointer", "id": "mouse", "parameters": {"pointerType": "mouse"}}
        self._driver.send("actions", actions=[{**mouse, "actions": actions}])

    # ---- The keyboard

    def type(self, keys):
        presses = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        self._driver.send("actions", actions=[{"type": "key", "id": "keys", "actions": presses}])

    def tab_to(self, name):
        for _ in range(60):
            self.type(TAB)
            if self.focused() == name:
                return
        raise AssertionError(f"the Tab key does not reach {name!r}")
