"""Make the fixtures by running a checkout of the release. README.md says how and why."""

import base64
import json
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from sqlalchemy import NullPool, create_engine, make_url

from tests.queues.brokers import CeleryProject, RedisServer, RQProject, kill_family
from tests.support.databases import SERVERS, find_program
from tests.support.project import Project
from tests.support.services import http_server
from tests.upgrade.shop import PASSWORD, SCHEDULE

FIXTURES = Path(__file__).parent / "fixtures"
SIGN_IN = f"""
import re
from app import app
http = app.test_client()
token = re.search(r'name="csrf_token" value="(\\w+)"', http.get("/schedule/login").text)[1]
form = {{"username": "ada", "password": {PASSWORD!r}, "csrf_token": token}}
cookies = http.post("/schedule/login", data=form).headers.getlist("Set-Cookie")
print(next(each for each in cookies if "session" in each).partition(";")[0])
"""


def live_a_night(project):
    """Returns what the release told its user. One run is still live, and others wait."""
    project.define(SCHEDULE)
    project.set_time("02:57")
    adding = project.spawn(
        "user", "add", "ada", "--role=admin", "--password-stdin", stdin=subprocess.PIPE
    )
    assert not adding.communicate(PASSWORD)[1]
    token = project.cli("token", "add", "deploy", "--role=admin").stdout.strip()
    cookie = project.start(sys.executable, "-c", SIGN_IN).communicate()[0].strip()
    project.cli("disable", "cleanup", "--reason=the disk is being replaced")

    tick = start_tick(project, "02:58", lingering=1)
    project.cli("stop", "stuck")
    tick.wait()
    kill_family(start_tick(project, "02:59", lingering=2))
    project.tick("03:00")
    project.tick("03:01")
    project.cli("test", "report")
    project.cli("pause", "--reason=deploy")
    project.tick("03:02")
    project.cli("resume")
    project.cli("down", "--reason=new database")
    project.tick("03:03")
    project.cli("up")
    start_tick(project, "03:19", lingering=3)
    project.tick("03:20")
    return {"token": token, "cookie": cookie, "history": project.json("history", "--limit=100")}


def start_tick(project, at, *, lingering):
    project.set_time(at)
    tick = project.spawn("run")
    project.lingering(lingering)
    return tick


def dump(url):
    url = make_url(url)
    if url.get_backend_name() == "sqlite":
        with closing(sqlite3.connect(url.database)) as database:
            return "\n".join(["PRAGMA journal_mode=WAL;", *database.iterdump()])
    if url.get_backend_name() == "postgresql":
        command = [find_program("pg_dump"), "--inserts", "--no-owner", "--no-privileges"]
        command += [f"--username={url.username}"]
    else:
        command = [find_program("mariadb-dump"), "--no-defaults", "--compact", "--hex-blob"]
        command += ["--skip-extended-insert", "--skip-ssl", f"--user={url.username}"]
    command += [f"--host={url.host}", f"--port={url.port}", url.database]
    lines = subprocess.check_output(command, text=True).splitlines()
    # Comments, and settings that belong to one version of the server or of its client.
    noise = ("--", "/*", "\\", "SET ", "SELECT pg_catalog.set_config")
    return "\n".join(line for line in lines if line and not line.startswith(noise))


def anonymous(text, project, release):
    """Also makes the live run one of another machine, whose processes a test cannot see."""
    paths = {project.folder: "/srv/shop", release: "/srv/tickboard", sys.prefix: "/srv/venv"}
    for path, neutral in paths.items():
        text = text.replace(str(path), neutral)
    text = re.sub(r"[0-9a-f-]{36}:\d+", "old-machine", text)
    return text.replace(f"@{socket.gethostname()}", "@web-1")


def check_output_has_no_paths(url):
    """Output is dumped in hexadecimal, where `anonymous` cannot see a traceback's paths."""
    with create_engine(url, poolclass=NullPool).connect() as connection:
        for (data,) in connection.exec_driver_sql("SELECT data FROM schedule_output"):
            assert b"/" not in bytes(data), data


def rq_message(redis):
    (job_id,) = redis.lrange("rq:queue:exports", 0, -1)
    fields = redis.hgetall(b"rq:job:" + job_id)
    fields[b"data"] = base64.b64encode(fields[b"data"])
    return {"id": job_id.decode(), "fields": {k.decode(): v.decode() for k, v in fields.items()}}


def make(release, database, kind):
    """Returns the texts of the fixtures of one night, by file name."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = None
        if database in SERVERS:
            server = SERVERS[database]()
            stack.callback(server.remove)
            url = server.new_database()
        redis = RedisServer(folder)
        stack.callback(redis.stop)
        alerts = stack.enter_context(http_server())
        project = stack.enter_context(closing(kind(Project(folder, url), redis)))
        project.env |= {
            "PYTHONPATH": str(release),
            "PYTHONDONTWRITEBYTECODE": "1",
            "SUDO_USER": "sam",
            "SCHEDULE_NOTIFY": f"json://127.0.0.1:{alerts.port}",
        }
        told = live_a_night(project)
        check_output_has_no_paths(project.database_url)
        if kind is CeleryProject:
            made = {"celery.json": as_json(json.loads(redis.client.lindex("exports", 0)))}
        else:
            made = {
                f"{database}.sql": dump(project.database_url),
                f"{database}.json": as_json(told),
            }
            if database == "sqlite":
                made["rq.json"] = as_json(rq_message(redis.client))
        return {name: anonymous(text, project, release) for name, text in made.items()}


def as_json(value):
    return json.dumps(value, indent=1, ensure_ascii=False)


if __name__ == "__main__":
    checkout = Path(sys.argv[1]).resolve()
    nights = [(database, RQProject) for database in ("sqlite", *SERVERS)]
    for night in (*nights, ("sqlite", CeleryProject)):
        for name, text in make(checkout, *night).items():
            (FIXTURES / name).write_text(text + "\n", encoding="utf-8")
