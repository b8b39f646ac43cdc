"""Each cohort's figures, from the judged sweeps. The gate decides on them afterwards."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

import msgspec
import polars as pl

from ...config.settings import Settings
from ..identity.lifecycle import finding_id
from ..result import UNMARKED, Callers, Cohort, Collision, Damage, Day, Refusal, RefusedPath, Window
from ..store.database import Database, Row, stage
from .interval import lower_limit, upper_limit

_IS_PRODUCER = pl.col("standing") == "producer"
_IS_MISSING = _IS_PRODUCER & pl.col("reason").is_not_null()
_HAS_VERDICT = _IS_PRODUCER & pl.col("reason").is_null()
_COUNTS = {
    "producer_rows": _IS_PRODUCER,
    "verdict_rows": _HAS_VERDICT,
    "missing_verdict_rows": _IS_MISSING,
    "would_refuse_rows": _HAS_VERDICT & (pl.col("verdict") == "refuse"),
    "carried_over_rows": pl.col("standing") == "carried",
}


def measure_cohorts(database: Database, settings: Settings, window: Window) -> list[Cohort]:
    counts = pl.DataFrame(database.arrow(stage("cohorts/counts")))
    totals = {row.pop("cohort"): row for row in _figures(counts, "cohort")}
    days = _by_cohort(_figures(counts, "cohort", "day"))
    sizes = {row.pop("cohort"): row for row in database.rows("cohorts/sessions")}
    callers = _by_cohort(_callers(database))
    database.run("cohorts/refusals")
    refusals = _by_cohort(database.query("SELECT cohort, paths, sweeps FROM refusals ORDER BY paths"))
    paths = _by_cohort(database.rows("cohorts/refused_paths"))
    collisions = _by_cohort(database.rows("cohorts/collisions") if database.has_rows("authored") else [])
    damage = database.rows("cohorts/damage") if database.has_rows("damage") else []
    missing = counts.filter(_IS_MISSING)
    by_reason, by_backend = _sums(missing, "reason"), _sums(missing, "backend")
    words = _sums(missing.filter(pl.col("verdict").is_not_null()), "verdict")

    in_ledger = database.column("SELECT DISTINCT producer FROM starts WHERE started_at < until()")
    cohorts = []
    for name in {*totals, *settings.cohorts, *filter(None, [*in_ledger, settings.producers.version])}:
        cohort = Cohort(
            name=name,
            policy=settings.policy_for(name),
            **totals.get(name, {}),
            **sizes.get(name, {}),
            missing_by_reason=by_reason[name],
            missing_by_backend=by_backend[name],
            unknown_verdicts=words[name],
            days=msgspec.convert(days[name], list[Day]),
            callers=msgspec.convert(callers[name], list[Callers]),
            refused_paths=msgspec.convert(paths[name], list[RefusedPath]),
            refusals=msgspec.convert(refusals[name], list[Refusal]),
            collisions=msgspec.convert(collisions[name], list[Collision]),
            missed_collisions=len({tuple(row["place"]) for row in collisions[name]}),
        )
        if cohort.bounds:
            size, confidence = cohort.effective_size, cohort.policy.confidence
            low, high = cohort.bounds
            cohort.interval = (lower_limit(low, size, confidence), upper_limit(high, size, confidence))
        cohort.damage = _damage_to(cohort, damage)
        cohorts.append(cohort)
    return _in_order(cohorts, settings, window)


def _callers(database: Database) -> list[Row]:
    database.run("cohorts/callers")
    if database.has_rows("callers WHERE NOT has_called"):
        database.run("cohorts/callers_by_label")
    return database.query("""
        SELECT cohort, backend, sum(runs)::BIGINT AS runs, sum(if(has_called, runs, 0))::BIGINT AS runs_with_sweep
        FROM callers GROUP BY ALL ORDER BY ALL
    """)


def _figures(counts: pl.DataFrame, *keys: str) -> list[Row]:
    total, known = pl.col("producer_rows"), pl.col("verdict_rows")
    unknown, refusing = pl.col("missing_verdict_rows"), pl.col("would_refuse_rows")
    rows = (
        counts.group_by(*keys)
        .agg(
            **{name: pl.col("sweeps").filter(condition).sum() for name, condition in _COUNTS.items()},
            first_sweep=pl.col("first_ts").filter(_IS_PRODUCER).min(),
            last_sweep=pl.col("last_ts").filter(_IS_PRODUCER).max(),
        )
        .sort(*keys)
        .with_columns(coverage=pl.when(total > 0).then(known / total), rate=pl.when(known > 0).then(refusing / known))
        .with_columns(low=refusing / total, high=(refusing + unknown) / total)
        .to_dicts()
    )
    for row in rows:
        bounds = (row.pop("low"), row.pop("high"))
        row["bounds"] = bounds if row["producer_rows"] else None
    return rows


def _sums(counts: pl.DataFrame, column: str) -> dict[str, dict[str, int]]:
    sums: dict[str, dict[str, int]] = defaultdict(dict)
    grouped = counts.group_by("cohort", column).agg(pl.col("sweeps").sum()).sort(-pl.col("sweeps"), column)
    for cohort, value, sweeps in grouped.iter_rows():
        sums[cohort][value] = sweeps
    return sums


def _by_cohort(rows: list[Row]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["cohort"]].append(row)
    return grouped


def _damage_to(cohort: Cohort, rows: list[Row]) -> list[Damage]:
    merged: dict[tuple[Any, ...], Damage] = {}
    for row in rows:
        if row["next_ts"] and cohort.first_sweep and row["next_ts"] < cohort.first_sweep:
            continue
        key = (row["kind"], row["origin"], row["generation"], row["is_provisional"])
        if key not in merged:
            finding = finding_id("unreadable_lines", f"{row['kind']}:{row['origin']}")
            merged[key] = Damage(finding, row["path"], row["line"], 0, row["generation"], row["is_provisional"])
        merged[key].lines += row["lines"]
    return list(merged.values())


def _in_order(cohorts: list[Cohort], settings: Settings, window: Window) -> list[Cohort]:
    """The cohort under decision first, and last those that went quiet while another took over."""
    spans = [(each.first_sweep, each.last_sweep) for each in cohorts if each.name != UNMARKED and each.producer_rows]
    for cohort in cohorts:
        began, ended = cohort.first_sweep, cohort.last_sweep
        if began and ended and cohort.name != settings.producers.version:
            silence = timedelta(hours=cohort.policy.max_silence_hours)
            successors = (first > began or last - ended > silence for first, last in spans if first and last)
            cohort.is_retired = window.until - ended > silence and any(successors)

    def rank(cohort: Cohort) -> tuple[object, ...]:
        first: datetime | None = cohort.first_sweep
        is_current = cohort.name == settings.producers.version
        return (
            cohort.is_retired,
            not is_current,
            cohort.name == UNMARKED,
            -first.timestamp() if first else 0,
            cohort.name,
        )

    return sorted(cohorts, key=rank)
