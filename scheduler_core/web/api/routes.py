"""The API's blueprint: every address, and which tokens may use it. The default is admins only."""

from scheduler_core.actions.switch_verbs import VERBS
from scheduler_core.errors import SchedulerError
from scheduler_core.web.blueprints import API, UNKNOWN, LazyBlueprint, lazy
from scheduler_core.web.headers import add_api_headers

_RUN = "/api/runs/<int:run_id>"
_BACKFILL = "/api/backfills/<int:backfill_id>"


def api_blueprint() -> LazyBlueprint:
    blueprint = LazyBlueprint(API, __name__)
    blueprint.before_request(lazy("auth.guard_api"))
    blueprint.register_error_handler(SchedulerError, lazy("errors.as_json"))
    blueprint.after_request(add_api_headers)
    add = blueprint.add

    add("GET /healthz", "healthz", "api.system.healthz", "anyone")

    add("GET /metrics", "metrics", "api.metrics.expose", "viewer")
    add("GET /api/status", "status", "api.system.status", "viewer")
    add("GET /api/doctor", "doctor", "api.system.doctor", "viewer")
    add("GET /api/queues", "queues", "api.system.queues", "viewer")
    add("GET /api/activity", "activity", "api.system.activity_log", "viewer", takes="limit before")
    add("GET /api/tasks", "tasks", "api.tasks.index", "viewer")
    # A task's name goes in the query or the body: proxies rewrite slashes and dots in a path.
    add("GET /api/task", "task", "api.tasks.show", "viewer", takes="name")
    add("GET /api/why", "why", "api.tasks.why", "viewer", takes="name at")
    add("GET /api/runs", "runs", "api.runs.index", "viewer", takes="name status limit before")
    add(f"GET {_RUN}", "run", "api.runs.show", "viewer")
    add(f"GET {_RUN}/log", "log", "api.runs.log", "viewer", takes="offset")
    searching = "q case context offset limit"
    add(f"GET {_RUN}/search", "search_log", "api.runs.search", "viewer", takes=searching)
    add(f"GET {_RUN}/line", "log_line", "api.runs.line", "viewer", takes="line at context")
    add(f"GET {_RUN}/download", "download", "views.logs.download", "viewer")
    add("GET /api/locks", "locks", "api.locks.index", "viewer")
    add("GET /api/backfills", "backfills", "api.requests.backfills", "viewer", takes="name limit")
    add(f"GET {_BACKFILL}", "backfill", "api.requests.show_backfill", "viewer")
    paging = "name limit after after_id"
    add("GET /api/waiting", "waiting", "api.requests.waiting", "viewer", takes=paging)

    running = "name slot params again ignore_dependencies"
    add("POST /api/task/run", "test_run", "api.tasks.test_run", takes=running, status=202)
    ranged = "name from to all params dry_run"
    add("POST /api/task/backfill", "start_backfill", "api.requests.start_backfill", takes=ranged)
    add(f"POST {_BACKFILL}/cancel", "cancel_backfill", "api.requests.cancel_backfill")
    later = "name at params key"
    add("POST /api/task/run-later", "run_later", "api.requests.run_later", takes=later, status=202)
    add("POST /api/waiting/cancel", "cancel", "api.requests.cancel", takes="key id")
    timing = "name expression reason dry_run reset"
    add("POST /api/task/reschedule", "reschedule", "api.reschedule.change", takes=timing)
    add("POST /api/task/stop", "stop_task", "api.tasks.stop", takes="name", status=202)
    add(f"POST {_RUN}/stop", "stop_run", "api.runs.stop", status=202)
    add(f"POST {_RUN}/retry", "retry", "api.runs.retry", status=202)
    add(f"POST {_RUN}/clear-lock", "clear_lock", "api.locks.clear_one", takes="force")
    add("POST /api/locks/clear", "clear_locks", "api.locks.clear", takes="name force")
    add("POST /api/test-alert", "test_alert", "api.system.test_alert", takes="name")
    for word, verb in VERBS.items():
        path, takes = (f"task/{word}", "name") if verb.takes_name else (word, "")
        takes += " reason duration" if verb.turns_on else ""
        add(f"POST /api/{path}", word, "api.switches.turn", takes=takes, defaults={"word": word})

    add("GET POST PUT PATCH DELETE /api/<path:rest>", UNKNOWN, "errors.refuse_unknown_address")
    return blueprint
