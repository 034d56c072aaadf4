"""What the site adds to docs/: the README as its first page, and a page for each public name."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import tfrl
import tfrl.script

ROOT = Path(__file__).resolve().parent.parent
_BEYOND_DOCS = ("README.md", "CHANGELOG.md", "CITATION.cff", "LICENSE", "benchmarks/results/*.csv")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the files, and order the pages as the README's table does."""
    for path in (path for pattern in _BEYOND_DOCS for path in ROOT.glob(pattern)):
        files.append(File(str(path.relative_to(ROOT)), str(ROOT), config.site_dir, False))
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", (ROOT / "README.md").read_text("utf-8"), re.M)
    pages = dict.fromkeys(["README.md", *listed, *(f.src_uri for f in files.documentation_pages())])
    of_scripts = (f"script.{name}" for name in sorted(tfrl.script.__all__, key=str.lower))
    names = [*sorted(tfrl.__all__, key=str.lower), *of_scripts]
    reference = {name: f"reference/{name}.md" for name in names}
    for name, uri in reference.items():
        files.append(File.generated(config, uri, content=f"::: tfrl.{name}"))
    config.nav = [*pages, {"Reference": [{name: uri} for name, uri in reference.items()]}]
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """The site has docs/ and the repository's root in one folder, so links lose those steps."""
    step = "docs/" if page.file.src_uri in _BEYOND_DOCS else "../"
    return re.sub(rf'(\]\(|src="){re.escape(step)}', r"\1", markdown)
