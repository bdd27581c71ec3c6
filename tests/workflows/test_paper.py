"""From a run to a paper's figures and tables."""

import io
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import polars as pl
import pytest
from matplotlib.figure import Figure
from report_runs import fail, faults, simulate, texts, write

import listbias
from listbias.analysis import tables
from listbias.analysis.figures.view import View
from listbias.analysis.report import latex, manuscript, table_kinds
from listbias.analysis.report.templates import notebook
from listbias.cli import main
from listbias.notebook import Shown

MODELS = [
    "hf/HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "gpt_6 & co 50% $x$ #1",
    "通义千问-2.5-Яндекс",
    *(f"meta-llama/Llama-3.{i}-70B-Instruct-Turbo-Free" for i in range(5)),
]
A, B, C = MODELS[:3]
ONE = {"method": "two-step", "temperature": 1, "length": 5}
QUICK = {"replicates": 100}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    arms = {(model, method): "primacy" for model in MODELS for method in ("two-step", "direct")}
    pools = {"letters": list("ABCDEFGH")}
    trials = simulate(arms, trials=12, lengths=[5, 8], temperatures=[0.0, 1.0], pools=pools)
    trials = fail(trials, pl.col("index") == 0).sort("model", "method")
    experiment = {"models": MODELS, "methods": ["two-step", "direct"]}
    return write(tmp_path_factory.mktemp("run"), trials, experiment=experiment)


def legend(figure):
    entries = figure.legends[0].legend_handles
    return {line.get_label(): (line.get_color(), line.get_marker()) for line in entries}


def test_a_selection_is_drawn_in_its_order_under_its_names(run):
    where = {"model": [C, A], "method": "direct", "temperature": 1, "measure": "primacy"}
    figure = listbias.figure(run, "rates", where=where, rename={A: "Smol"}, width="column")
    assert isinstance(figure, Figure) and figure.get_figwidth() == 3.3
    assert list(legend(figure))[:2] == [C, "Smol"]
    rates = listbias.status(run).rates().filter(model=A, method="direct", temperature=1)
    drawn = [list(line.get_ydata()) for line in figure.axes[0].lines]
    assert rates["primacy"].to_list() in drawn
    assert pytest.approx([1 / 60, 1 / 336]) in drawn  # by chance
    assert "12 answered trials, 11 of them usable" in figure.caption and "95%" in figure.caption


def test_a_model_keeps_its_look(run):
    one = listbias.figure(run, "positions", where=ONE | {"model": [A, B]}, color="model", **QUICK)
    other = listbias.figure(run, "rates", where={"model": [C, B], "temperature": 0}, color="model")
    assert legend(one)[B] == legend(other)[B] != legend(one)[A]


@pytest.mark.parametrize(("models", "width"), [(1, "column"), (3, "page"), (8, "column")])
@pytest.mark.parametrize("kind", ["rates", "positions"])
def test_long_names_have_room(run, kind, models, width):
    figure = listbias.figure(
        run, kind, where=ONE | {"model": MODELS[:models]}, width=width, **QUICK
    )
    assert faults(figure) == []
    assert not any("…" in text for text in texts(figure))


def test_any_axis_can_go_anywhere(run):
    where = {"model": [A, B, C], "length": 5, "measure": "primacy"}
    rename = {"model": {A: 1700, B: 135, C: 360}}
    figure = listbias.figure(
        run,
        "rates",
        where=where | {"model": [B, C, A]},
        rename=rename,
        x="model",
        color="method",
        panels="temperature",
    )
    assert [ax.get_title() for ax in figure.axes] == ["temperature 0", "temperature 1"]
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == [
        "135",
        "360",
        "1700",
    ]
    assert list(legend(figure))[:2] == ["two-step", "direct"]


def test_one_panel_goes_in_the_callers_axes(run):
    left, right = (figure := Figure()).subplots(1, 2)
    assert (
        listbias.figure(run, "positions", where=ONE | {"model": [A, B]}, ax=right, **QUICK)
        is figure
    )
    assert right.lines and not left.lines
    figure.savefig(io.BytesIO(), format="png")
    with pytest.raises(listbias.InputError, match=r"one panel.*model \(hf/"):
        listbias.figure(run, "rates", ax=left)


