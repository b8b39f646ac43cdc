"""Times given on the command line or to a flow."""

import re
from datetime import UTC, datetime, timedelta

from ..config.errors import UsageError
from ..config.settings import Settings
from ..config.times import is_bare_date, parse_time


def parse_moment(settings: Settings, option: str, text: str, *, through_the_day: bool = False) -> datetime:
    """A bare date is a UTC day: its start, or with `through_the_day` its end."""
    if re.fullmatch(r"[12]\d{3}(\d\d)?", text.strip()):  # as epoch seconds it would be in 1970
        raise UsageError(f"{option} {text!r} is only a year or a month: write it as YYYY-MM-DD")
    is_date = is_bare_date(text)
    try:
        return parse_time(text, UTC if is_date else settings.zone) + timedelta(days=is_date and through_the_day)
    except ValueError as error:
        raise UsageError(f"{option} {text!r} {error}") from None


def parse_window(settings: Settings, since: str | None, until: str | None) -> tuple[datetime | None, datetime | None]:
    start = None if since is None else parse_moment(settings, "--since", since)
    end = None if until is None else parse_moment(settings, "--until", until, through_the_day=True)
    if start and end and start >= end:
        raise UsageError(f"--since {since} is not before --until {until}")
    return start, end
