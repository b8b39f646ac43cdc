"""Where each row of a batch stood in its file, and the digests by which it is known again after a rotation."""

from array import array
from collections.abc import Iterable

import polars as pl
from xxhash import xxh3_64_intdigest as digest_of

from ..store.frames import numbers
from .reader import FileState

_RUN = ("file_id", "first_line", "piece", "rows")


class Places:
    """Rows on lines that follow each other are noted as one run."""

    def __init__(self) -> None:
        self._runs = array("q")
        self._digests, self._contexts = array("Q"), array("Q")

    def __len__(self) -> int:
        return len(self._digests)

    def add(self, state: FileState, first_line: int, piece: int, rows: Iterable[bytes]) -> None:
        """Also moves the file's state past these rows, of which there is at least one."""
        digests = list(map(digest_of, rows))
        self._runs.fromlist([state.file_id, first_line, piece, len(digests)])
        self._digests.fromlist(digests)
        self._contexts.append(state.last_digest)
        state.last_digest = digests[-1]
        state.rows += len(digests)

    def frame(self) -> pl.DataFrame:
        """`context` is the digest of the row before."""
        columns = {name: numbers(self._runs[index :: len(_RUN)]) for index, name in enumerate(_RUN)}
        runs = pl.DataFrame(columns | {"context": numbers(self._contexts)})
        digest, nth = numbers(self._digests), pl.col("nth")
        rows = runs.with_columns(nth=pl.int_ranges("rows")).explode("nth")
        context = pl.when(nth == 0).then("context").otherwise(pl.lit(digest).shift())
        return rows.select("file_id", "piece", digest=digest, line=pl.col("first_line") + nth, context=context)
