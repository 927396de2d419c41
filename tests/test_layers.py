"""What import-linter cannot see: a view or a command that reaches the store through the engine."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "scheduler_core"


@pytest.mark.parametrize("folder", ["web", "cli"])
def test_views_and_commands_do_not_use_the_store(folder):
    files = sorted((PACKAGE / folder).rglob("*.py"))
    uses = [
        f"{file.relative_to(PACKAGE)}: {file.read_text().splitlines()[node.lineno - 1].strip()}"
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute) and node.attr == "store"
    ]
    assert files
    assert uses == []
