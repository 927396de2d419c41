"""A small application with a real schedule. Copy it, or copy what you need from it."""

import os
import secrets
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import click
from flask import Flask
from flask.cli import load_dotenv

from scheduler_core import Scheduler

load_dotenv()  # `flask` does this by itself, and gunicorn does not
app = Flask(__name__, static_folder=None)
state = Path(app.root_path, os.environ.get("SCHEDULE_STATE_DIR") or app.instance_path)
database_url = os.environ.get("SCHEDULE_DATABASE_URL") or os.environ.get("DATABASE_URL")
backups = state / "backups"


def own_secret_key() -> str:
    """Made on the first start. The link makes one process win if several start at once."""
    path = state / "secret_key"
    if not path.exists():
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.touch(mode=0o600)
        draft.write_text(secrets.token_hex())
        try:
            path.hardlink_to(draft)
        except FileExistsError:
            pass
        finally:
            draft.unlink()
    return path.read_text()


app.config.update(
    SECRET_KEY=os.environ.get("SECRET_KEY") or own_secret_key(),
    SCHEDULE_STATE_DIR=state,
    SCHEDULE_DATABASE_URL=database_url,
    SCHEDULE_URL_PREFIX=os.environ.get("SCHEDULE_URL_PREFIX", "/"),
)
schedule = Scheduler(app)
schedule.defaults().timeout("10m")


@schedule.task().every_minute().name("disk space").description("Fails when under 1 GiB is free")
def report_disk_space() -> None:
    free = shutil.disk_usage(app.root_path).free / 2**30
    print(f"{free:.1f} GiB free in {app.root_path}")
    if free < 1:
        raise SystemExit("The disk is nearly full.")


@app.cli.command()
@click.option("--keep", default=24, show_default=True, help="How many copies to keep.")
def backup(keep: int) -> None:
    """Copy the scheduler's SQLite database, and verify the copy."""
    backups.mkdir(mode=0o700, exist_ok=True)
    path = backups / f"{datetime.now(UTC):%Y%m%d-%H%M%S}.sqlite"
    path.touch(mode=0o600)
    with (
        closing(sqlite3.connect(state / "schedule.sqlite")) as original,
        closing(sqlite3.connect(path)) as copy,
    ):
        original.backup(copy)
        (verdict,) = copy.execute("PRAGMA integrity_check").fetchone()
    if verdict != "ok":
        raise click.ClickException(f"{path} is damaged: {verdict}")
    click.echo(f"Wrote and verified {path} ({path.stat().st_size:,} bytes)")
    for old in sorted(backups.glob("*.sqlite"))[:-keep]:
        old.unlink()


if not database_url:
    schedule.command("backup").hourly().without_overlapping().catch_up().description(
        "Copy and verify the scheduler's own database"
    )

schedule.exec(["du", "-sh", state]).name("state size").every_five_minutes()
