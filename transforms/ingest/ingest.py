"""The ingest stage: read what is new, then commit rows, damage and read positions together."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain

import polars as pl
import pyarrow as pa

from ...config.disk import sync
from ...config.settings import Settings
from ...config.text import on_disk, storable
from ..result import Unavailable
from ..store.database import Database
from ..store.frames import among
from ..store.manifest import Part
from ..store.store import Store
from .catalogue import Catalogue
from .jobs import FanOut, Job, Outcome, Task, run_job
from .listing import LOG_KINDS, Listing, configured_sources
from .patterns import covered
from .probe import probe_all
from .reach import why_unreachable
from .reader import FileState, Reader
from .rehome import PLACE, SAME_DAMAGE, Retired, carry_over_rejects, rehome
from .shares import FAN_OUT_COST, shares_of
from .side_files import PACKINGS, TRANSCRIPT
from .signatures import Files, Listed, reading_of

type Progress = Callable[[int, int], None]


class Ingest:
    def __init__(
        self, store: Store, connect: Callable[[], Database], settings: Settings, fan_out: FanOut, progress: Progress
    ) -> None:
        self.store, self.connect, self.settings = store, connect, settings
        self.fan_out, self.progress = fan_out, progress
        self.catalogue = Catalogue(store)
        self.unavailable: list[Unavailable] = []
        self.devices = dict(store.manifest.devices)
        self.problems: dict[str, str | None] = {}
        self.sources: dict[str, str] = {}  # for the paths whose file has another name than the store gives them

    def run(self, listings: Iterable[Listing]) -> None:
        catalogue, manifest = self.catalogue, self.store.manifest
        outcomes = self._read(chain.from_iterable(map(self._changed_in, listings)))
        unopened = {
            kind: dict(problem for outcome in of_kind for problem in outcome.problems)
            for kind, of_kind in outcomes.items()
        }
        for kind, causes in unopened.items():
            self.unavailable += [Unavailable(kind, path, cause) for path, cause in causes.items() if cause]
        for kind in LOG_KINDS:
            self._absorb_logs(kind, outcomes[kind], unopened.get(kind, {}))
        self._absorb_transcripts(outcomes[TRANSCRIPT])
        elsewhere = self._read_recorded()
        self._retire_unseen(TRANSCRIPT, elsewhere - self.problems.keys())
        catalogue.note_problems({path: cause for path, cause in self.problems.items() if cause})
        self._forget_old_names()
        self._digest_lookalikes()

        self.unavailable = sorted(set(self.unavailable))
        if catalogue.is_changed:
            catalogue.save()
        if catalogue.is_changed or (self.unavailable, self.devices) != (manifest.unavailable, manifest.devices):
            manifest.unavailable, manifest.devices = self.unavailable, self.devices
            self.store.commit()

    def _changed_in(self, listing: Listing) -> Iterator[list[Listed]]:
        self.unavailable += listing.unavailable
        self.devices |= listing.devices
        return self.catalogue.compare(listing.files.values())

    def _retire_unseen(self, kind: str, seen: Collection[str]) -> None:
        """A file in a source that cannot be reached is not known to be gone."""
        unseen = {state.path for state in self.catalogue.doubted(kind) if state.path not in seen}
        unseen -= covered(unseen, [source.path for source in self.unavailable if source.kind == kind])
        known, sources = self.store.manifest.devices, configured_sources(self.settings)[kind]
        folders = sorted(set(map(os.path.dirname, covered(unseen, sources))))
        unreachable = dict(filter(None, (why_unreachable(folder, known) for folder in folders)))
        self.unavailable += [Unavailable(kind, path, cause) for path, cause in unreachable.items()]
        self.devices |= {path: known[path] for path in unreachable if path in known}
        self.catalogue.retire(kind, sorted(unseen - covered(unseen, list(unreachable))))

    def _plan(self, changed: list[Listed]) -> list[Job]:
        """The files are of one kind."""
        if not changed:
            return []
        catalogue, kind = self.catalogue, changed[0].kind
        files = {storable(file.path): file for file in changed}  # sources may overlap
        self.sources |= {path: file.path for path, file in files.items() if path != file.path}
        if kind == TRANSCRIPT:
            catalogue.recall(files)
        states = {path: state for path in files if (state := catalogue.state(kind, path))}
        facts = catalogue.facts([state.file_id for state in states.values()]) if kind == TRANSCRIPT else {}
        tasks, sizes = [], []
        for new_id, (path, file) in zip(catalogue.allot_ids(len(files)), files.items(), strict=True):
            state = states.get(path)
            known = state and facts.get(state.file_id)
            tasks.append(Task(path, self.sources.get(path, path), new_id, file.signature, state, known))
            unread = file.size - state.offset if state and file.size > state.offset else file.size
            sizes.append(unread * 10 if path.endswith(PACKINGS) else unread)
        new_job = partial(Job, kind, self.settings, reading_of(kind, self.settings), self.store.generation)
        return [new_job(tasks[share], cost) for share, cost in shares_of(kind, sizes)]

    def _read(self, batches: Iterable[list[Listed]]) -> dict[str, list[Outcome]]:
        """The reading of each batch begins while the next is still being listed. A small one is read here."""
        outcomes: dict[str, list[Outcome]] = defaultdict(list)
        costs, done, synced = [], 0, []

        def shared_out() -> Iterator[Job]:
            for jobs in map(self._plan, batches):
                if self.settings.ingest.dask_scheduler or sum(job.cost for job in jobs) >= FAN_OUT_COST:
                    costs.extend(job.cost for job in jobs)
                    yield from sorted(jobs, key=lambda job: -job.cost)
                else:
                    for job in jobs:
                        outcomes[job.kind].append(run_job(job))

        with ThreadPoolExecutor(1) as disk:  # so that the commit does not wait for it
            for outcome in self.fan_out(shared_out()):
                outcomes[outcome.kind].append(outcome)
                synced += [disk.submit(sync, self.store.root / part.file) for part in chain(*outcome.parts.values())]
                done += outcome.cost
                self.progress(done, sum(costs))
        for each in synced:
            each.result()
        return outcomes

    def _append_parts(self, outcomes: list[Outcome]) -> dict[str, list[Part]]:
        new_parts: dict[str, list[Part]] = defaultdict(list)
        for outcome in outcomes:
            for table, parts in outcome.parts.items():
                self.store.append(table, parts)
                new_parts[table] += parts
        return new_parts

    def _absorb_logs(self, kind: str, outcomes: list[Outcome], unopened: Collection[str]) -> None:
        store, catalogue = self.store, self.catalogue
        hours = self.settings.identity.grace_hours
        busy = pl.Series([each.file_id for each in catalogue.doubted(kind) if not each.is_idle(hours)], dtype=pl.Int64)
        resumed, rewritten = catalogue.absorb(kind, outcomes) if outcomes else ([], [])
        self._retire_unseen(kind, unopened)
        if not outcomes:
            return
        waiting = None
        if resumed and store.manifest.rows_in("rejects"):
            waiting = store.scan("rejects").filter("is_provisional", among("file_id", pl.Series(resumed))).collect()
            store.delete("rejects", waiting.select(PLACE))
        new_parts = self._append_parts(outcomes)
        if waiting is not None and waiting.height and new_parts["rejects"]:
            again = store.scan("rejects", new_parts["rejects"]).collect()
            carry_over_rejects(store, waiting, again, SAME_DAMAGE, busy)
        earlier, just_now = catalogue.retired_ids(kind)
        if ids := earlier + just_now:
            retired = Retired(pl.Series(ids), pl.Series(just_now, dtype=pl.Int64), rewritten, busy)
            rehome(store, kind, new_parts, retired)

    def _absorb_transcripts(self, outcomes: list[Outcome]) -> None:
        if outcomes:
            self._append_parts(outcomes)
            self.catalogue.absorb(TRANSCRIPT, outcomes)
            self.problems |= {path: cause for outcome in outcomes for path, cause in outcome.problems}

    def _read_recorded(self) -> set[str]:
        """Reads the files that records point at and no source lists. A folder stands for the log inside it."""
        files = Files(TRANSCRIPT, reading_of(TRANSCRIPT, self.settings))
        for path, found in probe_all(self._recorded_elsewhere()):
            if isinstance(found, str):
                self.problems[path] = found
            else:
                source, status = found
                self.sources[path] = source
                files.add_one(path, status, source)
        states = ((file, self.catalogue.state(TRANSCRIPT, file.path)) for file in files)
        changed = [file for file, state in states if not state or state.signature != file.signature]
        self._absorb_transcripts(self._read([changed])[TRANSCRIPT])
        return {file.path for file in files}

    def _recorded_elsewhere(self) -> list[str]:
        recorded = self.store.scan("records").select(path="trajectory_path").drop_nulls()
        # With no remapping, a path that is listed as it is written needs no locating.
        paths = recorded.collect()["path"].to_list() if self.settings.remap else self.catalogue.unlisted(recorded)
        if not paths:
            return []
        database = self.connect()
        database.connection.register("unlisted", pa.table({"path": paths}))
        located = pl.DataFrame(database.arrow("SELECT DISTINCT located(path) AS path FROM unlisted"))
        return sorted(set(self.catalogue.unlisted(located.lazy())) - self.problems.keys())

    def _forget_old_names(self) -> None:
        moved = self.catalogue.outgrown_names()
        for old, path in self.catalogue.possible_moves():
            with suppress(OSError), self._open(path) as reader:
                if reader.edges_up_to(old.offset) == old.edges:
                    moved.append(old)
        self.catalogue.forget(moved)

    def _digest_lookalikes(self) -> None:
        """Only transcripts that agree at both ends can be copies, so only those are hashed whole."""
        digests = {}
        for file_id, path in self.catalogue.lookalikes():
            with suppress(OSError), self._open(path) as reader:
                digests[file_id] = reader.content_digest()
        self.catalogue.note_contents(digests)

    def _open(self, transcript: str) -> Reader:
        return Reader(self.sources.get(transcript) or on_disk(transcript), FileState(0, TRANSCRIPT, transcript, 0, 0))
