import os
import platform
import shutil
import subprocess
import sys
import tempfile

import click

from benchmarks import (
    across_sizes,
    against_laravel,
    against_python,
    copy_to,
    on_request,
    page_cost,
    special_cases,
    timetables,
)
from tests.support.databases import PostgreSQL

PARTS = (
    "laravel",
    "python",
    "pages",
    "sqlite",
    "postgresql",
    "special",
    "requests",
    "timetables",
    "copy",
)


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--pairs", default=11, help="Alternating pairs for each row beside Laravel.")
@click.option("--only", default="", help="Only the rows beside Laravel whose title holds this.")
@click.option("--seed", default=1, help="Draws the schedule that the other parts use.")
def main(parts, pairs, only, seed):
    """Print the tables of docs/performance.md and docs/moving.md: all parts, or those named."""
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{platform.python_implementation()} {platform.python_version()} at {sys.executable}")
    print(f"{platform.system()} on {platform.machine()}, {os.cpu_count()} processors")
    with tempfile.TemporaryDirectory(prefix="tickboard-bench-") as folder:
        for part in parts or PARTS:
            print(f"\n{part}\n")
            if part == "laravel":
                print(laravel_version())
                against_laravel.report(folder, pairs, only)
            elif part == "python":
                against_python.report(folder, only)
            elif part == "pages":
                page_cost.report()
            elif part == "special":
                special_cases.report(folder, seed)
            elif part == "requests":
                on_request.report(folder)
            elif part == "timetables":
                timetables.report(folder)
            elif part == "copy":
                copy_to.report(folder, seed)
            elif part == "sqlite":
                across_sizes.report(folder, None, seed)
            else:
                server = PostgreSQL()
                try:
                    across_sizes.report(folder, server, seed)
                finally:
                    server.remove()


def laravel_version():
    code = """require 'Illuminate/autoload.php';
        echo 'Laravel ', Illuminate\\Foundation\\Application::VERSION, ' on PHP ', PHP_VERSION;"""
    asked = shutil.which("php") and subprocess.run(
        ["php", "-r", code], capture_output=True, text=True
    )
    if not asked or asked.returncode:
        raise click.ClickException("Run: apt-get install php-cli php-sqlite3 php-laravel-framework")
    return f"{asked.stdout}\n"


main()
