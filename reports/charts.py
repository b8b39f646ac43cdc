"""Where each mark of each picture goes, in percent of its width. The templates draw them as inline SVG."""

from datetime import date, datetime, timedelta
from itertools import pairwise
from math import ceil, floor, log10

from msgspec import Struct

from ..config.text import printable
from ..transforms.result import UNMARKED, Cohort, Report
from .history import Run

MAX_DAYS = 366
STRIP_DAYS = 7
# Of a deployment's label: the letters of its name, and the width of each on a phone.
_LONGEST_NAME, _LETTER_WIDTH = 12, 2.8


class Segment(Struct):
    name: str
    rows: int
    start: float
    width: float


class Series(Struct):
    name: str
    top: float
    points: list[tuple[float, float, date]]  # x, y from the top, day
    lines: list[tuple[float, float, float, float]]


class Deployment(Struct):
    x: float
    day: date
    name: str
    label: str = ""  # none where it would run into another

    @property
    def anchor(self) -> str:
        return "end" if self.x > 50 else "start"


class Daily(Struct):
    first: date
    last: date
    panels: list[Series]
    deployments: list[Deployment]
    days_without_data: int


def flow(report: Report) -> list[tuple[str, list[Segment]]]:
    """Each bar splits the first segment of the bar above it, on one scale."""
    lines = report.lines["sweeps"]
    producer, carried, verdicts, refusing = (
        sum(getattr(cohort, name) for cohort in report.cohorts)
        for name in ("producer_rows", "carried_over_rows", "verdict_rows", "would_refuse_rows")
    )
    levels = {
        "read": {
            "accepted": lines.accepted,
            "duplicate": lines.duplicate,
            "other": lines.other,
            "unreadable": lines.unreadable,
        },
        "accepted": {
            "in a cohort": producer,
            "carried over": carried,
            "outside the window": lines.accepted - producer - carried,
        },
        "in a cohort": {"allow": verdicts - refusing, "would refuse": refusing, "missing verdict": producer - verdicts},
    }
    bars = []
    for title, parts in levels.items():
        segments, start = [], 0.0
        for name, rows in parts.items():
            segments.append(Segment(name, rows, start, 100 * rows / (lines.read or 1)))
            start += segments[-1].width
        bars.append((title, segments))
    return bars


def round_up(value: float) -> float:
    """The end of an axis: the next round share, which halves and quarters cleanly."""
    step = 10 ** floor(log10(max(value, 1e-4)))
    return min(1.0, next(step * factor for factor in (1, 2, 4, 6, 8, 10) if factor >= ceil(value / step - 1e-9)))


def rate_axis(cohorts: list[Cohort]) -> float:
    ends = (
        max(cohort.interval[1], cohort.rate or 0, 1.1 * cohort.policy.max_refuse_rate)
        for cohort in cohorts
        if cohort.interval
    )
    return round_up(max(ends, default=0.1))


def daily(cohort: Cohort, report: Report) -> Daily:
    days = [day for day in cohort.days if day.producer_rows]
    last = days[-1].day if cohort.is_retired else (report.until - timedelta(microseconds=1)).date()
    last = min(last, days[-1].day + timedelta(MAX_DAYS // 2))
    first = max(report.since.date() if report.since else days[0].day, last - timedelta(MAX_DAYS - 1))
    days = [day for day in days if day.day >= first]
    span = (last - first).days + 1

    def series(name: str, values: dict[date, float], top: float) -> Series:
        points = [
            (100 * ((day - first).days + 0.5) / span, 100 * (1 - value / top), day) for day, value in values.items()
        ]
        return Series(name, top, points, [(*a[:2], *b[:2]) for a, b in pairwise(points) if (b[2] - a[2]).days == 1])

    rates = {day.day: day.rate for day in days if day.rate is not None}
    coverage = series("Coverage", {day.day: day.coverage or 0 for day in days}, 1)
    rate = series("Would-refuse rate", rates, round_up(max([*rates.values(), 1.1 * cohort.policy.max_refuse_rate])))
    deployed = (
        (each.policy.since or (None if report.since else each.first_sweep), each.name) for each in report.cohorts
    )
    marks = [
        Deployment(100 * (at.date() - first).days / span, at.date(), name)
        for at, name in deployed
        if at and first <= at.date() <= last and name != UNMARKED
    ]
    _label(sorted(marks, key=lambda mark: mark.name != cohort.name))
    return Daily(first, last, [coverage, rate], sorted(marks, key=lambda mark: mark.x), span - len(days))


def _label(marks: list[Deployment]) -> None:
    """Labels each mark, in this order, where there is still room."""
    taken: list[tuple[float, float]] = []
    for mark in marks:
        name = printable(mark.name, keep="")
        label = f"{name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + '…'} deployed"
        width = len(label) * _LETTER_WIDTH
        left = mark.x - width if mark.anchor == "end" else mark.x
        if all(left >= end or left + width <= start for start, end in taken):
            mark.label = label
            taken.append((left, left + width))


def strip(history: list[Run], now: datetime) -> tuple[datetime, float, list[tuple[float, Run]]]:
    """The start of the strip, the width of an hour, and each run's place. Time with no run stays empty."""
    runs = [run for run in history if run.mode == "run"]
    start = max(min([run.finished_at for run in runs] + [now - timedelta(days=1)]), now - timedelta(days=STRIP_DAYS))
    hour = timedelta(hours=1)
    span = now + hour - start
    shown = [(100 * ((min(run.finished_at, now) - start) / span), run) for run in runs if run.finished_at >= start]
    return start, 100 * (hour / span), shown
