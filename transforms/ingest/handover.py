"""Passes a worker's large results by file. Through the pool's pipe they take three times as long."""

import pickle
import shutil
from collections.abc import Callable
from concurrent.futures import Executor
from itertools import count
from pathlib import Path

from ...config.disk import make_private_folder, private


class Handover:
    """The caller holds the run lock, so whatever is in the folder is from a run that was killed."""

    def __init__(self, pool: Executor, folder: Path) -> None:
        self._pool, self._folder, self._numbers = pool, folder, count()
        self.clear()
        make_private_folder(folder)

    def begin[Result](self, work: Callable[[], Result]) -> Callable[[], Result]:
        """Returns a function to call once, which waits for the result."""
        path = self._folder / str(next(self._numbers))
        saved = self._pool.submit(_save, work, path)

        def take() -> Result:
            saved.result()
            with path.open("rb") as file:
                path.unlink()
                return pickle.load(file)

        return take

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _save(work: Callable[[], object], path: Path) -> None:
    result = work()
    with open(path, "wb", opener=private) as file:
        pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)
