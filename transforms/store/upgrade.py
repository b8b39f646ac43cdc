"""Brings a store of an earlier format up to date. Formats have only ever gained columns that may be null."""

from .manifest import FORMAT
from .parts import row_groups, write_parts
from .schemas import ADDED_IN_FORMAT_2
from .store import Store


def upgrade(store: Store) -> None:
    """Its files must have been checked, since they get new checksums. The caller commits."""
    tables = store.manifest.tables
    for table in ADDED_IN_FORMAT_2:
        tables[table] = write_parts(store.root, table, row_groups(store.root, table, tables[table]))
    store.manifest.format = FORMAT
