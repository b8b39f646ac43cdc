"""Turns a validation error into the key at fault and its fix."""

import difflib
import re
from typing import Any

import msgspec

from .settings import LOADER_FIELDS, CohortPolicy, Settings, TranscriptSource

_TOML_WORDS = {"`object`": "a table", "`array`": "a list", "`str`": "text", " | null": ""}


def explain_invalid(error: str, document: dict[str, Any]) -> str:
    problem, _, place = error.partition(" - at `$.")
    place = place.rstrip("`")
    if place.startswith("cohorts[...]"):
        place = place.replace("[...]", f".{_invalid_cohort(document['cohorts'])}")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        known = _keys_at(place)
        close = difflib.get_close_matches(unknown[1], known, n=1)
        fix = f"Did you mean `{close[0]}`?" if close else f"Remove it, or use one of: {', '.join(known)}."
        return f"unknown key `{place}{'.' * bool(place)}{unknown[1]}`. {fix}"
    for word, plain in _TOML_WORDS.items():
        problem = problem.replace(word, plain)
    return f"`{place}`: {problem}."


def _invalid_cohort(cohorts: dict[str, Any]) -> str:
    for name, policy in cohorts.items():
        try:
            msgspec.convert(policy, CohortPolicy)
        except msgspec.ValidationError:
            return name
    return "*"


def _keys_at(place: str) -> list[str]:
    if place.startswith("cohorts."):
        section = CohortPolicy
    elif place.startswith("sources.transcripts"):
        section = TranscriptSource
    else:
        section = type(getattr(Settings(), place)) if place else Settings
    return [key for key in section.__struct_fields__ if key not in LOADER_FIELDS]
