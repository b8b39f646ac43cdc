"""Rows that a rotation, compression or rewrite has moved are stored once, at their new place.

A version of a file is retired when it is deleted or replaced. Its rows stay, except those found again elsewhere.
"""

import polars as pl

from ..store.frames import among
from ..store.manifest import Part
from ..store.store import Store
from .side_files import REF_SUFFIX

PLACE = ["file_id", "line", "piece"]


def rehome(store: Store, kind: str, new_parts: dict[str, list[Part]], retired: pl.Series, reread: list[str]) -> None:
    """`retired` holds the retired file ids, and `reread` the paths that were read again from the start."""
    is_retired = among("file_id", retired)
    new_events, old_events = store.scan(kind, new_parts.get(kind, [])), store.scan(kind).filter(is_retired)
    moved = _pairs(old_events, new_events, ["digest"]).select(PLACE)
    if kind == "records":
        versions = (["session", "is_ref"], ["session_id", "recorded_at", "is_ref"])
        moved = pl.concat([moved, *(old_events.join(new_events, on=key, how="semi").select(PLACE) for key in versions)])

    new_rejects = store.scan("rejects", new_parts.get("rejects", [])).filter(kind=kind)
    old_rejects = store.scan("rejects").filter(is_retired, kind=kind)
    new_rows = pl.concat([each.select(*PLACE, "digest") for each in (new_events, new_rejects)])
    followed = new_rows.filter(pl.col("line") < pl.col("line").max().over("file_id")).select(context="digest")
    provisional = old_rejects.filter("is_provisional")
    superseded = [
        old_rejects.join(new_events, on="digest", how="semi"),  # readable under the settings now in force
        provisional.join(followed, on="context", how="semi"),
        provisional.filter(pl.col("origin").is_in([path for path in reread if path.endswith(REF_SUFFIX)])),
    ]
    moved_places, dropped = pl.collect_all([moved, pl.concat([each.select(PLACE) for each in superseded])])
    carry_over_rejects(store, old_rejects.collect(), new_rejects.collect(), dropped)
    store.delete(kind, moved_places)


def carry_over_rejects(store: Store, old: pl.DataFrame, new: pl.DataFrame, dropped: pl.DataFrame) -> None:
    """Damage that is found again keeps its origin and age, and so its finding and any acknowledgement.

    The row before it must agree too: the same junk in another place is new damage.
    """
    pairs = _pairs(old.lazy(), new.lazy(), ["digest", "context"]).collect()
    heirs = pairs.select(*(pl.col(f"{name}_new").alias(name) for name in PLACE), "origin", "generation")
    inherited = new.drop("origin", "generation").join(heirs, on=PLACE)
    doomed = pl.concat([each.select(PLACE) for each in (pairs, dropped, heirs)])
    store.delete("rejects", doomed)
    store.add("rejects", inherited)


def _pairs(old: pl.LazyFrame, new: pl.LazyFrame, key: list[str]) -> pl.LazyFrame:
    """Pairs the n-th old row of each key with the n-th new one, so that true duplicates stay counted."""
    nth = pl.int_range(pl.len()).over(key).alias("nth")
    old = old.join(new, on=key, how="semi")
    return old.with_columns(nth).join(new.select(*PLACE, *key, nth), on=[*key, "nth"], suffix="_new")
