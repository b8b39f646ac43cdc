"""The latest report in Prometheus's text format, for node_exporter's textfile collector."""

from collections import Counter
from pathlib import Path
from typing import get_args

from ..config.disk import write_atomically
from ..config.settings import Settings
from ..transforms.result import Decision, Report, Status

type _Samples = list[tuple[dict[str, str], float | None]]


def write_metrics(settings: Settings, report: Report | None, *, has_failed: bool) -> None:
    gauges: dict[str, tuple[str, _Samples]] = {"last_run_failed": ("1 if the last run failed.", [({}, has_failed)])}
    if report:
        gauges |= _of_report(report)
    lines = []
    for name, (meaning, samples) in gauges.items():
        lines += [f"# HELP session_audit_{name} {meaning}", f"# TYPE session_audit_{name} gauge"]
        lines += [
            f"session_audit_{name}{_labels(labels)} {float(value)!r}" for labels, value in samples if value is not None
        ]
    path = Path(settings.alerts.metrics_file or settings.layout.metrics)
    # A file that was asked for elsewhere is there for an exporter, which runs as another user.
    write_atomically(path, "\n".join([*lines, ""]).encode(), mode=0o644 if settings.alerts.metrics_file else 0o600)


def _of_report(report: Report) -> dict[str, tuple[str, _Samples]]:
    def by_cohort(field: str) -> _Samples:
        return [({"cohort": cohort.name}, getattr(cohort, field)) for cohort in report.cohorts]

    open_findings = Counter(finding.severity for finding in report.findings if finding.state == "open")
    return {
        "last_success_timestamp_seconds": (
            "When the last successful run finished.",
            [({}, report.generated_at.timestamp())],
        ),
        "coverage_ratio": ("Share of producer rows with a verdict.", by_cohort("coverage")),
        "would_refuse_ratio": ("Share of verdicts that refuse. Read it with coverage.", by_cohort("rate")),
        "producer_rows": ("Sweeps in the cohort.", by_cohort("producer_rows")),
        "decision": (
            "1 for the cohort's decision.",
            [
                ({"cohort": cohort.name, "decision": each}, cohort.decision == each)
                for cohort in report.cohorts
                for each in get_args(Decision.__value__)
            ],
        ),
        "status": (
            "1 for the identity status.",
            [({"status": each}, report.status == each) for each in get_args(Status.__value__)],
        ),
        "open_findings": ("Open findings.", [({"severity": each}, open_findings[each]) for each in ("alert", "info")]),
    }


def _labels(labels: dict[str, str]) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
    pairs = ",".join(f'{name}="{value.translate(escapes)}"' for name, value in labels.items())
    return f"{{{pairs}}}" if pairs else ""
