"""Where things live inside `data_dir`."""

from pathlib import Path

from .disk import is_there, make_private_folder


class Layout:
    def __init__(self, data_dir: str) -> None:
        self.root = root = Path(data_dir)
        self.store = root / "store"
        self.spill = root / "spill"
        self.handover = root / ".handover"
        self.run_lock = root / "run.lock"
        self.running = root / "running"
        self.history = root / "history.jsonl"
        self.judgements = root / "judgements.jsonl"
        self.outbox = root / "alerts.json"
        self.metrics = root / "metrics.prom"
        self.prefect = root / "prefect"

        self.reports = root / "reports"
        self.latest = self.reports / "latest"
        self.templates = root / "cache"

        self.state = root / "state"
        self.ledger = self.state / "ledger.jsonl"
        self.sweeps = self.state / "sweeps.jsonl"
        self.records = self.state / "session-records.jsonl"
        self.tee = self.state / "tee"
        self.journal = self.state / "journal"
        self.adoptions = self.state / "adoptions"
        self.births = self.state / "births"

    @property
    def is_store_lost(self) -> bool:
        """Starting afresh would forget evidence whose sources are gone."""
        return is_there(self.latest) and not is_there(self.store)

    def create(self) -> None:
        ignore = make_private_folder(self.root) / ".gitignore"
        if not ignore.exists() or not ignore.stat().st_size:
            ignore.write_text("*\n")
