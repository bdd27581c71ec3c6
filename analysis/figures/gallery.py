"""Every kind of figure, in the report's order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from listbias.analysis.figures import effects, information, picks, rates
from listbias.analysis.figures.canvas import Chart, save, styled
from listbias.analysis.figures.lettering import latin_font
from listbias.analysis.tables import Tables

KINDS: dict[str, Callable[[Tables], Iterator[Chart]]] = {
    "Rates": rates.rates,
    "Contrasts": effects.contrasts,
    "Size of the biases": rates.bias,
    "Accuracy": rates.quality,
    "Accuracy by position": effects.accuracy,
    "Positions": picks.positions,
    "Objects": picks.objects,
    "Groups": picks.groups,
    "Objects by position": picks.joint,
    "Mutual information": information.per_object,
    "Mutual information and temperature": information.trend,
    "Choice model: positions": effects.position_effects,
    "Choice model: objects": effects.object_effects,
    "Output order": rates.order,
}


@dataclass(frozen=True)
class Picture:
    """A figure on disk."""

    kind: str
    title: str
    subtitle: str
    png: Path
    pdf: Path


def draw(tables: Tables, folder: Path) -> Iterator[Picture]:
    """Write each figure that the tables call for, holding one in memory at a time."""
    folder.mkdir(exist_ok=True)
    taken: set[str] = set()
    with styled(), latin_font() as latin:
        for kind, charts in KINDS.items():
            for chart in charts(tables):
                name, copy = chart.name, 1
                while name in taken:
                    copy += 1
                    name = f"{chart.name}_{copy}"
                taken.add(name)
                png, pdf = folder / f"{name}.png", folder / f"{name}.pdf"
                save(chart, png, pdf, latin)
                yield Picture(kind, chart.title, chart.subtitle, png, pdf)
