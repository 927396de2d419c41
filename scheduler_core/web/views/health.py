"""What `doctor` finds, and a test of the alerts."""

from werkzeug.wrappers import Response

from scheduler_core.alerts.destinations import all_destinations
from scheduler_core.alerts.send_test import send_test_alert
from scheduler_core.diagnosis.doctor import examine
from scheduler_core.text import counted
from scheduler_core.web.context import current
from scheduler_core.web.responses import done, page, problem


def show() -> Response:
    destinations = [each.label for each in all_destinations(current.engine).values()]
    return page("health", findings=examine(current.engine), destinations=destinations)


def test_alert() -> Response:
    deliveries = send_test_alert(current.engine, current.actor)
    failures = [f"Not sent to {to}: {error.rstrip('.')}." for to, error in deliveries if error]
    sent = f"Sent a test alert to {counted(len(deliveries) - len(failures), 'destination')}."
    if failures:
        return problem(502, "Not every alert was sent", " ".join([sent, *failures]))
    return done(sent)
