"""From run folders to tables, figures and one self-contained page."""

import base64
import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import jinja2
import polars as pl

from listbias.analysis.figures.gallery import Picture, draw
from listbias.analysis.figures.naming import ARM, KEYS, NAMED, SYMBOLS, count, telling
from listbias.analysis.report import sheets
from listbias.analysis.report.evidence import Evidence, gather
from listbias.analysis.report.export import export
from listbias.analysis.report.findings import FAILURES, findings
from listbias.analysis.tables import Tables, analyze
from listbias.errors import InputError
from listbias.runs.folder import replacing

_LEDGER = ".report.json"  # the files of the last report, with their digests


def report(
    runs: Sequence[Path], out: Path | None = None, *, seed: int = 0, replicates: int = 3000
) -> Path:
    """Write `analysis/`, `figures/` and `report.html` under `out`, by default the first run."""
    tables = analyze(runs, out and Path(out, "analysis"), seed=seed, replicates=replicates)
    out = Path(out or runs[0])
    evidence = [gather(Path(run)) for run in runs]
    tables = replace(tables, summary=_as_run(tables.summary, evidence))
    try:
        return _write(out, tables, evidence, seed, replicates)
    except OSError as error:
        raise InputError(
            f"Cannot write the report in {out} ({error}). Name another folder with --out."
        ) from None


def _write(out: Path, tables: Tables, evidence: list[Evidence], seed: int, replicates: int) -> Path:
    pictures: dict[str, list[Picture]] = {}
    with _sweeping(out) as written:
        written.extend(export(tables, out / "analysis"))
        for picture in draw(tables, out / "figures"):
            written += picture.png, picture.pdf
            pictures.setdefault(picture.kind, []).append(picture)
    page = _template().generate(
        runs=evidence,
        size=_size(tables.summary),
        notices=list(_notices(tables, evidence)),
        findings=findings(tables),
        overview=sheets.overview(tables),
        pictures=pictures,
        sheets=list(sheets.summaries(tables)),
        outcomes=sheets.outcomes(tables.summary),
        reasons=FAILURES,
        seed=seed,
        replicates=replicates,
    )
    with (
        replacing(path := out / "report.html") as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        file.writelines(page)
    return path


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda path: base64.b64encode(path.read_bytes()).decode()
    environment.filters["json"] = lambda x, indent=None: json.dumps(
        x, ensure_ascii=False, indent=indent
    )
    return environment.get_template("report.html")


def _as_run(summary: pl.DataFrame, evidence: Sequence[Evidence]) -> pl.DataFrame:
    """The cells with models, methods and pools in the runs' own order, not the alphabet's."""
    ranks = []
    for key in NAMED:
        names = dict.fromkeys(name for run in evidence for name in run.order[key])
        places = {name: place for place, name in enumerate(names)}
        ranks.append(pl.col(key).replace_strict(places, default=len(places)))
    return summary.sort(*ranks, *KEYS, nulls_last=True)


def _size(summary: pl.DataFrame) -> str:
    models, methods = (count(summary[key].n_unique(), key) for key in ARM)
    trials = count(int(summary["trials"].sum()), "trial")
    axes = [f"{key} ({SYMBOLS[key]})" if key in SYMBOLS else key for key in telling(summary)]
    return (
        f"{trials} in {count(summary.height, 'cell')}: {models}, {methods}."
        f" A cell is one {', '.join(axes[:-1])} and {axes[-1]}."
    )


def _notices(tables: Tables, evidence: Sequence[Evidence]) -> Iterator[tuple[str, str]]:
    """What a reader must know before any finding."""
    summary = tables.summary
    if simulated := summary.filter("simulated")["model"].unique(maintain_order=True).to_list():
        which = "Every trial here comes" if summary["simulated"].all() else "Some trials come"
        told = f"{which} from a simulated chooser ({', '.join(simulated)}), not a language model."
        yield "Simulated data", told
    for run in evidence:
        name, planned = run.manifest["name"], run.manifest["planned"]
        if run.manifest["ended"] is None:
            told = f"{name} has answers for {run.answered:,} of {count(planned, 'planned trial')}."
            yield "Unfinished", f"{told} The results will change when it is resumed."
        if source := run.manifest.get("replayed_from"):
            yield "Replay", f"The run {name} replays the recording “{source}”; no model was asked."
    if fixed := summary["randomised"].eq(False).sum():
        told = (
            f"In {fixed} of {count(summary.height, 'cell')}, some items keep to some positions."
            " There, position and object effects cannot be told apart, and the p-values, which"
            " assume random orders, may mislead."
        )
        yield "Orders look not randomised", told
    if (
        methods := summary.filter(pl.col("enforced").list.len() > 0)["method"]
        .unique()
        .sort()
        .to_list()
    ):
        told = (
            f"Under {', '.join(methods)}, the decoder guarantees some rates, which then say nothing"
            " of the model. They are hollow in figures and carry a † in tables."
        )
        yield "Enforced rates", told


@contextmanager
def _sweeping(out: Path) -> Iterator[list[Path]]:
    """Collect this report's files, then remove those that only an earlier report wrote.

    A file goes only if the ledger has its digest, so whatever a user added or edited stays.
    """
    try:
        ledger = dict(json.loads((out / _LEDGER).read_bytes()))
    except (OSError, ValueError, TypeError):
        ledger = {}
    written: list[Path] = []
    try:
        yield written
        for path in {*out.glob("figures/*"), *out.glob("analysis/*")}.difference(written):
            known = ledger.get(path.relative_to(out).as_posix())
            if known and path.is_file() and known == _digest(path):
                path.unlink()
        ledger = {}
    finally:  # an interrupted report leaves both lists for the next to sweep
        ledger |= {path.relative_to(out).as_posix(): _digest(path) for path in written}
        with replacing(out / _LEDGER) as scratch:
            scratch.write_text(json.dumps(ledger, indent=0), encoding="utf-8")


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
