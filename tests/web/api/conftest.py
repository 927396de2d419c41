import os
from unittest.mock import patch

import pytest

from scheduler_core.access.tokens import add_token
from scheduler_core.store.models import Actor
from tests.diagnosis.conftest import cron

__all__ = ["cron"]


class Api:
    def __init__(self, project):
        self.app = project.load_app()
        self.engine = self.app.extensions["scheduler"].engine()
        self.client = self.app.test_client()
        self.tokens = {
            role: add_token(self.engine, f"{role} bot", role, Actor("ops", "cli"))
            for role in ("admin", "viewer")
        }

    def request(self, method, path, role, expect, **options):
        headers = {"Authorization": f"Bearer {self.tokens.get(role, role)}"} if role else {}
        response = self.client.open(f"/schedule{path}", method=method, headers=headers, **options)
        assert response.status_code == expect, response.text
        return response

    def get(self, path, expect=200, role="viewer", **query):
        return self.request("GET", f"/api{path}", role, expect, query_string=query).json

    def post(self, path, expect=200, role="admin", **body):
        return self.request("POST", f"/api{path}", role, expect, json=body).json


@pytest.fixture
def serve(monkeypatch):
    """A project's app in this process, with the environment that a web worker of it has."""
    made = []

    def load(project):
        project.env["SCHEDULE_APP"] = "app"
        monkeypatch.chdir(project.folder)
        os.environ.update(project.env)
        made.append(Api(project))
        return made[-1]

    with patch.dict(os.environ):
        yield load
    for api in made:
        api.engine.store.close()
