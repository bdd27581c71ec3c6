"""How sure a remedy was of its answer, by its own scores. `fix` calibrates this to a confidence."""

from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer


def sureness(answer: Answer, trial: Trial) -> float | None:
    """From 0 to 1: that every pick is right, or a ranking's first place. None without scores.

    The weakest pick is set against all the items that were left. For one pick, that is its
    probability or its share of the votes.
    """
    scores = answer.scores or answer.chances
    if not (scores and answer.picks and answer.outcome(trial) == "ok"):
        return None
    judged = answer.picks[:1] if trial.rank else answer.picks
    weakest = min(scores.get(name, 0) for name in judged)
    rivals = sorted(score for name, score in scores.items() if name not in judged)
    if has_percentiles(answer, trial):  # so the first place's odds meet those of the second
        second = max(rivals, default=0)
        weakest, rivals = weakest * (1 - second), [second * (1 - weakest)]
    return weakest / (weakest + sum(rivals)) if weakest else 0.0


def has_percentiles(answer: Answer, trial: Trial) -> bool:
    """Whether its scores come from a vote on rankings, and so are not shares of anything."""
    return trial.rank and not answer.chances
