"""The rows of the benchmarks, and the tables that are made from them."""

import argparse
import importlib
import runpy
import sys

import pytest
from helpers import ROOT

BENCHMARKS = ROOT / "benchmarks"
ROWS = """commit,machine,case,seeds,seed,before,after
aaa,Old,rnn,0-1,0,0.1,
aaa,Old,rnn,0-1,1,0.4,
aaa,Old,rnn,0-1,,,0.7
aaa,Old,mlp,0-1,,0.9,
"""
PAGE = "Above.\n<!-- table: adaptation -->\nstale\n<!-- end -->\nBelow.\n"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.syspath_prepend(BENCHMARKS / "learning")
    return importlib.import_module


@pytest.fixture
def folder(load, monkeypatch, tmp_path):
    """Stands for both the results and the docs."""
    monkeypatch.setattr(load("records"), "FOLDER", tmp_path)
    monkeypatch.setattr(load("tables"), "PAGES", tmp_path)
    monkeypatch.setattr(load("report"), "_origin", lambda: {"commit": "bbb", "machine": "New"})
    (tmp_path / "adaptation.csv").write_text(ROWS)
    (tmp_path / "page.md").write_text(PAGE)
    return tmp_path


def test_the_pages_hold_what_the_rows_give(load):
    tables = load("tables")
    text = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert tables.rewritten(text) == text, "run make tables"
    stored = {path.stem for path in (BENCHMARKS / "results").iterdir()}
    assert {name for _, name, *_ in tables.MARKED.findall(text)} == set(tables.TABLES) == stored
    assert all((BENCHMARKS / table.script).exists() for table in tables.TABLES.values())


def test_a_table_gives_no_spread_where_only_a_mean_is_known(load, folder):
    lines = load("tables").table("adaptation").splitlines()
    assert lines[2:4] == ["| rnn | 0.250 [0.100, 0.400] | 0.700 |", "| mlp | 0.900 |  |"]
    assert lines[-1].endswith("seeds 0-1, Old, aaa</sub>")
    with pytest.raises(SystemExit, match="no rows for the seeds '5-9'"):
        load("tables").table("adaptation", "5-9")


def test_without_the_flag_results_are_only_printed(load, folder, capsys):
    report = load("report").Report("adaptation", argparse.Namespace(record=False))
    report.add("rnn", [0, 1], before=[1, 2], after=[3, 3])
    assert "| rnn | 1.500 [1.000, 2.000] | 3.000 |" in capsys.readouterr().out
    assert (folder / "adaptation.csv").read_text() == ROWS
    assert (folder / "page.md").read_text() == PAGE


def test_recording_replaces_only_the_rows_of_its_case_and_seeds(load, folder):
    report = load("report").Report("adaptation", argparse.Namespace(record=True))
    report.add("rnn", [1, 0], before=[1, 2], after=[3, 4])
    report.add("rnn", [7, 2, 3], before=[5, 6, 7])

    assert (folder / "adaptation.csv").read_text().splitlines()[1:5] == [
        "bbb,New,rnn,0-1,1,1,3",
        "bbb,New,rnn,0-1,0,2,4",
        "aaa,Old,mlp,0-1,,0.9,",
        "bbb,New,rnn,2-3 7,7,5,",
    ]
    page = (folder / "page.md").read_text()
    assert "| rnn | 2-3 7 | 6.000 [5.000, 7.000] |  |" in page and "stale" not in page
    assert page.startswith("Above.\n") and page.endswith("<!-- end -->\nBelow.\n")
    assert load("reproduce").flags_of("learning/adaptation.py") == [
        ["--cases", "rnn", "--seeds", "2", "3", "7", "--record"],
        ["--cases", "rnn", "mlp", "--seeds", "0", "1", "--record"],
    ]


def test_each_learning_script_takes_the_cases_and_seeds_of_its_rows(load, monkeypatch):
    reproduce, runs = load("reproduce"), load("runs")
    parse = runs.parse

    class Parsed(Exception):
        pass

    def parse_and_stop(*arguments):
        raise Parsed(parse(*arguments))

    monkeypatch.setattr(runs, "parse", parse_and_stop)
    for script in reproduce.SCRIPTS.values():
        commands = reproduce.flags_of(script)
        assert commands
        for flags in commands:
            monkeypatch.setattr(sys, "argv", [script, *flags])
            with pytest.raises(Parsed, match="record=True"):
                runpy.run_path(str(BENCHMARKS / script), run_name="__main__")
