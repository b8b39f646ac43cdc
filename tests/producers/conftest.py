import json
import os
import subprocess
import time

import pytest
from session_audit.config.load import load
from session_audit.flows import pipeline
from support import cli


class Shop:
    """A real git checkout, with a config beside it."""

    def __init__(self, root):
        self.root, self.repo, self.config = root, root / "repo", root / "session-audit.toml"
        self.state = root / "audit/state"
        self.config.write_text('data_dir = "audit"\n')
        self.repo.mkdir()
        self.git("init", "-q")
        for key, value in (
            ("user.name", "agent"),
            ("user.email", "agent@example.invalid"),
            ("protocol.file.allow", "always"),
        ):
            self.git("config", "--global", key, value)

    def git(self, *words):
        return subprocess.run(["git", *words], cwd=self.repo, check=True, capture_output=True, text=True).stdout

    def sh(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.repo, check=True, capture_output=True)

    def call(self, *words, **options):
        return cli(*words, cwd=self.repo, **options)

    def agent(self, script, *options, **more):
        return self.call("launch", "--prompt", "Work.", *options, "--", "sh", "-ec", script, **more)

    def rows(self, name="sweeps"):
        return [json.loads(line) for line in (self.state / f"{name}.jsonl").read_bytes().splitlines()]

    def audit(self, until=None):
        return json.loads(pipeline.execute(load(str(self.config)), None, until).json)

    def session(self, **variables):
        """The environment of a run that began a second ago."""
        named = {"SESSION_ID": "ab12", "SESSION_START_ID": "ab12", "SESSION_START_EPOCH": str(time.time() - 1)}
        named |= {"SESSION_PRODUCER": "v1"} | variables
        return os.environ | {f"AGENT_{name}": value for name, value in named.items() if value}


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path.resolve())
