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


class _Lines(msgspec.Struct):
    events: pl.LazyFrame
    rejects: pl.LazyFrame

    def rows(self, rejects: pl.Expr | bool = True) -> pl.LazyFrame:
        """The events, and those of the rejects that are wanted."""
        return pl.concat([each.select(*PLACE, "digest") for each in (self.events, self.rejects.filter(rejects))])


def rehome(store: Store, kind: str, new_parts: dict[str, list[Part]], retired: Retired) -> None:
    is_retired = among("file_id", retired.ids)
    old = _Lines(store.scan(kind).filter(is_retired), store.scan("rejects").filter(is_retired, kind=kind))
    new_events, new_rejects = (store.scan(table, new_parts.get(table, [])) for table in (kind, "rejects"))
    new = _Lines(new_events, new_rejects.filter(kind=kind))
    # Under other settings the same bytes may be an event, another program's row, or damage.
    found = [_found_again(old.events, new.rows())]
    if kind == "records":
        versions = (["session", "is_ref"], ["session_id", "recorded_at", "is_ref"])
        found += [old.events.join(new.events, on=key, how="semi") for key in versions]
    columns = [*PLACE, "day"] if kind == "sweeps" else PLACE
    moved = pl.concat([each.select(columns) for each in found]).collect()
    _rehome_rejects(store, kind, old, new, retired, moved["file_id"].unique())
    store.delete(kind, moved.select(PLACE))
    if kind == "sweeps" and moved.height:
        _doubt_cached_days(store, moved["day"], new.events)


def _rehome_rejects(store: Store, kind: str, old: _Lines, new: _Lines, retired: Retired, known: pl.Series) -> None:
    """`known` are the old versions some of whose events have moved."""
    old_damage, new_damage = old.rejects.filter(~_IS_OTHER), new.rejects.filter(~_IS_OTHER)
    may_have_moved = among("file_id", known) | among("file_id", retired.just_now)
    others = _found_again(old.rejects.filter(_IS_OTHER, may_have_moved), new.rows())
    readable_now = old_damage.join(new.rows(_IS_OTHER), on="digest", how="semi")
    before, after, *dropped = pl.collect_all([old_damage, new_damage, others, readable_now])
    if before.height:
        before = _with_successors(before, old, after["origin"], retired, known)
        if (endings := before.filter("is_provisional", "has_successor")).height:
            dropped.append(_gone_past(endings, old.rows(~pl.col("is_provisional")), new.rows()))
        dropped.append(before.filter("is_provisional", _IS_REF, "is_replaced"))
        before = before.filter("may_have_moved")
        # A run may have seen a log beside its copy. The event before a line shows that both hold the same one.
        placed = after.lazy().join(new.events, left_on="context", right_on="digest", how="semi")
        dropped.append(before.lazy().join(placed, on=SAME_DAMAGE, how="semi").collect())
        # The log that follows a rotated one may have like damage, and that is the new.
        heirs = new.events.join(old.events, on="digest", how="semi").select("file_id").unique().collect()["file_id"]
        after = after.sort(~among("file_id", heirs), maintain_order=True)
    # The writer of records keeps a bad line last, so there the row before it changes.
    carry_over_rejects(store, before, after, ["digest"] if kind == "records" else SAME_DAMAGE, retired.busy, dropped)


def _with_successors(
    damage: pl.DataFrame, old: _Lines, damaged_now: pl.Series, retired: Retired, known: pl.Series
) -> pl.DataFrame:
    """Says of each old line whether its log lives on among the new files.

    Junk and heartbeats recur in any file, so only events that moved prove it. A log with no events must have just
    vanished, and is known more surely if its path was read again. A ref is known by its name.
    """
    is_known, has_just_gone = among("file_id", known), among("file_id", retired.just_now)
    has_no_events = ~among("file_id", old.events.select("file_id").unique().collect()["file_id"])
    is_replaced = pl.col("origin").is_in(retired.reread)
    return damage.with_columns(
        is_replaced=is_replaced,
        has_successor=is_known | has_no_events & has_just_gone & is_replaced,
        may_have_moved=is_known | has_no_events & (has_just_gone & ~_IS_REF | _IS_REF & among("origin", damaged_now)),
    )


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
