"""An audit's own report: its verdict, its figures and every measure, on one page."""

from pathlib import Path

from listbias.analysis.audit import Audit
from listbias.runs import folder


def write(audit: Audit, run: Path, command: str | None = None) -> Path:
    """`command` is the next step as it is typed in a shell."""
    # These load matplotlib, which an audit with no report does without.
    from listbias.analysis.figures import canvas
    from listbias.analysis.figures.audit import figures
    from listbias.analysis.report.export import write_text
    from listbias.analysis.report.templates import template

    folder.make(run / "figures")
    pictures = {}
    for name, figure in figures(audit):
        canvas.save_small(figure, path := run / "figures" / f"audit-{name}.png", dpi=240)
        pictures[path] = figure.axes[0].get_title()
    screen = audit.screen()
    page = template("audit.html").render(
        audit=audit,
        screen=screen,
        pictures=pictures,
        command=command or screen.next_step.in_python(),
    )
    return write_text(page, run / "report.html")
