"""Running, stopping and switching tasks."""

from werkzeug.wrappers import Response

from scheduler_core.actions import run_now, switches
from scheduler_core.actions.stop import stop_run
from scheduler_core.actions.switches import OperatorSwitch
from scheduler_core.store.models import Run
from scheduler_core.web import inputs
from scheduler_core.web.formats import when
from scheduler_core.web.responses import done, go_to
from scheduler_core.web.visit import Visit

# Forms name the state that they want, so that a second click or a stale page undoes nothing.
_SWITCHES: dict[str, tuple[OperatorSwitch, bool, str]] = {
    "disable": ("disabled", True, "{name} is disabled{until}."),
    "enable": ("disabled", False, "{name} is enabled."),
    "pause": ("paused", True, "All tasks are paused{until}."),
    "resume": ("paused", False, "The schedule is resumed."),
    "up": ("maintenance", False, "Maintenance mode is off."),
}


def test_run(visit: Visit) -> Response:
    return show_started(visit, run_now.run_detached(visit.engine, inputs.text("name"), visit.actor))


def show_started(visit: Visit, run: Run) -> Response:
    return go_to(visit, visit.url("run", run_id=run_now.refuse_if_skipped(run).id))


def stop(visit: Visit, run_id: int) -> Response:
    run = stop_run(visit.engine, run_id, visit.actor)
    return done(visit, f"Run {run.id} of {run.name} is being stopped.")


def switch(visit: Visit) -> Response:
    wanted = inputs.choice("to", _SWITCHES)
    if not wanted:
        raise inputs.BadInputError(f"'to' must be one of {', '.join(_SWITCHES)}.")
    kind, holding, message = _SWITCHES[wanted]
    name = inputs.text("name") if kind == "disabled" else None
    ends_at = None
    if holding:
        reason, duration = inputs.text("reason"), inputs.duration("duration")
        ends_at = switches.turn_on(
            visit.engine, kind, visit.actor, name=name, reason=reason, duration=duration
        ).ends_at
    else:
        switches.turn_off(visit.engine, kind, visit.actor, name=name)
    until = f" until {when(visit, ends_at, inline=True)}" if ends_at else ""
    return done(visit, message.format(name=name, until=until))
