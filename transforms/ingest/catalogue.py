"""What the store knows of each file, brought up to date in memory and saved with the rows."""

import msgspec
import polars as pl

from ..store.manifest import Unavailable
from ..store.parts import ROW_GROUP_ROWS
from ..store.store import Store
from .harnesses.base import Facts
from .jobs import Outcome
from .listing import TRANSCRIPT
from .patterns import covering_pattern
from .reader import FileState

_AS_MICROS = pl.selectors.datetime().cast(pl.Int64)


class Catalogue:
    def __init__(self, store: Store) -> None:
        self.files, self.transcripts = pl.collect_all([store.scan("files"), store.scan("transcripts")])
        self.next_id = int(self.files.select(pl.col("file_id").max().fill_null(0)).item()) + 1
        self._touched: list[pl.Series] = []

    @property
    def is_changed(self) -> bool:
        return any(map(len, self._touched))

    def present(self, kind: str) -> pl.DataFrame:
        return self.files.filter("is_present", kind=kind)

    def retired_ids(self, kind: str) -> pl.Series:
        return self.files.filter(~pl.col("is_present"), kind=kind)["file_id"]

    def allot_ids(self, count: int) -> range:
        self.next_id += count
        return range(self.next_id - count, self.next_id)

    def states(self, file_ids: pl.Series) -> dict[int, FileState]:
        return {state.file_id: state for state in msgspec.convert(_rows(self.files, file_ids), list[FileState])}

    def facts(self, file_ids: pl.Series) -> dict[int, Facts]:
        return {facts.file_id: facts for facts in msgspec.convert(_rows(self.transcripts, file_ids), list[Facts])}

    def absorb(self, kind: str, outcomes: list[Outcome]) -> pl.DataFrame:
        """Takes in the files just read, and returns them with the id that their path had before, if any."""
        read = pl.concat([pl.DataFrame(outcome.files) for outcome in outcomes])
        earlier = self.files if kind == TRANSCRIPT else self.files.filter("is_present")
        earlier = earlier.filter(pl.col("path").is_in(read["path"].implode()), kind=kind)
        if kind == TRANSCRIPT:
            # Facts describe what a path holds now, so those of an overwritten transcript go with it.
            is_kept = ~pl.col("file_id").is_in(earlier["file_id"].implode())
            facts = (pl.DataFrame(outcome.transcripts) for outcome in outcomes)
            self.transcripts = pl.concat([self.transcripts.filter(is_kept), *facts])
        else:
            self.retire(earlier["file_id"])
            is_kept = ~pl.col("file_id").is_in(read["file_id"].implode())
        self.files = pl.concat([self.files.filter(is_kept), read])
        self._touched += [earlier["file_id"], read["file_id"]]
        return read.join(earlier.select("path", earlier_id="file_id"), on="path", how="left")

    def retire(self, file_ids: pl.Series) -> None:
        if len(file_ids):
            is_present = pl.col("is_present") & ~pl.col("file_id").is_in(file_ids.implode())
            self.files = self.files.with_columns(is_present=is_present)
            self._touched.append(file_ids)

    def retire_unlisted(self, kind: str, listed: pl.Series, unavailable: list[Unavailable]) -> int:
        """A file in a source that cannot be reached is not known to be gone."""
        unlisted = self.present(kind).join(listed.to_frame("path"), on="path", how="anti")
        for source in unavailable:
            if source.kind == kind:
                unlisted = unlisted.filter(~pl.col("path").str.contains(covering_pattern(source.path)))
        self.retire(unlisted["file_id"])
        return unlisted.height

    def note_problems(self, problems: dict[str, str | None], generation: int) -> None:
        """Transcript paths that lead to something unreadable. Those not named here have no problem any more."""
        problems = {path: problem for path, problem in problems.items() if problem}
        known = dict(self.files.filter(pl.col("problem").is_not_null()).select("path", "problem").iter_rows())
        if problems == known:
            return
        is_transcript = pl.col("kind") == TRANSCRIPT
        listed = set(self.files.filter(is_transcript, pl.col("path").is_in(list(problems)))["path"])
        unlisted = [path for path in problems if path not in listed]
        ids = self.allot_ids(len(unlisted))
        states = [FileState(each, TRANSCRIPT, path, 0, generation) for each, path in zip(ids, unlisted, strict=True)]
        added = pl.DataFrame(list(map(msgspec.structs.asdict, states)), self.files.schema)
        problem = pl.when(is_transcript).then(
            pl.col("path").replace_strict(problems, default=None, return_dtype=pl.String)
        )
        files = pl.concat([self.files, added]).with_columns(problem=problem)
        self.files = files.with_columns(is_present=pl.col("is_present") & pl.col("problem").is_null())
        self._touched.append(self.files.filter(pl.col("path").is_in([*problems, *known]))["file_id"])

    def note_contents(self, digests: dict[int, str]) -> None:
        if digests:
            content = pl.col("file_id").replace_strict(digests, default=pl.col("content"), return_dtype=pl.String)
            self.transcripts = self.transcripts.with_columns(content=content)
            self._touched.append(pl.Series("file_id", list(digests)))

    def save(self, store: Store) -> None:
        """Each kind gets its own file, so that a change to an old ledger file rewrites no transcript's row."""
        touched = pl.concat(self._touched).unique().to_frame()
        store.delete("files", touched)
        store.delete("transcripts", touched)
        changed = self.files.join(touched, on="file_id", how="semi")
        for rows in changed.partition_by("kind") if changed.height > ROW_GROUP_ROWS else [changed]:
            store.add("files", rows)
        store.add("transcripts", self.transcripts.join(touched, on="file_id", how="semi"))


def _rows(frame: pl.DataFrame, file_ids: pl.Series) -> list[dict[str, object]]:
    return frame.filter(pl.col("file_id").is_in(file_ids.implode())).with_columns(_AS_MICROS).to_dicts()
