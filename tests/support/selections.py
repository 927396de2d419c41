"""Which tests are repeated at the lowest versions, on the newest Python, and with both.

Repeating everything would take most of an hour. The lists name what is left out, so a new test is
repeated unless it is added here. Each entry is the start of a test's id, below tests/.
"""

# These try the browser, or endurance, and not a library or the interpreter.
_ONCE = (
    "alerts/test_rules",
    "crontab/test_install",
    "system/test_releases",
    "scheduling/test_run_or_skip",
    "scheduling/test_late_starts",
    "scheduling/test_schedule_changes",
    "scheduling/test_waiting_runs",
    "scheduling/test_wrong_clocks",
    "scheduling/test_missed_slots",
    "store/test_apps",
    "faults/",
    "test_docs",
    "web/test_browser_",
)
# What these ask of a library, quicker tests ask too.
_NOT_LIBRARIES = (
    "alerts/test_load_failure",
    "alerts/test_retries.py::test_a_target_that_takes_nothing",
    "scheduling/test_minute_loop",
    "scheduling/test_locks",
    "definition/test_failing_define",
    "queues/test_deliveries",
    "diagnosis/test_doctor",
    "diagnosis/test_why",
    "scheduling/test_sub_minute",
    "runner/test_app_habits",
    "runner/test_hooks",
    "runner/test_outcomes",
    "runner/test_output",
    "runner/test_stalled_supervisor",
    "runner/test_without_shell",
)
# These work on rows, and other tests start the same processes.
_NOT_INTERPRETER = (
    "alerts/test_delivery",
    "alerts/test_retries",
    "diagnosis/test_doctor",
    "diagnosis/test_queued_jobs",
    "diagnosis/test_why",
    "scheduling/test_claims",
    "scheduling/test_locks",
    "scheduling/test_outages",
    "scheduling/test_sub_minute",
    "queues/test_deliveries",
    "queues/test_given_up",
    "queues/test_outcomes",
    "queues/test_resend",
    "queues/test_rq",
    "runs/test_history",
    "store/connection/test_tls",
    "store/test_retention",
    "store/test_text",
    "upgrade/",
)
# With both, one file or so for each library is enough.
_NOT_BOTH = (
    "system/test_launchers",
    "diagnosis/",
    "scheduling/",
    "queues/test_celery",
    "runner/test_like_a_shell",
    "runs/",
)
# Between them, these send most statements. Others are repeated on SQLite alone.
_ON_EACH_DATABASE = ("alerts/test_delivery", "cli/", "runs/test_endings", "store/", "web/")


def markers(test_id, parameters):
    is_in = test_id.removeprefix("tests/").startswith
    if is_in(_ONCE):
        return []
    on_sqlite = parameters.get("each_database", "sqlite") == "sqlite"
    has = {
        "libraries": not is_in(_NOT_LIBRARIES) and (on_sqlite or is_in(_ON_EACH_DATABASE)),
        "interpreter": not is_in(_NOT_INTERPRETER) and (on_sqlite or is_in("store/")),
    }
    has["both"] = all(has.values()) and not is_in(_NOT_BOTH)
    return [name for name, applies in has.items() if applies]
