"""Finds the transcripts that vanished because they were moved or packed, where their facts do not show it.

Identity knows a moved transcript by its `opening`. That changes if a log with no first turn has grown as well, or if
the transcript's id is its folder's name.
"""

import polars as pl
import pyarrow as pa

from ..store.frames import among, series_of
from ..store.store import Store
from .jobs import Outcome
from .reader import FileState


def possible_moves(store: Store, gone: list[FileState], outcomes: list[Outcome]) -> list[tuple[int, str]]:
    """The id of a vanished transcript, and a path just read that has its inode or its stem. The bytes must decide."""
    files = pl.DataFrame(pa.concat_tables([each.files for each in outcomes])).select("file_id", "path", "inode")
    facts = pl.DataFrame(pa.concat_tables([each.transcripts for each in outcomes]))
    new = files.join(facts.select("file_id", "folder", "stem", "opening"), on="file_id").drop("file_id")
    inodes = pl.DataFrame(
        [(state.file_id, state.inode) for state in gone], {"file_id": pl.Int64, "inode": pl.UInt64}, orient="row"
    )
    unmatched = store.scan("transcripts").filter(among("file_id", inodes["file_id"]), ~among("opening", new["opening"]))
    old = unmatched.select("file_id", "folder", "stem", "has_conversation").collect().join(inodes, on="file_id")
    # A stub opens like any other log of its harness, so it is followed only where it was packed in its place.
    distinct = old.filter("has_conversation")
    candidates = [(distinct, ["inode"]), (distinct, ["stem"]), (old, ["folder", "stem"])]
    pairs = (rows.join(new.unique(key, keep="none"), on=key) for rows, key in candidates)
    return pl.concat([each.select("file_id", "path") for each in pairs]).unique().rows()


def outgrown_names(store: Store, gone: pl.Series, read_again: pl.Series, outcomes: list[Outcome]) -> pl.Series:
    """The ids of the vanished transcripts that passed for old names of a file whose `opening` has now changed."""
    openings = series_of(pa.concat_tables([each.transcripts for each in outcomes])["opening"])
    likeness = ["opening", pl.when(~pl.col("has_conversation")).then("stem").otherwise(pl.lit(""))]
    facts = store.scan("transcripts").select("file_id", *likeness)
    changed = facts.filter(among("file_id", read_again), ~among("opening", openings)).collect()
    if changed.is_empty():
        return gone.clear()
    names = facts.filter(among("file_id", gone)).join(changed.lazy(), on=["opening", "stem"], how="semi")
    return names.collect()["file_id"]
