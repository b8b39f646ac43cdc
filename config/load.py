"""Finds, reads and checks the config file."""

import os
import re
import tomllib
from pathlib import Path
from stat import S_ISREG
from typing import Any

import msgspec

from . import usual_folders
from .disk import is_there
from .errors import UsageError
from .rows import Sweep, SweepPath
from .settings import LOADER_FIELDS, Settings
from .times import parse_time

FILE_NAME = "session-audit.toml"
CONFIG_VARIABLE = "SESSION_AUDIT_CONFIG"
# Passed on by a command that found no config, so that a flow in another working folder does not find one.
NO_FILE = "(defaults)"


def find_config(named: str | None) -> Path | None:
    if named := named or os.environ.get(CONFIG_VARIABLE):
        return Path(os.path.abspath(os.path.expanduser(named)))
    for folder in (Path.cwd(), *Path.cwd().parents):
        candidate = folder / FILE_NAME
        # A config decides where alerts go, so one that another user left in a shared parent folder is not taken.
        if is_there(candidate, S_ISREG) and candidate.stat().st_uid in (os.getuid(), 0):
            return candidate
    from platformdirs import user_config_path

    candidate = user_config_path("session-audit") / FILE_NAME
    return candidate if is_there(candidate, S_ISREG) else None


def default_data_dir() -> str:
    from platformdirs import user_state_dir

    return user_state_dir("session-audit")


def load(named: str | None) -> Settings:
    file = None if named == NO_FILE else find_config(named)
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file else {}
        return _settle(_validate(document), file, has_sources="sources" in document)
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}. `session-audit init` writes a config.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 (it may be UTF-16). Save it as UTF-8.") from None
    except ValueError as error:
        raise UsageError(f"{file}: {error}") from None


def secret(value: str) -> str:
    """Fills in `${NAME}` from the environment. The result must reach no log, report or store."""

    def look_up(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise UsageError(f"the config needs the environment variable {match[1]}, which is not set")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", look_up, value)


def _validate(document: dict[str, Any]) -> Settings:
    if reserved := set(LOADER_FIELDS) & set(document):
        raise ValueError(f"unknown key `{min(reserved)}`. Remove it.")
    gate, cohorts = document.get("gate", {}), document.get("cohorts", {})
    if isinstance(gate, dict) and isinstance(cohorts, dict):
        inherited = {name: gate | each if isinstance(each, dict) else each for name, each in cohorts.items()}
        document = document | {"cohorts": inherited}
    try:
        return msgspec.convert(document, Settings)
    except msgspec.ValidationError as error:
        from .complaints import explain_invalid

        raise ValueError(explain_invalid(str(error), document)) from None


def _settle(settings: Settings, file: Path | None, *, has_sources: bool) -> Settings:
    base = os.path.realpath(file.parent) if file else os.path.expanduser("~")

    def absolute(path: str) -> str:
        return os.path.normpath(os.path.join(base, os.path.expanduser(path)))

    settings.config_file, settings.base_dir = file and str(file), base
    settings.data_dir = absolute(settings.data_dir or default_data_dir())
    sources = settings.sources
    if not has_sources:
        sources.transcripts = usual_folders.existing_folders()
    for paths in (sources.ledger, sources.sweeps, sources.records, settings.identity.scratch):
        paths[:] = map(absolute, paths)
    for source in sources.transcripts:
        source.path = absolute(source.path)
        source.dedicated = source.dedicated and source.dedicated.strip().lower()
        if source.retention_days is None and (source.path + "/").startswith(usual_folders.claude_projects() + "/"):
            source.retention_days = usual_folders.CLAUDE_RETENTION_DAYS
    settings.remap = {old.rstrip("/"): absolute(new) for old, new in settings.remap.items()}
    settings.producers.journal_dir = settings.producers.journal_dir and absolute(settings.producers.journal_dir)
    settings.alerts.metrics_file = settings.alerts.metrics_file and absolute(settings.alerts.metrics_file)
    _settle_times(settings)
    _check_mapping(settings)
    return settings


def _settle_times(settings: Settings) -> None:
    try:
        zone = settings.zone
    except KeyError, ValueError, OSError:
        raise ValueError(f'`timezone`: {settings.timezone!r} is no IANA name, such as "Europe/Berlin"') from None
    for name, policy in settings.cohorts.items():
        if policy.since is not None:
            try:
                policy.since = parse_time(str(policy.since), zone)
            except ValueError as error:
                raise ValueError(f"`cohorts.{name}.since`: {policy.since} {error}") from None


def _check_mapping(settings: Settings) -> None:
    mapping, of_sweep, of_path = settings.sweep_mapping, Sweep.__struct_fields__, SweepPath.__struct_fields__
    tables = {"fields": of_sweep, "path_fields": of_path, "values": of_sweep + of_path, "constants": of_sweep}
    for table, known in tables.items():
        if unknown := set(getattr(mapping, table)) - set(known):
            raise ValueError(f"unknown key `sweep_mapping.{table}.{min(unknown)}`. Use one of: {', '.join(known)}.")
