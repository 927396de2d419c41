"""A blueprint that is cheap to register, as every tick does, and that gives way to the host app."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any, Literal, cast

from flask import Blueprint, Flask, request_finished
from werkzeug.routing import BaseConverter, IntegerConverter, PathConverter, Rule
from werkzeug.routing.rules import Weighting
from werkzeug.utils import import_string

from scheduler_core.web.headers import restore_headers

DASHBOARD, API = "scheduler", "scheduler_api"
# The endpoint, in both, of the addresses and methods that have no view.
UNKNOWN = "unknown"


def lazy(name: str) -> Callable[..., Any]:
    """The function that has this dotted name below `web`. Its first call imports it."""
    return lambda *args, **kwargs: _imported(name)(*args, **kwargs)


@cache
def _imported(name: str) -> Any:
    return import_string(f"{__package__}.{name}")


class LazyBlueprint(Blueprint):
    def add(
        self,
        method_and_rule: str,
        endpoint: str,
        view: str,
        access: Literal["anyone", "viewer", "admin"] = "admin",
        *,
        takes: str = "",
        status: int = 200,
        **options: Any,
    ) -> None:
        """Add a view by its dotted name. It returns a response, or what to send as JSON.

        `takes` names the parameters of an API view, and `status` goes with its JSON.
        """

        def call(**values: Any) -> Any:
            return _imported("responses.from_view")(_imported(view)(**values), status)

        vars(call).update(view=view, access=access, takes=takes.split())
        *methods, rule = method_and_rule.split()
        self.add_url_rule(rule, endpoint, call, methods=methods, **options)

    def mount(self, app: Flask, prefix: str) -> None:
        # Only a preprocessor runs before the host's `before_request` functions. It waits for the
        # first request, because the host may set up an extension after the scheduler.
        exempt = cache(lambda: _imported("host_extensions.exempt")(app, self.name))
        self.url_value_preprocessor(lambda _endpoint, _values: exempt())
        # Only this signal comes after the host's `after_request` functions.
        request_finished.connect(restore_headers, app)
        hosts_class = app.url_rule_class
        app.url_rule_class = cast(Any, type("Rule", (_Rule, hosts_class), {"prefix": prefix}))
        try:
            app.register_blueprint(self, url_prefix=prefix)
        finally:
            app.url_rule_class = hosts_class


class _IdConverter(IntegerConverter):
    # A longer number would overflow in the database. With `max`, it would get the host's 404.
    regex = r"\d{1,18}"


class _Rule(Rule):
    """Should Werkzeug rename one of the private methods, only that refinement is lost."""

    prefix: str

    def get_converter(self, variable_name: str, converter_name: str, *rest: Any) -> BaseConverter:
        if converter_name == "int":
            return _IdConverter(self.map)
        return super().get_converter(variable_name, converter_name, *rest)

    def _compile_builder(self, append_unknown: bool = True) -> Callable[..., tuple[str, str]]:
        """Wait for the first link. Compiling is most of a rule's cost, and a tick builds none."""
        compile_builder, builder = super()._compile_builder, None

        def build(rule: Rule, /, **values: Any) -> Any:
            nonlocal builder
            builder = builder or compile_builder(append_unknown)
            return builder(rule, **values)

        return build

    def _parse_rule(self, rule: str) -> Iterator[Any]:
        """Let a route of the host, such as its own /login, win even if it is added after ours.

        Werkzeug tries fixed segments before patterns, so our first segment becomes a pattern. It
        gets the weight of a <string>, and in the API that of a <path>, which is tried last.
        """
        is_api = rule.startswith(f"{self.prefix}/api/")
        weight = Weighting(0, [], -1, [(PathConverter if is_api else BaseConverter).weight])
        for index, part in enumerate(super()._parse_rule(rule)):
            if index == self.prefix.count("/") + 1 + is_api and part.static and part.content:
                pattern = rf"{re.escape(part.content)}\Z"
                yield replace(part, content=pattern, static=False, weight=weight)
            else:
                yield part
