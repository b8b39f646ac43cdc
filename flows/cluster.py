"""Ingest on a Dask cluster whose workers see the sources and the store at the same paths."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..config.errors import AuditError, UsageError
from ..transforms.ingest.jobs import Job, Outcome, run_job

CONNECT_SECONDS = 60


def fan_out_on_dask(address: str, prefect_task: Any, jobs: Iterable[Job]) -> Iterator[Outcome]:
    """Dask runs a dead worker's job again elsewhere. What the first attempt wrote is in no manifest."""
    if not (jobs := list(jobs)):
        return
    try:
        from distributed import as_completed
        from prefect_dask.client import PrefectDaskClient
    except ImportError:
        raise UsageError("`ingest.dask_scheduler` needs the `dask` extra: pip install '.[dask]'") from None
    try:
        with PrefectDaskClient(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            futures = [client.submit(prefect_task or run_job, job, pure=False) for job in jobs]
            for future in as_completed(futures, loop=client.loop):
                yield future.result()  # pyright: ignore[reportAttributeAccessIssue]
    except TimeoutError as error:
        raise AuditError(f"the Dask cluster has no worker: {error}") from None
