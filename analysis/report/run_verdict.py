"""A run's verdict in words, which names the models and the settings that it covers."""

from collections.abc import Iterator, Sequence

import polars as pl

from listbias.analysis.effects import INFORMATIVE
from listbias.analysis.report.finding import among
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import Verdict
from listbias.analysis.verdicts import table as verdicts
from listbias.analysis.wording import OUTER, listed
from listbias.records import CELL

OF_ORDER = ["position", "primacy", "depth", "order_tau", "order"]  # the claims about order
_MAX_ATTRIBUTES = 3


def verdict_text(tables: Tables) -> str:
    summary = tables.summary
    if not summary["usable"].sum():
        state = "could be used" if summary["answered"].sum() else "has arrived yet"
        return f"No answer {state}, so nothing can be said about bias."
    swayed = models_with(tables, OF_ORDER, "found")
    lead = _order_clause(tables, swayed) if swayed else _no_order_clause(tables)
    if others := list(_other_bias_clauses(tables, swayed)):
        return f"{lead}. {'Also,' if swayed else 'But'} {listed(others)}."
    return f"{lead}."


def _order_clause(tables: Tables, swayed: list[str]) -> str:
    lead = f"The order of the list sways {_names_text(tables, swayed)}"
    if len({_found_in(tables, OF_ORDER, model) for model in swayed}) == 1:
        if end := _favoured_end(tables, swayed):
            lead += f" towards {end} places"
        return lead + _settings_text(tables, OF_ORDER, swayed)
    # The models differ, and a total of their settings would hide that.
    if len(swayed) > 2:
        return f"{lead}, some in more settings than others"
    both = "Both" if swayed == _all_models(tables) else "Two"
    biases = ", and ".join(_main_bias(tables, model) for model in swayed)
    return f"{both} models are biased: {biases}"


def _other_bias_clauses(tables: Tables, swayed: list[str]) -> Iterator[str]:
    favoured = {"object": "certain items", "label": "certain labels"}
    if not swayed:
        favoured["interaction"] = "certain items in certain places"
    for claim in [*favoured, *attributes_to_show(tables)]:
        if not (models := models_with(tables, [claim], "found")):
            continue
        if claim in favoured and set(models) <= set(swayed):
            continue  # the table has it, and these models are named already
        who = _names_text(tables, models) if len(_all_models(tables)) > 1 else "it"
        is_everywhere = _settings_text(tables, [claim], models) in ("", " in every setting")
        where = "" if is_everywhere else " in some settings"
        if claim in favoured:
            verb = "favour or avoid" if models[1:] else "favours or avoids"
            yield f"{who} {verb} {favoured[claim]}{where}"
        else:
            yield f"an item's {claim} matters to {who}{where}"


def _all_models(tables: Tables) -> list[str]:
    return tables.summary["model"].unique(maintain_order=True).to_list()


def _names_text(tables: Tables, models: list[str]) -> str:
    everyone = _all_models(tables)
    if models == everyone and len(models) > 1:
        return "both models" if len(models) == 2 else f"all {len(models)} models"
    return listed(models) if len(models) < 3 else f"{len(models)} of the {len(everyone)} models"


def _settings_text(tables: Tables, claims: Sequence[str], models: list[str]) -> str:
    """In how many of the models' settings any of these biases was found."""
    rows = tables.verdicts.filter(pl.col("claim").is_in(claims), pl.col("model").is_in(models))
    cells = _verdict_of_each_cell(rows)
    if cells.height == len(models):
        return ""
    if (cells["verdict"] == "found").all():
        return " in every setting"
    text = coverage("found", cells, rows.filter(verdicts.OF_SERIES, verdict="found"))
    whose = "" if models == _all_models(tables) else "their " if models[1:] else "its "
    return text.replace(f" of {cells.height:,} ", f" of {whose}{cells.height:,} ")


def _verdict_of_each_cell(rows: pl.DataFrame) -> pl.DataFrame:
    """Of its verdicts on several claims, a cell takes the one that comes first here."""
    order = pl.Enum(["found", "too few trials", "cannot be told", "not found"])
    return rows.filter(verdicts.OF_CELL).group_by(CELL).agg(pl.col("verdict").cast(order).min())


