import os
import platform
import shutil
import subprocess
import sys
import tempfile
from functools import partial

import click

from benchmarks import (
    across_sizes,
    against_laravel,
    against_python,
    copy_to,
    downtime,
    features,
    on_request,
    page_cost,
    special_cases,
    timetables,
)
from benchmarks.servers import SERVERS, each_database

DATABASES = {name.lower(): name for name in SERVERS}
PARTS = (
    *("laravel", "python", "downtime", "pages", "features"),
    *DATABASES,
    *("special", "requests", "timetables", "copy"),
)


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--pairs", default=11, help="Alternating pairs for each row beside Laravel.")
@click.option("--only", default="", help="Only the rows of laravel and python that hold this.")
@click.option("--seed", default=1, help="Draws the schedule that the other parts use.")
def main(parts, pairs, only, seed):
    """Print the tables behind docs/performance.md and docs/moving.md: all parts, or those named."""
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{platform.python_implementation()} {platform.python_version()} at {sys.executable}")
    print(f"{platform.system()} on {platform.machine()}, {os.cpu_count()} processors")
    with tempfile.TemporaryDirectory(prefix="tickboard-bench-") as folder:
        reports = {
            "laravel": partial(beside_laravel, folder, pairs, only),
            "python": partial(against_python.report, folder, only),
            "downtime": partial(downtime.report, folder, seed),
            "pages": page_cost.report,
            "features": partial(features.report, folder, seed),
            **{part: partial(on_database, name, folder, seed) for part, name in DATABASES.items()},
            "special": partial(special_cases.report, folder, seed),
            "requests": partial(on_request.report, folder),
            "timetables": partial(timetables.report, folder),
            "copy": partial(copy_to.report, folder, seed),
        }
        for part in parts or PARTS:
            print(f"\n{part}\n")
            reports[part]()


def beside_laravel(folder, pairs, only):
    code = """require 'Illuminate/autoload.php';
        echo 'Laravel ', Illuminate\\Foundation\\Application::VERSION, ' on PHP ', PHP_VERSION;"""
    asked = shutil.which("php") and subprocess.run(
        ["php", "-r", code], capture_output=True, text=True
    )
    if not asked or asked.returncode:
        raise click.ClickException("Run: apt-get install php-cli php-sqlite3 php-laravel-framework")
    print(f"{asked.stdout}\n")
    against_laravel.report(folder, pairs, only)


def on_database(name, folder, seed):
    for _, server in each_database([name]):
        across_sizes.report(folder, server, seed)


main()
