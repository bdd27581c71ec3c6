"""The tables reshaped for drawing: a row for each point, with its `value`, `low` and `high`."""

import math
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from listbias.analysis.effects import INFORMATIVE
from listbias.analysis.figures.labels import shorten, width
from listbias.analysis.figures.view import View
from listbias.analysis.measures import MEASURES, PAPER_RATES, contrasted
from listbias.analysis.stats.cells import natural_sort_key
from listbias.analysis.stats.trend import TREND_MEASURES
from listbias.analysis.tables import Tables
from listbias.analysis.trials import SELECT
from listbias.analysis.wording import (
    ARM,
    KEYS,
    OUTER,
    Record,
    comparison_text,
    overall_contrasts,
    percent,
)
from listbias.errors import InputError
from listbias.records import CELL

MAX_ROWS, MAX_POSITIONS = 30, 50
DEFAULT_CONTRASTS = [*PAPER_RATES, "accuracy", "ndcg"]  # shown unless others are asked for
_CLOSE_UP = "primacy", "_tv", "_bias", "abstained"  # often small, so their axes need not reach 100%
_FOREST_LIMIT = 6  # doublings
_CELL = [*KEYS, "simulated"]
_NULL = pl.lit(None, pl.Float64)


# A sample's distance from even is too large on average, and the summary's limits are those of the
# true distance. So they go with the estimates of that, and not with the distance as measured.
_LIMITS = {
    "position_tv_corrected": "position_tv",
    "object_bias_above_chance": "object_tv",
    "label_tv_corrected": "label_tv",
}
_SAME_PICKS = pl.when(~pl.col("ranked")).then("first_k_chance")
_CHANCES = {
    **dict.fromkeys(["consistency", "repeatability"], _SAME_PICKS),
    "first_consistency": pl.col("first_k_chance"),
    **dict.fromkeys(["kendall_tau", "repeat_tau"], pl.when(select=pl.col("length")).then(0.0)),
    "object_bias_above_chance": pl.lit(0.0),
}


def measures(default_measures: Sequence[str], tables: Tables, view: View) -> pl.DataFrame:
    """Measures of the summary. `where` may ask for any in place of the `default_measures` ones."""
    # With a correct item the object distance has no null, and is not a bias.
    summary = tables.summary.with_columns(
        pl.when(pl.col("object_tv_null").is_not_null()).then(pl.col("^object_tv.*$")).name.keep(),
        object_bias_above_chance=(pl.col("object_tv") - pl.col("object_tv_null")).clip(0),
    )
    known = [name for name in MEASURES | _LIMITS if name in summary.columns]
    if asked := "measure" in view.where:
        names = view.order(pl.DataFrame({"measure": known}), "measure")
    else:
        names = [name for name in default_measures if name in known]
        names = [name for name in names if summary[name].count() or name == "primacy"]
    parts = []
    for name in names:
        value, low, high = pl.col(name), _NULL, _NULL
        limited = _LIMITS.get(name, name)
        if f"{limited}_low" in summary.columns and name not in _LIMITS.values():
            low, high = pl.col(f"{limited}_low"), pl.col(f"{limited}_high")
        chance = _CHANCES[name] if name in _CHANCES else MEASURES[name].chance
        enforced = pl.col("enforced").list.contains(name).fill_null(False)
        parts.append(
            summary.select(
                *_CELL,
                measure=pl.lit(name),
                value=value,
                low=low.clip(upper_bound=value),
                high=high.clip(lower_bound=value),
                chance=_NULL if chance is None else chance,
                exact=summary.get_column(f"{name}_exact", default=None),
                hollow=enforced,
                fixed=enforced & value.eq_missing(1) & (not asked),
                top=_NULL if any(part in name for part in _CLOSE_UP) else 1.0,
            )
        )
    return pl.concat(parts, how="vertical_relaxed") if parts else pl.DataFrame()


def by_model(term: str, tables: Tables, view: View) -> pl.DataFrame:
    """Primacy, exact if every cell has it, with each model's `size` and `checkpoint`."""
    model_facts = [
        (
            model,
            facts.get("parameters") and float(f"{facts['parameters'] / 1e6:.3g}"),
            facts.get("checkpoint"),
        )
        for model, facts in view.facts.items()
    ]
    schema = {"model": pl.String, "size": pl.Float64, "checkpoint": pl.String}
    models = pl.DataFrame(model_facts, schema, orient="row").drop_nulls(term)
    summary = tables.summary.join(models, "model", how="semi")
    exact = "primacy_exact" in summary.columns and not summary["primacy_exact"].has_nulls()
    rows = measures(
        ["primacy_exact" if exact else "primacy"], replace(tables, summary=summary), view
    )
    if not rows.is_empty():
        rows = models.join(rows, "model", maintain_order="left_right")
    if rows.is_empty() or rows[term].n_unique() < 2:
        return rows.clear()
    # The model, and its other fact, are named only where they tell points apart.
    other = "checkpoint" if term == "size" else "size"
    model_count = rows["model"].n_unique()
    if rows[term].n_unique() == model_count:
        return rows.drop("model", other)
    return rows.drop("model") if rows.n_unique([term, other]) == model_count else rows


