"""A user's own query, which may read the store and nothing else."""

from collections.abc import Iterator

import duckdb
import pyarrow as pa

from ...config.errors import UsageError
from ...config.settings import Settings
from ..cohorts.judge import choose_sweeps, define_rules
from ..result import Finding
from ..store.database import Database, literal
from ..store.schemas import table_of


def query(database: Database, settings: Settings, findings: list[Finding], sql: str) -> Iterator[pa.RecordBatch]:
    define_rules(database, settings)
    choose_sweeps(database, "true")
    database.connection.register("latest_findings", table_of("findings", findings))
    database.run("lookup/views")
    database.execute(
        "CREATE TABLE audit.findings AS "
        "SELECT * EXCLUDE (config_digest, evidence_generation, fingerprint) FROM latest_findings;"
        f"SET allowed_directories = [{literal(str(settings.layout.store))}];"
        "SET enable_external_access = false; SET preserve_insertion_order = true; SET lock_configuration = true"
    )
    try:
        statements = duckdb.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise UsageError("`sql` takes one read-only query, such as: SELECT * FROM sweeps LIMIT 5")
        batches = database.connection.sql(sql).to_arrow_reader(10_000)
        yield pa.RecordBatch.from_pylist([], batches.schema)  # the header, even of an empty result
        yield from batches
    except (duckdb.Error, OSError) as error:
        raise UsageError(str(error)) from None
