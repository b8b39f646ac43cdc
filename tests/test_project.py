"""The docs keep up with the product, the package installs, and imports run one way."""

import argparse
import ast
import re
import shutil
import subprocess
import sys
import zipfile

import msgspec
import pytest
from session_audit.config.load import load
from session_audit.config.settings import LOADER_FIELDS, Settings, TranscriptSource
from session_audit.flows.cli import build_parser
from session_audit.transforms.result import KINDS
from session_audit.transforms.store.schemas import SCHEMAS
from support import ROOT

MAY_IMPORT = {
    "config": set(),
    "producers": {"config"},
    "transforms": {"config"},
    "reports": {"config", "transforms"},
    "flows": {"config", "transforms", "reports", "producers", "prefect", "prefect_dask"},
}


def page(name):
    return (ROOT / name).read_text()


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        folders = path.relative_to(ROOT).parts[:-1]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and (not node.level or node.level > len(folders)):
                imported.add(node.module.partition(".")[0])
    assert imported & {*MAY_IMPORT, "prefect", "prefect_dask", "session_audit"} == MAY_IMPORT[package]


def commands(parser, words=()):
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    if not groups:
        yield " ".join(words), {option for action in parser._actions for option in action.option_strings}
    for name, each in groups[0].choices.items() if groups else ():
        yield from commands(each, (*words, name))


def test_every_command_and_option_has_docs():
    for name, options in commands(build_parser()):
        usage = re.search(rf"`{name}( [^`]*)?`.* \| ", page("docs/commands.md").partition("## ")[2])
        assert usage, name
        assert all(option in usage[0] for option in options - {"-h", "--help", "--config", "--json"}), name


def test_every_config_key_has_docs():
    keys = [f"sources.transcripts.{name}" for name in TranscriptSource.__struct_fields__]
    for name, value in msgspec.to_builtins(Settings()).items():
        keys += [f"{name}.{key}" for key in value] if isinstance(value, dict) and value else [name]
    assert [
        key for key in keys if key not in LOADER_FIELDS and not re.search(rf"`{key}[`.]", page("docs/config.md"))
    ] == []


def test_every_finding_table_and_view_has_docs():
    views = re.findall(r"VIEW audit\.(\w+)", page("transforms/lookup/views.sql"))
    assert [kind for kind in KINDS if f"`{kind}`" not in page("docs/runbook.md")] == []
    assert [name for name in (*SCHEMAS, *views) if f"`{name}`" not in page("docs/store.md")] == []


def test_the_config_examples_load(tmp_path):
    starter = re.sub(r"(?m)^# (?=\[|\S+ = )", "", page("config/starter.toml"))
    for text in [*blocks("docs/config.md", "toml"), starter]:
        (tmp_path / "c.toml").write_text(text)
        settings = load(str(tmp_path / "c.toml"))
        assert settings.remap or settings.sweep_mapping.fields


def test_the_readmes_commands_run(scratch_home):
    make, own = blocks("README.md", "sh")
    for line in make.splitlines():
        assert ".venv/bin/" in subprocess.check_output(
            f"{line.partition('#')[0]} --dry-run", shell=True, cwd=ROOT, text=True
        )
    subprocess.run(["sh", "-ec", f"git init -q\n{own}{blocks('docs/store.md', 'sh')[0]}"], check=True)
    assert (scratch_home / ".session-audit/reports/latest/index.html").is_file()


def test_the_wheel_holds_every_file_under_one_name(tmp_path):
    for name in MAY_IMPORT:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    files = {f"session_audit/{path.relative_to(tmp_path)}" for path in tmp_path.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == files
