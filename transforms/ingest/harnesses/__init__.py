"""One adapter for each harness. A new harness is a module here, and its name in ADAPTERS."""

from datetime import tzinfo

from .base import Adapter, Facts, Record
from .claude_code import ClaudeCode
from .codex import Codex
from .copilot import Copilot
from .gemini import Gemini
from .gptme import Gptme
from .grok_build import GrokBuild
from .pi import Pi

ADAPTERS: dict[str, type[Adapter]] = {
    adapter.name: adapter for adapter in (ClaudeCode, Codex, Pi, Copilot, GrokBuild, Gemini, Gptme)
}


def by_content(record: Record, facts: Facts, path: str, zone: tzinfo | None) -> Adapter | None:
    kind = record.get("type")
    if kind is None or isinstance(kind, str):
        for adapter in ADAPTERS.values():
            if adapter.recognises(record, kind):
                facts.harness, facts.are_writes_readable = adapter.name, adapter.reads_writes
                return adapter(facts, path, zone)
    return None
