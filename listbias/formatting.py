"""How numbers, their 95% intervals and plain-text tables are written."""

from collections.abc import Sequence


def with_interval(
    value: float,
    low: float | None,
    high: float | None,
    spec: str = ".3f",
    *,
    scale: float = 1,
    unit: str = "",
    limit_spec: str | None = None,
) -> str:
    """As in "0.638 [0.529, 0.689]". A limit that is unknown is written "n/a"."""
    limits = ("n/a" if x is None else format(scale * x, limit_spec or spec) for x in (low, high))
    return f"{scale * value:{spec}}{unit} [{', '.join(limits)}]"


def rate_text(value: float, low: float | None, high: float | None, decimals: int = 0) -> str:
    """As in "67% [61, 85]". A rate close to 0 or 1 gets a decimal, so as not to pass for it."""
    if 0.0005 < min(value, 1 - value) < 0.01:
        decimals = max(decimals, 1)
    return with_interval(value, low, high, f".{decimals}f", scale=100, unit="%", limit_spec=".0f")


def points_text(value: float, low: float, high: float, unit: str = " points") -> str:
    """A difference between two rates, as in "10 points [1, 18]". With no unit it has a sign."""
    spec = "z.0f" if unit else "+z.0f"
    if abs(round(100 * value)) == 1:
        unit = unit.removesuffix("s")
    return with_interval(value, low, high, spec, scale=100, unit=unit, limit_spec="z.0f")


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [[escape_unprintable(str(cell)) for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def escape_unprintable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
