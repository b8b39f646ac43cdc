"""`hook install` and `hook uninstall`: the guard as git's pre-commit hook."""

import os
import shlex
import sys
from pathlib import Path
from stat import S_ISREG

from ..config.disk import is_there
from ..config.errors import UsageError
from ..config.settings import Settings
from .checkout import git

_SIGNATURE = "# Written by `session-audit hook install`."
_KEPT = "pre-commit.before-session-audit"


def own_command(settings: Settings, *words: str) -> str:
    """By the interpreter's full path, since hooks often run with a bare PATH. -P keeps the checkout's modules out."""
    config = ["--config", settings.config_file] if settings.config_file else []
    return shlex.join([sys.executable, "-P", "-m", "session_audit.flows", *words, *config])


def install(settings: Settings, *, enforce: bool) -> Path:
    hook = _hook_path()
    if hook.parent.parts[-2:] == (".husky", "_"):
        raise UsageError(
            "husky writes this folder anew. Add the line `session-audit guard` to .husky/pre-commit instead."
        )
    hook.parent.mkdir(parents=True, exist_ok=True)
    if os.path.lexists(hook) and not _is_ours(hook):
        if os.path.lexists(hook.with_name(_KEPT)):
            raise UsageError(f"both {hook} and {_KEPT} beside it are someone else's. Merge them, or remove one.")
        hook.rename(hook.with_name(_KEPT))
    guard = (
        f"exec {own_command(settings, 'guard', '--enforce')}"
        if enforce
        else f"{own_command(settings, 'guard')} || true"
    )
    script = (
        f"#!/bin/sh\n{_SIGNATURE}\n"
        f'kept="$(dirname -- "$0")/{_KEPT}"\n'
        'if [ -x "$kept" ]; then "$kept" "$@" || exit; fi\n'
        f"{guard}\n"
    )
    draft = hook.with_name(".pre-commit.draft")
    draft.write_bytes(os.fsencode(script))
    draft.chmod(0o755)
    draft.replace(hook)
    return hook


def uninstall() -> Path | None:
    hook = _hook_path()
    if not _is_ours(hook):
        return None
    if os.path.lexists(kept := hook.with_name(_KEPT)):
        kept.replace(hook)
    else:
        hook.unlink()
    return hook


def _hook_path() -> Path:
    """git applies `core.hooksPath` and linked worktrees to this answer."""
    return Path(os.path.abspath(git("rev-parse", "--git-path", "hooks").removesuffix("\n"))) / "pre-commit"


def _is_ours(hook: Path) -> bool:
    return is_there(hook, S_ISREG) and _SIGNATURE.encode() in hook.read_bytes()
