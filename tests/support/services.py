"""A real SMTP server and a real HTTP server on loopback, which keep what they receive."""

import json
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from tests.support.waiting import free_port


@contextmanager
def smtp_server(**options):
    """`options` go to aiosmtpd. `refuse(content)` and `refuse_to(address)` may give a reply."""
    state = SimpleNamespace(inbox=[], senders=[], recipients=[])
    state.refuse = state.refuse_to = lambda _: None

    class Handler:
        async def handle_RCPT(self, server, session, envelope, address, options):
            if reply := state.refuse_to(address):
                return reply
            envelope.rcpt_tos.append(address)
            return "250 OK"

        async def handle_DATA(self, server, session, envelope):
            if reply := state.refuse(envelope.content):
                if reply == "hang up":
                    server.transport.abort()
                return reply
            state.inbox.append(message_from_bytes(envelope.content, policy=policy.default))
            state.senders.append(envelope.mail_from)
            state.recipients.append(envelope.rcpt_tos)
            return "250 OK"

    state.port = free_port()
    controller = Controller(Handler(), "127.0.0.1", state.port, ready_timeout=30, **options)
    controller.start()
    try:
        yield state
    finally:
        controller.stop()


@contextmanager
def http_server():
    """Answers with `status`. A path that holds "broken" gets 500, and "hang" gets no answer.

    `refuse(body)` may give another status.
    """
    state = SimpleNamespace(requests=[], status=200, refuse=lambda body: None)
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status = 500 if "broken" in self.path else state.refuse(body) or state.status
            state.requests.append(SimpleNamespace(path=self.path, body=body, status=status))
            if "hang" in self.path:
                closing.wait()
                return
            self.send_response(status)
            self.end_headers()

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        state.port = server.server_port
        state.url = f"http://127.0.0.1:{state.port}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield state
        finally:
            closing.set()
            server.shutdown()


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
