"""Rows that a rotation, compression or rewrite has moved are stored once, at their new place.

A version of a file is retired when it is deleted or replaced. Its rows stay, except those found again elsewhere.
"""

from collections.abc import Sequence

import msgspec
import polars as pl

from ..store.frames import among
from ..store.manifest import Part
from ..store.schemas import PIECES_IN_A_LINE
from ..store.store import Store
from .fields import ABANDONED, OTHER, UNFINISHED
from .reader import CUT_OFF
from .side_files import REF_SUFFIX

PLACE = ["file_id", "line", "piece"]
# The row before it must agree too: the same junk in another place is new damage.
SAME_DAMAGE = ["digest", "context"]
_IS_OTHER = pl.col("disposition") == OTHER
_IS_REF = pl.col("origin").str.ends_with(REF_SUFFIX)


class Retired(msgspec.Struct):
    ids: pl.Series
    just_now: pl.Series  # those of the ids that this run retired
    reread: list[str]  # the paths that were read again from the start
    busy: pl.Series  # the files whose unfinished last line was still waiting


def rehome(store: Store, kind: str, new_parts: dict[str, list[Part]], retired: Retired) -> None:
    is_retired = among("file_id", retired.ids)
    new_events, old_events = store.scan(kind, new_parts.get(kind, [])), store.scan(kind).filter(is_retired)
    new_rejects = store.scan("rejects", new_parts.get("rejects", [])).filter(kind=kind)
    old_rejects = store.scan("rejects").filter(is_retired, kind=kind)
    # Under other settings the same bytes may be an event, another program's row, or damage.
    new_rows = _rows(new_events, new_rejects)
    moved = _found_again(old_events, new_rows).select(*PLACE, *["day"] * (kind == "sweeps"))
    if kind == "records":
        versions = (["session", "is_ref"], ["session_id", "recorded_at", "is_ref"])
        moved = pl.concat([moved, *(old_events.join(new_events, on=key, how="semi").select(PLACE) for key in versions)])

    old_damage, new_damage = old_rejects.filter(~_IS_OTHER), new_rejects.filter(~_IS_OTHER)
    superseded = [
        _found_again(old_rejects.filter(_IS_OTHER), new_rows),
        old_damage.join(_rows(new_events, new_rejects.filter(_IS_OTHER)), on="digest", how="semi"),
    ]
    old, new, moved_rows, *dropped = pl.collect_all([old_damage, new_damage, moved, *superseded])
    if old.height:
        # Junk and heartbeats recur in any file, so a log is known by its events. With none, it is known by its path,
        # or by having just vanished.
        with_events = old_events.select("file_id").unique().collect()["file_id"]
        is_nameless = ~among("file_id", with_events)
        is_known = among("file_id", moved_rows["file_id"].unique())
        is_replaced, has_just_gone = pl.col("origin").is_in(retired.reread), among("file_id", retired.just_now)
        endings = old.filter("is_provisional", is_known | is_nameless & has_just_gone & is_replaced)
        if endings.height:
            old_rows = _rows(old_events, old_rejects.filter(~pl.col("is_provisional")))
            dropped.append(_gone_past(endings, old_rows, new_rows))
        dropped.append(old.filter("is_provisional", _IS_REF, is_replaced))
        may_have_moved = among("origin", new["origin"]) | has_just_gone & ~_IS_REF
        old = old.filter(is_known | is_nameless & may_have_moved)
        # A run may have seen a log beside its copy. The event before a line shows that both hold the same one.
        placed = new.lazy().join(new_events, left_on="context", right_on="digest", how="semi")
        dropped.append(old.lazy().join(placed, on=SAME_DAMAGE, how="semi").collect())
    # The writer of records keeps a bad line last, so there the row before it changes.
    key = ["digest"] if kind == "records" else SAME_DAMAGE
    carry_over_rejects(store, old, new, key, retired.busy, dropped)
    store.delete(kind, moved_rows.select(PLACE))
    if kind == "sweeps" and moved_rows.height:
        _doubt_cached_days(store, moved_rows["day"], new_events)


def carry_over_rejects(
    store: Store,
    old: pl.DataFrame,
    new: pl.DataFrame,
    key: list[str],
    busy: pl.Series,
    dropped: Sequence[pl.DataFrame] = (),
) -> None:
    """Damage that is found again keeps its origin and age, and so its finding and any acknowledgement.

    A line that has stopped waiting for its writer does not wait again because a copy gave it a new time.
    """
    nth = pl.int_range(pl.len()).over(key).alias("nth")
    old = old.sort("generation", maintain_order=True).with_columns(nth)
    pairs = old.join(new.select(*PLACE, *key, nth), on=[*key, "nth"], suffix="_new")
    is_unfinished = pl.col("disposition") == UNFINISHED
    place = (pl.col(f"{name}_new").alias(name) for name in PLACE)
    heirs = pairs.select(*place, "origin", "generation", was_waiting=is_unfinished & among("file_id", busy))
    disposition = pl.when(is_unfinished, ~pl.col("was_waiting")).then(pl.lit(ABANDONED)).otherwise("disposition")
    inherited = new.drop("origin", "generation").join(heirs, on=PLACE).with_columns(disposition=disposition)
    store.delete("rejects", pl.concat([each.select(PLACE) for each in (pairs, heirs, *dropped)]))
    store.add("rejects", inherited)


def _rows(*tables: pl.LazyFrame) -> pl.LazyFrame:
    return pl.concat([each.select(*PLACE, "digest") for each in tables])


def _found_again(old: pl.LazyFrame, new: pl.LazyFrame) -> pl.LazyFrame:
    """A row that an old version held more often than the new ones do stays, so that true duplicates stay counted."""
    copies = old.join(new.group_by("digest").len("copies"), on="digest", maintain_order="left")
    return copies.filter(pl.int_range(pl.len()).over("file_id", "digest") < pl.col("copies"))


def _gone_past(endings: pl.DataFrame, old_rows: pl.LazyFrame, new_rows: pl.LazyFrame) -> pl.DataFrame:
    """Of the damage at the ends of old versions, that after whose last row a new version goes on."""
    place = pl.col("line") * PIECES_IN_A_LINE + pl.col("piece")
    is_context = among("digest", endings["context"])
    held = old_rows.filter(is_context).group_by("file_id", context="digest").len("held")
    found = new_rows.with_columns(is_followed=place < place.max().over("file_id")).filter(is_context)
    counts = found.group_by(context="digest").agg(found=pl.len(), followed=pl.col("is_followed").sum())
    rows = endings.lazy().join(held, on=["file_id", "context"]).join(counts, on="context")
    # A packed file may have lacked only its trailer.
    passed = pl.when(pl.col("reason") == CUT_OFF).then("found").otherwise("followed")
    return rows.filter(passed >= pl.col("held")).collect()


def _doubt_cached_days(store: Store, days: pl.Series, new_events: pl.LazyFrame) -> None:
    """A cached day is judged again when it gains a row, and not when it only loses some."""
    if not set(days.unique()) <= set(new_events.select("day").unique().collect()["day"]):
        store.manifest.cache = msgspec.structs.replace(store.manifest.cache, sweep_rules="")
