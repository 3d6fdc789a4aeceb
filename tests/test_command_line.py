import subprocess
import sys
from pathlib import Path

import pytest

import signloom
from signloom.cli.main import COMMANDS


def test_every_command_is_listed_and_has_its_python_verb(cli):
    listing = cli("--help").stdout
    for name in COMMANDS:
        assert f"\n  {name.rstrip('_')} " in listing
        assert callable(getattr(signloom, "import_corpus" if name == "import_" else name))


def test_the_version_has_a_section_in_the_changelog(cli):
    name, version = cli("--version").stdout.split()
    changelog = (Path(__file__).parents[1] / "CHANGELOG.md").read_text("utf-8")
    assert name == "signloom" and f"\n## {version}\n" in changelog


@pytest.mark.parametrize("command", ["--help", "score", "inspect"])
def test_light_commands_never_load_torch(command, toy_corpus):
    arguments = {"--help": [], "score": [toy_corpus] * 2, "inspect": [toy_corpus]}[command]
    python = [sys.executable, "-X", "importtime", "-m", "signloom"]
    result = subprocess.run([*python, command, *arguments], capture_output=True, encoding="utf-8")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "typer" in imported
    assert "torch" not in imported
