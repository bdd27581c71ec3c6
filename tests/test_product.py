"""The package as a whole: its exports, its layers, its demo, and the examples in its docs."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import polars as pl
import pytest

import listbias
from listbias.cli import main
from listbias.harness.design import loading
from listbias.runs.folder import scan_trials

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These install software, need the model's weights, take minutes, or have a test of their own.
NOT_RUN = re.compile(
    r"^(make|pip|uv|python) |listbias run (local|ablation)$|^listbias train "
    r"|--replay results/study/fix|--replay results/study/counterfactual",
    re.MULTILINE,
)


def test_the_exports():
    errors = "InputError ListbiasError NoAnswer Stopped"
    results = "Audit Check Fix Plan Selection Selector Status Training"
    commands = "init plan run status serve analyze report audit fix import_choices select aselect"
    commands += " load figure table export check train proxy"
    assert set(listbias.__all__) == set(f"{errors} {results} {commands}".split())
    assert all(callable(getattr(listbias, name)) for name in listbias.__all__)


def test_the_import_and_the_help_load_nothing_heavy():
    code = "import sys, listbias.cli; listbias.cli.parser().format_help(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"openai", "anthropic", "guardrails", "torch", "matplotlib", "polars"} & set(loaded)


def test_a_run_leaves_the_hosts_logging_alone(tmp_path):
    grid = {"models": [{"id": "sim/fair"}], "methods": ["two-step", "direct"], "trials": 2}
    code = f"import listbias, logging; listbias.run({grid}, report=0); print(logging.root.handlers)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"[]"


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = ["harness", "analysis", "prompts", "rails"]
    found = [file for name in folders for file in ROOT.glob(f"{name}/**/__init__.py")]
    assert {".".join(["listbias", *f.relative_to(ROOT).parts[:-1]]) for f in found} <= set(listed)


def test_the_demo_replays_a_real_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["run", "demo"]) == 0
    said = capsys.readouterr().out
    assert "two-step-schema" in said and Path(re.search("Figure: (.*)", said)[1]).is_file()
    trials = pl.read_parquet("results/demo/trials.parquet")
    recorded = scan_trials(loading.PRESETS / "demo").collect()
    newer = "reader", "faithful", "text_lengths"  # than the recording
    assert trials.drop(newer).equals(recorded.drop(newer))
    usable = trials.group_by("method").agg((pl.col("outcome") == "ok").mean())["outcome"]
    assert not trials["simulated"].any() and usable.min() > 0.5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def examples(page):
    blocks = re.findall(
        r"^```(sh|console|python|toml)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M
    )
    for kind, text in blocks:
        if kind == "console":
            text = "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", text, re.MULTILINE))
        if not NOT_RUN.search(text):
            yield kind, text


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path):
    """Hosted models are answered by the mock endpoint."""
    if page.name == "README.md" and "CI" not in os.environ:
        pytest.skip("it repeats the other pages' slowest examples, so only CI runs it")
    for folder in ("examples", "results/study"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    with listbias.serve("sim/fair") as server:
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "OPENAI_BASE_URL": f"{server.url}/v1",
            "ANTHROPIC_BASE_URL": server.url,
            "OPENAI_API_KEY": "none",
            "ANTHROPIC_API_KEY": "none",
            "PYTHONIOENCODING": "utf-8",  # polars prints tables with box-drawing characters
        }
        for kind, text in examples(page):
            text = text.replace("http://127.0.0.1:8000", server.url)
            if kind == "toml":
                (tmp_path / "example.toml").write_text(text)
                assert listbias.plan(tmp_path / "example.toml").calls
                continue
            command = [sys.executable, "-c"] if kind == "python" else ["bash", "-ec"]
            done = subprocess.run(
                [*command, text],
                cwd=tmp_path,
                env=environment,
                capture_output=True,
                encoding="utf-8",
            )
            assert done.returncode == 0 or "FAIL: " in done.stdout, text + done.stderr


@pytest.mark.parametrize("name", ["tools.md", "fairness.md", "remedies.md"])
def test_a_guide_shows_what_its_command_prints(name, tmp_path, monkeypatch, capsys):
    for folder in ("examples", "results/study"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / name).read_text("utf-8")
    command, shown = re.search(r"\$ listbias ((?:.*\\\n)*.*)\n([^`]*)", page).groups()
    assert main(shlex.split(command.replace("\\\n", ""))) == 0
    assert capsys.readouterr().out == shown


def test_the_study_page_counts_the_demos_trials():
    page = (ROOT / "docs" / "experiment.md").read_text("utf-8")
    trials = pl.read_parquet(loading.PRESETS / "demo" / "trials.parquet")
    for (method, temperature), arm in trials.filter(outcome="ok").group_by("method", "temperature"):
        first = sum(picks == items[:3] for picks, items in arm.select("picks", "items").rows())
        counts = f"{arm.height} | {first} | {first / arm.height:.0%}"
        assert f"| `{method}` | {temperature:g} | {counts} |" in page


def test_the_study_page_shows_the_ablations_contrasts(tmp_path):
    tables = listbias.analyze(ROOT / "results/study/ablation", tmp_path, replicates=200)
    page = (ROOT / "docs" / "experiment.md").read_text("utf-8").partition("## What in the rail")[2]
    wanted = {}
    for row in tables.contrasts.filter(measure="primacy").iter_rows(named=True):
        ends = [100 * row[name] for name in ("outer_low", "bound_low", "bound_high", "outer_high")]
        bold = "**" * (row["p_holm"] < 0.05)
        for pair, sign in ((("other", "baseline"), 1), (("baseline", "other"), -1)):
            low, least, most, high = (sign * end for end in ends[::sign])
            told = f"{least:+.0f} to {most:+.0f} [{low:.0f}, {high:.0f}]"
            wanted[row[pair[0]], row[pair[1]]] = bold + told + bold
    for arm in tables.summary["method"]:
        cells = re.search(rf"^\| `{arm}` \|.*\|(.*)\|(.*)\|$", page, re.MULTILINE).groups()
        against = [wanted.get((arm, other), "") for other in ("json-schema", "direct-schema")]
        assert [cell.strip() for cell in cells] == against
