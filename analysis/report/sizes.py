"""The size of each bias in concrete terms, beside chance.

Each function takes cells with one length of list and number of picks, so with one chance level,
joined with their verdicts. It gives one cell's value with its interval, or the range over several.
"""

import polars as pl

from listbias.analysis.report.finding import largest, within
from listbias.analysis.stats.significance import at_least
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import ALPHA
from listbias.analysis.wording import ENOUGH_USABLE, FEWEST_TRIALS, Record, percent, quoted
from listbias.formatting import rate_text

_ENDS = "value", "low", "high"


def span(rates: pl.Series) -> str:
    """As in "12% to 40%"."""
    ends = rates.drop_nulls().sort().gather([0, -1])
    return " to ".join(dict.fromkeys(map(percent, ends)))


def rates(rows: pl.DataFrame, name: str = "value") -> str:
    """The column `name`: with its interval if there is one row, or else as a range.

    From too few trials it is no rate, but only the limits of the intervals.
    """
    prefix = f"{name}_" if f"{name}_low" in rows.columns else ""
    value, low, high = rows.select(name, f"{prefix}low", f"{prefix}high")
    counts = ["answered", "trials"] if name == "accuracy" else ["usable", "shown"]
    if min(rows[next(column for column in counts if column in rows.columns)]) < FEWEST_TRIALS:
        return f"between {min(low.fill_null(0)):.0%} and {max(high.fill_null(1)):.0%}"
    return span(value) if rows.height > 1 else rate_text(value[0], low[0], high[0])


def first_items(cell: Record) -> str:
    if cell["ranked"] or cell["select"] == 1:
        return "the first item"
    return f"the first {cell['select']} items in order"


def _picked(cells: pl.DataFrame) -> str:
    return "ranked first" if cells["ranked"].all() else "picked"


def primacy(_: Tables, cells: pl.DataFrame) -> str:
    cell = cells.row(0, named=True)
    verb, how = ("ranks", " first") if cell["ranked"] else ("takes", "")
    return (
        f"it {verb} {first_items(cell)}{how} {rates(cells)} of the time;"
        f" chance gives {span(cells['chance'])}"
    )


def position(tables: Tables, cells: pl.DataFrame) -> str:
    """The place that stands out where the bias was found, and otherwise the first."""
    rows = within(tables.positions, cells)
    place = rows["position"].min()
    if "found" in cells["verdict"] and not (place := _standout(rows, "position")):
        return (
            f"the average pick lies {rates(cells, 'mean_position')} of the way down the list;"
            " chance gives 50%"
        )
    rows = rows.filter(position=place)
    ends = {cells["length"][0]: "the last item", 1: "the first item"}
    name = ends.get(place, f"the item in place {place!s}")
    return _pick_rate_text(name, rows, cells)


def favourite(term: str, tables: Tables, cells: pl.DataFrame) -> str:
    """Of an object or a label."""
    noun = "item" if term == "object" else term
    if "found" not in cells["verdict"]:
        return ""
    rows = within(getattr(tables, f"{term}s"), cells)
    if (name := _standout(rows, term)) is None:
        return f"the picks are uneven, though no single {noun} stands out"
    rows = rows.filter(pl.col(term) == name)
    return _pick_rate_text(f"the {noun} {quoted(str(name))}", rows, cells)


def _pick_rate_text(name: str, rows: pl.DataFrame, cells: pl.DataFrame) -> str:
    subject, size = f"{name} is", rates(rows, "probability")
    if "found" in cells["verdict"]:
        excess = rows["probability"] - rows["chance"]
        is_avoided = excess.sum() < 0
        if is_avoided:
            subject = f"it avoids {name}, which is"
        # If some settings lean the other way, their bias lies in other places or items.
        if (excess < 0).n_unique() > 1 and rows["shown"].to_numpy().min() >= FEWEST_TRIALS:
            shares = rows["probability"].to_list()
            size = (
                f"as little as {percent(min(shares))}"
                if is_avoided
                else f"up to {percent(max(shares))}"
            )
    return f"{subject} {_picked(cells)} {size} of the time; chance gives {span(rows['chance'])}"


def _standout(rows: pl.DataFrame, term: str) -> str | int | None:
    """The most favoured level, or else the most avoided.

    The best of many is often lucky, so a level is named only if it beats chance by itself.
    """
    picked, shown, chance = (rows[name].to_numpy() for name in ("picked", "shown", "chance"))
    sides = [
        (1, at_least(picked, shown, chance), pl.col("low") > pl.col("chance")),
        (-1, at_least(shown - picked, shown, 1 - chance), pl.col("high") < pl.col("chance")),
    ]
    excess = (pl.col("picked") - pl.col("shown") * pl.col("chance")).sum()
    # Of places that are about equally favoured, an end of the list is the plainest to name.
    is_end = (pl.col("position") == 1) | (pl.col("position") == pl.col("length"))
    weight = 1 + is_end.any() / 4 if term == "position" else 1
    for sign, p, beyond_interval in sides:
        clear = rows.filter(pl.Series(p * rows.height < ALPHA), beyond_interval)
        levels = rows.join(clear, term, how="semi", maintain_order="left")
        levels = levels.group_by(term, maintain_order=True).agg(
            lean=sign * weight * excess / pl.col("shown").sum().sqrt()
        )
        if levels.height:
            name: str | int = largest(levels, "lean")[term]
            return name
    return None


def depth(tables: Tables, cells: pl.DataFrame) -> str:
    """Where it was found, the best and the worst places. Elsewhere those are mostly noise."""
    bands = within(tables.depth, cells).filter(pl.col("trials") >= FEWEST_TRIALS)
    places = bands.partition_by("position")
    if "found" not in cells["verdict"] or len(places) < 2:
        return ""
    places.sort(key=lambda band: -band["accuracy"].to_numpy().mean())

    def accuracy(band: pl.DataFrame, link: str) -> str:
        first, last = band["position"][0], band["position_end"][0]
        where = f"place {first}" if first == last else f"places {first} to {last}"
        return f"{rates(band, 'accuracy')} {link} {where}"

    return (
        f"accuracy is {accuracy(places[0], 'with the right item at')}, and"
        f" {accuracy(places[-1], 'at')}"
    )


def order_tau(_: Tables, cells: pl.DataFrame) -> str:
    kept = cells.with_columns((pl.col(*_ENDS) + 1) / 2)
    return f"{rates(kept)} of pairs of items stay in the order shown; chance gives 50%"


def flips(_: Tables, cells: pl.DataFrame) -> str:
    """Beside the same for one order asked twice, which is the model's noise."""
    if cells["kendall_tau"].count():
        text = f"two orders disagree on {rates(cells)} of pairs of items"
        noise = (1 - cells["repeat_tau"]) / 2
    else:
        text = f"two orders give different answers {rates(cells)} of the time"
        noise = 1 - cells["repeatability"]
    if noise.has_nulls() or cells.filter(~ENOUGH_USABLE).height:
        return f"{text}, which includes the model's own randomness"
    return f"{text}, against {span(noise)} when one order is asked twice"
