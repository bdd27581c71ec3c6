"""The figures of an audit: bars of rates, each with its interval."""

from collections.abc import Iterator, Sequence

from matplotlib.ticker import PercentFormatter

from listbias.analysis import accuracy
from listbias.analysis.audit import Audit
from listbias.analysis.figures import canvas
from listbias.analysis.figures.canvas import PrintFigure
from listbias.analysis.stats.binomial import Estimate

_SIZE = 2.9, 2.2  # inches


def figures(audit: Audit) -> Iterator[tuple[str, PrintFigure]]:
    """Those that the audit has data for, by name."""
    simulated = "\n(simulated model)" if audit.simulated else ""
    if places := audit.places:
        title = "Which places it ranks first" if audit.ranked else "Which places it picks"
        bars = {place.name: place.share for place in places}
        fair = "with no bias", [place.chance for place in places]
        yield "places", _bars(bars, title + simulated, "Place in the list", "Share of picks", fair)
    if lengths := accuracy.by_length(audit.accuracy_by_position):
        bands = lengths[0]
        bars = {f"{b.first}-{b.last}" if b.last > b.first else str(b.first): b.rate for b in bands}
        place = f"Place of the right item, in lists of {bands[0].length}"
        title = f"Accuracy by where the right item stood{simulated}"
        yield "accuracy", _bars(bars, title, place, "Right answers")
    orders, repeats = audit.flips_between_orders, audit.flips_between_repeats
    if orders and repeats and not audit.kendall_tau:
        bars = {"in another order": orders, "in the same order": repeats}
        title = f"How often the answer changes{simulated}"
        yield "flips", _bars(bars, title, "Asked again", "Changed answers")


def _bars(
    rates: dict[str, Estimate],
    title: str,
    x_label: str,
    y_label: str,
    reference: tuple[str, Sequence[float]] | None = None,
) -> PrintFigure:
    """`reference` is a name, and a level for each bar."""
    with canvas.styled():
        figure = PrintFigure(_SIZE, layout="constrained")
        axes, x = figure.subplots(), range(len(rates))
        axes.bar(x, [rate.value for rate in rates.values()], width=0.7, color="#5b9bc8")
        lows, highs = zip(*((rate.low, rate.high) for rate in rates.values()), strict=True)
        axes.vlines(x, lows, highs, color="#222222")
        if reference:
            name, levels = reference
            edges = [at - 0.5 for at in range(len(rates) + 1)]
            axes.stairs(levels, edges, baseline=None, color="#a84300", ls="--", lw=1, label=name)
            axes.legend()
        is_crowded = len(rates) > 3 and len("".join(rates)) > 24
        axes.set_xticks(x, list(rates), rotation=90 if is_crowded else 0)
        axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, min(max(1.25 * max(highs), 0.1), 1.02)))
        axes.set_title(title, fontweight="bold")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    return figure
