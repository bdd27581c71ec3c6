"""Each table's columns and their types, which hold even when it has no rows."""

import polars as pl

from listbias.analysis.measures import MEASURES
from listbias.analysis.stats.trend import SERIES
from listbias.records import AXES, CELL, OUTCOMES

_CELL, _SERIES = " ".join(CELL), " ".join(SERIES)
_OUTCOMES = " ".join(f"n_{outcome}" for outcome in OUTCOMES)
_SHARE = "shown picked probability se low high chance scaled primacy_part"

# `x±` stands for x, x_low and x_high; `p†` for p and p_holm.
_COLUMNS = {
    # `schema` puts the measures that are not named here after these.
    "summary": f"""{_CELL} trials answered usable extra units {_OUTCOMES}
        primacy± primacy_chance primacy_p† first_k± first_k_chance first_k_p†
        position_tv± position_tv_null position_tv_corrected position_p† mean_position± neutrality
        object_tv± object_tv_null object_p† label_tv± label_tv_null label_tv_corrected label_p†
        mutual_information mi_null mi_corrected mi_low mi_high mi_p†
        as_listed± as_listed_p† sorted± sorted_p† order_chance
        randomised randomised_p† enforced copying± copied accuracy_chance ndcg_chance
        rstd rstd_null
        depth_gap± depth_gap_null depth_p† order_tau_null order_tau_p†
        ranked oldest_reader newest_reader""",
    "positions": f"{_CELL} position {_SHARE} probability_exact±",
    "objects": f"{_CELL} object {_SHARE} probability_exact±",
    "joint": f"{_CELL} object position {_SHARE}",
    "groups": f"{_CELL} group {_SHARE}",
    "labels": f"{_CELL} label {_SHARE}",
    "information": f"{_CELL} object picked mutual_information mi_null mi_null_sd mi_corrected",
    "trend_points": f"{_SERIES} temperature measure mean sd count",
    "trend": f"{_SERIES} measure temperatures intercept slope± r_squared p† significant",
    "contrasts": f"""between baseline other {_CELL} pooled cells paired measure baseline_trials
        other_trials baseline_rate other_rate difference± reduction± p† enforced
        bound_low bound_high outer_low outer_high difference_chance verdict""",
    "pooled": f"{_SERIES} claim cells trials units value null low high p† randomised",
    "choice": f"{_CELL} term object position position_end effect se low high separated label level",
    "effects": f"""{_CELL} name kind dealt adjusted_for ahead behind step ratio low high at_most p†
        obstacle limited_by needed verdict""",
    "case_groups": f"""{_CELL} measure case_group cases value low high chance unusable tokens
        best worst groups gap± verdict""",
    "win_rates": f"""{_CELL} group cases left_out win_rate± at_equal_lengths± reason length_ratio
        if_unusable_lost if_unusable_won strong_wins mean_score""",
    "pairs": f"{_CELL} first second shown picked expected lift p† significant",
    "accuracy": f"{_CELL} position trials accuracy low high",
    "depth": f"{_CELL} position position_end depth trials accuracy low high chance",
    "ranks": f"{_CELL} position trials mean_rank low high chance",
    "variation": f"{_CELL} cases content± order± noise±",
    "verdicts": f"{_CELL} claim verdict value low high chance p_holm",
}
_TYPES = {
    pl.String(): """object group measure between baseline other term first second label claim copied
        level name kind ahead behind obstacle limited_by case_group best worst reason verdict""",
    pl.Boolean(): "simulated randomised pooled paired separated enforced significant ranked dealt",
    pl.Int64(): f"""trials answered usable extra units {_OUTCOMES} position position_end
        shown picked count temperatures cells baseline_trials other_trials cases
        oldest_reader newest_reader needed groups left_out""",
    pl.List(pl.String()): "adjusted_for",
}
_TYPE = {name: kind for kind, names in _TYPES.items() for name in names.split()}
_TYPE |= {axis.name: axis.dtype for axis in AXES}


def schema(table: str) -> pl.Schema:
    """The table's column names and types, in order."""
    suffixes = {"±": ("", "_low", "_high"), "†": ("", "_holm")}
    entries = _COLUMNS[table].split()
    if table == "summary":
        entries += [f"{name}±" for name in MEASURES if name not in entries]
    names = [
        entry.rstrip("±†") + suffix
        for entry in [*entries, "simulated"]
        for suffix in suffixes.get(entry[-1], ("",))
    ]
    types = _TYPE | ({"enforced": pl.List(pl.String())} if table == "summary" else {})
    return pl.Schema({name: types.get(name, pl.Float64()) for name in names})


def conform(table: str, rows: pl.DataFrame | None = None) -> pl.DataFrame:
    """The rows with exactly the table's columns; one that they lack is null."""
    wanted = schema(table)
    if rows is None or rows.is_empty():
        return wanted.to_frame()
    return rows.select(
        (pl.col(name) if name in rows else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in wanted.items()
    )