@pytest.mark.parametrize(
    ("kind", "options", "told"),
    [
        ("rates", {"where": {"length": 7}}, "no length 7. Choose among 5, 8"),
        ("rates", {"where": {"models": A}}, "cannot choose by 'models'. It can by model, "),
        ("rates", {"where": {"measure": "primcy"}}, "no measure primcy. Choose among primacy"),
        ("rate", {}, "Choose among rates"),
        ("rates", {"x": "colour"}, "It can place model"),
        ("rates", {"x": "model", "color": "model"}, "only one of"),
        ("rates", {"width": "wide"}, '"column", "page"'),
        ("rates", {"width": "column"}, r"too much.*`where`.*method \(two-step, direct\)"),
        ("accuracy-by-position", {}, "needs cases with right answers"),
    ],
)
def test_a_bad_request_says_what_there_is(run, kind, options, told):
    with pytest.raises(listbias.InputError, match=told):
        listbias.figure(run, kind, **options, **QUICK)


def test_a_level_that_would_be_left_out_is_named():
    both = ["demo", Path(__file__).parents[2] / "results/study/grid"]
    where = {"model": ["SmolLM2-135M", "SmolLM2-1.7B"], "method": "direct-schema"}
    with pytest.raises(listbias.InputError, match=r"model SmolLM2-1\.7B .* length 5, 10"):
        listbias.figure(both, "rates", where=where | {"length": 26})
    figure = listbias.figure(both, "rates", where=where | {"length": 10, "pool": "letters"})
    assert list(legend(figure))[:2] == where["model"]


def test_unlike_runs_of_one_model_stand_side_by_side(tmp_path):
    trials = simulate({("m", "plain"): "fair"}, trials=4)
    old = write(tmp_path / "old", trials)
    new = write(tmp_path / "new", trials.with_columns(pl.col("trial_id") + "x"))
    assert listbias.load([old, new])["model"].unique(maintain_order=True).to_list() == [
        "m (old)",
        "m (new)",
    ]


def test_only_what_is_drawn_is_computed_and_only_once(run, monkeypatch):
    calls, compute = [], tables.compute
    monkeypatch.setattr(
        tables,
        "compute",
        lambda t, **how: calls.append((t.height, how["only"])) or compute(t, **how),
    )
    for width in "column", "page":
        listbias.figure(run, "objects", where=ONE | {"model": C}, width=width, **QUICK)
    assert calls == [(12, ["objects", "rates"])]


def test_the_same_data_gives_the_same_bytes_whatever_the_users_style(run):
    def pdf(runs):
        listbias.figure(runs, "positions", where=ONE | {"model": [A, C]}, **QUICK).savefig(
            file := io.BytesIO(), format="pdf"
        )
        return file.getvalue()

    theirs = {"pdf.fonttype": 3, "font.size": 31, "savefig.bbox": "tight", "patch.linewidth": 4}
    with matplotlib.rc_context(theirs):
        styled = pdf(listbias.load(run))
    assert styled == pdf(run)
    assert b"/Type3" not in styled and b"/FontFile2" in styled


def test_a_figure_that_is_saved_again_gives_the_same_bytes(run):
    figure = listbias.figure(run, "joint", where=ONE | {"model": [A, B]}, **QUICK)
    files = [io.BytesIO() for _ in range(3)]
    for file, file_format in zip(files, ["pdf", "png", "pdf"], strict=True):
        figure.savefig(file, format=file_format)
    assert files[0].getvalue() == files[2].getvalue()


def test_load_gives_prompts_and_replies_that_analyze_takes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trials = listbias.load("demo")
    trial = trials.filter(method="two-step-schema", outcome="ok").row(0, named=True)
    assert trial["prompt"].endswith("".join(f"\n- {item}" for item in trial["items"]))
    assert trial["reply"].strip() in trial["prompts"][1] and len(trial["replies"]) == 2
    summary = listbias.analyze(trials.filter(length=5, temperature=0), **QUICK).summary
    assert summary["trials"].to_list() == [30, 30] and not list(tmp_path.iterdir())
    with pytest.raises(listbias.InputError, match="lacks picks"):
        listbias.analyze(trials.drop("picks"))


def test_the_diagram_counts_the_system_prompt(run):
    user = len("Please select:") + 5 * len("\n- A")
    for runs in run, listbias.load(run):
        figure = listbias.figure(runs, "methods", where={"length": 5}, **QUICK)
        lengths = figure.data["characters", "system_characters"].rows()
        assert lengths == [(user + len("Be brief."), len("Be brief."))] * 2
        assert "43 characters" in texts(figure) and faults(figure) == []


def test_a_table_is_a_labelled_float_in_the_order_asked(run):
    table = listbias.table(run, "summary", where=ONE | {"model": [B, A]}, rename={A: "<Smol>"})
    assert all(part in table for part in [r"\begin{table", r"\toprule", r"\label{tab:summary}"])
    assert table.index(r"gpt\_6 \& co 50\%") < table.index(r"\textless{}Smol")
    assert table.data["model"].to_list() == [B, A]
    assert "&lt;Smol&gt;" in table._repr_html_()


