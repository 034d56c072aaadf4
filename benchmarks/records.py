"""The results that are kept: a CSV file for each table in `results/`, with a row for each run.

| Field | Meaning |
| --- | --- |
| `case` | What `--cases` calls it. Where a case gives several lines, a name follows after `/` |
| `seeds` | All seeds that were measured together, as in `0-4`. It is empty if seeds play no part |
| `seed` | The seed of this run. If it is empty, the row holds means over all of `seeds` |
| `commit` | The code that was measured, with `+` if it had changes that were not committed |
| `machine` | The processor or the card |

The other fields are labels and measures. An empty measure was not recorded. Rows up to commit
05b3b95 hold rounded values, and name the commit that first wrote them down.
"""

import csv
import itertools
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "benchmarks" / "results"
Row = dict[str, str]
Sample = list[Row]  # The rows with one `case` and one `seeds`, which make one line of a table.


def read(name: str) -> list[Sample]:
    """In the order of the file."""
    with (FOLDER / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return [list(rows) for _, rows in itertools.groupby(csv.DictReader(file), _key)]


def write(name: str, samples: Iterable[Sample]) -> None:
    rows = list(itertools.chain(*samples))
    fields = dict.fromkeys(itertools.chain(*rows))
    with (FOLDER / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(fields), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def store(name: str, sample: Sample) -> None:
    """Put `sample` in the place of the one with its case and seeds, or else at the end."""
    write(name, {_key(each[0]): each for each in (*read(name), sample)}.values())


def spans(seeds: Iterable[int]) -> str:
    """`0-2 7` for 0, 1, 2 and 7."""
    steps = itertools.groupby(enumerate(sorted(seeds)), lambda pair: pair[1] - pair[0])
    parts = ([seed for _, seed in pairs] for _, pairs in steps)
    return " ".join(f"{part[0]}-{part[-1]}" if part[1:] else str(part[0]) for part in parts)


def seeds_in(text: str) -> list[int]:
    """The inverse of `spans`."""
    ends = (span.split("-") for span in text.split())
    return [seed for each in ends for seed in range(int(each[0]), int(each[-1]) + 1)]


def _key(row: Row) -> tuple[str, str]:
    return row["case"], row["seeds"]
