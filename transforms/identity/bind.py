"""Binds each session to its transcript, or says why it cannot."""

import os
from collections.abc import Sequence

from ...config.settings import Settings
from ..ingest.listing import dedicated_folders
from ..ingest.patterns import covering_pattern
from ..ingest.side_files import TRANSCRIPT
from ..ingest.signatures import reading_of
from ..result import Window
from ..store.database import Database, usable_cache
from ..store.manifest import Manifest, digest_of_values
from .scope import Scope

_NOTHING = "^$"


class Binder:
    """`bind` leaves `transcripts`, `sessions`, `tried` and `bindings` for the evidence in scope, and `all_writers`."""

    def __init__(self, database: Database, settings: Settings, manifest: Manifest) -> None:
        self.database, self.manifest = database, manifest
        sources = settings.transcript_sources
        self._dedicated = sorted(dedicated_folders(settings).items())
        self._retention = [(_pattern([each.path]), each.retention_days) for each in sources if each.retention_days]
        unseen = [source.path for source in manifest.unavailable if source.kind == TRANSCRIPT]
        self._constants = {
            "scratch_pattern": _pattern(settings.identity.scratch),
            "unavailable_pattern": _pattern(unseen),
            "is_any_source_unavailable": bool(unseen),
        }
        places = (os.path.expanduser("~"), settings.base_dir, self._dedicated, self._retention, self._constants)
        self.rules = digest_of_values(config_digest(settings), reading_of(TRANSCRIPT, settings), *places)

    def cached_at(self, window: Window) -> int | None:
        """The generation of the cache, if it holds under these rules and leads up to this window."""
        cache = usable_cache(self.manifest)
        leads_up = not window.since and cache.until is not None and cache.until <= window.until
        return cache.generation if leads_up and cache.identity_rules == self.rules else None

    def choose(self, cached_at: int | None, names: Sequence[str] = ()) -> None:
        """With no cache to go on, all the evidence is in scope."""
        self.scope = Scope(self.database, cached_at, names)

    def bind(self) -> None:
        database = self.database
        database.define_table("dedicated_folders", {"folder": "TEXT", "harness": "TEXT"}, self._dedicated)
        database.define_table("retention", {"pattern": "TEXT", "days": "DOUBLE"}, self._retention)
        unavailable = [(source.kind, source.path, source.cause) for source in self.manifest.unavailable]
        database.define_table("unavailable", {"kind": "TEXT", "path": "TEXT", "cause": "TEXT"}, unavailable)
        database.define(**self._constants)
        self.scope.choose("starts", "FROM starts WHERE is_reached(key_of(label))")
        for stage in ("transcripts", "versions"):
            database.run(f"identity/{stage}")
        if database.has_rows("chosen_records WHERE is_ref"):
            database.run("identity/refs")
        else:
            database.execute("CREATE OR REPLACE TABLE refs AS SELECT *, session merged_session FROM versions LIMIT 0")
        for stage in ("sessions", "kin", "candidates", "proofs", "bindings", "outcomes"):
            database.run(f"identity/{stage}")
        if self.manifest.rows_in("writes"):
            database.run("identity/writers")
        else:
            database.define_view("new_writers", "FROM stored_writers LIMIT 0")
        kept = "FROM stored_writers WHERE NOT is_reached(key)"
        database.define_view("all_writers", f"{kept} UNION ALL BY NAME FROM new_writers")


def config_digest(settings: Settings) -> str:
    """Of the settings that can resolve a finding."""
    return digest_of_values(
        settings.sources, settings.identity, settings.remap, settings.sweep_mapping, settings.timezone
    )


def _pattern(sources: list[str]) -> str:
    """A record may name a source's files by way of a symlink, or by where it leads."""
    spellings = sorted({*sources, *map(os.path.realpath, sources)})
    return "|".join(covering_pattern(path.rstrip("/")) for path in spellings) or _NOTHING
