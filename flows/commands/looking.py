"""`inspect`, `explain`, `recover` and `sql`."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec

from ...config import times
from ...config.errors import UsageError
from ...config.load import load
from ...config.settings import Settings
from ...config.text import printable, storable
from ...reports import shelf, terminal
from ..window import parse_moment
from . import emit, show, skip_unused_modules


class _Ending(msgspec.Struct):
    until: datetime


def inspect(options: Namespace) -> None:
    settings = load(options.config)
    results = [_inspected(settings, name) for name in options.files]

    def lines() -> Iterator[str]:
        for each in results:
            reason = f" ({each['reason']})" if each["reason"] else ""
            yield f"{each['path']}: {each['lane']}{reason}, harness {each['harness'] or 'unknown'}"
            yield f"  id {each['native_id'] or 'none'}, first user turn on line {each['first_user_line'] or 'none'}"
            if each["marker"]:
                yield "  wears " + " ".join(f"{key}={value}" for key, value in each["marker"].items())
            yield from (f"  line {damage['line']}: {damage['cause']}" for damage in each["damage"][:5])

    show(options, results, lines)


def _inspected(settings: Settings, name: str) -> dict[str, Any]:
    from ...transforms.ingest.listing import dedicated_folders
    from ...transforms.ingest.probe import probe
    from ...transforms.ingest.reader import FileState, Reader
    from ...transforms.ingest.transcripts import Transcript, new_facts

    found = probe(os.path.abspath(name))
    if not isinstance(found, tuple):
        raise UsageError(f"{name} {found or 'does not exist'}")
    try:
        with Reader(found[0], FileState(0, "transcript", name, 0, 0)) as reader:
            transcript = Transcript(found[0], settings.zone, new_facts(reader))
            transcript.read(reader, settings.identity.grace_hours)
    except OSError as error:
        raise UsageError(f"{name}: {error.strerror}") from None
    facts = transcript.facts
    is_dedicated = facts.lane != "child" and facts.folder in dedicated_folders(settings)
    return {
        "path": storable(name),
        "harness": facts.harness,
        "native_id": facts.native_id,
        "lane": "wrapper" if is_dedicated else facts.lane,
        "reason": None if is_dedicated else facts.reason,
        "first_user_line": facts.first_user_line,
        "marker": transcript.marker,
        "damage": [{"line": line, "cause": cause} for line, cause in transcript.damage.items()],
    }


def explain(options: Namespace) -> None:
    skip_unused_modules()
    from ...transforms.lookup import bound_snapshot, explain

    settings = load(options.config)
    at = parse_moment(settings, "--at", options.at) if options.at else None
    until = max(times.now(), _latest_until(settings))
    with bound_snapshot(settings, until, explain.meanings(options.query)) as database:
        found = explain.explain(database, settings, options.query, at)
    show(options, found, lambda: terminal.explanation(found))


def recover(options: Namespace) -> None:
    skip_unused_modules()
    from ...transforms.lookup import bound_snapshot, recover

    settings = load(options.config)
    with bound_snapshot(settings, _latest_until(settings)) as database:
        records = recover.reconstruct(database, settings)
    for document in [records] if options.json else records:
        emit(msgspec.json.encode(document))


def sql(options: Namespace) -> None:
    """Rows stream out, so a large result takes no more memory than a small one."""
    from ...transforms.judgements import Judgements
    from ...transforms.lookup import bound_snapshot, views
    from ...transforms.verdicts import apply_judgements

    settings, now = load(options.config), times.now()
    report = shelf.read_latest(settings.layout)
    findings = apply_judgements(report, Judgements.read(settings.layout), now).findings if report else []
    encode, write = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode, sys.stdout.buffer.write
    with bound_snapshot(settings, report.until if report else now) as database:
        batches = views.query(database, settings, findings, options.query)
        header, separator = next(batches).schema.names, b""
        write(b"[" if options.json else _tabbed(header))
        for rows in filter(None, (batch.to_pylist() for batch in batches)):
            write(separator + encode(rows)[1:-1] if options.json else b"".join(_tabbed(row.values()) for row in rows))
            separator = b","
        write(b"]\n" * options.json)


def _tabbed(values: Any) -> bytes:
    texts = (
        "" if value is None else times.iso(value) if isinstance(value, datetime) else str(value) for value in values
    )
    return "\t".join(printable(text, keep="") for text in texts).encode() + b"\n"


def _latest_until(settings: Settings) -> datetime:
    report = shelf.read(settings.layout.latest, _Ending)
    return report.until if report else times.now()
