"""Finds the few values, such as a logger's -9999, that lie far from all the rest."""

import numpy as np

from ..vectors import Floats

_GAP = 8  # an outlier is this many times further out than any other value
_MOST_SHARE = 0.05
_LEAST_VALUES = 20
_MOST_LOOKED_AT = 2**20
_NEARBY = 64  # samples


def _distances(values: Floats) -> Floats:
    middle = np.median(values[:: len(values) // _MOST_LOOKED_AT + 1])
    distances: Floats = np.abs(values - middle)
    return distances


def _beyond_a_gap(values: Floats) -> Floats:
    """Their indexes."""
    if len(values) < _LEAST_VALUES:
        return np.zeros(0, int)
    distances = _distances(values)
    count = int(len(values) * _MOST_SHARE) + 1
    largest = np.sort(np.partition(distances, -count)[-count:])
    gaps = np.flatnonzero((largest[1:] > _GAP * largest[:-1]) & (largest[:-1] > 0))
    return np.flatnonzero(distances > largest[gaps[0]]) if len(gaps) else np.zeros(0, int)


def _answered(places: Floats, values: Floats, other: Floats) -> bool:
    """Whether another signal leaps at most of these places too, as after a real pulse."""
    distances = _distances(other)
    usual = np.quantile(distances[:: len(other) // _MOST_LOOKED_AT + 1], 1 - _MOST_SHARE)
    answers = [
        at < len(other)
        and other[at] != values[at]  # a logger marks a whole row alike
        and distances[max(at - _NEARBY, 0) : at + _NEARBY].max() > _GAP * usual
        for at in places[:: len(places) // 100 + 1]
    ]
    return bool(np.mean(answers) > 0.5)


def find_outliers(values: Floats, others: list[Floats]) -> Floats:
    """`others` are the signals on the path's far side: the d of an x, or the x of a d."""
    places = _beyond_a_gap(values)
    if len(places) and any(_answered(places, values, other) for other in others):
        return places[:0]
    return places
