"""Points Prefect at the server that the config names, or at a private one that lasts as long as the command."""

import logging
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

from ..config import times
from ..config.disk import is_there, locked, make_private_folder, private, try_lock, write_atomically
from ..config.errors import AuditError
from ..config.load import secret
from ..config.settings import Settings
from .children import child

START_SECONDS = 180
SECRET_FILE, ADDRESS_FILE = "secret", "address"
QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}

log = logging.getLogger("session_audit")


def home_of(settings: Settings, *, standing: bool) -> Path:
    return settings.layout.prefect / ("standing" if standing else "temporary")


def is_serving(settings: Settings) -> bool:
    lock = home_of(settings, standing=True) / "lock"
    if not is_there(lock):
        return False
    with try_lock(lock) as is_free:
        return not is_free


def cron_fault(settings: Settings) -> str | None:
    from cronsim import CronSim, CronSimError

    try:
        CronSim(settings.schedule.cron, times.now())
    except CronSimError as error:
        return f"`schedule.cron` {settings.schedule.cron!r} is not a cron line: {error}"
    return None


@contextmanager
def prefect_api(
    settings: Settings, *, standing: bool
) -> Iterator[tuple[Callable[[], None], subprocess.Popen[Any] | None]]:
    """Yields a call that waits until the server answers, and the server's process if it is ours.

    The working folder changes meanwhile, since Prefect obeys any `.env` or `prefect.toml` that it finds there.
    """
    settings.layout.create()
    home = make_private_folder(home_of(settings, standing=standing))
    named, environment = settings.prefect, os.environ
    with chdir(home), locked(home / "lock", on_wait=lambda: log.warning("waiting for another run to finish")):
        for name in [name for name in environment if name.upper().startswith("PREFECT_") and not named.api_url]:
            del environment[name]
        environment.update(QUIET, PREFECT_HOME=str(home), PREFECT_SERVER_EPHEMERAL_ENABLED="false")
        environment.setdefault("PREFECT_LOGGING_LEVEL", "INFO" if standing else "CRITICAL")
        if named.api_url:
            values = {
                "PREFECT_API_URL": named.api_url,
                "PREFECT_API_KEY": named.api_key,
                "PREFECT_API_AUTH_STRING": named.auth_string,
            }
            environment.update({name: secret(value) for name, value in values.items() if value})
            yield lambda: None, None
            return
        with (
            _listen(home, named.port if standing else None) as listener,
            open(home / "server.log", "wb", opener=private) as output,
        ):
            origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
            write_atomically(home / ADDRESS_FILE, origin.encode())
            environment.update(_private_settings(home, origin, standing=standing))
            arguments = (str(listener.fileno()), "standing" if standing else "temporary")
            options = {"pass_fds": [listener.fileno()], "stdout": output, "stderr": output}
            with child(
                "server_process", *arguments, env=environment | {"PREFECT_LOGGING_LEVEL": "WARNING"}, **options
            ) as server:
                listener.close()
                yield lambda: _wait_for(server, origin, home), server


def _listen(home: Path, port: int | None) -> socket.socket:
    """With no port in the config, the last one is kept if it is free, so that a bookmark stays good."""
    if port is None:
        with suppress(OSError, ValueError):
            return socket.create_server(("127.0.0.1", int((home / ADDRESS_FILE).read_text().rpartition(":")[2])))
    try:
        return socket.create_server(("127.0.0.1", port or 0))
    except OSError as error:
        raise AuditError(f"cannot listen on `prefect.port` {port}: {error.strerror}") from None


def _private_settings(home: Path, origin: str, *, standing: bool) -> dict[str, str]:
    file = home / SECRET_FILE
    if not is_there(file) or not file.read_text().strip():
        write_atomically(file, f"audit:{secrets.token_urlsafe(32)}".encode())
    file.chmod(0o600)
    unproxied = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")]))
    return {
        "PREFECT_API_URL": f"{origin}/api",
        "PREFECT_API_AUTH_STRING": file.read_text().strip(),
        "PREFECT_SERVER_API_AUTH_STRING": file.read_text().strip(),
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_UI_ENABLED": str(standing),
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        "NO_PROXY": unproxied,
        "no_proxy": unproxied,
    }


def _wait_for(server: subprocess.Popen[Any], origin: str, home: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        if is_answering(f"{origin}/api", seconds=2):
            return
        time.sleep(0.05)
    raise AuditError(
        f"the private Prefect server did not start: see {home / 'server.log'}. `--direct` needs no server."
    )


def is_answering(api_url: str, seconds: float, *, is_private: bool = True) -> bool:
    import httpx

    try:
        return httpx.get(f"{api_url.rstrip('/')}/health", timeout=seconds, trust_env=not is_private).status_code < 500
    except httpx.HTTPError, httpx.InvalidURL:
        return False
