import click

from scheduler_core.cli import ENGINE_KEY
from scheduler_core.cli.options import json_option
from scheduler_core.cli.printing import print_json
from scheduler_core.cli.why import print_fix
from scheduler_core.diagnosis.answers import Finding, finding_json
from scheduler_core.diagnosis.doctor import examine, wrong_setting
from scheduler_core.errors import SettingError


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check cron, the servers, the database and the settings, and say how to fix each finding.

    Exits 1 on a problem. A notice does not change the exit code.
    """
    findings = _examine()
    if as_json:
        print_json(map(finding_json, findings))
    elif not findings:
        click.echo("No problem was found.")
    for finding in () if as_json else findings:
        colour = "red" if finding.severity == "problem" else "yellow"
        click.echo(f"{click.style(finding.severity.capitalize(), colour)}: {finding.message}")
        print_fix(finding.fix)
    if any(finding.severity == "problem" for finding in findings):
        raise SystemExit(1)


def _examine() -> list[Finding]:
    try:
        engine = click.get_current_context().meta[ENGINE_KEY]()
    except SettingError as error:
        return [wrong_setting(error)]
    return examine(engine, fresh_process=bool(engine.flask_command.program))
