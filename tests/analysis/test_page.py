"""From a run folder to report.html."""

import base64
import csv
import html
import re
import shlex
import shutil
import subprocess

import matplotlib
import polars as pl
import pytest
from report_runs import fail, simulate, write

from listbias import report
from listbias.analysis.figures import gallery
from listbias.analysis.tables import compute
from listbias.cli import main
from listbias.errors import InputError

ODD = ["<b>", "$x$", "=1+1", "東京", "a_b & 5%", "-5"]
FAIR = {("sim/fair", "plain"): "fair"}


def words(path):
    page = path.read_text(encoding="utf-8")
    return html.unescape(re.sub(r"<[^>]+>", " ", page))


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    trials = simulate({("<i>m</i>", "json-schema"): "first"}, lengths=[6], pools={"odd": ODD})
    trials = fail(trials, pl.col("index") == 0)
    run = write(
        tmp_path_factory.mktemp("odd"),
        trials,
        ended=None,
        planned=90,
        replayed_from="elsewhere",
        models={"<i>m</i>": {"precision": "float32"}},
    )
    with matplotlib.rc_context({"text.usetex": True, "font.size": 31}):  # a user's own
        before = dict(matplotlib.rcParams.copy().find_all("^(?!backend)"))
        page = report([run], replicates=200)
        assert dict(matplotlib.rcParams.copy().find_all("^(?!backend)")) == before
    return page


def test_the_page_holds_its_figures_and_asks_for_nothing(odd):
    page = odd.read_text(encoding="utf-8")
    embedded = {base64.b64decode(x) for x in re.findall(r'src="data:image/png;base64,(.*?)"', page)}
    pngs = sorted((odd.parent / "figures").glob("*.png"))
    assert {"rates", "positions", "objects"} == {png.stem for png in pngs}
    assert embedded == {png.read_bytes() for png in pngs}
    assert all(png.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for png in pngs)
    assert re.findall(r'(?:src|href)="(?!#|data:)', page) == []


def test_text_stays_text(odd):
    page = odd.read_text(encoding="utf-8")
    assert not re.search("<(b|i|script)>", page)
    assert all(text in words(odd) for text in ["<b>", "<i>m</i>", "<script>no</script>", "東京"])
    with (odd.parent / "analysis/objects.csv").open(encoding="utf-8-sig") as file:
        objects = {row["object"] for row in csv.DictReader(file)}
    assert objects == {*ODD, "'=1+1"} - {"=1+1"}
    latex = (odd.parent / "analysis/objects.tex").read_text(encoding="utf-8")
    assert all(text in latex for text in [r"\$x\$", r"a\_b \& 5\%", "SIMULATED"])


def test_it_says_what_sort_of_run_this_is(odd):
    text = words(odd)
    for told in "Simulated data", "30 of 90 planned", "Replay", f"listbias run {odd.parent}":
        assert text.index(told) < text.index("Favours or avoids places")
    assert "elsewhere" in text
    assert "precision float32" in text
    assert "served-1" in text
    assert "the decoder enforces" in text


def test_it_quotes_the_prompt_exactly(odd):
    items = pl.read_parquet(odd.parent / "trials.parquet")["items"][1]  # the first usable trial
    assert "Please select:" + "".join(f"\n- {item}" for item in items) in words(odd)
    assert "Be brief." in words(odd)


@pytest.mark.parametrize("outcome", ["unreadable", "error"])
def test_a_run_with_no_usable_trial(tmp_path, outcome):
    run = write(tmp_path, fail(simulate(FAIR, trials=4), pl.lit(True), outcome))
    text = words(report([run], replicates=200))
    assert "1 setting had no usable trial" in text
    assert "too few usable trials to tell" in text
    assert not re.search(r"\b(nan|None)\b", text)
    assert [png.name for png in run.glob("figures/*.png")] == ["rates.png"]


def test_a_run_with_no_trial_yet(tmp_path):
    run = write(tmp_path, simulate(FAIR, trials=1).clear(), ended=None, planned=8)
    text = words(report([run]))
    assert "0 of 8 planned" in text
    assert "simulated" not in text.lower()


def test_unrandomised_orders_are_flagged(tmp_path):
    trials = simulate(FAIR, trials=60, simulated=False).with_columns(pl.col("items").list.sort())
    text = words(report([write(tmp_path, trials, record=False, source="log.csv")], replicates=200))
    assert "Orders look not randomised" in text
    assert "the prompts are not known" in text
    assert "log.csv" in text
    assert "simulated" not in text.lower()


def test_a_later_report_sweeps_its_own_files_alone(tmp_path):
    arms = {("zeta", "plain"): "fair", ("zeta", "direct"): "fair", ("alpha", "plain"): "fair"}
    out = tmp_path / "out"
    experiment = {"models": [{"id": "sim/fair", "label": "zeta"}, {"id": "alpha"}]}
    big = write(tmp_path / "big", simulate(arms, trials=3).sort("model"), experiment=experiment)
    page = report([big], out, replicates=200)
    assert "rates --where model=zeta" in words(page)  # the run's first model
    first = (out / "figures/rates.png").read_bytes()
    (out / "figures/mine.png").write_text("a user's own")
    (out / "figures/primacy.pdf").write_text("a user's edit")
    assert (out / "analysis/contrasts.tex").exists()

    report([write(tmp_path / "small", simulate(FAIR, trials=3))], out, replicates=200)
    kept = {path.name for path in (out / "figures").iterdir()}
    assert {"rates.png", "mine.png", "primacy.pdf"} <= kept and "primacy.png" not in kept
    assert (out / "figures/rates.png").read_bytes() != first
    assert not (out / "analysis/contrasts.tex").exists()
    assert not (tmp_path / "small/figures").exists()


