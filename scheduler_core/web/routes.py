"""The dashboard's blueprint: every address, and who may use it. The default is admins only."""

from scheduler_core.errors import SchedulerError
from scheduler_core.web.blueprints import DASHBOARD, UNKNOWN, LazyBlueprint, lazy
from scheduler_core.web.headers import add_page_headers

_RUN = "/runs/<int:run_id>"
_BACKFILL = "/backfills/<int:backfill_id>"
# Below these, a wrong address gets our own 404 page. Everywhere else it gets the host's.
_SECTION = (
    "/<any(task,runs,requests,backfills,timeline,locks,servers,queues,health,activity,accounts,"
    "switch,login,logout,setup,assets):section>"
)


def dashboard_blueprint() -> LazyBlueprint:
    blueprint = LazyBlueprint(DASHBOARD, __name__)
    blueprint.before_request(lazy("auth.guard_dashboard"))
    blueprint.register_error_handler(SchedulerError, lazy("errors.as_page"))
    blueprint.after_request(add_page_headers)
    add = blueprint.add

    add("GET /assets/<path:file>", "asset", "assets.send", "anyone")
    add("GET /login", "login", "views.sign_in.login_form", "anyone")
    add("POST /login", "sign_in", "views.sign_in.login", "anyone")
    add("GET /setup", "setup", "views.sign_in.setup_form", "anyone")
    add("POST /setup", "set_up", "views.sign_in.setup", "anyone")

    # A redirect that adds the slash would not know of a proxy's sub-path.
    add("GET /", "tasks", "views.tasks.index", "viewer", strict_slashes=False)
    # A task's name goes in the query or the form: proxies rewrite slashes and dots in a path.
    add("GET /task", "task", "views.tasks.show", "viewer")
    add("GET /runs", "runs", "views.runs.index", "viewer")
    add(f"GET {_RUN}", "run", "views.runs.show", "viewer")
    add(f"GET {_RUN}/log", "log", "views.logs.log", "viewer")
    add(f"GET {_RUN}/search", "search_log", "views.logs.search", "viewer")
    add(f"GET {_RUN}/download", "download", "views.logs.download", "viewer")
    add("GET /requests", "requests", "views.requests.index", "viewer")
    add("GET /task/backfill", "backfill_preview", "views.backfills.preview", "viewer")
    add(f"GET {_BACKFILL}", "backfill", "views.backfills.show", "viewer")
    add("GET /timeline", "timeline", "views.timeline.show", "viewer")
    add("GET /locks", "locks", "views.locks.index", "viewer")
    add("GET /servers", "servers", "views.servers.index", "viewer")
    add("GET /queues", "queues", "views.queues.index", "viewer")
    add("GET /health", "health", "views.health.show", "viewer")
    add("GET /activity", "activity", "views.activity.index", "viewer")
    add("GET /accounts", "accounts", "views.accounts.index", "viewer")
    add("POST /accounts/own-password", "own_password", "views.accounts.own_password", "viewer")
    add("POST /logout", "sign_out", "views.sign_in.logout", "viewer")

    add("GET /task/run", "run_form", "views.run_form.form")
    add("POST /task/run", "test_run", "views.run_form.start")
    add("GET /task/later", "later_form", "views.requests.form")
    add("POST /task/later", "run_later", "views.requests.run_later")
    add("POST /requests/<int:one_off_id>/cancel", "cancel", "views.requests.cancel")
    add("POST /task/backfill", "start_backfill", "views.backfills.start")
    add(f"POST {_BACKFILL}/cancel", "cancel_backfill", "views.backfills.cancel")
    add("POST /task/reschedule", "reschedule", "views.reschedule.save")
    add("POST /task/reset-schedule", "reset_schedule", "views.reschedule.reset")
    add("POST /switch", "switch", "views.actions.switch")
    add(f"POST {_RUN}/stop", "stop", "views.actions.stop")
    add(f"POST {_RUN}/clear-lock", "clear_lock", "views.locks.clear")
    add("POST /locks/clear-stuck", "clear_stuck", "views.locks.clear_stuck")
    add(f"POST {_RUN}/retry", "retry", "views.queues.retry")
    add("POST /health/test-alert", "test_alert", "views.health.test_alert")
    add("POST /accounts/add-token", "add_token", "views.accounts.add_token")
    add("POST /accounts/password", "reset_password", "views.accounts.reset_password")
    add("POST /accounts/revoke-token", "revoke_token", "views.accounts.revoke_token")
    add("POST /accounts/add", "add_account", "views.accounts.add")
    add("POST /accounts/role", "set_role", "views.accounts.set_role")
    add("POST /accounts/logout", "end_sessions", "views.accounts.end_sessions")
    add("POST /accounts/remove", "remove_account", "views.accounts.remove")

    add(f"GET POST {_SECTION}", UNKNOWN, "errors.refuse_unknown_address")
    blueprint.add_url_rule(f"{_SECTION}/<path:rest>", UNKNOWN, methods=["GET", "POST"])
    return blueprint
