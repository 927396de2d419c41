import pytest
from flask import Flask

from scheduler_core import Scheduler


@pytest.fixture
def open_store(tmp_path):
    """Call with a URL, as an app would set it."""
    opened = []

    def open_one(url):
        app = Flask("shop", instance_path=str(tmp_path))
        app.config["SCHEDULE_DATABASE_URL"] = url
        Scheduler(app)
        opened.append(app.extensions["scheduler"].engine().store)
        return opened[-1]

    yield open_one
    for store in opened:
        store.close()


@pytest.fixture
def new_url(database_servers):
    """Call with a scheme, and get a URL of that scheme for an empty database."""

    def make(scheme, query="", *, server=None, **options):
        kind = "postgresql" if scheme.startswith("postg") else "mariadb"
        url = (server or database_servers(kind)).new_database(**options)
        return f"{scheme}://{url.partition('://')[2]}" + (query and f"?{query}")

    return make
