"""Figures show the tables' numbers, and their text has room."""

import random
import string

import isolation
import numpy as np
import polars as pl
import pytest
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from report_runs import fail, faults, simulate, texts

from listbias.analysis.figures import canvas, drawing, labels, styles
from listbias.analysis.figures.kinds import KINDS
from listbias.analysis.figures.view import View
from listbias.analysis.tables import compute

MODEL = "hf/HuggingFaceTB/SmolLM2-1.7B-Instruct"
TOOLS = [f"search_the_customer_database_by_{key}_and_return_all_of_the_rows" for key in "abcdef"]
FACTS = {
    MODEL: {"parameters": 1711376384, "checkpoint": "step1000"},
    "small": {"parameters": 134515008, "checkpoint": "step200"},
}


def draw(kind, tables, width=None, where=None, **places):
    view = View.of(tables.summary, [{"experiment": None, "models": FACTS}]).with_options(
        where, None
    )
    return drawing.figure(drawing.plot(kind, tables, view, **places), tables.summary, width)


@pytest.fixture(scope="module")
def grid():
    arms = {
        (MODEL, "two-step"): "both",
        (MODEL, "direct-schema"): "biased-judge",
        ("small", "two-step"): "fair",
    }
    trials = simulate(arms, lengths=[4, 6], temperatures=[0.0, 1.0], pools={"tools": TOOLS})
    empty = (pl.col("length") == 4) & (pl.col("temperature") == 1) & (pl.col("model") == MODEL)
    groups = pl.col("items").list.eval(pl.element().str.contains("_[ab]_").cast(pl.String))
    rng = random.Random(0)
    dealt = pl.Series([rng.sample("ABCDEF"[:length], length) for length in trials["length"]])
    return compute(fail(trials, empty).with_columns(groups=groups, labels=dealt), replicates=100)


@pytest.fixture(scope="module")
def asked_again():
    arms = {("first", "plain"): "first", ("fair", "plain"): "fair"}
    trials = simulate(arms, trials=60, lengths=[3], selects=[1], pools={"p": list("xyz")}, case="c")
    return compute(trials, replicates=100, only=["rates", "variation"])


ABSENT = ["variation", *(f"contrasts-{key}" for key in ("pools", "select", "formats", "efforts"))]
ABSENT += ["rankings", "ranks"]  # see test_depth.py


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ABSENT])
def test_no_text_is_small_or_clipped_or_overlaps_and_simulation_is_marked(grid, kind):
    figure = draw(kind, grid)
    assert faults(figure) == []
    assert "SIMULATED DATA" in texts(figure)
    assert isinstance(figure.get_layout_engine(), ConstrainedLayoutEngine)
    assert {type(ax) for ax in figure.axes} == {Axes}


def test_bars_stack_to_the_scaled_probability():
    tables = compute(simulate({("m", "plain"): "primacy"}, trials=200), replicates=100)
    (ax,) = draw("positions", tables).axes
    others, primacy = (
        np.array([path.vertices[:4] for path in layer.get_paths()]) for layer in ax.collections
    )
    rows = tables.positions
    assert others[:, :, 0].mean(axis=1) == pytest.approx([1, 2, 3, 4, 5])
    rest = (rows["probability"] - rows["primacy_part"]) / 3
    assert others[:, :, 1].max(axis=1) == pytest.approx(rest.to_list())
    assert primacy[:, :, 1].max(axis=1) == pytest.approx(rows["scaled"][:3].to_list())
    assert np.nanmax(ax.lines[-1].get_ydata()) == pytest.approx(1 / 5)


def test_a_heat_map_square_is_its_object_and_position():
    tables = compute(simulate({("m", "plain"): "first"}, pools={"p": TOOLS}), replicates=100)
    (squares,) = draw("joint", tables).axes[0].collections
    assert squares.get_coordinates()[0, :, 0].tolist() == [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]
    drawn = {
        (TOOLS[row], column + 1): value
        for (row, column), value in np.ma.ndenumerate(squares.get_array())
    }
    rows = tables.joint["object", "position", "probability"].rows()
    assert drawn == {(name, position): value for name, position, value in rows}


