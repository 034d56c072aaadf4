"""Rewrite the tables in docs/ from the rows in benchmarks/results/.

A table stands between the lines `<!-- table: NAME -->` and `<!-- end -->`. With
`<!-- table: NAME 0-4 -->`, it holds only what was measured on those seeds.
"""

import argparse
import re
import statistics
from collections.abc import Iterable, Sequence

import records
from columns import TABLES, Column

PAGES = records.ROOT / "docs"
MARKED = re.compile(r"^(<!-- table: (\w+) ?(.*?) -->\n)(?s:.*?)^(<!-- end -->)", re.MULTILINE)


def header(columns: Sequence[Column]) -> str:
    return f"| {' | '.join(column.title for column in columns)} |\n{'|---' * len(columns)}|"


def line(columns: Sequence[Column], sample: records.Sample) -> str:
    return f"| {' | '.join(_cell(column, sample) for column in columns)} |"


def table(name: str, seeds: str = "") -> str:
    """The table without its empty columns, and a line that says where it comes from."""
    samples = [each for each in records.read(name) if seeds in ("", each[0]["seeds"])]
    if not samples:
        raise SystemExit(f"{name}.csv has no rows for the seeds {seeds!r}: correct its mark")
    script, columns = TABLES[name]
    columns = [column for column in columns if any(_cell(column, each) for each in samples)]
    source = [f"[`{script}`](../benchmarks/results/{name}.csv)"]
    if len(used := _distinct(samples, "seeds")) > 1:
        columns.insert(sum(c.form in ("text", "code") for c in columns), Column("seeds", "Seeds"))
    elif used:
        source.append(f"seed{'s' * (not used[0].isdigit())} {used[0]}")
    source += [*_distinct(samples, "machine"), *_distinct(samples, "commit")]
    lines = [header(columns), *(line(columns, each) for each in samples)]
    return "\n".join([*lines, "", f"<sub>{', '.join(source)}</sub>"])


def rewritten(text: str) -> str:
    """`text`, with each of its tables as the rows now give it."""
    return MARKED.sub(lambda mark: f"{mark[1]}\n{table(mark[2], mark[3])}\n{mark[4]}", text)


def rewrite_pages() -> None:
    for page in PAGES.glob("*.md"):
        if (new := rewritten(old := page.read_text("utf-8"))) != old:
            page.write_text(new, "utf-8")


def _distinct(samples: Iterable[records.Sample], field: str) -> list[str]:
    return list(dict.fromkeys(row[field] for rows in samples for row in rows if row[field]))


def _cell(column: Column, sample: records.Sample) -> str:
    if not (rows := [row for row in sample if row.get(column.field)]):
        return ""
    if column.form in ("text", "code"):
        return ("`{}`" if column.form == "code" else "{}").format(rows[0][column.field])
    by_seed = [float(row[column.field]) for row in rows if row["seed"]]
    # A mean that was written down is nearer the truth than that of rounded values.
    mean = statistics.mean([float(row[column.field]) for row in rows if not row["seed"]] or by_seed)
    shown, low, high = (
        _number(value, column.form)
        for value in (mean, min(by_seed, default=mean), max(by_seed, default=mean))
    )
    return f"{shown} [{low}, {high}]" if column.spread and low != high else shown


def _number(value: float, form: str) -> str:
    """Three significant figures would write a thousand with an exponent."""
    return format(value, ",.0f" if form == ".3g" and abs(value) >= 999.5 else form)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    rewrite_pages()
