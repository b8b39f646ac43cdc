"""The HTML pages. Every value is escaped by Jinja2; only `prose` and `cells` add markup, to escaped text or numbers."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from ..config.disk import make_private_folder
from ..config.settings import Settings
from ..config.text import printable
from ..config.times import iso
from ..transforms import wording
from ..transforms.cohorts.gate import CAUSES
from ..transforms.evidence import Evidence
from ..transforms.result import BINDINGS, PROOFS, RefusedPath, Report
from . import charts, phrases
from .history import Run

# These keep the page under 3 MB. Whatever they cut is in a CSV beside it.
DETAILED_COHORTS, SHOWN_GROUPS, SHOWN_FINDINGS, SHOWN_PATHS, SHOWN_PATHS_OF_OTHERS = 8, 40, 20, 1000, 60
SHOWN_HISTORY = 500


class Pages:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._jinja = jinja = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            optimized=False,  # folding constants costs a quarter of the compiling, and finds next to none
            bytecode_cache=jinja2.FileSystemBytecodeCache(str(make_private_folder(settings.layout.templates))),
        )
        jinja.filters |= {
            "n": "{:,}".format,
            "at": "{:.2f}%".format,
            "percent": wording.percent,
            "counted": wording.counted,
            "moment": wording.moment,
            "listed": wording.listed,
            "iso": iso,
            "of": lambda key, table: table[key],
            "visible": partial(printable, keep=""),
            "prose": _prose,
            "cells": _cells,
        }
        jinja.globals |= {
            "charts": charts,
            "phrases": phrases,
            "command": partial(phrases.command, settings.config_file),
        }

    def compile(self) -> None:
        """Does beforehand what the first page would."""
        for name in self._jinja.list_templates():
            self._jinja.get_template(name)

    def report(self, report: Report, evidence: Evidence, history: list[Run]) -> bytes:
        return self._render(
            "report.html.j2",
            report=report,
            evidence=evidence,
            history=history,
            findings={finding.id: finding for finding in report.findings},
            closed={
                state: [each for each in report.findings if each.state == state]
                for state in ("acknowledged", "resolved")
            },
            stale_after_hours=self.settings.schedule.stale_after_hours,
            queue=_queue,
            causes=CAUSES,
            states=BINDINGS,
            proofs=PROOFS,
            most={"cohorts": DETAILED_COHORTS, "groups": SHOWN_GROUPS, "findings": SHOWN_FINDINGS},
        )

    def index(self, history: list[Run], kept: set[str]) -> bytes:
        runs = [run for age, run in enumerate(reversed(history)) if age < SHOWN_HISTORY or run.report in kept]
        return self._render("index.html.j2", runs=runs, history=history, kept=kept, retention=self.settings.reports)

    def _render(self, template: str, **values: object) -> bytes:
        return self._jinja.get_template(template).render(values).encode("utf-8", "backslashreplace")


def _prose(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(printable(text, keep="")))))


def _cells(counts: tuple[int, ...]) -> Markup:
    return Markup("".join([f'<td class="num">{count:,d}</td>' for count in counts]))


def _queue(paths: list[RefusedPath], *, is_first: bool) -> list[tuple[str, str | None, int, list[RefusedPath]]]:
    """Each folder, a glob for it, how many paths it has, and those shown: the unreviewed before the rest."""
    totals, shown = defaultdict(int), defaultdict(list)
    most = SHOWN_PATHS if is_first else SHOWN_PATHS_OF_OTHERS
    for index, path in enumerate(sorted(paths, key=lambda path: path.review is not None)):
        folder = path.path.rpartition("/")[0]
        totals[folder] += 1
        if index < most:
            shown[folder].append(path)
    globs = {folder: phrases.escaped_glob(folder) + "/*" for folder in shown if folder and totals[folder] > 1}
    return [(folder, globs.get(folder), totals[folder], rows) for folder, rows in shown.items()]
