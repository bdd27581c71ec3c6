"""Which remedies a fix compares, and which strength of each it keeps."""

import re
from pathlib import Path

from listbias.analysis import remedies as comparison
from listbias.analysis.measures import ACCURACY, NDCG
from listbias.analysis.trials import COUNTED
from listbias.analysis.verdicts import fix as rule
from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.design.experiment import Experiment
from listbias.harness.methods.remedies import (
    EVEN,
    default_names,
    with_strengths,
)
from listbias.harness.running import preflight
from listbias.runs import folder
from listbias.workflows import slices


def _is_plain(experiment: Experiment) -> bool:
    return not (experiment.pools[0].cases or experiment.rank)


def _may_be_evened(experiment: Experiment) -> bool:
    """Items that are dealt names are candidates, of whom some may deserve more picks."""
    return _is_plain(experiment) and not experiment.pools[0].counterfactual


def wants_even_order(experiment: Experiment, remedies: list[str]) -> bool:
    """Whoever asks for `reorder` on a plain list is shown the evenest order too."""
    if EVEN in remedies and not _is_plain(experiment):
        raise InputError(
            "even is for picks from a plain list, and not for cases or rankings. Try reorder."
        )
    return EVEN in remedies or ("reorder" in remedies and _may_be_evened(experiment))


def default_remedies(experiment: Experiment, replay: Path | None) -> list[str]:
    """Scoring remedies hardly flip, so only right answers can show what they are worth."""
    base, labelled = experiment.methods[0], any(case.correct for case in experiment.pools[0].cases)
    if experiment.pools[0].traffic:
        return default_names(only_reordering=True)
    model, may_score = experiment.models[0], labelled and "+" not in base
    names = default_names(may_score and model.readout == "scores", with_any_readout=may_score)
    if model.is_function:  # it is given the list itself, and no prompt to reword
        names = [name for name in names if name != rule.LETTERS]
    if may_score and replay:  # it may have been recorded without them
        methods = folder.read_manifest(replay / "tuning")["identity"]["method"]
        recorded = {_without_strength(method).removeprefix(f"{base}+") for method in methods}
        names = [name for name in names if name in recorded or name in default_names()]
    return [*names, EVEN] if _may_be_evened(experiment) else names


def supported_methods(slice_runner: slices.SliceRunner, remedies: list[str]) -> list[str]:
    """The methods to compare, less those that the model is known not to support."""
    experiment = slice_runner.experiment
    catalog.find(base := experiment.methods[0], experiment.prompts).check(experiment.models[0])
    names = [f"{base}+{name}" for name in dict.fromkeys(remedies) if name not in ("rerun", EVEN)]
    can_score = experiment.models[0].readout == "scores"  # a strength only weighs scores
    if can_score and any(case.correct for case in experiment.pools[0].cases):
        names = list(dict.fromkeys(one for name in names for one in with_strengths(name)))
    for spec in [catalog.find(name, experiment.prompts) for name in names]:
        try:
            spec.check(experiment.models[0])
            if experiment.rank:
                spec.check_ranking()
        except InputError as error:
            slice_runner.skipped[spec.name] = str(error)
    _skip_if_no_scores(slice_runner, [name for name in names if name not in slice_runner.skipped])
    return [name for name in names if name not in slice_runner.skipped]


def _skip_if_no_scores(slice_runner: slices.SliceRunner, names: list[str]) -> None:
    """A server of a kind that scores may be too old for it, or behind a gateway."""
    experiment, destination = slice_runner.experiment, slice_runner.destination
    model, specs = experiment.models[0], [catalog.find(n, experiment.prompts) for n in names]
    scoring = [spec.name for spec in specs if any(r.score for r in spec.requests_to(model))]
    if not scoring or destination.replay:
        return
    if why := preflight.why_no_scores(model, destination.session):
        slice_runner.skipped |= dict.fromkeys(scoring, why)


def best_strengths(
    candidates: list[str], results: comparison.SliceTrials, rank: bool
) -> tuple[list[str], comparison.SliceTrials]:
    """Of a remedy's strengths, keep the most accurate one, and of equals the first."""
    score = NDCG if rank else ACCURACY
    right = dict(results.reordered.filter(COUNTED).group_by("method").agg(score.sum()).rows())
    best: dict[str, str] = {}
    for name in sorted(candidates, key=lambda name: -right.get(name, 0)):
        best.setdefault(_without_strength(name), name)
    lost = set(candidates) - set(best.values())
    return [name for name in candidates if name not in lost], results.of(right.keys() - lost)


def _without_strength(name: str) -> str:
    return re.sub(r":[\d.]+$", "", name)
