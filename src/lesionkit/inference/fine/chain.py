"""The priors, and a Metropolis chain that adds, removes, moves and reshapes regions."""

import numpy as np
from numba import njit
from numpy.random import Generator

from lesionkit.inference.fine import model
from lesionkit.inference.fine.cells import SHAPE, Cells, find_loads, span_buffer
from lesionkit.inference.fine.model import BASE, COUNT, MOST, RADIUS, RULE, SIZE, WEIGHT, Scores

# Fixed on the tuning truths of benchmarks/finemap.py.
ONE_MORE = 0.5  # the prior odds of each further region
SMALL, SMALL_RANGE = 0.2, np.log(6)  # this share of radii is log-uniform from 1 to 6 mm
USUAL_RADIUS, RADIUS_SD = np.log(10), 0.45  # the others are log-normal
STRETCH_SD = WEIGHT_SD = 0.3
LAST_MIDDLE, NARROWEST = 0.7, -3.5  # of a curved rule's ramp; the width is a logarithm
KEPT = 40  # states from each chain
UNCHANGED, REFUSED = -1, -2  # in place of the region that a move changes


def run_chain(
    cells: Cells, scores: Scores, steps: int, seed: list[int], stop: np.ndarray
) -> np.ndarray:
    """States from the second half. In the first, the data are brought in gradually."""
    n, width = len(scores.score), max(SIZE, len(scores.terms)) + 1
    states, work = np.zeros((KEPT + 2, BASE + 1, width)), np.zeros((MOST + 4, n), np.float32)
    states[-1, RULE, :5], states[-1, BASE, :2] = (1, model.POOLED, 0, 0.3, -1), (0.7, -2)
    _run(cells, scores, steps, np.random.default_rng(seed), states, work, span_buffer(cells), stop)
    return states[:KEPT]


@njit(cache=True, nogil=True)
def _run(
    cells: Cells,
    scores: Scores,
    steps: int,
    rng: Generator,
    states: np.ndarray,
    work: np.ndarray,
    spans: np.ndarray,
    stop: np.ndarray,
) -> None:
    state, trial, best = states[-1], states[-2], -1e30
    loads, before, deficits, spared, tried = work[:MOST], work[-4], work[-3], work[-2], work[-1]
    _draw_region(state[0], cells, rng)
    state[0, SIZE] = find_loads(cells, state[0], spans, loads[0])
    model.find_spared(state, scores, spared)
    every, coldest = steps // 2 // KEPT, min(15 / len(deficits), 1)
    for step in range(steps):
        if stop[0]:
            return
        _copy(state.ravel(), trial.ravel())
        count, own = int(state[RULE, COUNT]), spared
        if scores.yes_no and step % 8 == 0:
            region, odds = _move_base(trial[BASE], len(scores.terms), rng)
            model.find_spared(trial, scores, tried)
            own = tried
        else:
            region, odds = _move(trial, cells, scores.yes_no, rng)
        if region >= 0:
            _copy(loads[region], before)
            if trial[RULE, COUNT] < count:
                _copy(loads[count - 1], loads[region])
            else:
                trial[region, SIZE] = find_loads(cells, trial[region], spans, loads[region])
        accepted = False
        if region == UNCHANGED or (region >= 0 and trial[region, SIZE] > 0):
            model.predict(trial, loads, deficits)
            if scores.yes_no:
                fit = model.yes_no_likelihood(deficits, scores, own, trial[BASE, model.TOP])
            else:
                fit = model.graded_likelihood(deficits, scores)
            heat = coldest ** max(1 - step / (0.4 * steps), 0)
            accepted = np.log(rng.random()) < odds + heat * (fit - best)
            if accepted:
                state, trial, best = trial, state, fit
                _copy(own, spared)
        if region >= 0 and not accepted:
            _copy(before, loads[region])
        place, rest = divmod(steps - 1 - step, every)
        if rest == 0 and place < KEPT:
            _copy(state.ravel(), states[place].ravel())


