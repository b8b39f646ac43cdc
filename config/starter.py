"""The commented config that `init` writes."""

import json
from pathlib import Path

from .usual_folders import existing_folders

# Where gptme agents keep these, below their workspace.
_USUAL_LOGS = {"ledger": "state/provenance", "sweeps": "state/sweeps*.jsonl*", "records": "state/sessions"}


def starter_config(folder: Path) -> tuple[str, list[str]]:
    """Its text, and the sources that it lists."""
    lines, found = [], []
    for kind, pattern in _USUAL_LOGS.items():
        exists = any(folder.glob(pattern))
        lines.append(f"{'' if exists else '# '}{kind} = [{json.dumps(pattern)}]")
        found += [pattern] * exists
    for source in existing_folders():
        path = Path(source.path)
        found.append(f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else source.path)
        lines += ["", "[[sources.transcripts]]", f"path = {json.dumps(found[-1], ensure_ascii=False)}"]
    template = Path(__file__).with_name("starter.toml").read_text(encoding="utf-8")
    return template.replace("# SOURCES FOUND", "\n".join(lines)), found
