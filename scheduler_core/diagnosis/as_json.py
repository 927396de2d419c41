"""The answers of `why` and `doctor` as JSON objects, the same for `--json` and the API."""

from datetime import tzinfo

from scheduler_core.diagnosis.answers import Explanation, Finding
from scheduler_core.status.as_json import Document, iso, run_document


def explanation_document(found: Explanation, zone: tzinfo) -> Document:
    return found._asdict() | {
        "fix": found.fix and found.fix._asdict(),
        "slot": iso(found.slot, zone),
        "run": found.run and run_document(found.run, zone),
    }


def finding_document(finding: Finding) -> Document:
    return finding._asdict() | {"fix": finding.fix._asdict()}
