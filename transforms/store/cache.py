"""Tables that are worked out from the others, and kept only to save work. One commit holds all or none."""

from collections.abc import Iterable

import pyarrow as pa

from .database import Database
from .frames import cast
from .parts import ROW_GROUP_ROWS, write_parts
from .schemas import SCHEMAS
from .store import Store


def write_cache(database: Database, store: Store, tables: Iterable[str]) -> None:
    """Stages each table from the view `all_<table>`."""
    for table in tables:
        schema = SCHEMAS[table]
        rows = database.connection.sql(f"SELECT {', '.join(schema.names)} FROM all_{table}")
        batches = (cast(pa.Table.from_batches([batch]), schema) for batch in rows.to_arrow_reader(ROW_GROUP_ROWS))
        store.manifest.tables[table] = write_parts(store.root, table, batches)
