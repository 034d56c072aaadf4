"""Run the learning benchmarks again, on the cases and seeds that benchmarks/results/ holds.

Their rows are replaced, and the tables and figures in docs/ are rewritten.
"""

import argparse
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import records
from columns import TABLES

# In the order of the tables, in which `planners` follows the script that trains its models.
SCRIPTS = {
    Path(table.script).stem: table.script
    for table in TABLES.values()
    if table.script.startswith("learning/")
}


def flags_of(script: str) -> list[list[str]]:
    """The flags of one command for each set of seeds that the script has rows for."""
    cases: dict[str, dict[str, None]] = {}
    for name in (name for name, table in TABLES.items() if table.script == script):
        for row, *_ in records.read(name):
            if row["seeds"]:
                cases.setdefault(row["seeds"], {})[row["case"].partition("/")[0]] = None
    # A figure shows the last command that draws it, which should be that of the first rows.
    return [
        ["--cases", *own, "--seeds", *map(str, records.seeds_in(seeds)), "--record"]
        for seeds, own in reversed(cases.items())
    ]


def run(work: Path, script: str, flags: list[str]) -> None:
    print(f"python benchmarks/{script}", *flags, flush=True)
    if subprocess.call([sys.executable, records.ROOT / "benchmarks" / script, *flags], cwd=work):
        raise SystemExit(f"{script} failed. The same command goes on from the runs in {work}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="*", help=f"default: all of {', '.join(SCRIPTS)}")
    parser.add_argument("--work", type=Path, help="default: runs/reproduce-HASH, by the code")
    options = parser.parse_args()
    if unknown := set(options.scripts) - set(SCRIPTS):
        parser.error(f"no table comes from {unknown.pop()}: choose among {', '.join(SCRIPTS)}")
    # Runs resume, so those of other code must not be found.
    sources = (sorted((records.ROOT / name).rglob("*.py")) for name in ("tfrl", "experiments"))
    code = hashlib.sha256(b"".join(path.read_bytes() for paths in sources for path in paths))
    (work := options.work or Path("runs", f"reproduce-{code.hexdigest()[:8]}")).mkdir(
        parents=True, exist_ok=True
    )
    for name in options.scripts or SCRIPTS:
        for flags in flags_of(SCRIPTS[name]):
            run(work, SCRIPTS[name], flags)
        for figure in work.glob("runs/*/*.png"):
            shutil.copyfile(figure, records.ROOT / "docs" / "images" / figure.name)
    print("Rewrote the tables in docs/. Check that the sentences around them still hold.")


if __name__ == "__main__":
    main()
