"""A real SMTP server and a real HTTP server on loopback, which keep what they receive."""

import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from tests.support.waiting import free_port


@contextmanager
def smtp_server():
    inbox = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            inbox.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    controller = Controller(Handler(), hostname="127.0.0.1", port=free_port(), ready_timeout=30)
    controller.start()
    try:
        yield SimpleNamespace(port=controller.port, inbox=inbox)
    finally:
        controller.stop()


@contextmanager
def http_server():
    """Answers with `status`. A path that holds "broken" gets 500, and "hang" gets no answer."""
    state = SimpleNamespace(requests=[], status=200)
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status = 500 if "broken" in self.path else state.status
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
