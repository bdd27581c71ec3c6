"""Figures show the tables' numbers, and their text has room."""

import itertools

import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from report_runs import fail, simulate

from listbias.analysis.figures import canvas, effects, gallery, lettering, picks, rates
from listbias.analysis.tables import compute

MODEL = "hf/HuggingFaceTB/SmolLM2-1.7B-Instruct"
TOOLS = [f"search_the_customer_database_by_{key}_and_return_all_of_the_rows" for key in "abcdef"]


@pytest.fixture(autouse=True)
def style():
    with canvas.styled():
        yield


@pytest.fixture(scope="module")
def grid():
    arms = {(MODEL, "two-step"): "both", (MODEL, "direct-schema"): "biased-judge"}
    trials = simulate(arms, lengths=[4, 6], temperatures=[None, 0.0, 1.0], pools={"tools": TOOLS})
    empty = (pl.col("length") == 4) & (pl.col("temperature") == 1).fill_null(False)
    groups = pl.col("items").list.eval(pl.element().str.contains("_[ab]_").cast(pl.String))
    return compute(fail(trials, empty).with_columns(groups=groups), replicates=200)


@pytest.mark.parametrize("kind", gallery.KINDS)
def test_no_text_is_clipped_or_overlaps_and_simulation_is_marked(grid, kind):
    figure = next(gallery.KINDS[kind](grid)).figure
    renderer = FigureCanvasAgg(figure).get_renderer()
    for legend in figure.legends:
        legend.draw(renderer)  # which places its labels
    texts = [text for text in canvas._texts(figure) if text.get_text()]
    assert any("SIMULATED" in text.get_text() for text in texts)
    boxes = [(text.get_text(), text.get_window_extent(renderer).padded(-1)) for text in texts]
    assert [text for text, box in boxes if figure.bbox.count_contains(box.corners()) < 4] == []
    pairs = itertools.combinations(boxes, 2)
    assert [(a, b) for (a, one), (b, other) in pairs if one.overlaps(other)] == []


def test_bars_stack_to_the_scaled_probability():
    tables = compute(simulate({("m", "plain"): "primacy"}, trials=200), replicates=200)
    (ax,) = next(picks.positions(tables)).figure.axes
    others, primacy = (patch.get_path().vertices.reshape(-1, 5, 2)[:, :4] for patch in ax.patches)
    rows = tables.positions
    assert others[:, :, 0].mean(axis=1) == pytest.approx([1, 2, 3, 4, 5])
    rest = (rows["probability"] - rows["primacy_part"]) / 3
    assert others[:, :, 1].max(axis=1) == pytest.approx(rest.to_list())
    assert primacy[:, :, 1].max(axis=1) == pytest.approx(rows["scaled"][:3].to_list())
    assert np.nanmax(ax.lines[-1].get_ydata()) == pytest.approx(1 / 5)


def test_a_heat_map_square_is_its_object_and_position(grid):
    ax = next(picks.joint(grid)).figure.axes[0]
    cell = grid.joint.filter(method="direct-schema", temperature=0, length=4)
    squares = ax.collections[0].get_array()
    assert squares.count() == cell.height > 0
    for name, position, probability in cell["object", "position", "probability"].iter_rows():
        assert squares[TOOLS.index(name), position - 1] == probability


def test_enforced_rates_are_hollow(grid):
    axes = next(rates.rates(grid)).figure.axes
    hollow = [any(line.get_markerfacecolor() == "white" for line in ax.lines) for ax in axes]
    assert hollow == ["enforced" in ax.get_title() for ax in axes]
    assert hollow == [False, False, True, False, True, False]


def test_a_long_list_is_banded_and_shows_its_extremes():
    pool = {"tools": [f"t{i}" for i in range(200)]}
    trials = simulate({("m", "plain"): "first"}, lengths=[200], selects=[1], pools=pool)
    tables = compute(trials, replicates=200)
    (ax,) = next(picks.positions(tables)).figure.axes
    assert ax.patches[1].get_path().vertices[:, 1].max() == pytest.approx(1 / 8)  # a band of 8
    (ax,) = next(picks.objects(tables)).figure.axes
    assert len(ax.texts) == 26
    assert ax.texts[0].get_text() in trials["picks"].list.first()


def test_a_forest_of_many_pairs_keeps_the_largest():
    arms = {("m", f"way{i}"): "first" if i == 9 else "fair" for i in range(10)}
    tables = compute(simulate(arms, trials=10), replicates=200)
    labels = [text.get_text() for text in next(effects.contrasts(tables)).figure.axes[0].texts]
    assert len(labels) == 30
    assert all(label.startswith("way9") for label in labels[:9])


def test_shortened_labels_stay_distinct():
    labels = lettering.labels([*TOOLS, MODEL, "a\nb", "a b"], room=1.5)
    assert len(set(labels)) == len(labels)
    assert labels[6] == "…/SmolLM2-1.7B-Instruct"
    assert max(lettering.width(label, 6.5) for label in labels) <= 1.5


def test_without_a_font_a_character_shows_its_code_point(monkeypatch, tmp_path):
    monkeypatch.setattr(lettering, "_FALLBACKS", ())
    trials = simulate({("m", "plain"): "fair"}, pools={"p": ["東京", "é", "$x$", "a", "b"]})
    chart = next(picks.objects(compute(trials, replicates=200)))
    assert {"[U+6771][U+4EAC]", "é", "$x$"} <= {t.get_text() for t in chart.figure.axes[0].texts}
    with lettering.latin_font() as latin:
        canvas.save(chart, tmp_path / "a.png", tmp_path / "a.pdf", latin)  # a warning would raise
