"""How a benchmark hands in its results: it prints them, and with `--record` it keeps them too.

Only the standard library is imported here, because some benchmarks run where tfrl is missing.
"""

import argparse
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import records
import tables
from columns import TABLES


class Report:
    """Prints the table `name` line by line."""

    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self._name, self._columns = name, TABLES[name].columns
        self._origin = _origin() if options.record else None
        self._begun = False

    @staticmethod
    def add_flag(parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--record",
            action="store_true",
            help="keep the rows in benchmarks/results, and rewrite the tables in docs",
        )

    def add(
        self, case: str, seeds: Sequence[int] = (), /, **fields: str | float | Sequence[float]
    ) -> None:
        """Each of `fields` is one value for all rows, or a sequence with a value for each seed."""
        names = {"case": case, "seeds": records.spans(seeds)}
        sample = [names | {"seed": str(seed)} for seed in seeds] or [names | {"seed": ""}]
        for field, given in fields.items():
            alike = isinstance(given, str) or not isinstance(given, Sequence)
            values: Any = [given] * len(sample) if alike else given
            for row, value in zip(sample, values, strict=True):
                row[field] = value if isinstance(value, str) else f"{float(value):.7g}"
        if not self._begun:
            print(f"\n{tables.header(self._columns)}")
            self._begun = True
        print(tables.line(self._columns, sample), flush=True)
        if self._origin:
            records.store(self._name, [self._origin | row for row in sample])
            tables.rewrite_pages()


def _origin() -> records.Row:
    def git(*words: str) -> str:
        return subprocess.check_output(["git", *words], cwd=records.ROOT, text=True).strip()

    changed = git("status", "--porcelain", "--", "*.py")
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
    commit = git("rev-parse", "--short", "HEAD") + "+" * bool(changed)
    return {"commit": commit, "machine": processor.strip("\t :")}
