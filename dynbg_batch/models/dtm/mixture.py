"""The generalized Stauffer-Grimson mixture, for one group of sixteen locations. Kernels call these.

Patches are float32 (time, m, 16). Rates, thresholds and floors are vectors. The floor is the least noise variance r,
and must be positive. Every covariance of the filter has r I added, so the floor keeps flat or frozen video finite.
"""

import math

from dynbg_batch.models.data import Floats
from dynbg_batch.models.dtm.algebra import TINY, scale
from dynbg_batch.models.dtm.estimation import absorb
from dynbg_batch.models.dtm.kalman import COST, prepare_filter, score, shapes
from dynbg_batch.models.dtm.matrices import split, vectors
from dynbg_batch.models.dtm.state import Mixtures
from dynbg_batch.models.jit import helper, inline
from dynbg_batch.models.lanes import Vector, any_lane, load, maximum, splat, where

_WEIGHT = 0  # its place in a record


@inline
def weight(mixtures: Mixtures, group: int, component: int) -> Vector:
    return load(mixtures.records, group, component, _WEIGHT)


@helper
def active(mixtures: Mixtures, group: int) -> Vector:
    """The number of each lane's heaviest component, which is its background (46)."""
    chosen = heaviest = splat(0)
    for k in range(mixtures.sizes.components):
        candidate = load(mixtures.records, group, k, _WEIGHT)
        chosen, heaviest = where(candidate > heaviest, k, chosen), maximum(candidate, heaviest)
    return chosen


@helper
def learn(mixtures: Mixtures, group: int, patches: Floats, weights: Floats, step: int, floor: Vector) -> None:
    """Forget everything, and learn the first component from the volumes that start at every `step`th frame.

    `weights` (volumes, 16) says how much each counts. A lane whose weights are all zero counts all alike.
    """
    sizes, records, given = mixtures.sizes, vectors(mixtures.records)[group], vectors(weights)
    (shares,), work = split(vectors(mixtures.work), ((1, len(given)),))
    total = splat(0)
    for v in range(len(given)):
        total += given[v]
    for v in range(len(given)):
        shares[0, v] = where(total > 0, given[v] / total, 1 / len(given))
    scale(records[:0], total, records)
    records[0, _WEIGHT] = splat(1)
    absorb(records[0], sizes, vectors(patches), shares, step, splat(0), floor, work)
    prepare_filter(records[0], sizes, work)


@helper
def update(
    mixtures: Mixtures,
    group: int,
    volume: Floats,
    alpha: Vector,
    beta: Vector,
    threshold: Vector,
    sigma: Vector,
    floor: Vector,
) -> None:
    """Algorithm 1. A volume matches the component under which it costs least, if that is at most `threshold`.

    A lone component matches everything. Lanes with α = 0 keep their components, and with β = 0 their weights.
    """
    sizes, records, patches = mixtures.sizes, vectors(mixtures.records)[group], vectors(volume)
    count, length = records.shape
    learning = alpha > 0
    if not any_lane(learning | (beta > 0)):
        return
    (scores, share, copy), work = split(vectors(mixtures.work), ((4, 1), (1, 1), (1, length)))

    chosen, new = splat(0), splat(0) > 0
    if count > 1:
        lightest, least_cost, least_weight = splat(0), splat(math.inf), splat(math.inf)
        for k in range(count):
            score(records[k], sizes, patches, scores, work)
            closer, lighter = scores[COST, 0] < least_cost, records[k, _WEIGHT] < least_weight
            chosen, least_cost = where(closer, k, chosen), where(closer, scores[COST, 0], least_cost)  # (48)
            lightest, least_weight = where(lighter, k, lightest), where(lighter, records[k, _WEIGHT], least_weight)
        unmatched = least_cost > threshold  # (49)
        new = unmatched & learning & (beta > 0)
        learning &= new | ~unmatched
        chosen, total = where(new, lightest, chosen), splat(0)
        changing = (beta > 0) & (new | ~unmatched)
        for k in range(count):  # (51), (52)
            old = records[k, _WEIGHT]
            faded = where(old > 0, maximum((1 - beta) * old, TINY), 0)
            records[k, _WEIGHT] = where(changing, where(chosen == k, where(new, 0, faded) + beta, faded), old)
            total += records[k, _WEIGHT]
        for k in range(count):
            records[k, _WEIGHT] /= where(changing, total, 1)

    # Lanes choose different components. Gathering them into one record lets a single pass update them all.
    record = copy[0]
    for k in range(count):
        taken = chosen == k
        if k == 0 or any_lane(taken):
            for i in range(length):
                record[i] = where(taken, records[k, i], record[i])
    component, _ = split(record, shapes(sizes))
    share[0, 0] = where(new, 1, alpha)
    keep = 1 - share[0, 0]
    component.ridge[0, 0] = where(new, sigma, maximum(keep * component.ridge[0, 0], TINY))
    absorb(record, sizes, patches, share, sizes.frames, keep, floor, work)
    prepare_filter(record, sizes, work)
    for k in range(count):
        taken = learning & (chosen == k)
        if any_lane(taken):
            for i in range(length):
                records[k, i] = where(taken, record[i], records[k, i])


@inline
def score_component(mixtures: Mixtures, group: int, component: int, patches: Floats, out: Floats) -> None:
    """`kalman.score` into `out` (4, at least time - τ + 1, 16)."""
    record = vectors(mixtures.records)[group, component]
    score(record, mixtures.sizes, vectors(patches), vectors(out), vectors(mixtures.work))
