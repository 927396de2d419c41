"""The size limits, on a real server, with and without a Content-Length."""

import pytest
import requests

from scheduler_core.access.tokens import add_token
from tests.support.dashboard import SHELL
from tests.support.gunicorn import start_gunicorn

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
HOSTS = {
    "plain": "",
    "with a smaller limit": "app.config['MAX_CONTENT_LENGTH'] = 100",
    "that reads bodies": "@app.before_request\ndef log(): flask.request.get_data()",
}


@pytest.mark.parametrize("host", HOSTS)
def test_a_body_is_taken_whole_or_refused(project, client_of, host):
    client = client_of(f"import flask\n{HOSTS[host]}")
    bearer = {"Authorization": f"Bearer {add_token(client.engine, 'bot', 'admin', SHELL)}"}
    form = f"&to=pause&csrf_token={client.token()}"
    cookies = {"tickboard_csrf": client.http.get_cookie("tickboard_csrf", path="/schedule").value}
    address = f"{start_gunicorn(project)}/schedule"

    def statuses(path, ending, size, headers):
        body = ending.rjust(size).encode()
        options = {"headers": headers, "cookies": cookies, "allow_redirects": False, "timeout": 60}
        both = body, iter([body[:100], body[100:]])
        return [requests.post(address + path, each, **options).status_code for each in both]

    assert statuses("/switch", form, 32 * 1024, FORM) == [303, 303]
    assert statuses("/switch", form, 32 * 1024 + 1, FORM) == [413, 413]
    assert statuses("/api/pause", "{}", 16 * 1024, bearer) == [200, 200]
    assert statuses("/api/pause", "{}", 16 * 1024 + 1, bearer) == [413, 413]


def test_a_chunked_body_that_the_host_used_up_is_not_taken_for_an_empty_one(project, client_of):
    client = client_of("import flask\napp.before_request(lambda: flask.request.form.get('lang'))")
    bearer = {"Authorization": f"Bearer {add_token(client.engine, 'bot', 'admin', SHELL)}"}
    address, body = f"{start_gunicorn(project)}/schedule/api/pause", iter([b'{"duration": "1h"}'])
    answer = requests.post(address, body, headers=bearer | FORM, timeout=60)
    assert (answer.status_code, "application/json" in answer.text) == (400, True)
