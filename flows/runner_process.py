"""Registers the two deployments and runs them: runner_process CONFIG"""

import asyncio
import sys
from datetime import timedelta
from typing import Any
from uuid import UUID

from ..config import times
from ..config.load import NO_FILE, load
from ..config.settings import Settings
from .children import die_with_parent

POLL_SECONDS = 10


async def serve(settings: Settings) -> None:
    from prefect.runner import Runner
    from prefect.types.entrypoint import EntrypointType

    from . import prefect_flows

    schedule = settings.schedule
    common: dict[str, Any] = {
        "parameters": {"config": settings.config_file or NO_FILE},
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }
    timing: dict[str, Any] = (
        {"interval": schedule.interval_seconds} if schedule.interval_seconds else {"cron": schedule.cron}
    )
    poll_seconds = min(POLL_SECONDS, (schedule.interval_seconds or 3600) / 2)
    # Prefect's own concurrency slots outlive a killed run, so runs are kept apart by the pipeline's OS lock.
    runner = Runner("session-audit", query_seconds=poll_seconds, prefetch_seconds=0, limit=1)
    hourly = await runner.aadd_deployment(await prefect_flows.run.ato_deployment("hourly", **timing, **common))
    await runner.aadd_deployment(await prefect_flows.backfill.ato_deployment("backfill", **common))
    await _catch_up(hourly)
    await runner.start()


async def _catch_up(hourly: UUID) -> None:
    """One run now stands for every tick missed while nothing was serving."""
    from prefect import get_client
    from prefect.client.schemas import filters

    overdue = filters.FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": [hourly]},
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "expected_start_time": {"before_": times.now() - timedelta(seconds=1)},
        }
    )
    async with get_client() as client:
        while missed := await client.read_flow_runs(flow_run_filter=overdue):
            for run in missed:
                await client.delete_flow_run(run.id)
        await client.create_flow_run_from_deployment(hourly)


if __name__ == "__main__":
    die_with_parent()
    asyncio.run(serve(load(sys.argv[1])))
