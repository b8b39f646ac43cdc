"""`launch`, `guard`, `adopt` and `hook`."""

import json
import sys
from argparse import Namespace
from pathlib import Path

from ...config.errors import UsageError
from ...config.load import load
from . import say, show


def launch(options: Namespace) -> int:
    from ...producers.launch import launch

    command, prompt = options.command[options.command[:1] == ["--"] :], options.prompt
    if not command:
        raise UsageError("name the agent's command after `--`")
    if options.prompt_file:
        if prompt is not None:
            raise UsageError("give --prompt or --prompt-file, not both")
        try:
            prompt = Path(options.prompt_file).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise UsageError(f"--prompt-file {options.prompt_file} cannot be read as UTF-8 text: {error}") from None
    return launch(
        load(options.config), command, backend=options.backend, prompt=prompt, tee=options.tee, new=options.new
    )


def guard(options: Namespace) -> int:
    from ...producers.guard import guard

    return guard(options.config, options.paths, enforce=options.enforce)


def adopt(options: Namespace) -> None:
    from ...config.text import storable
    from ...producers.epoch import adopt

    paths = list(map(storable, adopt(load(options.config), options.paths)))
    show(
        options,
        {"adopted": paths},
        lambda: [f"Adopted for this run: {path}" for path in paths] or ["Nothing there is dirty."],
    )


def install(options: Namespace) -> None:
    from ...producers.git_hook import install

    hook = install(load(options.config), enforce=options.enforce)
    say(f"{hook} now runs the guard in {'enforce' if options.enforce else 'shadow'} mode.")


def uninstall(_options: Namespace) -> None:
    from ...producers.git_hook import uninstall

    hook = uninstall()
    say(f"Removed the guard from {hook}." if hook else "The guard is not installed here.")


def settings(options: Namespace) -> None:
    from ...producers.claude_hook import settings_lines

    print(json.dumps(settings_lines(load(options.config)), indent=2))


def session_start(options: Namespace) -> None:
    from ...producers.claude_hook import session_start

    session_start(load(options.config), sys.stdin.buffer.read())
