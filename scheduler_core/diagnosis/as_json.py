"""The answers of `why` and `doctor` as JSON objects, the same for `--json` and the API."""

from datetime import tzinfo

from scheduler_core.diagnosis.answers import Explanation, Finding
from scheduler_core.status.as_json import JsonObject, iso, run_json

# Three causes are published under two codes, which scripts may depend on.
_IN_WHY = {"ticks_stopped": "cron_stopped"}
_IN_DOCTOR = {"invalid": "invalid_task", "in_queue": "queue_unserved"}


def explanation_json(found: Explanation, zone: tzinfo) -> JsonObject:
    return found._asdict() | {
        "cause": _IN_WHY.get(found.cause, found.cause),
        "fix": found.fix and found.fix._asdict(),
        "slot": iso(found.slot, zone),
        "run": found.run and run_json(found.run, zone),
    }


def finding_json(finding: Finding) -> JsonObject:
    code = _IN_DOCTOR.get(finding.code, finding.code)
    return finding._asdict() | {"code": code, "fix": finding.fix._asdict()}
