"""The researcher's page, run as it is written, on a tiny corpus and for a few steps."""

import re
import shlex
from pathlib import Path

import toolkit_trees

PAGE = Path(__file__).parents[1] / "docs" / "researcher.md"
BRIEFLY = ["--set=steps=2", "--set=checks=1", "--set=decoder.width=32", "--set=encoder.width=32"]


def test_from_pickles_to_a_table_with_seeds_and_significance(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toolkit_trees.signjoey(tmp_path / "data")
    files = {"python": "my_encoder.py", "toml": "gru.toml"}
    for language, block in re.findall(r"(?s)```(\w+)\n(.*?)```", PAGE.read_text("utf-8")):
        if language in files:
            Path(files[language]).write_text(block, "utf-8")
            continue
        for _, verb, *arguments in map(shlex.split, block.splitlines()):
            cli(verb, *arguments, *(BRIEFLY if verb == "study" else []))
    recipes = [path.read_text("utf-8") for path in Path("gru/runs").glob("*/*/seed-*/recipe.toml")]
    assert sorted('kind = "gru"' in recipe for recipe in recipes) == [False] * 3 + [True] * 3
    assert all(Path("gru", name).is_file() for name in ("report.html", "tables.tex"))
    tables = Path("gru/tables.md").read_text("utf-8")
    assert "±" in tables
    assert re.search(r"\| gru .*(within the noise|better|worse)", tables)
