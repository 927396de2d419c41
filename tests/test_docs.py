"""The manual's examples run, and its links lead somewhere."""

import re
import textwrap
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
from flask import Flask

from scheduler_core import Run, Scheduler
from scheduler_core.reasons import WAITS
from scheduler_core.store.transitions import NEXT_STATES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PAGES = [ROOT / "CHANGELOG.md", ROOT / "benchmarks/README.md"]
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
    tasks = names["schedule"].compile(timezone="UTC", check_command=lambda arguments: None)
    assert [task.error for task in tasks.invalid] == []
    for name, function in names.items():
        if name.startswith("test_"):
            function()


def prose_of(page: Path) -> str:
    """Without its code blocks, where a comment looks like a heading."""
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors_of(page: Path) -> list[str]:
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def broken_links(page: Path) -> list[str]:
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)]*)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize(
    "page",
    [*PAGES, *OTHER_PAGES],
    ids=lambda page: page.name,
)
def test_links_lead_to_pages_and_headings(page):
    assert broken_links(page) == []


def test_a_missing_page_or_heading_counts_as_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A run's `log`\n```sh\n# comment\n```\n"
        "[a](#a-runs-log) [b](page.md#a-runs-log) [c](https://example.com/#top)\n"
        "[d](gone.md) [e](page.md#gone) [f](#comment)\n"
    )
    assert broken_links(page) == ["gone.md", "page.md#gone", "#comment"]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def table_under(heading):
    """The last cell of each row, by the code in its first."""
    section = (ROOT / "docs/concepts.md").read_text().split(f"## {heading}")[1].split("\n## ")[0]
    return dict(re.findall(r"^\| `(\w+)` \|(?:.*\|)?(.*)\|$", section, re.M))


def test_the_table_of_run_states_has_exactly_the_states_and_changes_of_the_code():
    written = {
        state: tuple(re.findall(r"`(\w+)`", cell))
        for state, cell in table_under("Run states").items()
    }
    states = get_args(get_type_hints(Run)["status"])
    assert written == {state: NEXT_STATES.get(state, ()) for state in states}


def test_the_manual_lists_exactly_what_a_run_can_wait_for():
    assert sorted(table_under("What a run waits for")) == sorted(WAITS)


def test_the_map_names_every_folder_and_only_files_that_exist():
    package = ROOT / "scheduler_core"
    named = set(re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs/development.md").read_text()))
    assert [
        path for path in named if not ((package / path).exists() or (ROOT / path).exists())
    ] == []
    folders = {f"{path.parent.name}/" for path in package.glob("*/__init__.py")}
    assert "runner/" in folders
    assert folders - named == set()