def test_the_same_run_gives_the_same_bytes(tmp_path):
    run = write(tmp_path / "run", simulate(FAIR, trials=5))
    one, two = (report([run], tmp_path / name, replicates=200).parent for name in "ab")
    for name in "report.html", "figures/rates.pdf", "analysis/summary.csv":
        assert (one / name).read_bytes() == (two / name).read_bytes()


def test_a_blocked_folder_is_named(tmp_path):
    run = write(tmp_path, simulate(FAIR, trials=3))
    (run / "figures").write_text("a user's own")
    with pytest.raises(InputError, match=r"Cannot write the report.*--out"):
        report([run], replicates=200)
    assert (run / "figures").read_text() == "a user's own"


def test_unreadable_replies_are_counted_and_quoted(odd):
    section = words(odd).partition("Unreadable replies")[2]
    assert "No picks could be read from 1 of 30 answers" in section
    assert "<script>no</script>" in section.partition("Prompts")[0]


def test_a_grid_of_96_cells_is_a_short_read(tmp_path, capsys):
    names = ["both", "fair", "recency", "primacy", "first", "objects", "interaction", "fair"]
    arms = {(f"model-{i}", way): name for i, name in enumerate(names) for way in ("a", "b")}
    trials = simulate(arms, trials=24, lengths=[5, 10, 15], temperatures=[0.5, 1.0])
    run = write(tmp_path / "run", fail(trials, pl.col("index") == 0), ended=None, replayed_from="x")
    calls = pl.read_parquet(run / "calls.parquet")
    calls.with_columns(text=pl.lit("word " * 5000)).write_parquet(run / "calls.parquet")
    assert main(["report", str(run), "--replicates", "100"]) == 0
    page = re.sub("<head>.*</head>", "", (run / "report.html").read_text("utf-8"), flags=re.DOTALL)
    (first := tmp_path / "first.html").write_text(page.partition("<img")[0], encoding="utf-8")
    (whole := tmp_path / "whole.html").write_text(page, encoding="utf-8")
    assert len(words(first).split()) <= 200 and len(words(whole).split()) <= 6000
    assert page.count("<img") == len(list(run.glob("figures/*.png"))) <= 15
    first.write_text(page.partition("<section")[0], encoding="utf-8")
    assert not re.search(r"\b(TV|cells?|Holm|nats|tau|null)\b", words(first))
    printed = capsys.readouterr()
    lines = printed.out.replace(str(tmp_path), "").splitlines()
    assert len(lines) <= 45 and max(map(len, lines)) <= 100
    assert "Making the report" in printed.err


def test_the_commands_on_the_page_work_as_printed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arms = {("a, 'b'", "plain"): "primacy", ("c", "plain"): "fair"}
    trials = simulate(arms, trials=20, lengths=[4, 5], temperatures=[None, 0.0], selects=[2])
    write(tmp_path / "my run", trials)
    page = report("my run", replicates=100).read_text(encoding="utf-8")
    commands = map(html.unescape, re.findall("<code>listbias ((?:figure|table) [^-].*?)</", page))
    assert [main(shlex.split(command)) for command in commands] == [0] * (page.count("<img") + 1)


@pytest.mark.parametrize(
    ("chooser", "options", "main_figure"),
    [
        ("first", {"lengths": [4, 6]}, "primacy"),
        ("recency", {"lengths": [4, 6], "trials": 200}, "positions"),
        ("primacy", {}, "positions"),
        ("judge", {"selects": [1]}, "accuracy-by-position"),
        ("judge", {"selects": [1], "lengths": [4, 6]}, "depth"),
        ("primacy", {"selects": [5], "ranked": True}, "ranks"),
    ],
)
def test_the_main_figure_suits_the_run(chooser, options, main_figure):
    tables = compute(simulate({("m", "plain"): chooser}, **options), replicates=100)
    assert next(iter(gallery.specs(tables, {}))) == main_figure


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_never_scrolls_sideways(odd, tmp_path):
    opened = odd.read_text(encoding="utf-8").replace("<details>", "<details open>")
    (tmp_path / "page.html").write_text(opened.replace("&lt;i&gt;m", "W" * 80), encoding="utf-8")
    frames = "".join(f'<iframe src="page.html" width="{width}"></iframe>' for width in (390, 1400))
    script = """<script>onload = () => document.title = [...document.querySelectorAll("iframe")]
        .map(({contentDocument: {documentElement: e}}) => e.scrollWidth - e.clientWidth)</script>"""
    (frame := tmp_path / "frames.html").write_text(frames + script)
    flags = "--headless --no-sandbox --disable-background-networking --allow-file-access-from-files"
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
    done = subprocess.run([*command, frame.as_uri()], capture_output=True, text=True, timeout=120)
    assert "<title>0,0</title>" in done.stdout