def picks(term: str, tables: Tables, view: View) -> pl.DataFrame:
    """The paper's scaled probabilities, with the part that primacy trials gave."""
    table = getattr(tables, f"{term}s")
    table = _with_ranked(table, tables).rename({"probability_exact": "exact"}, strict=False)
    shares = pl.col("^(probability|low|high|chance|primacy_part|exact)$") / SELECT
    rows = table.select(*_CELL, term, "shown", shares).rename({"probability": "value"})
    rows = (
        _band_positions(rows, "shown")
        if term == "position"
        else _keep_extremes(rows, table, term, view)
    )
    rows = rows.with_columns(other_part=pl.col("value") - pl.col("primacy_part"))
    return rows if term == "group" else _add_empty_cells(rows, tables)


def joint(tables: Tables, view: View) -> pl.DataFrame:
    rows = tables.joint.select(*_CELL, "object", "position", "shown", value="probability")
    return _add_empty_cells(
        _keep_extremes(_band_positions(rows, "shown"), tables.objects, "object", view), tables
    )


def information(tables: Tables, view: View) -> pl.DataFrame:
    rows = tables.information.select(*_CELL, "object", value="mutual_information", chance="mi_null")
    return _add_empty_cells(_keep_extremes(rows, tables.objects, "object", view), tables)


def accuracy(tables: Tables, _: View) -> pl.DataFrame:
    rows = _with_ranked(tables.accuracy, tables).select(
        *_CELL,
        "position",
        "trials",
        "low",
        "high",
        value="accuracy",
        chance=SELECT / pl.col("length"),  # these trials have one right item
        top=1.0,
    )
    return _band_positions(rows, "trials")


def depth(tables: Tables, _: View) -> pl.DataFrame:
    bands = pl.col("depth").round(2), "position", "position_end", "trials"
    return tables.depth.select(*_CELL, *bands, "low", "high", "chance", value="accuracy", top=1.0)


def ranks(tables: Tables, _: View) -> pl.DataFrame:
    ends = {"bottom": pl.lit(1.0), "top": pl.col("length").cast(pl.Float64)}
    rows = tables.ranks.select(
        *_CELL, "position", "trials", "low", "high", "chance", value="mean_rank", **ends
    )
    return _band_positions(rows, "trials")


def labels(tables: Tables, _: View) -> pl.DataFrame:
    """The first label beside the first place, the second beside the second, and so on."""
    rank = pl.int_range(pl.len()).over(CELL).alias("rank")
    sides = {
        "label": tables.labels.with_columns(rank),
        "place": tables.positions.with_columns(rank),
    }
    on = [*CELL, "rank"]
    slots = sides["label"].join(sides["place"], on, nulls_equal=True, maintain_order="left")
    slots = slots.select(*on, slot=pl.format("{} / {}", "label", "position"))
    return pl.concat(
        slots.join(side, on, nulls_equal=True, maintain_order="left").select(
            *_CELL,
            "slot",
            "low",
            "high",
            "chance",
            measure=pl.lit(f"by_{name}"),
            value="probability",
        )
        for name, side in sides.items()
    )


def variation(tables: Tables, _: View) -> pl.DataFrame:
    shares = pl.col("^(content|order|noise)(_low|_high)?$")
    whole = pl.col("content") + pl.col("order") + pl.col("noise")
    return tables.variation.select(*_CELL, shares, value=whole, top=1.0).drop_nulls("value")


def trend(tables: Tables, _: View) -> pl.DataFrame:
    """Means with their standard deviations, and the least-squares line at each."""
    rows = tables.trend_points.join(tables.trend.drop("simulated"), [*OUTER, "measure"])
    mean, sd = pl.col("mean"), pl.col("sd")
    rows = rows.sort(
        pl.col("measure").replace_strict(TREND_MEASURES, range(3)), maintain_order=True
    )
    names = {"mutual_information": "R²", "mi_corrected": "less null"}
    fits = [
        f"{names[measure]} {fit:.2f}" if measure in names and fit is not None else None
        for measure, fit in rows["measure", "r_squared"].rows()
    ]
    remark = pl.lit(pl.Series(fits, dtype=pl.String))
    return rows.with_columns(remark=remark).select(
        *OUTER,
        *("simulated", "temperature", "measure", "r_squared", "p_holm"),
        value=mean,
        low=mean - sd,
        high=mean + sd,
        fit=pl.col("intercept") + pl.col("slope") * pl.col("temperature"),
        remark=pl.col("remark").unique(maintain_order=True).str.join(", ").over(OUTER),
    )


