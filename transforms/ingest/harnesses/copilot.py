"""GitHub Copilot CLI: `events.jsonl`. The names of its edit tools are unconfirmed, so its writes are not read."""

from .base import Adapter, Record, dig, texts


class Copilot(Adapter):
    name = "copilot"
    reads_writes = False

    @staticmethod
    def recognises(record: Record, kind: str | None) -> bool:
        return kind in ("session.start", "session.resume", "user.message") and "data" in record

    def read_head(self, record: Record, line: int) -> bool:
        kind, data = record.get("type"), record.get("data")
        if kind == "session.start":
            self.note(native_id=dig(data, "sessionId"), began=dig(data, "startTime"), cwd=dig(data, "context", "cwd"))
        self.note(began=record.get("timestamp"))
        if kind != "user.message" or record.get("agentId") or dig(data, "isAutopilotContinuation"):
            return False
        if str(dig(data, "source")).startswith(("agent-", "skill-")):
            return False
        return self.take_prompt("\n".join(texts(dig(data, "content"))), line)