@pytest.fixture(scope="module")
def enforced():
    arms = {("m", "two-step"): "fair", ("m", "direct-schema"): "primacy"}
    return simulate(arms, lengths=[4, 6], temperatures=[0.5, 1.0])


def test_panels_that_a_decoder_fixes_are_left_out_unless_they_are_named(enforced):
    tables = compute(enforced, replicates=100, only=["rates"])
    figure = draw("rates", tables)
    assert len(figure.axes) == 4
    assert set(figure.data.filter(method="direct-schema")["measure"]) == {"primacy"}
    assert "100% under direct-schema: correspondence, correct count" in figure.caption
    named = draw("rates", tables, where={"measure": ["primacy", "correct_count"]})
    hollow = [any(line.get_markerfacecolor() == "white" for line in ax.lines) for ax in named.axes]
    assert len(hollow) == 4 and sum(hollow) == 1 and "Left out" not in named.caption


def test_an_enforced_rate_stays_if_replies_failed_anyway(enforced):
    trials = enforced.filter(method="direct-schema")
    assert len(draw("rates", compute(trials, replicates=100, only=["rates"])).axes) == 1
    cut_off = fail(trials, pl.col("index") == 0, "truncated")
    assert len(draw("rates", compute(cut_off, replicates=100, only=["rates"])).axes) == 3


def test_the_intervals_of_a_bias_hold_its_true_size_and_are_set_against_zero():
    arms = {(name, "plain"): name for name in ("fair", "first")}
    tables = compute(simulate(arms, trials=60, lengths=[20]), replicates=100)
    drawn = draw("bias", tables).data
    assert drawn["chance"].to_list() == [0] * 4
    truth = {("first", "position_tv_corrected"): 1 - 3 / 20}
    for model, measure, low, value, high in drawn[
        "model", "measure", "low", "value", "high"
    ].rows():
        size = truth.get((model, measure), 0)
        assert low <= size <= high and value == pytest.approx(size, abs=0.15)
    measured = draw("bias", tables, where={"measure": "position_tv"})
    assert measured.data["chance"].to_list() == tables.summary["position_tv_null"].to_list()
    assert measured.data["low"].count() == 0 and "no interval" in measured.caption


def test_a_comparison_of_lengths_gives_the_chance_levels(enforced):
    tables = compute(enforced, replicates=100, only=["rates", "contrasts"])
    figure = draw("contrasts-lengths", tables)
    assert "Primacy by chance: 4.2% at n = 4, 0.83% at n = 6" in figure.caption
    assert figure.data.filter(measure="primacy")["chance"][0] == pytest.approx(100 / 120 - 100 / 24)


def test_consistency_stands_beside_that_of_a_fair_chooser(asked_again):
    drawn = draw("accuracy", asked_again).data
    assert drawn["chance"].to_list() == pytest.approx([1 / 3, 1 / 3])
    assert drawn.filter(model="fair")["value"].item() == pytest.approx(1 / 3, abs=0.05)


def test_a_name_that_starts_with_an_underscore_is_in_the_legend():
    arms = {("_a", "plain"): "fair", ("$b$", "plain"): "fair"}
    tables = compute(simulate(arms), replicates=100, only=["rates"])
    (legend,) = draw("rates", tables, color="model").legends
    assert {"_a", "$b$"} < {text.get_text() for text in legend.get_texts()}
    assert not any(text.get_parse_math() for text in legend.get_texts())


def test_objects_keep_their_order_though_the_first_cell_lacks_some():
    trials = simulate({("m", "plain"): "fair"}, trials=3, lengths=[4, 26])
    ax = draw("objects", compute(trials, replicates=100, only=["rates", "objects"])).axes[-1]
    assert "".join(label.get_text() for label in ax.get_xticklabels()) == string.ascii_uppercase


def test_a_label_stands_beside_its_place(grid):
    drawn = draw("labels", grid).data.filter(model="small", length=4, temperature=1)
    assert drawn["slot"].unique().sort().to_list() == ["A / 1", "B / 2", "C / 3", "D / 4"]
    for measure, table in ("by_label", grid.labels), ("by_place", grid.positions):
        wanted = table.filter(model="small", length=4, temperature=1)["probability"]
        assert drawn.filter(measure=measure)["value"].to_list() == wanted.to_list()