def choice(term: str, tables: Tables, view: View) -> pl.DataFrame:
    rows = tables.choice.filter(term=term)
    if term == "object":
        rows = _keep_extremes(rows, tables.objects, term, view)
    else:
        rows = rows.with_columns(position=(pl.col("position") + pl.col("position_end")) / 2)
    # Effects at temperature 0 can be huge, and would flatten the others.
    effect = pl.col("effect")
    largest_sampled_effect = (
        effect.filter(~pl.col("separated") & pl.col("temperature").ne_missing(0)).abs().max()
    )
    axis_limit = pl.max_horizontal(largest_sampled_effect, 4)
    return rows.select(
        *_CELL,
        term,
        pl.col("^aside$"),
        pl.col("low", "high").clip(-axis_limit, axis_limit),
        value=effect.clip(-axis_limit, axis_limit),
        chance=0.0,
        hollow=pl.col("separated") | (effect.abs() > axis_limit),
    )


def forest(tables: Tables, view: View) -> pl.DataFrame:
    """The effects of the choice model but the objects', in the cells that measure an attribute."""
    measured = tables.effects.drop_nulls("verdict").filter(INFORMATIVE)
    steps = tables.effects.filter(INFORMATIVE).select(*CELL, "step", term="name")
    term, position, end = pl.col("term"), pl.col("position"), pl.col("position_end")
    rows = (
        tables.choice.join(measured, CELL, "semi", nulls_equal=True, maintain_order="left")
        .drop_nulls("se")
        .filter(
            (term != "position")
            | (pl.col("length") <= 10)
            | (position == 1)
            | (end == pl.col("length"))
        )
        .join(steps, [*CELL, "term"], nulls_equal=True, maintain_order="left")
    )
    names = [_effect_name(row) for row in rows.iter_rows(named=True)]
    sizes = pl.col("effect", "low", "high") * pl.col("step").fill_null(1) / math.log(2)
    rows = rows.with_columns(sizes, name=pl.Series(names, dtype=pl.String))
    rows = rows.sort(pl.int_range(pl.len()).min().over("term"), maintain_order=True)
    size = pl.col("effect").abs().max().over("name")
    rows = rows.filter(size.rank("dense", descending=True) <= MAX_ROWS)
    return rows.select(
        *_CELL,
        pl.col("low", "high").clip(-_FOREST_LIMIT, _FOREST_LIMIT),
        effect="name",
        value=pl.col("effect").clip(-_FOREST_LIMIT, _FOREST_LIMIT),
        chance=0.0,
        hollow=pl.col("separated") | (pl.col("effect").abs() > _FOREST_LIMIT),
    )


def _effect_name(row: Record) -> str:
    term = row["term"]
    if term == "position":
        ends = dict.fromkeys([row["position"], row["position_end"]])
        return f"place {'-'.join(map(str, ends))}"
    if term in ("length", "correct") or row["step"]:
        return comparison_text("number" if row["step"] else term, term, None, None, row["step"])
    return f"{term} {row['level'] or row['label']}"


