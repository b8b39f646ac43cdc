"""The ingest stage: read what is new, then commit rows, damage and read positions together."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

import polars as pl

from ...config.settings import Settings
from ...config.text import storable
from ..store.database import Database
from ..store.manifest import Part, Unavailable
from ..store.store import Store
from .catalogue import Catalogue
from .jobs import FanOut, Job, Outcome, Task, run_job
from .listing import LOG_KINDS, TRANSCRIPT, Files, Listing, probe
from .reader import FileState, Reader, reading_of
from .rehome import PLACE, carry_over_rejects, rehome

# The cost of a file, as the transcript bytes that could be searched in the same time.
_FILE_COST, _LOG_BYTE_COST = 100_000, 12
JOB_COST = 400_000_000
# Below this a worker would spend longer loading its libraries than reading.
FAN_OUT_COST = 400_000_000

Progress = Callable[[int, int], None]


class Ingest:
    def __init__(
        self, store: Store, database: Database, settings: Settings, fan_out: FanOut, progress: Progress
    ) -> None:
        self.store, self.database, self.settings = store, database, settings
        self.fan_out, self.progress = fan_out, progress
        self.catalogue = Catalogue(store)
        self.unavailable: list[Unavailable] = []
        self.problems: dict[str, str | None] = {}
        self.sources: dict[str, str] = {}  # for the paths whose file has another name than the store gives them

    def run(self, listing: Listing) -> None:
        manifest = self.store.manifest
        self.unavailable = [Unavailable(kind, storable(path), cause) for kind, path, cause in listing.unavailable]
        devices = manifest.devices | listing.devices
        for kind, path in listing.empty_folders:
            if (known := manifest.devices.get(path, devices[path])) != devices[path] and self._has_files_in(kind, path):
                self.unavailable.append(Unavailable(kind, path, "is empty and on another file system: a lost mount?"))
                devices[path] = known

        listed = {kind: self._frame(files) for kind, files in listing.files.items()}
        outcomes = self._read([job for kind, frame in listed.items() for job in self._plan(kind, frame)])
        for kind, of_kind in outcomes.items():
            problems = (problem for outcome in of_kind for problem in outcome.problems)
            self.unavailable += sorted(Unavailable(kind, path, cause) for path, cause in problems if cause)
        for kind in LOG_KINDS:
            self._absorb_logs(kind, listed[kind]["path"], outcomes[kind])
        self._absorb_transcripts(outcomes[TRANSCRIPT])

        recorded = self._frame(self._recorded_elsewhere(listed[TRANSCRIPT]))
        self._absorb_transcripts(self._read(self._plan(TRANSCRIPT, recorded))[TRANSCRIPT])
        paths = pl.concat([listed[TRANSCRIPT]["path"], recorded["path"]])
        self.catalogue.retire_unlisted(TRANSCRIPT, paths.filter(~paths.is_in(list(self.problems))), self.unavailable)
        self.catalogue.note_problems(self.problems, self.store.generation)
        self._digest_lookalikes()

        if self.catalogue.is_changed:
            self.catalogue.save(self.store)
        if self.catalogue.is_changed or (self.unavailable, devices) != (manifest.unavailable, manifest.devices):
            manifest.unavailable, manifest.devices = self.unavailable, devices
            self.store.commit()

    def _has_files_in(self, kind: str, folder: str) -> bool:
        return self.catalogue.present(kind)["path"].str.starts_with(folder + "/").any()

    def _frame(self, files: Files) -> pl.DataFrame:
        paths = files.paths
        if not "".join(paths).isascii():
            paths = list(map(storable, paths))
            self.sources |= {path: source for path, source in zip(paths, files.paths, strict=True) if path != source}
        columns = {"path": paths, "listed_signature": files.signatures, "listed_size": files.sizes}
        return pl.DataFrame(columns, {"path": pl.String, "listed_signature": pl.Int64, "listed_size": pl.Int64})

    def _plan(self, kind: str, listed: pl.DataFrame) -> list[Job]:
        reading = reading_of(kind, self.settings)
        known = self.catalogue.present(kind).select("path", "file_id", "signature", "reading", "offset")
        changed = (
            listed.join(known, on="path", how="left", maintain_order="left")
            .filter(pl.col("signature").ne_missing(pl.col("listed_signature")) | (pl.col("reading") != reading))
            .unique("path", maintain_order=True)
        )
        if changed.is_empty():
            return []
        known_ids = changed["file_id"].drop_nulls()
        states, facts = self.catalogue.states(known_ids), self.catalogue.facts(known_ids)
        jobs: list[Job] = []
        rows = changed.select("path", "file_id", "listed_size", pl.col("offset").fill_null(0)).iter_rows()
        for new_id, (path, file_id, size, offset) in zip(self.catalogue.allot_ids(changed.height), rows, strict=True):
            if not jobs or jobs[-1].cost >= JOB_COST:
                jobs.append(Job(kind, self.settings, reading, self.store.generation))
            unread = size - offset if size > offset else size
            weight = (
                unread * (1 if kind == TRANSCRIPT else _LOG_BYTE_COST) * (10 if path.endswith((".gz", ".zst")) else 1)
            )
            jobs[-1].tasks.append(
                Task(path, self.sources.get(path) or path, new_id, states.get(file_id), facts.get(file_id))
            )
            jobs[-1].cost += _FILE_COST + weight
        return jobs

    def _read(self, jobs: list[Job]) -> dict[str, list[Outcome]]:
        total, done = sum(job.cost for job in jobs), 0
        is_small = total < FAN_OUT_COST and not self.settings.ingest.dask_scheduler
        jobs.sort(key=lambda job: -job.cost)
        outcomes = defaultdict(list)
        for outcome in map(run_job, jobs) if is_small or not jobs else self.fan_out(jobs):
            outcomes[outcome.kind].append(outcome)
            done += outcome.cost
            self.progress(done, total)
        return outcomes

    def _append_parts(self, outcomes: list[Outcome]) -> dict[str, list[Part]]:
        new_parts: dict[str, list[Part]] = defaultdict(list)
        for outcome in outcomes:
            for table, parts in outcome.parts.items():
                self.store.append(table, parts)
                new_parts[table] += parts
        return new_parts

    def _absorb_logs(self, kind: str, listed: pl.Series, outcomes: list[Outcome]) -> None:
        store, catalogue = self.store, self.catalogue
        newly_retired = catalogue.retire_unlisted(kind, listed, self.unavailable)
        if not outcomes:
            return
        read = catalogue.absorb(kind, outcomes)
        resumed = read.filter(pl.col("file_id") == pl.col("earlier_id"))["file_id"]
        waiting = store.scan("rejects").filter("is_provisional", pl.col("file_id").is_in(resumed.implode())).collect()
        store.delete("rejects", waiting.select(PLACE))
        new_parts = self._append_parts(outcomes)
        if waiting.height and new_parts["rejects"]:
            again = store.scan("rejects", new_parts["rejects"]).collect()
            carry_over_rejects(store, waiting, again, waiting.clear())
        retired = catalogue.retired_ids(kind)
        if len(retired) and (newly_retired or len(resumed) < read.height):
            reread = read.filter(pl.col("file_id") != pl.col("earlier_id"), pl.col("rows") > 0)["path"].to_list()
            rehome(store, kind, new_parts, retired, reread)

    def _absorb_transcripts(self, outcomes: list[Outcome]) -> None:
        if outcomes:
            self._append_parts(outcomes)
            self.catalogue.absorb(TRANSCRIPT, outcomes)
            self.problems |= {path: cause for outcome in outcomes for path, cause in outcome.problems}

    def _recorded_elsewhere(self, listed: pl.DataFrame) -> Files:
        """The files that records point at and no source lists. A folder stands for the log inside it."""
        self.database.attach(self.store.root, self.store.manifest, "records")
        query = "SELECT located(trajectory_path) AS path FROM stored_records WHERE trajectory_path NOT NULL"
        recorded = pl.DataFrame(self.database.arrow(query)).join(listed, on="path", how="anti")
        files = Files()
        for path in recorded["path"].unique().sort():
            found = probe(path)
            if isinstance(found, tuple):
                self.sources[path] = found[0]
                files.add(path, found[1])
            elif found:
                self.problems[path] = found
        return files

    def _digest_lookalikes(self) -> None:
        """Only transcripts that agree in length and at both ends can be copies, so only those are hashed whole."""
        catalogue = self.catalogue
        if not catalogue.is_changed:
            return
        files = catalogue.files.filter(pl.col("offset") > 0, kind=TRANSCRIPT)
        alike = files.filter(pl.col("edges").is_duplicated(), "is_present").select("file_id", "path")
        digests = {}
        for file_id, path in (
            alike.join(catalogue.transcripts.filter(pl.col("content").is_null()), on="file_id")
            .select("file_id", "path")
            .iter_rows()
        ):
            state = FileState(file_id, TRANSCRIPT, path, 0, 0)
            with suppress(OSError), Reader(self.sources.get(path) or path, state) as reader:
                digests[file_id] = reader.content_digest()
        catalogue.note_contents(digests)
