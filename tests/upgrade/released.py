"""Putting what the release left behind into a project's database and broker."""

import base64
import json
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import NullPool, create_engine, make_url

from tests.upgrade.shop import SCHEDULE

FIXTURES = Path(__file__).parent / "fixtures"


def read(name):
    text = (FIXTURES / name).read_text(encoding="utf-8")
    return json.loads(text) if name.endswith(".json") else text


def load_database(project, *, job_id=None):
    """Returns what the release told its user. `job_id` names the waiting job's message anew."""
    backend = make_url(project.database_url).get_backend_name()
    name = "mariadb" if backend == "mysql" else backend
    script = read(f"{name}.sql")
    if job_id:
        script = script.replace(read("rq.json")["id"], job_id)
    (project.folder / "instance").mkdir()
    engine = create_engine(project.database_url, poolclass=NullPool)
    with closing(engine.raw_connection()) as connection:
        for statement in script.removesuffix(";\n").split(";\n"):
            connection.cursor().execute(statement)
        connection.commit()
    project.define(SCHEDULE)
    project.set_time("03:20:30")
    return read(f"{name}.json")


def load_with_rq_message(project):
    load_database(project)
    message, redis = read("rq.json"), project.redis.client
    fields = message["fields"] | {"data": base64.b64decode(message["fields"]["data"])}
    redis.hset(f"rq:job:{message['id']}", mapping=fields)
    redis.rpush("rq:queue:exports", message["id"])
    redis.sadd("rq:queues", "rq:queue:exports")


def load_with_celery_message(project):
    message = read("celery.json")
    load_database(project, job_id=message["headers"]["id"])
    # Celery goes by the real clock.
    message["headers"]["expires"] = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    project.redis.client.lpush("exports", json.dumps(message))
