"""The session marker: how the launcher stamps it, and when a prompt wears it rather than quotes it."""

import re

TOKEN = "_SESSION_SENTINEL="
UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"

_PAIR = r"""[ \t]+([\w.-]+)=(?:"([^"\n]*)"|([^\s-]*+(?:-(?!->)[^\s-]*+)*+))"""
_MARKER = rf"[ \t\ufeff]*+(?:<!--[ \t]*+)?\w++=(?<=\w{TOKEN})({UUID})(?!\w|-(?!->))((?:{_PAIR})*+)"
_FENCE = r"[ \t]*+(?P<item>(?:[-*+]|\d++[.)])[ \t]++)?(?P<fence>`{3,}+(?=[^`\n]*+$)|~{3,}+)(?P<info>.*)"
_MARKER_OR_FENCE = re.compile(rf"^(?:{_MARKER}|{_FENCE})", re.MULTILINE)
_PAIRS = re.compile(_PAIR)
_MENTION = re.compile(rf"""{TOKEN}\s*+["']?{UUID}""")


def stamp(prefix: str, sentinel: str, **fields: str) -> str:
    pairs = " ".join(f"{key}={value}" for key, value in fields.items())
    return f"<!-- {prefix}{TOKEN}{sentinel} {pairs} -->"


def worn_marker(prompt: str) -> dict[str, str] | None:
    """The first whole marker that opens a line outside a code fence, as its sentinel and fields."""
    if TOKEN not in prompt:
        return None
    open_fence, open_indent = "", 0
    for match in _MARKER_OR_FENCE.finditer(prompt):
        if fence := match["fence"]:
            indent = len(prompt[match.start() : match.start("fence")].expandtabs(4))
            is_bare = not match["item"] and not match["info"].strip()
            if not open_fence:
                open_fence, open_indent = fence, indent
            elif is_bare and fence.startswith(open_fence) and indent < open_indent + 4:
                open_fence = ""
        elif not open_fence:
            fields = {key: quoted or bare for key, quoted, bare in _PAIRS.findall(match[2])}
            if fields.get("session_id") or fields.get("run_id"):
                fields["sentinel"] = match[1].lower()
                return fields
    return None


def mentions_marker(prompt: str) -> bool:
    return _MENTION.search(prompt) is not None
