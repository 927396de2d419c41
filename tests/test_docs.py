"""The manual's examples run, and its links lead somewhere."""

import re
import textwrap
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
from flask import Flask

from scheduler_core import Run, Scheduler

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(textwrap.dedent(source), id=f"{page.name}-{number}")
    for page in PAGES
    for number, source in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S), 1)
]


@pytest.mark.parametrize("source", EXAMPLES)
def test_an_example_runs_and_defines_only_valid_tasks(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = Flask("app", instance_path=str(tmp_path / "instance"))
    names = {"__name__": "app", "app": app, "schedule": Scheduler(app)}
    exec(source, names)
    # The examples name commands of the reader's own app.
    tasks = names["schedule"].compile(timezone="UTC", has_command=lambda arguments: None)
    assert [task.error for task in tasks.invalid] == []
    for name, function in names.items():
        if name.startswith("test_"):
            function()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_table_of_run_states_names_exactly_the_states_that_a_run_can_have():
    states = get_args(get_type_hints(Run)["status"])
    section = (ROOT / "docs/concepts.md").read_text().split("## Run states")[1].split("\n## ")[0]
    assert sorted(re.findall(r"^\| `(\w+)` \|", section, re.M)) == sorted(states)
