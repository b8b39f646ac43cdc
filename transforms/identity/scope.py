"""Which evidence a run must examine.

Every identity rule joins items of evidence on a key that they share, such as a label, a UUID or a path. So a change can
affect only the items that it reaches by a chain of shared keys, and the others keep the outcome that was cached.
The rules themselves know nothing of this: they read `chosen_records`, `chosen_files` and the like.
"""

from collections.abc import Sequence

from ..store.database import Database, literal, stage

# A longer chain, such as of runs that each name the one before as parent, is quicker to examine with all the rest.
MAX_STEPS = 20
# Examining this many changed keys each hour costs less than writing the cache again.
MAX_NEW_KEYS = 10_000

_CHOSEN = {
    "records": "FROM stored_records WHERE is_reached(key_of(session))",
    "files": "FROM stored_files WHERE kind = 'transcript' AND is_reached(path_key(path))",
    "findings": "FROM stored_findings WHERE is_about_a_source(kind) OR is_reached(key_of(subject))",
}


class Scope:
    """`cached_at` is the generation of a cache that may be used. `names` are ids or paths to examine in any case."""

    def __init__(self, database: Database, cached_at: int | None, names: Sequence[str] = ()) -> None:
        self._database = database
        self.is_whole = cached_at is None or not self._reach_from_changes(cached_at, names)
        if self.is_whole:
            self._define("is_reached(key)", "true")
        surplus = f"(FROM reached WHERE is_new OFFSET {MAX_NEW_KEYS})"
        self.is_cache_behind = cached_at is None or database.has_rows(surplus)
        for name, query in _CHOSEN.items():
            self.choose(name, query)

    def choose(self, name: str, query: str) -> None:
        """A few rows are worth copying out once. All of them are quicker to read where they lie."""
        if self.is_whole:
            self._database.define_view(f"chosen_{name}", query)
        else:
            self._database.execute(f"CREATE OR REPLACE TABLE chosen_{name} AS {query}")

    def link_what_was_examined(self) -> None:
        """Defines `all_links`. The findings must be stored first, since they are items too."""
        self._define("is_wanted(generation, key)", "is_reached(key)")
        self._database.define_view("items", stage("identity/items"))
        self._database.run("identity/links")

    def _reach_from_changes(self, cached_at: int, names: Sequence[str]) -> bool:
        database = self._database
        self._define("is_wanted(generation, key)", f"generation IS NULL OR generation > {cached_at}")
        database.execute(f"CREATE OR REPLACE TABLE newer_items AS {stage('identity/items')}")
        database.run("identity/seeds")
        for name in map(literal, names):
            database.execute(f"INSERT INTO reached VALUES (key_of({name}), false, 0), (path_key({name}), false, 0)")
        self._define("is_reached(wanted)", "wanted IN (SELECT reached.key FROM reached)")
        for step in range(MAX_STEPS):
            database.define(last_step=step)
            if database.column(stage("identity/spread")) == [0]:  # the number of rows inserted
                return True
        return False

    def _define(self, macro: str, condition: str) -> None:
        self._database.execute(f"CREATE OR REPLACE MACRO {macro} AS {condition}")
