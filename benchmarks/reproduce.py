"""Run the learning benchmarks again, and rewrite their tables and figures in docs/results.md.

A line `<!-- reproduce: SCRIPT FLAGS -->` stands above each table. With several such lines, the rows
of their commands are joined. Where a command prints several tables, `#2` after it picks the second.
"""

import argparse
import functools
import hashlib
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent
_TABLE = r"(?:\|.*\n)+"
_MARK = r"<!-- reproduce: (.*?)(?: #(\d))? -->\n"
_MARKED = re.compile(rf"^(?P<marks>(?:{_MARK})+)\n{_TABLE}", re.MULTILINE)


def rewritten(text: str, output_of: Callable[[str], str], scripts: Collection[str]) -> str:
    """`text`, with the tables that come from `scripts` as their commands now print them."""

    def replacement(found: re.Match[str]) -> str:
        marks = re.findall(_MARK, found["marks"])
        if not any(_script(command) in scripts for command, _ in marks):
            return found[0]
        lines: list[str] = []
        for command, number in marks:
            tables = re.findall(f"^{_TABLE}", output_of(command), re.MULTILINE)
            if len(tables) < int(number or 1):
                raise SystemExit(f"{command} printed too few tables: correct its mark")
            lines += tables[int(number or 1) - 1].splitlines(keepends=True)[2 * bool(lines) :]
        return f"{found['marks']}\n{''.join(lines)}"

    return _MARKED.sub(replacement, text)


def scripts_in(text: str) -> list[str]:
    """Their names, in the order of the page."""
    return list(dict.fromkeys(_script(command) for command, _ in re.findall(_MARK, text)))


def _script(command: str) -> str:
    return command.split()[0].removesuffix(".py")


def _run(work: Path, command: str) -> str:
    print(f"python benchmarks/{command}", flush=True)
    script, *flags = shlex.split(command)
    words = [sys.executable, str(_ROOT / "benchmarks" / script), *flags]
    done = subprocess.run(words, cwd=work, stdout=subprocess.PIPE, text=True)
    print(done.stdout, flush=True)
    if done.returncode:
        raise SystemExit(f"{command} failed. The same command goes on from the runs in {work}")
    for name in re.findall(r"^Wrote (.*\.png)$", done.stdout, re.MULTILINE):
        if (shown := _ROOT / "docs" / "images" / Path(name).name).exists():
            shutil.copyfile(work / name, shown)
    return done.stdout


def main() -> None:
    page = _ROOT / "docs" / "results.md"
    known = scripts_in(page.read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="*", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--work", type=Path, help="default: runs/reproduce-HASH, by the code")
    options = parser.parse_args()
    if unknown := set(options.scripts) - set(known):
        parser.error(f"no table comes from {unknown.pop()}: choose among {', '.join(known)}")
    # Runs resume, so those of other code must not be found.
    sources = (sorted((_ROOT / name).rglob("*.py")) for name in ("tfrl", "experiments"))
    code = hashlib.sha256(b"".join(path.read_bytes() for paths in sources for path in paths))
    (work := options.work or Path("runs", f"reproduce-{code.hexdigest()[:8]}")).mkdir(
        parents=True, exist_ok=True
    )
    output_of = functools.cache(functools.partial(_run, work))
    for script in options.scripts or known:
        rewritten(page.read_text(), output_of, [script])  # The page may be edited in the meantime.
        page.write_text(rewritten(page.read_text(), output_of, [script]))
    print(f"Rewrote the tables of {page}. Check that the sentences around them still hold.")


if __name__ == "__main__":
    main()