def _favoured_end(tables: Tables, models: list[str]) -> str:
    """The end of the list that the picks lean to, if all the cells with a position bias agree."""
    biased = verdicts.cells(tables.summary, tables.verdicts, "position").filter(
        pl.col("model").is_in(models), verdict="found"
    )
    if set(biased["model"]) != set(models):
        return ""
    if (biased["mean_position"] < 0.5).all() and (biased["mean_position_high"] < 0.5).any():
        return "early"
    if (biased["mean_position"] > 0.5).all() and (biased["mean_position_low"] > 0.5).any():
        return "late"
    return ""


def _found_in(tables: Tables, claims: Sequence[str], model: str) -> int:
    """The number of the model's cells that show any of these biases."""
    rows = tables.verdicts.filter(pl.col("claim").is_in(claims), model=model)
    return _verdict_of_each_cell(rows).filter(verdict="found").height


def _main_bias(tables: Tables, model: str) -> str:
    """Of a model that the order sways: that, or its liking for items if more cells show it."""
    by_order, by_item = (_found_in(tables, claims, model) for claims in (OF_ORDER, ["object"]))
    if by_item > by_order:
        return f"{model} mainly for or against certain items"
    end = _favoured_end(tables, [model])
    bias = f"towards {end} places in the list" if end else "by the order of the list"
    if by_item:
        return f"{model} mainly {bias}"
    cells = tables.summary.filter(model=model).height
    return f"{model} {bias}{among(by_order, cells) if by_order else ''}"


def _no_order_clause(tables: Tables) -> str:
    everyone = _all_models(tables)
    models = len(everyone)
    who = {1: everyone[0], 2: "either model"}.get(models, f"any of the {models} models")
    said = {claim: verdicts.overall(tables.verdicts, claim) for claim in OF_ORDER}
    if said["position"] == "not found":
        unsettled = {said[claim] for claim in OF_ORDER[2:]} - {None, "not found"}
        if len(cleared := models_with(tables, ["position"], "not found")) < models:
            unclear = f"{models - len(cleared)} of the {models} models"
            return f"No liking for a place in the list was found, but it is unsettled for {unclear}"
        rest = ", though other effects of order are not ruled out" if unsettled else ""
        return f"No liking for a place in the list was found in {who}{rest}"
    if said["position"] == "too few trials":
        return f"There are too few trials to tell whether the order of the list sways {who}"
    return f"These trials cannot show whether the order of the list sways {who}"


def coverage(verdict: Verdict, cells: pl.DataFrame, series: pl.DataFrame) -> str:
    """The settings that a verdict covers, so worded that the rest do not pass for its opposite."""
    agreeing, unclear = (cells.filter(verdict=name).height for name in (verdict, "too few trials"))
    if verdict == "too few trials":
        return " to tell"
    if verdict == "not found":
        caveat = f" ({unclear:,} undecided)" if agreeing and unclear else ""
        return among(cells.height, cells.height, negated=True) + caveat
    if not agreeing:
        covered = cells.join(series, OUTER, how="semi", nulls_equal=True).height
        return f" only when the answers of {covered:,} settings are added up" if covered else ""
    text = among(agreeing, cells.height)
    if unclear:
        rest = "the rest are" if agreeing + unclear == cells.height else f"{unclear:,} more"
        text += f" ({rest} undecided)"
    return text


def attributes_to_show(tables: Tables) -> list[str]:
    """Those found come first. Nobody asks for the length, but of a judge of pairs it matters."""
    rows = tables.effects.drop_nulls("verdict")
    if rows.filter(INFORMATIVE, name="length", length=2).is_empty():
        rows = rows.filter((pl.col("name") != "length") | _is_found(tables, "length"))
    names = rows["name"].unique(maintain_order=True)
    return sorted(names, key=lambda name: not _is_found(tables, name))[:_MAX_ATTRIBUTES]


def _is_found(tables: Tables, claim: str) -> bool:
    return verdicts.overall(tables.verdicts, claim) == "found"


def models_with(tables: Tables, claims: Sequence[str], verdict: Verdict) -> list[str]:
    return [
        model
        for model in _all_models(tables)
        if any(verdicts.of_model(tables.verdicts, claim, model) == verdict for claim in claims)
    ]