def test_the_shares_of_content_order_and_noise_fill_each_bar(asked_again):
    figure = draw("variation", asked_again)
    assert faults(figure) == []
    assert figure.data["value"].to_list() == pytest.approx([1, 1])
    assert figure.data.filter(model="first")["order"].item() > 0.9
    assert figure.data.filter(model="fair")["noise"].item() > 0.8


def test_sizes_and_checkpoints_ascend(grid):
    for kind, names in ("size", ["135", "1710"]), ("checkpoint", ["step200", "step1000"]):
        ax = draw(kind, grid).axes[-1]
        assert [label.get_text() for label in ax.get_xticklabels()] == names


def test_a_long_list_is_banded_and_shows_its_extremes():
    pool = {"tools": [f"t{i}" for i in range(200)]}
    trials = simulate({("m", "plain"): "first"}, lengths=[200], selects=[1], pools=pool)
    tables = compute(trials, replicates=100, only=["rates", "positions", "objects"])
    (ax,) = draw("positions", tables).axes
    (bar,) = ax.collections[1].get_paths()
    assert bar.vertices[:, 1].max() == pytest.approx(1 / 8)  # a band of 8
    assert "exact probability" not in texts(ax.figure)
    figure = draw("objects", tables)
    assert figure.data.height == 26 and "of 200" in figure.caption
    assert figure.data["object"][0] in trials["picks"].list.first()


def test_a_forest_of_many_pairs_keeps_the_largest():
    arms = {("m", f"way{i}"): "first" if i == 9 else "fair" for i in range(10)}
    tables = compute(simulate(arms, trials=10), replicates=100, only=["rates", "contrasts"])
    pairs = [text.get_text() for text in draw("contrasts", tables).axes[0].get_yticklabels()]
    assert len(pairs) == 30
    assert all(pair.startswith("way9") for pair in pairs[:9])


@pytest.mark.parametrize("size", [1, 3, 8, 12])
def test_series_differ_in_marker_or_grey_as_well_as_in_colour(size):
    models = styles.level_styles("model", [f"model-{i}" for i in range(size)]).values()
    assert len({look["marker"] for look in models}) >= min(size, 8)
    assert len({(look["color"], look["marker"]) for look in models}) == size
    warmer = styles.level_styles("temperature", list(range(size)))
    greys = [np.dot(to_rgb(warmer[at]["color"]), [0.3, 0.59, 0.11]) for at in range(size)]
    assert greys == sorted(set(greys))


def test_shortened_labels_stay_distinct():
    short = labels.shorten([*TOOLS, MODEL, "a\nb", "a b"], room=1.5)
    assert len(set(short)) == len(short)
    assert short[6].endswith("1.7B-Instruct")
    assert max(map(labels.width, short)) <= 1.5


def test_without_a_font_a_character_shows_its_code_point(tmp_path):
    trials = simulate({("m", "plain"): "fair"}, pools={"p": ["\U0010fffd", "é", "$x$", "a", "b"]})
    figure = draw("objects", compute(trials, replicates=100))
    assert {"[U+10FFFD]", "é", "$x$"} <= set(texts(figure))
    canvas.save(figure, tmp_path / "a.pdf")  # a warning would raise


def test_another_script_is_drawn_in_an_installed_font_that_has_it(tmp_path):
    trials = simulate({("m", "plain"): "fair"}, pools={"p": ["東京", "a", "b", "c", "d"]})
    figure = draw("objects", compute(trials, replicates=100))
    drawn = [text for text in figure.findobj(Text) if text.get_text() == "東京"]
    assert {tuple(label.get_fontfamily()) for label in drawn} == {(labels.FONT, isolation.FONT)}
    assert labels.width("東京") == pytest.approx(2 * labels.SIZE / 72, rel=0.11)
    canvas.save(figure, pdf := tmp_path / "a.pdf")  # a missing glyph would raise
    assert b"Squares" not in pdf.read_bytes()  # it is drawn as outlines, and not embedded
