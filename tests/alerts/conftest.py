import json

import pytest


class Webhook:
    def __init__(self, http):
        self.http = http

    def url(self, path="/alerts"):
        return f"json://127.0.0.1:{self.http.port}{path}"

    def taken(self, path="/alerts"):
        requests = [r for r in self.http.requests if r.path == path and r.status == 200]
        return [json.loads(request.body) for request in requests]

    def titles(self, path="/alerts"):
        return [message["title"] for message in self.taken(path)]


@pytest.fixture
def webhook(http):
    return Webhook(http)


@pytest.fixture
def alerted(project, webhook):
    project.env["SCHEDULE_NOTIFY"] = webhook.url()
    return project
