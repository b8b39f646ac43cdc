"""Which paths a configured source covers."""

import re


def covering_pattern(source: str) -> str:
    """A regular expression, for Polars or DuckDB, of the paths in a source: a file, a folder or a glob."""
    literal = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", source)
    wild = literal.replace(r"\*\*/", "(.*/)?").replace(r"\*\*", ".*").replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
    wild = re.sub(r"\\\[.+?\\\]", "[^/]", wild)
    return f"^({literal}|{wild})(/|$)"
