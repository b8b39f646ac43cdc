"""Numbers as words, the same on the page, in the terminal and in an alert."""

from datetime import datetime


def percent(share: float | None, digits: int = 1) -> str:
    """Never rounds to 100% what is less, nor to 0% what is more."""
    if share is None:
        return "n/a"
    if share in (0, 1):
        return f"{share:.0%}"
    step = 10.0**-digits
    value = min(100 * share, 100 - step)
    return f"<{step:g}%" if value < step / 2 else f"{value:.{digits}f}%"


def percent_beside(share: float, limit: float) -> str:
    """With as many digits as it takes to tell the share from its limit."""
    digits = next((digits for digits in range(1, 6) if percent(share, digits) != percent(limit, digits)), 1)
    return percent(share, digits)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def moment(at: datetime | None) -> str:
    return f"{at:%Y-%m-%d %H:%M} UTC" if at else "never"


def duration(hours: float) -> str:
    if hours < 1:
        return counted(round(hours * 60), "minute")
    return counted(round(hours), "hour") if hours < 72 else counted(round(hours / 24), "day")


def listed(items: list[str], most: int = 5) -> str:
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest:,} more" if rest > 0 else "")
