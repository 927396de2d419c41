"""Which tests are repeated at the lowest versions, on the newest Python, and with both, and
which begin without a database.

Each entry is the start of a test's id, below tests/. A test that is not listed runs once. CI's time
is limited, so list a new test only if it asks something new of a library or of the interpreter.
"""

import pytest

# These start few processes or none, so all three repeats take them.
_QUICK = (
    "access/test_names_and_roles",
    "alerts/test_apprise_log",  # Apprise, logging
    "alerts/test_size_limits",  # Apprise
    "cli/test_printing",  # wcwidth
    "crontab/importer/",  # tzlocal
    "definition/test_define",
    "definition/test_factories",
    "definition/test_frequencies",
    "definition/test_invalid_tasks",
    "definition/test_kinds_and_names",  # bytecode
    "definition/test_options",
    "definition/test_parameters",  # click, annotations
    "definition/test_targets",  # click, signatures
    "definition/test_weekday_constants",  # bytecode
    "notify/test_mail",
    "status/test_ticks",
    "system/test_processes",  # psutil
    "test_settings",  # python-dotenv
    "test_testing",
    "timing/test_days",  # croniter
    "timing/test_describe",  # cron-descriptor
    "timing/test_durations_and_instants",
    "timing/test_slot_cases",
    "timing/test_timetable",
    "timing/test_zones",  # tzdata
    "web/test_host_app",  # Flask, Werkzeug, Jinja2
    "web/test_logs",  # MarkupSafe
    "web/test_routing",
)
# One real use of each other library. All three repeats take these too.
_ONE_OF_EACH = (
    "alerts/test_delivery.py::test_the_test_alert_says",  # Apprise
    "cli/test_commands.py::test_every_command_explains_itself",  # click
    "cli/test_serve.py::test_it_serves_and_ticks",  # gunicorn
    "queues/test_celery.py::test_flasks_factory_pattern",
    "queues/test_rq.py::test_a_plain_rq_worker",
    "runner/test_app_habits.py::test_a_hook_may_be_annotated",
    "runner/test_hooks.py::test_pings_follow",  # requests
    "runner/test_hooks.py::test_signals_are_sent",  # blinker
    "runner/test_outcomes.py::test_every_kind_of_outcome",  # fork, psutil
    "store/test_schema",  # Alembic
    "web/api/test_resources.py::test_metrics",  # prometheus-client
    "web/test_pages.py::test_a_run_shows",
    "web/test_pages.py::test_each_state",
    "web/test_pages.py::test_users_text",
)
_LIBRARIES = (
    # click, and Flask's command line
    "cli/test_commands.py::test_a_wrong_name",
    "cli/test_commands.py::test_list_gives",
    "cli/test_commands.py::test_test_",
    "cli/test_user",
    "runner/test_like_a_shell.py::test_a_task_does_what_it_does_from_a_shell[flask]",
    "system/test_launchers.py::test_a_launcher_may_replace",
    "system/test_launchers.py::test_a_web_server_",
    # requests, croniter and python-dotenv
    "alerts/test_delivery.py::test_the_heartbeat",
    "crontab/test_line",
    "scheduling/test_minute_loop.py::test_each_minute_runs",
    # RQ, redis-py and Celery
    "queues/test_celery.py::test_a_bound_task",
    "queues/test_celery.py::test_a_task_goes_where",
    "queues/test_outcomes.py::test_a_broker_that_is_down",
    "queues/test_outcomes.py::test_a_run_follows_its_job",
    "queues/test_resend.py::test_a_lost_message",
    "queues/test_rq.py::test_a_failed_job_is_retried",
    "queues/test_rq.py::test_restart",
    "queues/test_rq.py::test_the_apps_own_queue",
    # SQLAlchemy and the drivers
    "requests/test_backfill.py::test_it_goes_on",
    "runner/test_forking.py",
    "runs/test_endings.py::test_a_write_that_the_database_rejects",
    "runs/test_history.py::test_pages_of_any_size",
    "scheduling/test_claims.py::test_two_ticks_in_one_minute",
    "store/connection/test_pgbouncer",
    "store/connection/test_tls.py::test_an_authority_",
    "store/connection/test_tls.py::test_tls_",
    "store/connection/test_url",
    "store/test_copy.py::test_each_other_driver",
    "store/test_copy.py::test_everything_survives",
    "store/test_retention.py::test_the_caps",
    "store/test_retention.py::test_ticks_delete",
    "store/test_text.py::test_on_",
    # Flask, Werkzeug, Flask-HTMX and Flask-Limiter
    "web/api/test_resources",
    "web/test_access",
    "web/test_body_sizes",
    "web/test_host_extensions",
    "web/test_pages",
)
_INTERPRETER = (
    # Forking, threads, and what happens at exit
    "definition/test_failing_define.py::test_many_that_hang",
    "queues/test_bursts.py::test_jobs_share",
    "queues/test_in_an_app.py::test_a_job_runs_in_an_app",
    "runner/test_app_habits.py::test_a_run_that_is_stopped",
    "runner/test_app_habits.py::test_work_that_a_decorator_hides",
    "runner/test_forking.py",
    "runner/test_forking_libraries.py::test_opentelemetry",
    "runner/test_forking_libraries.py::test_under_gevent",
    "runner/test_hooks",
    "runner/test_like_a_shell.py::test_a_task_does_what_it_does_from_a_shell[flask]",
    "runner/test_outcomes.py::test_a_background_run",
    "runner/test_outcomes.py::test_a_timeout",
    "scheduling/test_minute_loop.py::test_sigterm_lets_a_run_finish",
    # Streams and logging
    "runner/test_app_habits.py::test_rewrapped_streams",
    "runner/test_app_habits.py::test_the_apps_",
    "runner/test_output.py::test_any_bytes",
    # click, and names that come from code objects
    "cli/test_commands.py::test_test_streams",
    "runs/test_endings.py::test_a_deploy_during_a_run",
    "system/test_launchers.py::test_a_function_of_the_launcher",
    "system/test_launchers.py::test_what_a_launcher_cleans_up",
    # sqlite3, URLs and TLS
    "store/connection/test_tls.py::test_tls_is_used",
    "store/connection/test_url",
    "web/test_host_extensions",
)
REPEATED = {
    "libraries": (*_QUICK, *_ONE_OF_EACH, *_LIBRARIES),
    "interpreter": (*_QUICK, *_ONE_OF_EACH, *_INTERPRETER),
    "both": (*_QUICK, *_ONE_OF_EACH),
}
# These take long, and would leave the other cores idle if they came last.
_FIRST = ("faults/", "web/test_browser_")
# These begin with no database and no state folder. The others get a copy that has the tables.
EMPTY = (
    "cli/test_serve",
    "crontab/",
    "diagnosis/test_doctor",
    "faults/",
    "packaging/",
    "requests/test_one_offs.py::test_a_wrong_call",
    "runner/test_output",
    "scheduling/test_claims.py::test_ten_hosts",
    "scheduling/test_minute_loop",
    "scheduling/test_outages",
    "scheduling/test_run_or_skip",
    "store/connection/",
    "store/test_apps",
    "store/test_copy.py::test_schema_0001",
    "store/test_schema",
    "store/test_text",
    "system/test_releases",
    "upgrade/",
)


def begins_empty(test_id):
    return _is_in(test_id, EMPTY)


def markers(test_id, parameters):
    # SQL differs with the release of a library, but not with that of Python.
    on_sqlite = parameters.get("each_database", "sqlite") == "sqlite"
    names = REPEATED if on_sqlite else ["libraries"]
    return [name for name in names if _is_in(test_id, REPEATED[name])]


def goes_first(test_id):
    return _is_in(test_id, _FIRST)


def _is_in(test_id, entries):
    return test_id.removeprefix("tests/").startswith(entries)


def only_on(*databases):
    """For a slow test that uses `each_database`, where others cover its statements on the rest."""
    return pytest.mark.parametrize("each_database", databases, indirect=True)
