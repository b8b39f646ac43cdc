"""Runs the agent as a child that keeps the terminal, and passes signals and the exit code through."""

import os
import select
import signal
import threading
from collections.abc import Mapping
from contextlib import suppress

_FORWARDED = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
_CHUNK = 1 << 16


class Child:
    """Signals are held from the start, so that none can end the launcher between a birth and its end."""

    def __init__(self) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*_FORWARDED, signal.SIGCHLD})
        self.tee_error: OSError | None = None

    def run(
        self, command: list[str], environment: Mapping[str, str], feed: bytes | None, relay: bool, tee: int | None
    ) -> int:
        """`feed` goes to stdin, followed by our own stdin if `relay`. `tee` gets a copy of stdout."""
        redirects, threads = [], []
        exited, has_exited = os.pipe()
        if feed is not None:
            theirs, ours = os.pipe()
            redirects.append((os.POSIX_SPAWN_DUP2, theirs, 0))
            threading.Thread(target=_feed, args=(ours, feed, relay), daemon=True).start()
        if tee is not None:
            ours, theirs = os.pipe()
            redirects.append((os.POSIX_SPAWN_DUP2, theirs, 1))
            threads.append(threading.Thread(target=self._copy_output, args=(ours, tee, exited), daemon=True))
        defaults = (signal.SIGPIPE, signal.SIGXFSZ)  # Python ignores these, and the child would inherit that
        try:
            process = os.posix_spawnp(
                command[0], command, environment, file_actions=redirects, setsigmask=self._mask, setsigdef=defaults
            )
        finally:
            for _, theirs, _ in redirects:
                os.close(theirs)
        for thread in threads:
            thread.start()
        code = _wait(process)
        os.close(has_exited)
        for thread in threads:
            thread.join()
        return code if code >= 0 else 128 - code

    def _copy_output(self, source: int, tee: int, exited: int) -> None:
        """Stops once the child is gone and the pipe is drained, though a background process may still hold it."""
        chunks_after_exit = 0
        while source in (ready := select.select([source, exited], [], [])[0]) and (chunk := os.read(source, _CHUNK)):
            try:
                _write(tee, chunk)
            except OSError as error:
                self.tee_error = error
            with suppress(OSError):
                _write(1, chunk)
            chunks_after_exit += exited in ready
            if chunks_after_exit > 16:  # more than a pipe holds
                return


def _wait(process: int) -> int:
    while True:
        awaited = {*_FORWARDED, signal.SIGCHLD}
        if hasattr(signal, "sigwaitinfo"):
            info = signal.sigwaitinfo(awaited)
            number, is_from_keyboard = info.si_signo, info.si_pid == 0
        else:
            number, is_from_keyboard = signal.sigwait(awaited), os.isatty(0)
        if number == signal.SIGCHLD:
            ended, status = os.waitpid(process, os.WNOHANG)
            if ended:
                return os.waitstatus_to_exitcode(status)
        # The terminal sends Ctrl-C to the child itself, and a second one makes most harnesses quit.
        elif not (is_from_keyboard and number in (signal.SIGINT, signal.SIGQUIT)):
            os.kill(process, number)


def _feed(target: int, content: bytes, relay: bool) -> None:
    with suppress(OSError):
        _write(target, content)
        while relay and (chunk := os.read(0, _CHUNK)):
            _write(target, chunk)
    os.close(target)


def _write(target: int, content: bytes) -> None:
    rest = memoryview(content)
    while rest:
        try:
            rest = rest[os.write(target, rest) :]
        except BlockingIOError:
            select.select([], [target], [])
