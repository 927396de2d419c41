"""Remakes docs/images/dashboard.png from the example shop. Needs `chromium` on PATH.

With --all FOLDER it saves every page there instead: light and dark, wide and at 360 px.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from playwright.sync_api import Page, expect, sync_playwright

SHOP = Path(__file__).parent / "shop"
README_IMAGE = Path(__file__).parents[1] / "docs" / "images" / "dashboard.png"
LOOKS = {"light": ("light", 1360), "dark": ("dark", 1360), "narrow": ("light", 360)}
LOOKS |= {"narrow-dark": ("dark", 360)}
PASSWORD = secrets.token_urlsafe()


@contextmanager
def running_shop() -> Iterator[str]:
    """The shop with its sample history, and no tick to change it. Yields its address."""
    with tempfile.TemporaryDirectory() as state, socket.create_server(("127.0.0.1", 0)) as listener:
        env = {key: value for key, value in os.environ.items() if not key.startswith("SCHEDULE_")}
        env |= {"SCHEDULE_STATE_DIR": state, "SCHEDULE_HOST": "web-1", "SUDO_USER": "deploy"}
        env["FLASK_SKIP_DOTENV"] = "1"

        def flask(*arguments: str, typed: str = "") -> None:
            command = [sys.executable, "-m", "flask", *arguments]
            subprocess.check_output(command, cwd=SHOP, env=env, input=typed, text=True)

        flask("schedule", "user", "add", "admin", "--password-stdin", typed=PASSWORD)
        flask("sample-history")
        fd = listener.fileno()
        options = ["--bind", f"fd://{fd}", "--threads", "4"]
        command = [sys.executable, "-m", "gunicorn", "app:app", "--log-level", "warning", *options]
        with subprocess.Popen(command, cwd=SHOP, env=env, pass_fds=[fd]) as server:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.send_signal(signal.SIGINT)


@contextmanager
def with_a_live_run(page: Page, address: str) -> Iterator[str]:
    """Signs in and starts a long run. Yields the address of its page."""
    page.goto(address)
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Test-run search reindex").click()
    expect(page.locator("#log")).to_contain_text("batch 4", timeout=60_000)
    run = page.url
    try:
        yield run
    finally:
        page.goto(run)
        page.locator("#stop button").click()
        expect(page.locator("#state")).to_contain_text("Stopped", timeout=60_000)


def save_every_page(page: Page, address: str, live_run: str, folder: Path) -> None:
    page.goto(address)
    sections = page.locator(".top a:not(.brand)").all()
    pages = {
        link.get_attribute("id")[4:]: address + link.get_attribute("href") for link in sections
    }
    failed = page.get_by_role("link", name="Failed").first.get_attribute("href")
    pages |= {"live-run": live_run, "failed-run": f"{address}{failed}", "login": f"{address}/login"}
    pages |= {"task": f"{address}/task?name=subscriptions+charge"}
    pages |= {"stuck-task": f"{address}/task?name=stock+sync"}
    pages |= {"minute": f"{address}/timeline?at=03:00"}
    invoices = "name=invoices+create"
    pages |= {"upstream": f"{address}/task?{invoices}", "backfill": f"{address}/backfills/1"}
    pages |= {"preview": f"{address}/task/backfill?{invoices}&from=7+days+ago"}
    pages |= {"run-form": f"{address}/task/run?name=reports+--full"}
    pages |= {"run-later": f"{address}/task/later?name=trial+remind"}
    pages |= {"on-demand": f"{address}/task?name=trial+remind"}
    for name, url in pages.items():
        page.goto(url)
        for look, (scheme, width) in LOOKS.items():
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            page.screenshot(path=folder / f"{name}-{look}.png", full_page=True)


@click.command(help=__doc__)
@click.option("--all", "folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path | None) -> None:
    if not (chromium := shutil.which("chromium")):
        raise click.ClickException("chromium is not on PATH.")
    with running_shop() as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        size = {"width": 1360, "height": 849}
        page = browser.new_page(viewport=size, device_scale_factor=1 if folder else 1.5)
        with with_a_live_run(page, address) as live_run:
            if folder:
                save_every_page(page, address, live_run, folder)
            else:
                # So that its progress bar has something to show.
                expect(page.locator("#log")).to_contain_text("batch 45", timeout=120_000)
                page.goto(address)
                page.mouse.move(0, 0)
                page.screenshot(path=README_IMAGE)


if __name__ == "__main__":
    main()
