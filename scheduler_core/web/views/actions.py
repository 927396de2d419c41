"""Stopping and switching tasks, and showing a run that has just been started."""

from werkzeug.wrappers import Response

from scheduler_core.actions import run_now, switches
from scheduler_core.actions.stop import stop_run
from scheduler_core.actions.switch_verbs import VERBS
from scheduler_core.store.models import Run
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.filters import when
from scheduler_core.web.links import url_for
from scheduler_core.web.responses import done, go_to

# Forms name the state that they want, so that a second click or a stale page undoes nothing.
# No page begins maintenance mode.
_VERBS = [word for word in VERBS if word != "down"]
_STOPPING = {
    "stopped": "is stopped",
    "lost": "was dead already, and is now recorded as lost",
    "silent": "is silent, and will be stopped if its host reports again",
}


def show_started(run: Run) -> Response:
    return go_to(url_for(".run", run_id=run_now.refuse_if_skipped(run).id))


def stop(run_id: int) -> Response:
    run = stop_run(current.engine, run_id, current.actor)
    return done(f"Run {run.id} of {run.name} {_STOPPING.get(run.state, 'is being stopped')}.")


def switch() -> Response:
    verb = VERBS[params.choice("to", _VERBS)]
    name, reason, duration = params.text("name"), params.text("reason"), params.duration("duration")
    # A form that turns a switch on and names none was made while there was none.
    seen = params.optional("seen") or ("" if verb.turns_on else None)
    on, changed, _ = switches.set_switch(
        current.engine, verb, current.actor, name, reason, duration, seen=seen
    )
    until = f" until {when(on.ends_at, inline=True)}" if on and on.ends_at else ""
    words = (verb.done_on_page or verb.done) if changed else verb.unchanged
    return done(words.format(name=name, until=until))
