"""A job reads some files of one kind. The same function runs in this process, in a local worker or on Dask."""

import os
from collections.abc import Callable, Iterable
from functools import cache
from operator import attrgetter

import msgspec
import pyarrow as pa

from ...config.settings import Settings
from ..store.manifest import Part
from ..store.parts import PartWriter
from ..store.schemas import table_of
from .harnesses import ADAPTERS
from .harnesses.base import Adapter, Facts, Write
from .lockstep import Steps, run_abreast, run_through
from .logs import LogIngest
from .reach import describe
from .read_ahead import read_ahead
from .reader import FileState, Reader
from .side_files import TRANSCRIPT
from .transcripts import Transcript, new_facts

_WRITES_BATCH = 16_384


class Task(msgspec.Struct, gc=False):
    path: str  # as the store names it
    source: str  # what to open
    file_id: int  # used if this turns out to be a new version
    signature: int
    previous: FileState | None
    facts: Facts | None


class Job(msgspec.Struct):
    kind: str
    settings: Settings
    reading: int
    generation: int
    tasks: list[Task] = []
    cost: int = 0


class Outcome(msgspec.Struct):
    kind: str
    files: pa.Table
    transcripts: pa.Table
    parts: dict[str, list[Part]]
    problems: list[tuple[str, str | None]]  # paths that could not be opened, and why; None for one that is gone
    cost: int


type FanOut = Callable[[Iterable[Job]], Iterable[Outcome]]


def run_job(job: Job) -> Outcome:
    logs = None if job.kind == TRANSCRIPT else LogIngest(job.kind, job.settings, job.generation)
    transcripts = _TranscriptIngest(job)
    states, problems = [], []

    def read(reader: Reader, task: Task) -> Steps:
        yield
        if logs:
            logs.read(reader, task.previous)
        else:
            yield from transcripts.steps(reader, task)
        yield

    def open_and_read(task: Task) -> Steps:
        state = FileState(task.file_id, job.kind, task.path, job.reading, job.generation, task.signature)
        try:
            reader = Reader(task.source, state)
        except OSError as error:
            problems.append((task.path, None if isinstance(error, FileNotFoundError) else describe(error)))
            return
        with reader:
            if reader.is_short:
                yield from read(reader, task)
            else:  # its lines may be too long to hold beside others
                run_through(read(reader, task))
        states.append(state)

    run_abreast(map(open_and_read, read_ahead(job.tasks, attrgetter("source"))))
    parts = logs.finish() if logs else transcripts.finish()
    facts = table_of("transcripts", transcripts.facts)
    return Outcome(job.kind, table_of("files", states), facts, parts, problems, job.cost)


class _TranscriptIngest:
    def __init__(self, job: Job) -> None:
        self.job, self.zone = job, job.settings.zone
        self.facts: list[Facts] = []
        self._real_folder = cache(self._resolve)
        self._waiting: list[Write] = []
        store = job.settings.layout.store
        self._writes, self._rejects = PartWriter(store, "writes"), PartWriter(store, "rejects")

    def steps(self, reader: Reader, task: Task) -> Steps:
        previous, known = task.previous, task.facts
        adapter = ADAPTERS[known.harness] if known and known.harness else Adapter
        can_resume = known and known.is_head_settled and adapter.may_resume(known)
        has_grown = previous and can_resume and reader.has_grown_from(previous)
        is_resumed = previous and has_grown and reader.resume(previous, check_every_byte=False)
        facts = known if known and is_resumed else new_facts(reader, self._real_folder)
        transcript = Transcript(task.source, self.zone, facts)
        yield from transcript.steps(reader, self.job.settings.identity.grace_hours, previous)
        if known and transcript.adapter and known.harness == facts.harness and transcript.adapter.take_over(known):
            facts.file_id = reader.state.file_id = known.file_id
        facts.content = None
        self.facts.append(facts)
        for write in transcript.writes:
            write.file_id = facts.file_id
        self._waiting += transcript.writes
        if len(self._waiting) >= _WRITES_BATCH:
            self._flush_writes()
        if transcript.damage and facts.is_transcript:
            common = {"file_id": facts.file_id, "piece": 0, "generation": self.job.generation, "kind": TRANSCRIPT}
            common |= {"disposition": "unreadable", "is_provisional": False, "origin": task.path}
            rows = [common | {"line": line, "reason": cause} for line, cause in transcript.damage.items()]
            self._rejects.add(pa.Table.from_pylist(rows, self._rejects.schema))

    def finish(self) -> dict[str, list[Part]]:
        self._flush_writes()
        return {"writes": self._writes.finish(), "rejects": self._rejects.finish()}

    def _resolve(self, folder: str) -> str:
        """Some harnesses give each session a folder, and those share their parent's resolution."""
        parent, name = os.path.split(folder)
        if name in ("", ".", "..") or os.path.islink(folder):
            return os.path.realpath(folder)
        return os.path.join(self._real_folder(parent), name)

    def _flush_writes(self) -> None:
        self._writes.add(table_of("writes", self._waiting))
        self._waiting = []
