"""Ask under balanced orders, and count the votes: on picks, on rankings or on whole answers."""

from collections import Counter
from collections.abc import Mapping

from listbias.harness.design.stimuli import Trial, arranged, movable, shuffled
from listbias.harness.exchange import Answer, Ask, Method, each
from listbias.harness.methods.aggregation import Ballot, aggregate, agreement

VOTES = 5  # orders at most
RANKING_VOTES = 8


async def vote(method: Method, trial: Trial, ask: Ask) -> Answer:
    if trial.rank:
        return await vote_on_rankings(method, trial, ask)
    if trial.any_count:
        return await vote_on_whole_answers(method, trial, ask)
    return await weighted_vote(method, trial, ask, VOTES, [1.0] * len(trial.items))


async def vote_on_rankings(method: Method, trial: Trial, ask: Ask) -> Answer:
    """Aggregate the usable rankings. Any of them may change the result, so all orders are asked.

    The proxy can write the aggregate only into a reply that is a bare ranking. So where a recorded
    request gets no such reply, the one nearest to the aggregate wins.
    """
    orders = _williams_rows(trial, RANKING_VOTES)
    answers = await each(method, orders, ask)
    ballots = [
        Ballot(shown.names, answer.picks)
        for shown, answer in zip(orders, answers, strict=True)
        if answer.picks and answer.outcome(trial) == "ok"
    ]
    if not ballots:
        return answers[-1]
    if trial.request and not any(answer.bare for answer in answers):
        nearest = list(_nearest_to_aggregate(ballots, trial))
        return next(answer for answer in answers if answer.picks == nearest)
    scores = aggregate(ballots)
    return Answer(top_scorers(scores, trial), scores=scores)


async def weighted_vote(
    method: Method, trial: Trial, ask: Ask, max_votes: int, weights: list[float]
) -> Answer:
    """Ask under balanced orders until the result cannot change. Unusable replies do not vote.

    A pick counts for the weight of the position in which it was shown.
    """
    orders, scores = trial.rotations(max_votes, "vote"), dict.fromkeys(trial.names, 0.0)
    rankings: list[list[str]] = []
    while True:
        ranked = [*sorted(scores.values(), reverse=True), 0]
        lead = ranked[trial.select - 1] - ranked[trial.select]  # of the last winner over the rest
        if not (count := _next_wave(trial, len(orders), lead, max(weights))):
            break
        wave, orders = orders[:count], orders[count:]
        for shown, answer in zip(wave, await each(method, wave, ask), strict=True):
            if answer.picks and answer.outcome(trial) == "ok":
                rankings.append(answer.picks)
                for pick in answer.picks:
                    scores[pick] += weights[shown.names.index(pick)]
    if not rankings:
        return answer
    picks = sort_by_rankings(top_scorers(scores, trial), rankings)
    return Answer(picks, scores=scale_to_total(scores, trial.select))


async def vote_on_whole_answers(method: Method, trial: Trial, ask: Ask) -> Answer:
    """The commonest answer, as one reply gave it. A set of tools is one answer, and so is none.

    Rankings seldom repeat, so without a majority the one nearest to their aggregate wins. It is
    still one reply's answer, because the proxy must hand back a real response.
    """
    orders = trial.rotations(VOTES, "vote")
    votes, first_given = Counter[tuple[str, ...]](), dict[tuple[str, ...], Answer]()
    ballots: list[Ballot] = []
    while True:
        most, second, *_ = *sorted(votes.values(), reverse=True), 0, 0
        if not (count := _next_wave(trial, len(orders), most - second, 1)):
            break
        wave, orders = orders[:count], orders[count:]
        for shown, answer in zip(wave, await each(method, wave, ask), strict=True):
            if answer.picks is not None and answer.outcome(trial) == "ok":
                key = tuple(answer.picks if answer.ranked else sorted(answer.picks))
                votes[key] += 1
                first_given.setdefault(key, answer)
                if answer.ranked:
                    ballots.append(Ballot(shown.names, answer.picks))
    if not votes:
        return answer
    if max(votes.values()) <= votes.total() / 2 < len(ballots):
        return first_given[_nearest_to_aggregate(ballots, trial)]
    return first_given[max(shuffled(sorted(votes), f"{trial.id}/ties"), key=votes.__getitem__)]


def _next_wave(trial: Trial, orders_left: int, lead: float, max_weight: float) -> int:
    """How many orders to ask now, which is none once the lead cannot be lost."""
    shortfall = orders_left * max_weight - lead
    if shortfall < 0 or not orders_left:
        return 0
    # This many votes are needed even if they all agree, so asking them at once wastes none.
    return int(shortfall / max_weight / 2) + 1 if trial.concurrent else 1


def sort_by_rankings(picks: list[str], rankings: list[list[str]]) -> list[str]:
    """The picks in the order that the model's own rankings give them (a Borda count)."""
    points = Counter[str]()
    for ranking in rankings:
        for rank, name in enumerate(ranking):
            points[name] += len(ranking) - rank
    return sorted(picks, key=lambda pick: -points[pick])


def scale_to_total(scores: Mapping[str, float], total: int) -> dict[str, float]:
    factor = total / sum(scores.values())
    return {name: score * factor for name, score in scores.items()}


def top_scorers(scores: Mapping[str, float], trial: Trial) -> list[str]:
    return _by_score(scores, trial)[: trial.select]


def _williams_rows(trial: Trial, count: int) -> list[Trial]:
    """Evenly spaced rows of a Williams square, which vary each item's place and its neighbours."""
    base = shuffled(movable(trial.items), f"{trial.id}/vote")
    count = min(count, len(base)) or 1
    return [trial.showing(arranged(base, "latin", i * len(base) // count)) for i in range(count)]


def _nearest_to_aggregate(ballots: list[Ballot], trial: Trial) -> tuple[str, ...]:
    """The ranking that agrees best with the aggregate of them all."""
    consensus = _by_score(aggregate(ballots), trial)
    rankings = shuffled(sorted(tuple(ballot.ranking) for ballot in ballots), f"{trial.id}/ties")
    return max(rankings, key=lambda ranking: agreement(ranking, consensus, trial.names))


def _by_score(scores: Mapping[str, float], trial: Trial) -> list[str]:
    """Ties are broken at random: the list's own order would bring the bias back."""
    return sorted(shuffled(trial.names, f"{trial.id}/ties"), key=lambda name: -scores[name])
