"""One function for each command. It takes the parsed options, and returns the exit code or None for 0."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable

import msgspec

from ...config.text import printable


def show(options: Namespace, document: object, lines: Callable[[], Iterable[str]]) -> None:
    if options.json:
        emit(msgspec.json.encode(document))
    else:
        say(*lines())


def skip_unused_modules() -> None:
    """PyArrow and DuckDB load NumPy, cloudpickle and cloud file systems if they can. They work without, as we do."""
    for name in ("numpy", "cloudpickle", "pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._hdfs", "pyarrow._s3fs"):
        sys.modules.setdefault(name, None)  # pyright: ignore[reportArgumentType]


def say(*lines: str) -> None:
    emit("\n".join(printable(line, keep="") for line in lines).encode())


def emit(content: bytes) -> None:
    sys.stdout.buffer.write(content + b"\n")
