import importlib

import pytest
from helpers import ROOT

PAGE = """Intro.

<!-- reproduce: a.py --x #2 -->
<!-- reproduce: a.py --y -->

| Old |
| --- |
| 0 |

<!-- reproduce: b.py -->

| Kept |
| --- |
"""
OUTPUTS = {
    "a.py --x": "| Other |\n| --- |\n\n| New |\n| --- |\n| 1 |\nWrote nothing\n",
    "a.py --y": "| New |\n| --- |\n| 2 |\n",
}


@pytest.fixture
def reproduce(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("reproduce")


def test_only_the_chosen_tables_are_rewritten(reproduce):
    expected = PAGE.replace("Old", "New").replace("| 0 |", "| 1 |\n| 2 |")
    assert reproduce.rewritten(PAGE, OUTPUTS.get, ["a"]) == expected
    with pytest.raises(SystemExit, match="too few tables"):
        reproduce.rewritten(PAGE, lambda _: "nothing\n", ["b"])


def test_every_mark_in_the_results_has_a_script_and_a_table(reproduce):
    text, asked = (ROOT / "docs" / "results.md").read_text(), []
    scripts = reproduce.scripts_in(text)
    reproduce.rewritten(text, lambda command: asked.append(command) or "| x |\n\n" * 2, scripts)
    assert len(asked) == text.count("<!-- reproduce:") > 15
    assert all((ROOT / "benchmarks" / f"{name}.py").exists() for name in scripts)
