import gc
import os

import jinja2
import pytest
from hypothesis import HealthCheck, settings
from support import Site, scratch_environment

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # the libraries that the tests have loaded need not be scanned again


@pytest.fixture(scope="session", autouse=True)
def templates_compiled_once(tmp_path_factory):
    """Each new data folder would compile them again, which is a quarter of a small run."""
    shared = jinja2.FileSystemBytecodeCache(str(tmp_path_factory.mktemp("templates")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jinja2, "FileSystemBytecodeCache", lambda _folder: shared)
        yield


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """The product reads the harnesses' folders by default, so no test may see the real ones."""
    home = tmp_path_factory.mktemp("home")
    wanted = scratch_environment(home)
    for name in set(os.environ) - set(wanted):
        monkeypatch.delenv(name)
    for name, value in wanted.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)
