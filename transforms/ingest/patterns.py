"""Which paths a configured source covers."""

import re
from collections.abc import Collection


def covering_pattern(source: str) -> str:
    """A regular expression, for Python or DuckDB, of the paths in a source: a file, a folder or a glob."""
    literal = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", source)
    wild = literal.replace(r"\*\*/", "(.*/)?").replace(r"\*\*", ".*").replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
    wild = re.sub(r"\\\[.+?\\\]", "[^/]", wild)
    return f"^({literal}|{wild})(/|$)"


def covered(paths: Collection[str], sources: list[str]) -> set[str]:
    if not (paths and sources):
        return set()
    return set(filter(re.compile("|".join(map(covering_pattern, sources))).match, paths))
