"""Helper processes that cannot outlive the command that started them, even if it is killed."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

STOP_SECONDS = 15


@contextmanager
def child(module: str, *arguments: str, **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """Runs a module of this package in a process group of its own. Its stdin is a pipe that closes when we die."""
    command = [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, umask=0o077, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(STOP_SECONDS)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def die_with_parent() -> None:
    def watch() -> None:
        while os.read(0, 1):
            pass
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
