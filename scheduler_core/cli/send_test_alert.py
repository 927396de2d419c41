import click

from scheduler_core.alerts.send_test import send_test_alert
from scheduler_core.cli.options import actor, pass_engine
from scheduler_core.cli.printing import warn
from scheduler_core.engine import Engine


@click.command("test-alert")
@click.argument("name", required=False)
@pass_engine
def test_alert(engine: Engine, name: str | None) -> None:
    """Send a test alert to every destination, or to those of the task NAME.

    Exits 1 if one of them did not take it, or has real alerts that are stuck or were given up.
    """
    deliveries = send_test_alert(engine, actor(), name)
    for destination, error in deliveries:
        if error:
            warn(f"Not sent to {destination}: {error}")
        else:
            click.echo(f"Sent to {destination}.")
    if any(delivery.error for delivery in deliveries):
        raise SystemExit(1)
