"""What every figure shares: its style, its size in print, and how it is saved."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from listbias.errors import InputError
from listbias.runs.folder import replacing

COLUMN, PAGE, TALLEST = 3.3, 7.0, 8.0  # inches, in a two-column paper with room for a caption
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@cache
def _style() -> dict[Any, Any]:
    ours = matplotlib.rc_params_from_file(
        Path(__file__).with_name("print.mplstyle"), use_default_template=False
    )
    defaults = {
        key: value
        for key, value in matplotlib.rcParamsDefault.items()
        if key not in ("backend", "interactive")
    }
    return defaults | dict(ours)


@contextmanager
def styled() -> Iterator[None]:
    """Use listbias's style in place of the user's, until the block ends."""
    with matplotlib.rc_context(_style()):
        yield


class PrintFigure(Figure):
    """A figure whose `savefig` is ready for print: true size, TrueType fonts and no date."""

    caption = ""
    data: Any = None  # the rows drawn, as a polars frame

    def savefig(self, fname: Any, **options: Any) -> None:
        suffix = Path(fname).suffix if isinstance(fname, str | Path) else ""
        file_format = (options.get("format") or suffix[1:]).lower()
        for ax in self.axes if self.get_constrained_layout() else []:
            if ax.get_in_layout() and (spec := ax.get_subplotspec()):
                ax.set_subplotspec(spec)  # or the layout would depend on earlier saves
        with styled():
            super().savefig(fname, **{"metadata": _UNDATED.get(file_format), **options})

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        self.savefig(png := io.BytesIO(), format="png", dpi=240)
        return png.getvalue(), {"width": round(120 * self.get_figwidth())}


def inches(width: str | float | None) -> float | None:
    """A `width` argument in inches. None stays None, which lets the figure choose."""
    try:
        size = {"column": COLUMN, "page": PAGE, None: None}.get(width, width)  # type: ignore[arg-type]
        if size is None or 2 <= float(size) <= 30:
            return size and float(size)
    except (TypeError, ValueError):
        pass
    raise InputError(f'`width` must be "column", "page" or 2 to 30 inches, not {width!r}.')


def save(figure: Figure, path: Path) -> None:
    """Write a file in the format of its suffix, whole or not at all."""
    file_format, known = path.suffix[1:].lower(), ["pdf", "png", "svg", "eps"]
    if file_format not in known:
        raise InputError(f"{path} must end in one of .{', .'.join(known)}.")
    with replacing(path) as scratch:
        figure.savefig(scratch, format=file_format)


def save_small(figure: Figure, path: Path, dpi: int = 160) -> None:
    """Write a PNG for the screen. With a palette it is a third of the size, and quicker.

    The figure keeps the layout that it gets here, so a later `save` takes half the time.
    """
    figure.set_dpi(dpi)
    canvas = FigureCanvasAgg(figure)
    with styled():
        canvas.draw()  # type: ignore[no-untyped-call]
        figure.set_layout_engine(None)
    picture = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())  # type: ignore[no-untyped-call]
    picture = picture.convert("RGB").quantize(96, Image.Quantize.FASTOCTREE)
    picture.putpalette([255 if part > 251 else part for part in picture.getpalette() or []])
    with replacing(path) as scratch:
        picture.save(scratch, "png", dpi=(dpi, dpi))
