"""The command line. Each command's module is imported only when it is called, so that the guard starts fast."""

import argparse
import gc
import os
import sys
from importlib import import_module
from typing import Any, NoReturn

from ..config import VERSION
from ..config.errors import AuditError, UsageError
from ..config.text import printable

WRONG_CALL, AUDIT_FAILED, INTERRUPTED = 2, 4, 130
DEBUG_VARIABLE = "SESSION_AUDIT_DEBUG"
_OFTEN_CALLED = ("run", "guard", "launch")


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    """Building every command would take a tenth of the guard's time, so with `only` most are left out."""
    parser = argparse.ArgumentParser(
        "session-audit",
        description="May this commit guard be enforced, and is anything attributed to the wrong run?",
        epilog="T is an ISO date or time. Exit 2: a wrong call or config. Exit 4: the audit itself failed.",
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=VERSION)
    parser.add_argument("--config", metavar="FILE", help="may also follow the command")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, module: str, summary: str, *, prints: bool = True, under: Any = commands) -> Any:
        if only and only != name:
            return lambda *_, **__: None
        each = under.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        each.set_defaults(handler=(module, name.replace("-", "_")))
        each.add_argument(
            "--config", metavar="FILE", default=argparse.SUPPRESS, help="default: the nearest session-audit.toml"
        )
        if prints:
            each.add_argument("--json", action="store_true", help="print one JSON document")
        return each.add_argument

    direct = {"action": "store_true", "help": "run the same stages without Prefect"}
    add = command("run", "auditing", "Ingest what is new, audit all evidence, and publish the report")
    add("--until", metavar="T", help="audit the evidence before T (default: now)")
    add("--direct", **direct)
    add = command("backfill", "auditing", "Report a past window, whole and day by day")
    add("--since", metavar="T", required=True)
    add("--until", metavar="T", required=True, help="a bare date includes that whole UTC day")
    add("--direct", **direct)
    command("serve", "operating", "Run the audit on its schedule until stopped", prints=False)

    add = command("gate", "deciding", "A cohort's latest decision. Exit 0 accept, 1 reject, 3 inconclusive")
    add("cohort", metavar="COHORT")
    add = command("findings", "deciding", "Open findings by cause. Exit 0 ok, 1 alert, 3 no data")
    add("--all", action="store_true", help="list every finding of each cause")
    add = command("review", "deciding", "Record that would-refuse paths were inspected")
    add("cohort", metavar="COHORT")
    add("glob", metavar="GLOB", help="a path, or a pattern whose * also matches /")
    add("--as", dest="verdict", required=True, choices=["correct", "false-alarm"])
    add("--note", metavar="TEXT", required=True)
    add = command("ack", "deciding", "Acknowledge findings seen so far")
    add("ids", metavar="ID", nargs="*")
    add("--kind", metavar="K", help="all of this kind")
    add("--before", metavar="T", help="all whose session or run began before T")
    add("--note", metavar="TEXT", required=True)
    add("--expires", metavar="T", help="when they open again")

    add = command("inspect", "looking", "Classify transcripts, with no store")
    add("files", metavar="FILE", nargs="+")
    add = command("explain", "looking", "Every run behind a label or UUID, or a file's writes and sweeps")
    add("query", metavar="LABEL|UUID|PATH")
    add("--at", metavar="T", help="only the runs that could have been alive at T")
    command("recover", "looking", "Print reconstructed records for orphans and found transcripts")
    add = command("sql", "looking", "Run one read-only query over the store's views")
    add("query", metavar="QUERY")

    add = command("launch", "producing", "Start an agent as a recorded run", prints=False)
    add("--backend", metavar="B", help="default: from the command's name")
    add("--prompt", metavar="TEXT")
    add("--prompt-file", metavar="F")
    add("--tee", action="store_true", help="keep stdout as the run's transcript")
    add("--new", action="store_true", help="inside a run, start a child run")
    add(
        "command",
        metavar="-- COMMAND...",
        nargs=argparse.REMAINDER,
        help="an argument {prompt} becomes marker and prompt",
    )
    add = command("guard", "producing", "Judge the staged paths, and record the attempt", prints=False)
    add("--enforce", action="store_true", help="exit 1 on a refusal (default: shadow mode)")
    add("paths", metavar="PATH", nargs="*")
    add = command("adopt", "producing", "Let the current run take paths over")
    add("paths", metavar="PATH", nargs="+")
    hook = commands.add_parser("hook", help="Set up git's and Claude Code's hooks")
    hook.add_argument("--config", metavar="FILE", default=argparse.SUPPRESS)
    hooks = hook.add_subparsers(metavar="ACTION", required=True)
    add = command("install", "producing", "Make the guard git's pre-commit hook", prints=False, under=hooks)
    add("--enforce", action="store_true", help="refuse commits (default: shadow mode)")
    command("uninstall", "producing", "Remove it, and put back any earlier hook", prints=False, under=hooks)
    command("settings", "producing", "Print the lines for Claude Code's settings.json", under=hooks)
    command("session-start", "producing", "The handler that those lines name", prints=False, under=hooks)

    command("init", "operating", "Write a commented config that lists the sources found")
    add = command("doctor", "operating", "Check the installation. Exit 1 on a fault")
    add("--repair", action="store_true", help="rebuild a damaged store, and set the old one aside")
    add = command("demo", "auditing", "Write made-up evidence, and audit it")
    add("folder", metavar="FOLDER", nargs="?", default="session-audit-demo", help="default: %(default)s")
    add("--direct", **direct)
    return parser


def dispatch(words: list[str]) -> int:
    options = build_parser(words[0] if words and words[0] in _OFTEN_CALLED else None).parse_args(words)
    module, name = options.handler
    try:
        code = getattr(import_module(f".commands.{module}", __package__), name)(options) or 0
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        return 141  # as if by SIGPIPE: a reader that left early must not turn a refusal into exit 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        if os.environ.get(DEBUG_VARIABLE):
            import traceback

            traceback.print_exc()
        is_expected = isinstance(error, UsageError | AuditError | OSError)
        message = str(error) if is_expected else f"{type(error).__name__}: {error} ({DEBUG_VARIABLE}=1 shows where)"
        print(f"session-audit: {printable(message)}", file=sys.stderr)
        return WRONG_CALL if isinstance(error, UsageError) else AUDIT_FAILED


def main() -> NoReturn:
    gc.set_threshold(2_000_000)  # loading libraries and rows makes many objects and few cycles
    code = dispatch(sys.argv[1:])
    sys.stderr.flush()
    if "prefect" in sys.modules or "distributed" in sys.modules:
        sys.exit(code)
    os._exit(code)  # all is written; unloading the data libraries would take a tenth of an hourly run
