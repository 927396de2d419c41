import os
import ssl
from datetime import UTC, datetime

import pytest
import trustme
from flask import Flask

from scheduler_core.notify.mail import mail_output
from scheduler_core.settings import load_settings
from scheduler_core.store.models import Run


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for key in [key for key in os.environ if key.startswith(("MAIL_", "SCHEDULE_"))]:
        monkeypatch.delenv(key)
    return Flask("shop", instance_path=str(tmp_path / "instance"))


@pytest.fixture
def mail(app):
    """Mails the output of a failed run, with these settings added to the app's."""

    def send(output="hello", to=("ops@example.com",), **config):
        app.config.update(config)
        run = Run("report", 0, 0, "", None, datetime.now(UTC), 1, "manual", "failed", host="web-1")
        mail_output(app, load_settings(app), to, run._replace(output=output, reason="exit code 1"))

    return send


@pytest.fixture
def certified(tmp_path):
    """Makes a server's TLS context. Its issuer is in ca.pem, and its certificate in own.pem."""

    def make(name="127.0.0.1", **options):
        authority = trustme.CA()
        certificate = authority.issue_cert(name, **options)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        certificate.cert_chain_pems[0].write_to_path(tmp_path / "own.pem")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate.configure_cert(context)
        return context

    return make
