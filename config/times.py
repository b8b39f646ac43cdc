"""Every spelling of a time that evidence, the config and the command line may use."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
# As seconds this is the year 5138, and as milliseconds 1973, so the two ranges do not meet in practice.
_FIRST_MILLISECONDS = 1e11
_LAST_YEAR = 5000
LAST_MICROS = (datetime(_LAST_YEAR, 1, 1, tzinfo=UTC) - EPOCH) // MICROSECOND - 1
_DATE = r"\d{4}[-/]\d\d[-/]\d\d|(?:19|20)\d{6}"


def now() -> datetime:
    return datetime.now(UTC)


def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def to_micros(moment: datetime) -> int:
    since = moment - EPOCH
    return (since.days * 86400 + since.seconds) * 1_000_000 + since.microseconds  # dividing timedeltas is slow


def from_micros(micros: int) -> datetime:
    return EPOCH + micros * MICROSECOND


def is_bare_date(text: str) -> bool:
    return re.fullmatch(_DATE, text.strip()) is not None


def parse_time(text: str, zone: tzinfo | None) -> datetime:
    """Reads ISO 8601, or epoch seconds or milliseconds. A time with no offset is in `zone`, or else the machine's.

    The ValueError names the cause and never repeats the text, which may come from a transcript.
    """
    text = text.strip()
    try:
        if text[4:5] != "-" and re.fullmatch(r"\d+(\.\d+)?([eE]\+?\d+)?", text) and not is_bare_date(text):
            number = float(text)
            moment = datetime.fromtimestamp(number / 1000 if number >= _FIRST_MILLISECONDS else number, UTC)
        else:
            moment = _parse_iso(text)
        moment = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except ValueError, OverflowError, OSError:
        if re.match(r"\d\d?[/.-]\d\d?[/.-]\d{2,4}\b", text):
            raise ValueError("is ambiguous between day-first and month-first: write it as YYYY-MM-DD") from None
        raise ValueError("is not an ISO 8601 time, or epoch seconds or milliseconds") from None
    if not 1970 <= moment.year < _LAST_YEAR:
        raise ValueError(f"is outside the years 1970 to {_LAST_YEAR}")
    return moment


def parse_micros(value: object, zone: tzinfo | None) -> int | None:
    """An optional time field: None where it is absent or odd."""
    if type(value) not in (str, int, float):
        return None
    try:
        return to_micros(parse_time(str(value), zone))
    except ValueError:
        return None


def _parse_iso(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        text = re.sub(r" ?(UTC|GMT|Z)$", "Z", text.upper().replace("/", "-"))
        text = re.sub(r" (?=[+-]\d\d:?\d\d$)", "", text)
    # ISO 8601 allows leap seconds, which Python does not read.
    text, leap_second = re.subn(r"(?<=\d\d:59):60", ":59", text)
    return datetime.fromisoformat(text) + timedelta(seconds=leap_second)
