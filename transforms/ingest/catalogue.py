"""What the store knows of each file. Whole rows are loaded only for the few files that may have changed."""

from collections.abc import Collection, Iterator

import polars as pl
import pyarrow as pa

from ..store.frames import among, numbers, series_of, structs_of
from ..store.schemas import table_of
from ..store.store import Store
from .harnesses.base import Facts
from .jobs import Outcome
from .moves import outgrown_names, possible_moves
from .reader import FileState
from .side_files import TRANSCRIPT
from .signatures import Files, Listed

# A kind with more new files gets a Parquet file of its own, which a query about another kind can skip.
_MANY_FILES = 4096
_EDGES = ["file_id", "path", "offset", "edges"]


class Catalogue:
    def __init__(self, store: Store) -> None:
        self._store = store
        index = store.scan("files").select(
            *("file_id", "is_present", "signature", "edges", "kind"),
            has_problem=pl.col("problem").is_not_null(),
            path_hash=pl.col("path").hash(),
        )
        self._index = index.collect()
        self._next_id = self._index.select(pl.col("file_id").max().fill_null(0)).item() + 1
        self._held: dict[int, FileState] = {}
        self._by_path: dict[tuple[str, str], FileState] = {}  # the present version; of a transcript, its only one
        self._amended: set[int] = set()
        self._replaced: set[int] = set()
        self._read: dict[str, list[Outcome]] = {}
        self._contents: dict[int, str] = {}

    @property
    def is_changed(self) -> bool:
        return bool(self._amended or self._read or self._contents)

    def compare(self, listing: Collection[Files]) -> Iterator[list[Listed]]:
        """The listed files of each kind that are new or changed. Loads those that are no longer listed as they were."""
        listed = pl.concat([numbers(files.signatures) for files in listing])
        known = self._index.filter(pl.col("kind").is_in([files.kind for files in listing]))
        doubted = known.filter(pl.col("is_present") & ~among("signature", listed) | pl.col("has_problem"))["file_id"]
        if len(doubted):
            self._hold(among("file_id", doubted))
        present = known.filter("is_present")
        is_changed, first = ~listed.is_in(present["signature"].implode()), 0
        for files in listing:
            yield files.pick(is_changed.slice(first, len(files.signatures)).arg_true())
            first += len(files.signatures)

    def unlisted(self, paths: pl.LazyFrame) -> list[str]:
        """Leaves out the paths of the transcripts that were listed unchanged, or have just been read."""
        is_held = among("file_id", pl.Series(list(self._held), dtype=pl.Int64))
        listed = self._index.filter("is_present", ~is_held, kind=TRANSCRIPT)["path_hash"]
        read = (series_of(outcome.files["path"]).hash() for outcome in self._read.get(TRANSCRIPT, []))
        listed = pl.concat([listed, *read])
        return paths.filter(~pl.col("path").hash().is_in(listed.implode())).collect()["path"].to_list()

    def recall(self, paths: Collection[str]) -> None:
        """Loads any transcripts that these paths held before they were deleted."""
        if paths and not self._index["is_present"].all():
            is_named = among("path_hash", pl.Series(list(paths)).hash())
            gone = self._index.filter(is_named, ~pl.col("is_present"), kind=TRANSCRIPT)
            if gone.height:
                self._hold(among("file_id", gone["file_id"]))

    def state(self, kind: str, path: str) -> FileState | None:
        state = self._by_path.get((kind, path))
        return state if state and state.is_present else None

    def doubted(self, kind: str) -> list[FileState]:
        """The files that were there, and have been neither listed as they were nor read again."""
        return [state for state in self._by_path.values() if state.kind == kind and state.is_present]

    def facts(self, file_ids: list[int]) -> dict[int, Facts]:
        rows = self._store.scan("transcripts").filter(among("file_id", pl.Series(file_ids, dtype=pl.Int64)))
        return {facts.file_id: facts for facts in structs_of(rows, Facts)} if file_ids else {}

    def retired_ids(self, kind: str) -> tuple[list[int], list[int]]:
        """Those retired by earlier runs, and by this one."""
        earlier = self._index.filter(~pl.col("is_present"), kind=kind)["file_id"].to_list()
        return earlier, [state.file_id for state in self._just_retired(kind)]

    def allot_ids(self, count: int) -> range:
        self._next_id += count
        return range(self._next_id - count, self._next_id)

    def absorb(self, kind: str, outcomes: list[Outcome]) -> tuple[list[int], list[str]]:
        """Takes in the files just read. Returns the ids of those taken up, and the paths of those with new rows."""
        self._read.setdefault(kind, []).extend(outcomes)
        resumed, rewritten = [], []
        for files in (outcome.files for outcome in outcomes if self._by_path):
            columns = (files[name].to_pylist() for name in ("file_id", "path", "rows"))
            for file_id, path, rows in zip(*columns, strict=True):
                if not (earlier := self._by_path.pop((kind, path), None)):
                    continue
                if earlier.file_id == file_id:
                    resumed.append(file_id)
                elif rows:
                    rewritten.append(path)
                # Facts describe what a path holds now, so those of an overwritten transcript go with it.
                if earlier.file_id == file_id or kind == TRANSCRIPT:
                    self._replaced.add(earlier.file_id)
                else:
                    self._retire(earlier)
        return resumed, rewritten

    def retire(self, kind: str, paths: list[str]) -> None:
        for path in paths:
            self._retire(self._by_path[kind, path])

    def note_problems(self, problems: dict[str, str]) -> None:
        """Transcript paths that lead to something unreadable. Those not named here have no problem any more."""
        self.recall(problems)
        unknown = [path for path in problems if (TRANSCRIPT, path) not in self._by_path]
        for file_id, path in zip(self.allot_ids(len(unknown)), unknown, strict=True):
            self._held[file_id] = self._by_path[TRANSCRIPT, path] = FileState(file_id, TRANSCRIPT, path, 0, 0)
        for state in self._by_path.values():
            if state.kind == TRANSCRIPT and state.problem != problems.get(state.path):
                state.problem = problems.get(state.path)
                self._retire(state)

    def lookalikes(self) -> list[tuple[int, str]]:
        """The id and path of each transcript that agrees at both ends with another, and has no digest yet."""
        if not (outcomes := self._read.get(TRANSCRIPT)):
            return []
        read = pl.DataFrame(pa.concat_tables([outcome.files for outcome in outcomes]).select(_EDGES))
        read = read.filter(pl.col("offset") > 0)
        earlier = self._index.filter(among("edges", read["edges"]), kind=TRANSCRIPT)
        earlier = earlier.filter(~among("file_id", pl.Series(list(self._replaced), dtype=pl.Int64)))
        alike = read.filter(pl.col("edges").is_duplicated() | among("edges", earlier["edges"]))
        if alike.is_empty():
            return []
        facts = self._store.scan("transcripts").filter(among("file_id", earlier.filter("is_present")["file_id"]))
        undigested = facts.filter(pl.col("content").is_null()).select("file_id").collect()["file_id"]
        self._hold(among("file_id", undigested))
        states = (self._held[file_id] for file_id in undigested if file_id not in self._amended)
        return alike.select("file_id", "path").rows() + [(state.file_id, state.path) for state in states]

    def possible_moves(self) -> list[tuple[FileState, str]]:
        """Each transcript that has just vanished, with each path that may be its new one."""
        gone = self._just_retired(TRANSCRIPT)
        if not (gone and (outcomes := self._read.get(TRANSCRIPT))):
            return []
        return [(self._held[file_id], path) for file_id, path in possible_moves(self._store, gone, outcomes)]

    def outgrown_names(self) -> list[FileState]:
        """The old names of the transcripts that were moved before this run, and no longer open as they did."""
        read_again = [file_id for file_id in self._replaced if self._held[file_id].kind == TRANSCRIPT]
        if not read_again or self._index["is_present"].all():
            return []
        gone = self._index.filter(~pl.col("is_present"), ~pl.col("file_id").is_in(read_again), kind=TRANSCRIPT)
        names = outgrown_names(self._store, gone["file_id"], pl.Series(read_again), self._read[TRANSCRIPT])
        if len(names):
            self._hold(among("file_id", names))
        return [self._held[file_id] for file_id in names]

    def forget(self, transcripts: list[FileState]) -> None:
        """Drops the facts of these retired files. With nothing read of them, a repair does not miss any."""
        self._store.delete("transcripts", pl.DataFrame({"file_id": [state.file_id for state in transcripts]}))
        for state in transcripts:
            state.offset = 0
            self._amended.add(state.file_id)

    def note_contents(self, digests: dict[int, str]) -> None:
        self._contents = digests

    def save(self) -> None:
        store, contents = self._store, self._contents
        digested = (contents.keys() & self._held.keys()) - self._replaced
        amended = [self._held[file_id] for file_id in sorted((self._amended | digested) - self._replaced)]
        outdated = [*amended, *(self._held[file_id] for file_id in self._replaced)]
        store.supersede([(state.file_id, state.generation) for state in outdated])
        for state in amended:
            state.generation = store.generation
        facts = [table_of("transcripts", list(self.facts(list(digested)).values()))]
        facts += [outcome.transcripts for outcome in self._read.get(TRANSCRIPT, [])]
        transcripts = pa.concat_tables(facts)
        if contents:
            content = pl.col("file_id").replace_strict(contents, default=None, return_dtype=pl.String)
            transcripts = pl.DataFrame(transcripts).with_columns(content=content)
        stale = [file_id for file_id in self._replaced | digested if self._held[file_id].kind == TRANSCRIPT]
        store.delete("transcripts", pl.DataFrame({"file_id": stale}))
        store.add("transcripts", transcripts)

        by_kind = [pa.concat_tables([outcome.files for outcome in outcomes]) for outcomes in self._read.values()]
        small = [table_of("files", amended), *(rows for rows in by_kind if len(rows) <= _MANY_FILES)]
        for rows in (pa.concat_tables(small), *(rows for rows in by_kind if len(rows) > _MANY_FILES)):
            store.add("files", rows)

    def _hold(self, condition: pl.Expr) -> None:
        for state in structs_of(self._store.scan("files").filter(condition), FileState):
            if state.file_id not in self._held:
                self._held[state.file_id] = self._by_path[state.kind, state.path] = state

    def _just_retired(self, kind: str) -> list[FileState]:
        return [state for file_id in self._amended if (state := self._held[file_id]).kind == kind]

    def _retire(self, state: FileState) -> None:
        state.is_present = False
        self._amended.add(state.file_id)