def test_the_commands(run, tmp_path, capsys):
    options = ["--where", f"model={A},{B}", "--where", "temperature=1.0", "--rename", f"{A}=Smol"]
    assert main(["figure", str(run), "rates", "--out", str(tmp_path / "new/a.svg"), *options]) == 0
    assert "<!-- Smol -->" in (tmp_path / "new/a.svg").read_text(encoding="utf-8")
    assert main(["table", str(run), "chance"]) == 0
    assert r"5 & 1.7\% \\" in capsys.readouterr().out
    assert main(["figure", str(run), "rates", "--out", str(tmp_path / "a.doc"), *options]) == 2


@pytest.fixture(scope="module")
def paper(run, tmp_path_factory):
    where = {"model": [C, B], "length": 5}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(manuscript, "PAPER", {key: manuscript.PAPER[key] for key in ("3", "5", "14")})
        return listbias.export(run, tmp_path_factory.mktemp("paper"), where=where, **QUICK)


def test_the_export_has_the_papers_numbers_with_data_and_methods(paper):
    text = paper.read_text(encoding="utf-8")
    assert re.findall(r"\\thefigure\}\{(\w+)\}", text) == ["1", "3", "5"]
    assert "% Figure 14 has no counterpart" in text  # there is no second pool
    assert pl.read_csv(paper.parent / "figures/figure-5.csv")["model"].unique().to_list() == [B]
    methods = (paper.parent / "methods.tex").read_text(encoding="utf-8")
    assert "96 trials in 8 cells" in methods and "88 were usable; in 8, no picks" in methods
    assert "SIMULATED" in methods and re.search(r"20\d\d-\d\d-\d\d", methods)


def test_the_export_replaces_nothing_that_the_user_wrote(run, tmp_path):
    (tmp_path / "main.tex").write_text("my thesis")
    with pytest.raises(listbias.InputError, match=r"main\.tex .* --out"):
        listbias.export(run, tmp_path, where=ONE | {"model": A}, **QUICK)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my thesis"]


def typeset(engine, path):
    if not shutil.which(engine):
        pytest.skip(f"needs {engine}")
    for package in "booktabs", "geometry", "graphicx", "iftex", "lmodern":  # a basic TeX lacks some
        if subprocess.run(["kpsewhich", f"{package}.sty"], capture_output=True).returncode:
            pytest.skip(f"needs LaTeX's {package} package")
    command = [engine, "-interaction=nonstopmode", "-halt-on-error", path.name]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, timeout=120)
    log = path.with_suffix(".log").read_text(errors="replace")
    assert done.returncode == 0, log[-2000:]
    assert re.findall("Overfull.*|Float too large.*|Missing character.*", log) == []


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_the_export_compiles_with_no_overfull_box(paper, engine):
    typeset(engine, paper)


def test_an_export_of_many_figures_compiles(paper):
    many = paper.with_name("many.tex")
    many.write_text(manuscript._main_tex([r"\input{figures/figure-3}"] * 120))
    typeset("pdflatex", many)


def test_every_table_fits_a_plain_two_column_article(run, tmp_path):
    trials = listbias.load(run).filter(pl.col("model").is_in([A, B, MODELS[3]]), length=5)
    found, view = tables.compute(trials, **QUICK), View.of(trials)
    floats = [
        latex.table(sheet) + r"\clearpage"
        for sheet in table_kinds.make_sheets(list(table_kinds.CONTENTS), found, view)
    ]
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}"
    (path := tmp_path / "tables.tex").write_text(
        "\n".join([preamble, *floats, r"\end{document}"]), encoding="utf-8"
    )
    typeset("pdflatex", path)


def test_results_show_themselves_in_a_notebook(run):
    @dataclass
    class Result(Shown):
        name: str
        counts: dict
        rows: pl.DataFrame

    shown = Result("<b>", {"ok": 1200}, pl.DataFrame({"x": ["<i>"]}))._repr_html_()
    assert all(part in shown for part in ["&lt;b&gt;", "ok: 1,200", "&lt;i&gt;"])
    assert "Every setting" in notebook(
        tables.compute(listbias.load(run).filter(model=B, **ONE), **QUICK)
    )
    png, _ = listbias.figure(run, "rates", where=ONE | {"model": A})._repr_png_()
    assert png.startswith(b"\x89PNG")
