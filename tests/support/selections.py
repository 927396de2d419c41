"""Which tests are repeated at the lowest versions, and on the newest Python.

The lists name what is left out, so a new test is repeated unless it is added here.
"""

from fnmatch import fnmatch

# These run once: they try scripts in a browser, or chance, and not a library or the interpreter.
_ONCE = ("*/test_browser_*", "tests/faults/*")

# What these ask of a library, quicker tests ask too.
_NOT_ABOUT_LIBRARIES = (
    "tests/deploy/test_crontab_install.py*",
    "tests/deploy/test_releases.py*",
    "tests/deploy/test_work.py*",
    "tests/engine/test_sub_minute.py*",
    "tests/running/test_hooks.py*",
    "tests/running/test_output.py*",
)


def markers(test_id, parameters):
    if _is_among(test_id, _ONCE):
        return
    if not _is_among(test_id, _NOT_ABOUT_LIBRARIES):
        yield "libraries"
    # The same code runs on SQLite, and the store's own tests try each driver.
    repeats_on_a_server = parameters.get("each_database", "sqlite") != "sqlite"
    if not repeats_on_a_server or test_id.startswith("tests/store/"):
        yield "interpreter"


def _is_among(test_id, patterns):
    return any(fnmatch(test_id, pattern) for pattern in patterns)
