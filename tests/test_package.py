import collections
import configparser
import dataclasses
import re
import shlex
import shutil
import sys
import sysconfig

import pytest
from helpers import ROOT, python, script
from packaging.requirements import Requirement

import tfrl
import tfrl.script
from tfrl.cli.main import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOISE = r"(?im)warning|^[IWE]\d{4} "


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def test_every_export_resolves_and_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text()
    for name in tfrl.__all__:
        assert getattr(tfrl, name).__name__ == name
        assert f"`{name}" in reference
    page = (ROOT / "docs" / "scripts.md").read_text()
    for name in tfrl.script.__all__:
        assert getattr(tfrl.script, name).__name__ == name
        assert f"`{name}" in page


def test_an_install_avoids_the_numpy_that_stops_tensorflow():
    """That NumPy needs Python 3.12, so no other test meets it under 3.11."""
    (config := configparser.ConfigParser()).read(ROOT / "setup.cfg")
    needed = map(Requirement, config["options"]["install_requires"].split())
    (versions,) = (each.specifier for each in needed if each.name == "numpy")
    assert list(versions.filter(["2.0.0", "2.5.5", "2.6.0"])) == ["2.0.0", "2.5.5"]


def test_every_setting_of_an_agent_is_in_the_reference():
    pages = ("agent-settings", "exploration", "goals", "hierarchies", "skills", "side-effects")
    pages += ("planning",)
    reference = "".join((ROOT / "docs" / f"{name}.md").read_text() for name in pages)
    for public in (getattr(tfrl, name) for name in tfrl.__all__):
        settings = getattr(public, "settings_type", public)
        for field in dataclasses.fields(settings) if dataclasses.is_dataclass(settings) else ():
            assert f"`{field.name}`" in reference
            assert public is settings or field.name in public.__doc__


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if examples(p) and p.stem != "encoder"], ids=lambda page: page.stem
)
def test_the_examples_in_the_docs_run_without_noise(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(examples(page)))
    noise = python("page.py", cwd=tmp_path).stderr
    assert not re.search(NOISE, noise), noise


def test_the_tree_stays_tidy():
    for top in ("tfrl", "tests", "benchmarks", "experiments"):
        modules = collections.Counter(path.parent for path in (ROOT / top).rglob("*.py"))
        assert max(modules.values()) <= 20, modules
    for path in (ROOT / "tests").rglob("*.py"):
        assert not re.search(r"(?m)^\s*(from|import) test_", path.read_text()), path


def test_td3_takes_under_80_lines_and_only_public_names():
    code = examples(ROOT / "docs" / "add-an-algorithm.md")[0]
    assert len(code.splitlines()) < 80 and not re.search(r"\._[a-z]|from tfrl", code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.slow
def test_the_commands_in_the_docs_parse(monkeypatch):
    text = "".join(page.read_text() for page in PAGES).replace("\\\n", "")
    commands = re.findall(r"^(?:python experiments/(\w+)\.py|tfrl train (\w+))(.*)", text, re.M)
    parsed = []
    for *names, flags in commands:
        name = "".join(names)
        monkeypatch.setattr(f"tfrl.experiments.{name}.main", parsed.append)
        try:
            main(["train", name, *shlex.split(flags, comments=True)])
        except SystemExit as stop:
            assert "--help" in flags and not stop.code, flags
            parsed.append("help")
    assert len(parsed) == len(commands) > 20


@pytest.mark.slow
def test_the_encoder_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(["train", "vae", "--steps=2", "--run-dir=run"])
    page = (ROOT / "docs" / "encoder.md").read_text()
    for command in re.findall(r"^tfrl (export [^#\n]*)", page, re.MULTILINE):
        main(command.split())
    script("\n".join(examples(ROOT / "docs" / "encoder.md")), tmp_path)


@pytest.mark.slow
def test_the_main_job_learns_from_a_wheel_outside_the_checkout(tmp_path):
    ignored = shutil.ignore_patterns(".*", "build", "runs", "*.egg-info")
    shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    python("-m", "build", "--outdir", tmp_path, tmp_path / "source")
    shutil.rmtree(tmp_path / "source")
    python("-m", "venv", "--without-pip", tmp_path / "env")
    fresh = tmp_path / "env" / "bin" / "python"
    python("-m", "pip", "--python", fresh, "install", "--no-deps", *tmp_path.glob("*.whl"))
    # The dependencies are borrowed. A folder added this way does not activate the checkout.
    (site,) = tmp_path.glob(f"env/lib/python3.{sys.version_info.minor}/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    def run(*args):
        return python(*args, executable=fresh, cwd=tmp_path).stdout

    assert run("-c", "import tfrl; print(tfrl.__file__)").startswith(str(site))
    assert (site / "tfrl" / "py.typed").exists()
    job = fresh.with_name("tfrl"), "train", "mpc", "--run-dir", "run"
    assert not re.search(NOISE, python(*job, executable=fresh, cwd=tmp_path, plain=True).stderr)
    score = run(fresh.with_name("tfrl"), "evaluate", "run")
    assert float(re.search(r"Mean return: (\S+)", score)[1]) > -300  # Random actions: about -1200.
