import click

from scheduler_core.cli.options import json_option, number_option, pass_engine
from scheduler_core.cli.printing import outcome, print_json, print_table, when
from scheduler_core.definition.parameters.values import describe_params
from scheduler_core.engine import Engine
from scheduler_core.runs.history import list_runs, stored_name
from scheduler_core.status.as_json import run_json
from scheduler_core.store.models import Run


@click.command()
@click.argument("name", required=False)
@number_option("--limit", 50, 1, 1_000_000, "How many rows.")
@json_option
@pass_engine
def history(engine: Engine, name: str | None, limit: int, as_json: bool) -> None:
    """Show the runs, skips and misses of the task NAME, or of all tasks, newest first."""
    zone = engine.settings.zone
    found = list_runs(engine, limit, name=None if name is None else stored_name(engine, name))
    if as_json:
        print_json(run_json(run, zone) for run in found)
        return
    rows = [
        (
            str(run.id),
            when(run.for_slot or run.due_at, zone),
            run.name,
            run.host or "-",
            _result(run),
        )
        for run in found
    ]
    print_table(("Run", "Due", "Task", "Host", "Result"), rows, "Nothing has run yet.")


def _result(run: Run) -> str:
    details = [
        f"attempt {run.attempt}" if run.attempts and not run.waits_for else None,
        f"test-run by {run.requested_by}" if run.is_test_run else None,
        run.origin if run.is_deferred else None,
        f"key {run.request_key}" if run.request_key else None,
        describe_params(run.params),
        "caught up" if run.trigger == "catch_up" and run.started_at else None,
        *(run.notes or ()),
    ]
    return " ".join("; ".join([outcome(run), *filter(None, details)]).split())
