"""Rewrites another guard's rows into ours, as `[sweep_mapping]` says."""

from typing import Any

import msgspec
from msgspec import UNSET

from ...config.rows import Sweep
from ...config.settings import SweepMapping

_OBJECTS = msgspec.json.Decoder(dict[str, Any], float_hook=str)


class MappedDecoder:
    """A row with our names for the mapped fields, and none of theirs, is one of ours. Both can share a file."""

    def __init__(self, mapping: SweepMapping) -> None:
        self.mapping = mapping
        # A field that has the same name on both sides says nothing of whose a row is.
        self.fields = {ours: theirs for ours, theirs in mapping.fields.items() if ours != theirs}
        self._containers = {theirs.partition(".")[0] for theirs in self.fields.values()} - {*Sweep.__struct_fields__}
        # Where these are mapped, their field of our name means something else, and must not stand in for a lost one.
        self._cleared = dict.fromkeys(self.fields.keys() & {"verdict", "session_start"})
        self.values = {
            name: {_word(theirs): ours for theirs, ours in table.items()} for name, table in mapping.values.items()
        }

    def decode(self, line: bytes) -> Sweep:
        row = _OBJECTS.decode(line)
        renamed = _renamed(row, self.fields)
        if renamed or self.fields.keys().isdisjoint(row) or not self._containers.isdisjoint(row):
            row |= self._cleared | renamed
            row |= {name: value for name, value in self.mapping.constants.items() if row.get(name) is None}
        self._translate(row)
        paths = row.get("paths")
        row["paths"] = list(map(self._entry, paths)) if isinstance(paths, list) else self._entry(paths)
        return msgspec.convert(row, Sweep)

    def _entry(self, entry: object) -> object:
        return self._translate(entry | _renamed(entry, self.mapping.path_fields)) if isinstance(entry, dict) else entry

    def _translate(self, row: dict[str, Any]) -> dict[str, Any]:
        for name, table in self.values.items():
            if row.get(name) is not None:
                row[name] = table.get(_word(row[name]), row[name])
        return row


def _word(value: object) -> str:
    return str(value).strip().lower()


def _renamed(row: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {ours: value for ours, theirs in names.items() if (value := _dig(row, theirs)) is not UNSET}


def _dig(value: Any, dotted: str) -> Any:
    if dotted in value:
        return value[dotted]
    for key in dotted.split("."):
        if value is None:
            break
        if not isinstance(value, dict) or key not in value:
            return UNSET
        value = value[key]
    return value
