"""Starting Firefox, WebKit or Chromium, and sending it WebDriver's commands.

Playwright drives only its own builds of Firefox and WebKit. Selenium would need geckodriver, which
Debian does not have. That program only passes commands on to Firefox's Marionette port, so the
tests use the port themselves.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection

from tests.support.waiting import free_port, is_listening, wait_until

QUIET_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
_TIMEOUT = 60

# For each command: its method and path in WebDriver, and its name in Marionette.
_COMMANDS = {
    "go": ("POST", "url", "Navigate"),
    "script": ("POST", "execute/sync", "ExecuteScript"),
    "actions": ("POST", "actions", "PerformActions"),
    "resize": ("POST", "window/rect", "SetWindowRect"),
    "delete cookies": ("DELETE", "cookie", "DeleteAllCookies"),
}

_FIREFOX_PREFERENCES = {
    # It looks up no name, so it reaches only the addresses that the tests give it.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    # Marionette writes the port that it took into the profile.
    "marionette.port": 0,
    # Spare processes cost more to start than they save.
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    # A mouse, which it does not expect without a screen.
    "ui.primaryPointerCapabilities": 6,
    "ui.allPointerCapabilities": 6,
    "toolkit.legacyUserProfileCustomizations.stylesheets": True,
}


class WebDriverError(Exception):
    pass


class Driver:
    """One browser, which keeps its files in `folder`. `programs` must be on PATH."""

    def __init__(self, folder):
        self.folder = folder
        self._processes = []

    def _launch(self, *command, env=None, **options):
        # Not the user's own environment, with its desktop and its proxy.
        own = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LANG": "C.UTF-8"}
        with (self.folder / "browser.log").open("ab") as log:
            options = {"stdout": log, "stderr": log, "process_group": 0, **options}
            process = subprocess.Popen(command, env=own | (env or {}), **options)
        self._processes.append(process)
        return process

    def _wait_for_start(self, condition):
        def has_started():
            assert self._processes[-1].poll() is None, (self.folder / "browser.log").read_text()
            return condition()

        return wait_until(has_started)

    def close(self):
        for process in reversed(self._processes):
            with process, suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


class Firefox(Driver):
    programs = ("firefox-esr",)
    _socket = None

    def start(self):
        profile = self.folder / "profile"
        (profile / "chrome").mkdir(parents=True)
        # Lets the window become as narrow as a phone.
        (profile / "chrome" / "userChrome.css").write_text(
            ":root, body { min-width: 0 !important } #navigator-toolbox { display: none }"
        )
        (profile / "user.js").write_text(
            "".join(
                f'user_pref("{name}", {json.dumps(value)});\n'
                for name, value in _FIREFOX_PREFERENCES.items()
            )
        )
        options = ["--headless", "--marionette", "--no-remote", "--profile", profile]
        self._launch("firefox-esr", *options, env={"MOZ_CRASHREPORTER_DISABLE": "1"})
        file = profile / "MarionetteActivePort"
        port = int(self._wait_for_start(lambda: file.exists() and file.read_text()))
        self._socket = socket.create_connection(("127.0.0.1", port), _TIMEOUT)
        self._answers = self._socket.makefile("rb")
        self._receive()  # its greeting
        self._ask("NewSession", {})

    def send(self, command, **parameters):
        answer = self._ask(_COMMANDS[command][2], parameters)
        return answer and answer.get("value")

    def _ask(self, name, parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self._socket.sendall(b"%d:%s" % (len(message), message))
        _, _, error, answer = self._receive()
        if error:
            raise WebDriverError(f"{error['error']}: {error['message']}")
        return answer

    def _receive(self):
        """A message is its length, a colon, and JSON."""
        length = b""
        while (byte := self._answers.read(1)) != b":":
            assert byte, "Firefox has hung up"
            length += byte
        return json.loads(self._answers.read(int(length)))

    def close(self):
        if self._socket:
            self._answers.close()
            self._socket.close()
        super().close()


class _OverHTTP(Driver):
    def _start_session(self, program, capabilities, env=None):
        self._port = free_port()
        self._launch(program, f"--port={self._port}", env=env)
        self._wait_for_start(lambda: is_listening(self._port))
        session = self._ask("POST", "/session", {"capabilities": {"alwaysMatch": capabilities}})
        self._session = f"/session/{session['sessionId']}"

    def send(self, command, **parameters):
        method, path, _ = _COMMANDS[command]
        return self._ask(method, f"{self._session}/{path}", parameters)

    def _ask(self, method, path, parameters):
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=_TIMEOUT)) as connection:
            connection.request(method, path, json.dumps(parameters) if parameters else None)
            response = connection.getresponse()
            value = json.load(response)["value"]
        if response.status != 200:
            raise WebDriverError(f"{value['error']}: {value['message']}")
        return value


class WebKit(_OverHTTP):
    programs = ("WebKitWebDriver", "Xvfb")

    def start(self):
        # Lets the window become as narrow as a phone.
        (self.folder / ".config" / "gtk-3.0").mkdir(parents=True)
        (self.folder / ".config" / "gtk-3.0" / "gtk.css").write_text(
            "* { min-width: 0; margin: 0; padding: 0; border-width: 0; }"
        )
        # It has no headless mode.
        options = ["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1400x1000x24"]
        display = int(self._launch("Xvfb", *options, stdout=subprocess.PIPE).stdout.readline())
        env = {
            "DISPLAY": f":{display}",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "NO_AT_BRIDGE": "1",
            # Without a graphics card, plain drawing is much quicker than OpenGL.
            "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
        }
        self._start_session("WebKitWebDriver", {}, env)


class Chromium(_OverHTTP):
    programs = ("chromium", "chromedriver")

    def start(self):
        flags = ["--headless", f"--user-data-dir={self.folder}/profile", *QUIET_FLAGS]
        flags += ["--disable-component-update", *["--no-sandbox"] * (os.geteuid() == 0)]
        options = {"binary": shutil.which("chromium"), "args": flags}
        self._start_session("chromedriver", {"goog:chromeOptions": options})


DRIVERS = {"firefox": Firefox, "webkit": WebKit, "chromium": Chromium}
