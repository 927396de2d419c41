"""What pyproject.toml promises is what the code imports, and what the tests run against."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.project import CHECKOUT

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_DEVELOPERS = "test", "dev", "bench"
FOR_USERS = [
    *PROJECT["dependencies"],
    *(line for name in EXTRAS if not name.startswith(FOR_DEVELOPERS) for line in EXTRAS[name]),
]
EVERYTHING = [*PROJECT["dependencies"], *(line for extra in EXTRAS.values() for line in extra)]
# annotationlib came with Python 3.14.
STANDARD = sys.stdlib_module_names | {"annotationlib"}


def versions(lines, operator, python="3.11"):
    return {
        canonicalize_name(each.name): Version(specifier.version)
        for each in map(Requirement, lines)
        for specifier in each.specifier
        if specifier.operator == operator
        and (not each.marker or each.marker.evaluate({"python_version": python}))
    }


def pins(file, python="3.11"):
    lines = (line.partition("#")[0].strip() for line in (CHECKOUT / file).read_text().splitlines())
    return versions(filter(None, lines), "==", python)


def names(lines):
    return {canonicalize_name(Requirement(line).name) for line in lines}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("line", FOR_USERS)
def test_a_dependency_has_a_floor_and_no_ceiling(line):
    assert [specifier.operator for specifier in Requirement(line).specifier] == [">="]


def test_the_lowest_pins_are_the_floors():
    floors, lowest = versions(EVERYTHING, ">="), pins("constraints/lowest.txt")
    assert "flask" in floors
    assert {name: lowest.get(name) for name in floors} == floors


def test_each_floor_has_a_pin_on_the_newest_python():
    floors, lowest = versions(EVERYTHING, ">="), pins("constraints/lowest.txt", "3.14")
    assert [name for name in floors if name not in lowest or lowest[name] < floors[name]] == []


def test_each_dependency_has_a_newest_pin():
    assert names(PROJECT["dependencies"]) - set(pins("requirements.txt")) == set()


def test_all_that_is_imported_is_declared():
    files = [
        CHECKOUT / "app.py",
        *(CHECKOUT / "migrations").rglob("*.py"),
        *(CHECKOUT / "scheduler_core").rglob("*.py"),
    ]
    modules = {module for path in files for module in imported(path)}
    assert "sqlalchemy" in modules
    providers, declared = packages_distributions(), names(FOR_USERS)
    undeclared = {
        module
        for module in modules - STANDARD - {"scheduler_core"}
        if declared.isdisjoint(map(canonicalize_name, providers.get(module, [module])))
    }
    assert undeclared == set()
