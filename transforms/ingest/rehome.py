"""Rows that a rotation, compression or rewrite has moved are stored once, at their new place.

A version of a file is retired when it is deleted or replaced. Its rows stay, except those found again elsewhere.
"""

import polars as pl

from ..store.frames import among
from ..store.manifest import Part
from ..store.schemas import PIECES_IN_A_LINE
from ..store.store import Store
from .fields import OTHER
from .reader import CUT_OFF
from .side_files import REF_SUFFIX

PLACE = ["file_id", "line", "piece"]
# The row before it must agree too: the same junk in another place is new damage.
SAME_DAMAGE = ["digest", "context"]
_IS_OTHER = pl.col("disposition") == OTHER


def rehome(store: Store, kind: str, new_parts: dict[str, list[Part]], retired: pl.Series, reread: list[str]) -> None:
    """`retired` holds the retired file ids, and `reread` the paths that were read again from the start."""
    is_retired = among("file_id", retired)
    new_events, old_events = store.scan(kind, new_parts.get(kind, [])), store.scan(kind).filter(is_retired)
    new_rejects = store.scan("rejects", new_parts.get("rejects", [])).filter(kind=kind)
    old_rejects = store.scan("rejects").filter(is_retired, kind=kind)
    # Under other settings the same bytes may be an event, another program's row, or damage.
    new_rows = pl.concat([each.select(*PLACE, "digest") for each in (new_events, new_rejects)])
    moved = _pairs(old_events, new_rows, ["digest"]).select(PLACE)
    if kind == "records":
        versions = (["session", "is_ref"], ["session_id", "recorded_at", "is_ref"])
        moved = pl.concat([moved, *(old_events.join(new_events, on=key, how="semi").select(PLACE) for key in versions)])

    old_damage, new_damage = old_rejects.filter(~_IS_OTHER), new_rejects.filter(~_IS_OTHER)
    readable = pl.concat([each.select("digest") for each in (new_events, new_rejects.filter(_IS_OTHER))])
    superseded = [
        _pairs(old_rejects.filter(_IS_OTHER), new_rows, ["digest"]),
        old_damage.join(readable, on="digest", how="semi"),
    ]
    old, new, moved_places, *dropped = pl.collect_all([old_damage, new_damage, moved, *superseded])
    if (endings := old.filter("is_provisional")).height:
        dropped.append(_mended(endings, old_events, new_rows, reread))
    # The writer of records keeps a bad line last, so there the row before it changes.
    key = ["digest"] if kind == "records" else SAME_DAMAGE
    carry_over_rejects(store, old, new, pl.concat([each.select(PLACE) for each in dropped]), key)
    store.delete(kind, moved_places)


def carry_over_rejects(
    store: Store, old: pl.DataFrame, new: pl.DataFrame, dropped: pl.DataFrame, key: list[str]
) -> None:
    """Damage that is found again keeps its origin and age, and so its finding and any acknowledgement."""
    pairs = _pairs(old.lazy(), new.lazy(), key).collect()
    heirs = pairs.select(*(pl.col(f"{name}_new").alias(name) for name in PLACE), "origin", "generation")
    inherited = new.drop("origin", "generation").join(heirs, on=PLACE)
    doomed = pl.concat([each.select(PLACE) for each in (pairs, dropped, heirs)])
    store.delete("rejects", doomed)
    store.add("rejects", inherited)


def _mended(endings: pl.DataFrame, old_events: pl.LazyFrame, new_rows: pl.LazyFrame, reread: list[str]) -> pl.DataFrame:
    """Of the damage at the ends of old versions, that which a new version of the same log has gone past."""
    place = pl.col("line") * PIECES_IN_A_LINE + pl.col("piece")
    is_last = place == place.max().over("file_id")
    last_events = (
        old_events.filter(among("file_id", endings["file_id"])).select(*PLACE, "digest").filter(is_last).collect()
    )
    wanted = pl.concat([last_events["digest"], endings["context"]])
    found = new_rows.with_columns(is_last=is_last).filter(among("digest", wanted)).collect()
    is_reread = pl.col("origin").is_in(reread)
    # A row such as a heartbeat recurs in any file, so a log is known by its last event, or with none by its path.
    known = last_events.filter(among("digest", found["digest"]))
    is_same_log = among("file_id", known["file_id"]) | is_reread & ~among("file_id", last_events["file_id"])
    is_followed = among("context", found.filter(~pl.col("is_last"))["digest"])
    # A packed file may have lacked only its trailer.
    is_closed = is_reread & (pl.col("reason") == CUT_OFF) & among("context", found["digest"])
    is_replaced = is_reread & pl.col("origin").str.ends_with(REF_SUFFIX)
    return endings.filter(is_same_log & (is_followed | is_closed) | is_replaced)


def _pairs(old: pl.LazyFrame, new: pl.LazyFrame, key: list[str]) -> pl.LazyFrame:
    """Pairs the n-th old row of each key with the n-th new one, so that true duplicates stay counted."""
    nth = pl.int_range(pl.len()).over(key).alias("nth")
    old = old.join(new, on=key, how="semi")
    return old.with_columns(nth).join(new.select(*PLACE, *key, nth), on=[*key, "nth"], suffix="_new")
