"""Planted causes of a deficit, and the scores that follow from them."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from lesionkit.data.atlas import Atlas, load_atlases
from lesionkit.data.lesions import Lesions
from lesionkit.data.places import Place, find_place
from lesionkit.data.sample import Sample
from lesionkit.errors import InputError, Problems, listing
from lesionkit.methods.common.study import least_overlap, often_lesioned
from lesionkit.options.simulations import Truths
from lesionkit.progress import log

BALLS, NOISE, MAH_CHANCE = 20, 0.5, 0.9


@dataclass(frozen=True)
class Truth:
    name: str
    parts: list[np.ndarray]  # voxels
    damage: np.ndarray  # patients × (each part, then all together): the share lost

    @classmethod
    def of(cls, name: str, parts: list[np.ndarray], lesions: Lesions) -> Truth:
        places = [*parts, reduce(np.union1d, parts)] if len(parts) > 1 else parts
        return cls(name, parts, np.transpose([Place("", own).damage(lesions) for own in places]))

    @property
    def voxels(self) -> np.ndarray:
        return reduce(np.union1d, self.parts)


@dataclass(frozen=True)
class Rule:
    kind: str
    noise: float
    damaged: float | None = None

    def __str__(self) -> str:
        return self.kind + (f" {100 * self.damaged:g}%" if self.damaged else "")

    def scores(self, truth: Truth, rng: np.random.Generator) -> np.ndarray:
        parts = truth.damage[:, : len(truth.parts)]
        lost = {"linear": truth.damage[:, -1], "all": parts.min(axis=1)}.get(self.kind)
        lost = parts.max(axis=1) if lost is None else lost
        lost = lost + rng.normal(0, self.noise * lost.std(), len(lost))
        if self.damaged is None:
            return lost
        return 1.0 * ((lost >= self.damaged - 1e-9) & (rng.random(len(lost)) < MAH_CHANCE))


def rules_of(options: Truths, problems: Problems) -> list[Rule]:
    if options.given("damaged") and "mah" not in options.rules:
        problems.append("--damaged has an effect only with --rule mah.")
    return [
        Rule(kind, NOISE * (kind != "mah") if options.noise is None else options.noise, damaged)
        for kind in dict.fromkeys(options.rules or ["linear"])
        for damaged in (options.damaged if kind == "mah" else [None])
    ]


def choose_truths(sample: Sample, options: Truths) -> tuple[list[Truth], list[str]]:
    """The truths whose every part reaches the voxels tested, and the names of the others."""
    grid, problems = sample.lesions.grid, Problems()
    tested = often_lesioned(sample, least_overlap(options.min_overlap, len(sample)), None)
    atlases, named = load_atlases(options.atlas, options, grid), []
    for given in options.truths:
        with problems.collect():
            places = [find_place([part], atlases, grid) for part in _parts(given)]
            named.append((" + ".join(x.name for x in places), [x.voxels for x in places]))
    problems.raise_any()
    if not options.truths:
        named = [*_regions(atlas) for atlas in atlases]
    if options.balls or not named:
        named += _balls(sample, tested, options)
    truths, untested = [], []
    for name, parts in named:
        if options.side:
            sign = 1 if options.side == "right" else -1
            parts = [own[sign * grid.world(own)[:, 0] > 0] for own in parts]
        inside = [own[np.isin(own, tested, kind="table")] for own in parts]
        if all(map(len, inside)):
            truths.append(Truth.of(name, inside if options.trim else parts, sample.lesions))
        else:
            untested.append(name)
    if not truths:
        raise InputError(f"{listing(untested)}: too rarely lesioned. Choose other truths.")
    if untested:
        log.warning("Too rarely lesioned to serve as truths: %s.", listing(untested))
    return truths, untested


def _parts(given: Any) -> list[Any]:
    if isinstance(given, str) and not Path(given).is_file():
        return [part.strip() for part in given.split("+")]
    return list(given) if isinstance(given, list | tuple) else [given]


def _regions(atlas: Atlas) -> list[tuple[str, list[np.ndarray]]]:
    voxels = np.flatnonzero(atlas.kinds)
    return [(x, [voxels[own]]) for x, own in zip(atlas.names, atlas.split(voxels), strict=True)]


def _balls(sample: Sample, tested: np.ndarray, options: Truths) -> list[tuple[str, list]]:
    """Around tested voxels, and within the tissue that any lesion reaches."""
    grid, reached = sample.lesions.grid, sample.lesions.overlap[0]
    points, rng = grid.world(reached), np.random.default_rng(options.seed)
    return [
        (
            "ball at ({:g}, {:g}, {:g})".format(*centre),
            [reached[np.linalg.norm(points - centre, axis=1) <= options.radius]],
        )
        for centre in grid.world(rng.choice(tested, options.balls or BALLS))
    ]
