"""What `audit` and `fix` show: a verdict, the evidence for it, and the next step."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from textwrap import fill, indent

from listbias.analysis.stats.binomial import Estimate
from listbias.formatting import rate_text, with_interval

_WIDTH, _MARGIN = 100, 11
_WIDEST_INTERVAL = 0.35  # a wider one has too few trials behind it for its rate to be printed


@dataclass(frozen=True)
class Line:
    text: str
    detail: bool = False  # it is shown only with --details
    wrap: bool = True


Lines = Iterator[str | Line]


def detail(text: str) -> Line:
    return Line(text, detail=True)


def rate(estimate: Estimate, decimals: int = 0) -> str:
    """As in "67% [61, 85]". From too few trials, it is only a range."""
    if estimate.high - estimate.low > _WIDEST_INTERVAL:
        return f"between {estimate.low:.0%} and {estimate.high:.0%}"
    return rate_text(estimate.value, estimate.low, estimate.high, decimals)


def number(estimate: Estimate, decimals: int = 2) -> str:
    return with_interval(estimate.value, estimate.low, estimate.high, f"z.{decimals}f")


@dataclass(frozen=True)
class NextStep:
    """Advice, and the command that follows it, on the same list and model."""

    advice: str
    command: str  # "audit", "fix", "proxy" or "select"
    options: Mapping[str, object] = field(default_factory=dict)  # by their names in Python
    cases: str | None = None  # a file for the user to write, for which the list is the `items`

    def in_python(self) -> str:
        leading = {"select": "items, prompt=prompt", "proxy": "upstream"}.get(self.command, "...")
        if self.cases:
            leading = f"{self.cases!r}, model, items=items"
        options = (f"{name}={value!r}" for name, value in self.options.items())
        return f"listbias.{self.command}({', '.join([leading, *options])})"


@dataclass(frozen=True)
class Screen:
    verdict: str
    sections: dict[str, list[Line]]
    legend: str
    next_step: NextStep

    def shown(self, details: bool) -> dict[str, list[Line]]:
        """The sections that have something to say."""
        kept = {
            title: [line for line in lines if details or not line.detail]
            for title, lines in self.sections.items()
        }
        return {title: lines for title, lines in kept.items() if lines}

    def text(
        self, details: bool = False, command: str | None = None, files: Mapping[str, object] = {}
    ) -> str:
        """`command` is the next step as it is typed in a shell, and `files` are by their titles."""
        rows = [fill(self.verdict, _WIDTH), ""]
        for title, lines in self.shown(details).items():
            rows += _section_rows(title, lines)
        rows += [self.legend, ""] if self.legend else [""]
        rows += [f"{title + ':':{_MARGIN}}{path}" for title, path in files.items() if path]
        step = self.next_step
        next_lines = [Line(step.advice), Line(command or step.in_python(), wrap=False)]
        return "\n".join([*rows, *_section_rows("Next:", next_lines)])


def as_lines(lines: Iterable[str | Line]) -> list[Line]:
    return [line if isinstance(line, Line) else Line(line) for line in lines]


def _section_rows(title: str, lines: list[Line]) -> Iterator[str]:
    margin = " " * _MARGIN
    for index, line in enumerate(lines):
        if line.wrap:
            text = fill(line.text, _WIDTH, initial_indent=margin, subsequent_indent=margin)
        else:
            text = indent(line.text, margin)
        yield title + text[len(title) :] if index == 0 else text