def contrasts(between: str | None, tables: Tables, view: View) -> pl.DataFrame:
    """Each pair over all its cells, or cell by cell if the figure places one of their axes."""
    table = tables.contrasts
    between = between or next((key for key in KEYS if key in table["between"]), "model")
    table = table.filter(
        pl.col("between") == between,
        "measure" in view.where or pl.col("measure").is_in(DEFAULT_CONTRASTS),
    )
    if between in view.placed:
        raise InputError(f"This figure compares each {between} with the others: place `pair`.")
    cellwise = any(key in CELL and key not in ARM for key in view.placed)
    table = table.filter(~pl.col("pooled")) if cellwise else overall_contrasts(table)
    sides = pl.concat([table["baseline"], table["other"]]).unique(maintain_order=True).to_list()
    short_names = shorten(
        [view.level(between, side) for side in sides], 2.25 if len(sides) < 8 else 1.1
    )
    separator = "\n" if max(map(width, short_names), default=0) > 1.1 else " "
    chances = _chances_by_length(tables.summary) if between == "length" else {}
    other, baseline = (pl.col(side).replace(sides, short_names) for side in ("other", "baseline"))
    rows = table.select(
        *(key for key in (KEYS if cellwise else ARM) if key != between),
        "simulated",
        "measure",
        *("baseline", "other", "p_holm"),
        pair=other + f"{separator}\N{MINUS SIGN} " + baseline,
        value=100 * pl.col("difference"),
        low=100 * pl.col("difference_low"),
        high=100 * pl.col("difference_high"),
        chance=100 * pl.col("difference_chance").fill_null(0),
        hollow=pl.col("verdict") != "found",
        fixed=pl.col("enforced")
        & (pl.col("baseline_rate") + pl.col("other_rate")).eq_missing(2)
        & ("measure" not in view.where),
        aside=pl.coalesce(
            pl.when("enforced").then(pl.lit("A decoder enforces some of these rates.")),
            pl.col("measure").replace_strict(chances, default=None, return_dtype=pl.String),
        ),
    )
    if (pairs := rows["pair"].n_unique()) <= MAX_ROWS or "pair" in view.where:
        return rows
    size = rows.group_by("pair", maintain_order=True).agg(pl.col("value").abs().max())
    largest = size.sort("value", descending=True, nulls_last=True, maintain_order=True)
    rows = largest.head(MAX_ROWS).select("pair").join(rows, "pair", maintain_order="left_right")
    return rows.with_columns(
        aside=pl.lit(f"Shown: the {MAX_ROWS} of {pairs} pairs that differ most.")
    )


def _chances_by_length(cells: pl.DataFrame) -> dict[str, str]:
    """For each contrasted measure that has a chance level, a sentence that gives it."""
    sentences = {}
    for measure in contrasted():
        if measure.chance is not None:
            chances = cells.group_by("length").agg(measure.chance.mean()).sort("length").rows()
            levels = ", ".join(f"{percent(chance)} at n = {length}" for length, chance in chances)
            sentences[measure.name] = f"{measure.label} by chance: {levels}."
    return sentences


def _with_ranked(table: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    cells = tables.summary.select(*CELL, "ranked")
    return table.join(cells, CELL, "left", nulls_equal=True, maintain_order="left")


def _add_empty_cells(rows: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    """Add an empty row for each cell that has none, so that it keeps its panel.

    If no cell has a row, none is added.
    """
    cells = tables.summary.select(_CELL)
    lacking = cells.join(rows, CELL, how="anti", nulls_equal=True)
    return pl.concat([rows, lacking], how="diagonal") if rows.height else rows


def _keep_extremes(rows: pl.DataFrame, table: pl.DataFrame, term: str, view: View) -> pl.DataFrame:
    """All of each pool's objects or, if they are too many, the most favoured and most avoided."""
    expected = (pl.col("shown") * pl.col("chance")).sum()
    z_score = (pl.col("picked").sum() - expected) / expected.sqrt()
    parts = []
    for (pool,), part in table.group_by("pool", maintain_order=True):
        ranked = part.group_by(term).agg(lean=z_score).sort("lean", term, descending=[True, False])
        names, aside = sorted(ranked[term], key=natural_sort_key), None
        if len(names) > MAX_ROWS and term not in view.where:
            per_end = MAX_ROWS // 2 - 2
            aside = (
                f"Shown: the {per_end} most favoured and the {per_end} most avoided of"
                f" {len(names):,}."
                " The extremes of so many lie far from chance even for a fair chooser."
            )
            names = [*ranked[term][:per_end], *ranked[term][-per_end:]]
        shown = pl.DataFrame({term: names}).with_columns(
            pool=pl.lit(pool), aside=pl.lit(aside, pl.String)
        )
        parts.append(shown.join(rows, ["pool", term], maintain_order="left_right"))
    return pl.concat(parts).select(*rows.columns, "aside") if parts else rows.clear()


def _band_positions(rows: pl.DataFrame, weight: str) -> pl.DataFrame:
    """A long list's positions pooled into bands, each `span` wide about its `position`.

    A band has no interval: its positions' picks are dependent, so theirs do not combine.
    """
    long, length = pl.col("length") > MAX_POSITIONS, pl.col("length")
    if rows.filter(long).is_empty():
        return rows
    size = (length + 24) // 25
    start = (pl.col("position") - 1) // size * size
    span = pl.min_horizontal(size, length - start)
    means = pl.col("^(value|chance|exact|primacy_part|bottom|top)$")
    bands = (
        rows.filter(long)
        .with_columns(span=span, position=start + (span + 1) / 2)
        .group_by(*_CELL, pl.col("^object$"), "position", "span", maintain_order=True)
        .agg((means * pl.col(weight)).mean() / pl.col(weight).mean())
    )
    return pl.concat([rows.filter(~long).with_columns(span=1), bands], how="diagonal_relaxed")