@njit(cache=True, nogil=True)
def _move(state: np.ndarray, cells: Cells, yes_no: bool, rng: Generator) -> tuple[int, float]:
    """The region whose loads change, and the log prior odds beyond those of the proposal."""
    rule, kind = state[RULE], rng.random()
    count = int(rule[COUNT])
    region = int(rng.random() * count)
    if kind < 0.15:
        if count == MOST:
            return REFUSED, 0.0
        rule[COUNT] += 1
        _draw_region(state[count], cells, rng)
        return count, np.log(ONE_MORE)
    if kind < 0.3:
        rule[COUNT] -= 1
        _copy(state[count - 1], state[region])
        return (region if count > 1 else REFUSED), -np.log(ONE_MORE)
    if kind < 0.36:
        _draw_region(state[region], cells, rng)
        return region, 0.0
    own, size, prior = state[region], np.exp(-2.3 * rng.random()), _log_prior(state[region])
    if kind < 0.88:
        for axis in range(3 if kind < 0.7 else 0):
            own[axis] += 8 * size * rng.normal()
        for place in range(RADIUS, SHAPE if kind > 0.54 else 0):
            own[place] += (0.5 if place == RADIUS else 0.3) * size * rng.normal()
        return region, _log_prior(own) - prior
    if kind < 0.905:
        own[WEIGHT] += 0.25 * rng.normal()
    elif kind < 0.935:
        rule[model.JOINING] = int(rng.random() * 3)
    elif kind < 0.97:
        rule[model.CURVED] = rng.random() < (0.8 if yes_no else 0.5)
        rule[model.MIDDLE], rule[model.WIDTH] = LAST_MIDDLE * rng.random(), NARROWEST * rng.random()
    else:
        rule[model.MIDDLE] += 0.04 * rng.normal()
        rule[model.WIDTH] += 0.5 * rng.normal()
    if 0 < rule[model.MIDDLE] < LAST_MIDDLE and NARROWEST < rule[model.WIDTH] < 0:
        return UNCHANGED, _log_prior(own) - prior
    return REFUSED, 0.0


@njit(cache=True, nogil=True)
def _move_base(base: np.ndarray, n_terms: int, rng: Generator) -> tuple[int, float]:
    place, step = int(rng.random() * (n_terms + 1)), np.exp(-2 * rng.random()) * rng.normal()
    old = base[place]
    new = base[place] = old + step * (0.2 if place == model.TOP else 1)
    if place == model.TOP:
        return (UNCHANGED, np.log(new / old)) if 0 < new < 1 else (REFUSED, 0.0)
    if place == 1:
        return UNCHANGED, ((old + 2) ** 2 - (new + 2) ** 2) / 8
    return UNCHANGED, np.log((0.1 + old * old) / (0.1 + new * new))  # a narrow Cauchy


@njit(cache=True, nogil=True)
def _draw_region(region: np.ndarray, cells: Cells, rng: Generator) -> None:
    """From the prior."""
    cell = int(rng.random() * len(cells.points))
    for axis in range(3):
        region[axis] = cells.points[cell, axis] + (rng.random() - 0.5) * 0.999 * cells.steps[axis]
    region[RADIUS] = USUAL_RADIUS + RADIUS_SD * rng.normal()
    if rng.random() < SMALL:
        region[RADIUS] = SMALL_RANGE * rng.random()
    for place in range(RADIUS + 1, SHAPE):
        region[place] = STRETCH_SD * rng.normal()
    region[WEIGHT] = WEIGHT_SD * rng.normal()


@njit(cache=True, nogil=True)
def _log_prior(region: np.ndarray) -> float:
    usual = np.exp(-(((region[RADIUS] - USUAL_RADIUS) / RADIUS_SD) ** 2) / 2)
    small = 1 / SMALL_RANGE if 0 < region[RADIUS] < SMALL_RANGE else 0.0
    total = np.log(SMALL * small + (1 - SMALL) * usual / (RADIUS_SD * np.sqrt(2 * np.pi)) + 1e-300)
    for place in range(RADIUS + 1, SHAPE):
        total -= (region[place] / STRETCH_SD) ** 2 / 2
    return total - (region[WEIGHT] / WEIGHT_SD) ** 2 / 2


@njit(cache=True, nogil=True)
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Assigning a slice would take seconds longer to compile."""
    for place in range(len(source)):
        target[place] = source[place]
