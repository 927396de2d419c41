"""A task's parameters as the fields of a form, and reading what such a form has sent."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from flask import request

from scheduler_core.definition.parameter_types import Parameter, as_text
from scheduler_core.definition.parameters.values import find_parameter, params_from_pairs
from scheduler_core.definition.task import Task
from scheduler_core.store.models import Run

# No field of the form's own has a dot in its name.
_PREFIX = "param."
Control = Literal["text", "password", "number", "date", "checkbox", "select", "textarea"]


class Field(NamedTuple):
    parameter: Parameter
    # What it holds at first. This is never a hidden value.
    value: str
    # Whether it stands for a hidden value of an earlier run.
    keeps_hidden: bool

    @property
    def name(self) -> str:
        return _PREFIX + self.parameter.name

    @property
    def control(self) -> Control:
        parameter, kind = self.parameter, self.parameter.type.kind
        if parameter.is_hidden or self.keeps_hidden:
            return "password"
        if parameter.is_list or kind == "json" or "\n" in self.value:
            return "textarea"
        if kind == "flag" and self.value and parameter.default is not None:
            return "checkbox"
        if kind in ("flag", "choice"):
            return "select"
        # A browser would empty a date field that has a time in it.
        if kind == "date" and len(self.value) in (0, 10):
            return "date"
        # A number field drops the comma of 1,50 without a word.
        return "number" if kind == "integer" else "text"

    @property
    def options(self) -> list[str]:
        """An earlier run's value may be no choice any more. It is then refused, not replaced."""
        parameter = self.parameter
        blank = [""] if parameter.default is None or parameter.takes_none else []
        choices = parameter.type.choices or ("true", "false")
        return list(dict.fromkeys([*blank, *choices, self.value]))

    @property
    def hint(self) -> str:
        parameter, expected = self.parameter, self.parameter.type.expected
        form = None
        if self.keeps_hidden:
            form = "Leave it blank to keep the earlier value"
        elif parameter.is_hidden:
            form = "No page shows this value"
        elif parameter.is_list:
            form = "One on each line" + ("" if _is_text(parameter) else f", each {expected}")
        elif self.control in ("text", "textarea") and not _is_text(parameter):
            form = expected[0].upper() + expected[1:]
        default = _typed(parameter, parameter.default)
        reminder = None if default in ("", self.value) else f"The default is {default}"
        parts = filter(None, (parameter.help, form, reminder))
        return " ".join(f"{part.rstrip('.')}." for part in parts).replace("\n", ", ")


class Sent(NamedTuple):
    values: dict[str, Any]
    # The parameters that have been put back to their defaults.
    resets: list[str]


def fields_of(task: Task, earlier: Run | None = None) -> list[Field]:
    """They hold the values of the earlier run, or else the defaults."""
    shown: Mapping[str, Any] = (earlier and earlier.params) or {}
    fields = []
    for each in task.parameters:
        was_hidden = bool(earlier and each.name in (earlier.hidden_params or ()))
        is_secret = each.is_hidden or was_hidden
        value = "" if is_secret else _typed(each, shown.get(each.name, each.default))
        fields.append(Field(each, value, is_secret and each.name in shown))
    return fields


def read_fields(task: Task, earlier: Run | None = None) -> Sent:
    """A field that is as it was sets nothing, so the earlier value or the default holds."""
    at_first = {field.parameter.name: field.value for field in fields_of(task, earlier)}
    pairs, emptied, resets = list[tuple[str, str]](), dict[str, Any](), []
    for key in (key for key in request.form if key.startswith(_PREFIX)):
        parameter = find_parameter(task, key.removeprefix(_PREFIX))
        # A checkbox follows a field that says "false", since a browser sends none that is off.
        name, text = parameter.name, _with_plain_newlines(request.form.getlist(key)[-1])
        if text and parameter.type.kind in ("date", "datetime") and not parameter.is_list:
            # A default such as today's date is that of the day on which this process started.
            pairs.append((name, text))
        elif text == at_first[name]:
            continue
        elif text == _typed(parameter, parameter.default) or _means_default(parameter, text):
            resets.append(name)
        elif not parameter.is_list:
            pairs.append((name, text))
        elif lines := [line for line in text.split("\n") if line.strip()]:
            pairs += [(name, line) for line in lines]
        else:
            emptied[name] = []
    return Sent(params_from_pairs(task, pairs) | emptied, resets)


def _means_default(parameter: Parameter, text: str) -> bool:
    """An empty field does, unless that is a value."""
    return not (text or parameter.is_list or parameter.takes_none or _is_text(parameter))


def _typed(parameter: Parameter, value: Any) -> str:
    if value is None:
        return ""
    items = value if parameter.is_list and isinstance(value, list) else [value]
    # click makes a datetime of a date.
    midnight = "T00:00:00" if parameter.type.kind == "date" else ""
    return _with_plain_newlines("\n".join(as_text(item).removesuffix(midnight) for item in items))


def _with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _is_text(parameter: Parameter) -> bool:
    return parameter.type.kind == "text"
