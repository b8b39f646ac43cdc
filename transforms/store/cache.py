"""Tables that are worked out from the others, and kept only to save work. They are written together or not at all."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa

from .database import Database
from .frames import cast
from .manifest import Part
from .parts import ROW_GROUP_ROWS, write_parts
from .schemas import CACHE_TABLES, SCHEMAS
from .store import Store


def write_cache(database: Database, store: Store) -> None:
    """Stages each table from the view `all_<table>`."""
    with ThreadPoolExecutor(2) as threads:
        store.manifest.tables |= zip(
            CACHE_TABLES, threads.map(partial(_write, database, store), CACHE_TABLES), strict=True
        )


def _write(database: Database, store: Store, table: str) -> list[Part]:
    schema = SCHEMAS[table]
    rows = database.branch().connection.sql(f"SELECT {', '.join(schema.names)} FROM all_{table}")
    batches = rows.to_arrow_reader(ROW_GROUP_ROWS)
    return write_parts(store.root, table, (cast(pa.Table.from_batches([batch]), schema) for batch in batches))
