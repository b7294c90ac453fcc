"""Fine-mapping: which places cause the deficit, and which are only damaged alongside."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from lesionkit.data.cohort import Cohort
from lesionkit.data.stack import Stack
from lesionkit.errors import Problems
from lesionkit.inference.agreement import pearson
from lesionkit.inference.fine.cells import Cells, cells_of
from lesionkit.inference.fine.credible import credible_region
from lesionkit.inference.fine.guard import guard
from lesionkit.inference.fine.posterior import Effect, Posterior
from lesionkit.methods import finemap_page, vlsm
from lesionkit.methods.common.command import command
from lesionkit.methods.common.mapping import Outline, outline_mapping
from lesionkit.methods.common.naming import CENTRE, name_map, name_points
from lesionkit.methods.common.plan import Plan, plan_mapping
from lesionkit.options.analyses import Finemap, Vlsm
from lesionkit.result import Result

FEWEST_PATIENTS, MOST_PATIENTS = 20, 10_000
APART_MM = 15
EFFECTS = ["effect", "presence", "size", "size_low", "size_high", *CENTRE, "volume_mm3"]
EFFECTS += ["credible_mm3", "credible_places"]


def prepare(cohort: Cohort, options: Finemap) -> Plan:
    """The plan of the `vlsm` run that is shown beside it, on the same patients and voxels."""
    plan = plan_mapping(cohort, Vlsm(**Vlsm.among(vars(options))), Problems())
    plan.study.sample.check_size(FEWEST_PATIENTS, MOST_PATIENTS, "Fine-mapping")
    return plan


@dataclass(frozen=True)
class Fit:
    plan: Plan
    options: Finemap

    @cached_property
    def cells(self) -> tuple[Cells, np.ndarray, np.ndarray]:
        sample, voxels = self.plan.study.sample, self.plan.study.voxels
        key = sample.lesions, voxels.tobytes()
        build = partial(cells_of, sample.lesions, voxels, self.options.n_jobs)
        return sample.cohort.remember("cells", key, build)

    @cached_property
    def evidence(self) -> np.ndarray:
        assert self.plan.shuffles
        return guard(self.cells[0], self.plan.study.design, self.plan.shuffles, self.options.n_jobs)

    @property
    def p(self) -> float:
        return float(np.mean(self.evidence >= self.evidence[0] - 1e-4))

    @cached_property
    def posterior(self) -> Posterior | None:
        if self.p > self.options.alpha + 1e-12:
            return None
        own = self.options
        return Posterior.of(self.cells[0], self.plan.study.design, own.steps, own.seed, own.n_jobs)

    @cached_property
    def halves(self) -> np.ndarray:
        """Each voxel's probability, from each half of the chains."""
        cells, index, _ = self.cells
        own = self.posterior.probabilities() if self.posterior else np.zeros((2, len(cells.points)))
        return own[:, index]

    @property
    def outline(self) -> Outline:
        chances = self.halves.mean(axis=0)
        found = (chances >= self.options.cut * chances.max()) & (chances > 0)
        return Outline(self.plan.study.voxels, chances, chances, chances, found)


@command(Finemap)
def finemap(cohort: Cohort, options: Finemap) -> Result:
    """The map `probability`, and the table `effects` with the 4D map `credible`."""
    fit = Fit(plan := prepare(cohort, options), options)
    study, grid = plan.study, plan.study.grid
    study.sample.announce()
    own, beside = fit.outline, outline_mapping(plan, vlsm.build_test)
    effects, chances = fit.posterior.effects(options.seed) if fit.posterior else ([], np.ones(1))
    table, regions = effects_table(effects, fit)
    voxels = np.unique(np.concatenate([own.voxels[:1], *regions]))
    inside = [np.isin(voxels, region) for region in regions or [voxels[:0]]]
    maps = dict.fromkeys(("probability", "stat"), grid.image(own.voxels, own.stat, "estimate")) | {
        "thresholded": grid.image(own.voxels, own.stat * own.found, "estimate"),
        "credible": Stack(grid, voxels, np.array(inside, np.float32)).image("none"),
        "vlsm": grid.image(beside.voxels, beside.stat * beside.found, "t test", (study.design.df,)),
    }
    maps |= study.coverage()
    found = own.voxels[own.found], own.stat[own.found]
    tables = name_map(grid, *found, own.voxels, plan.atlases, options)
    tables |= {"effects": table, "patients": study.sample.patients}
    figures = {
        "statistic": "probability",
        "n_patients": len(study.sample),
        "n_voxels": len(own.voxels),
        "n_significant": own.found.sum(),
        "n_effects": len(effects),
        "n_effects_chances": chances.tolist(),
        "p": fit.p,
        "threshold": options.cut * own.stat.max() if effects else None,
        "chains_r": pearson(fit.halves, fit.halves)[0, 1] if effects else None,
        "settings": {"shuffle": options.shuffled},
    }
    sections = partial(finemap_page.sections, study, maps, tables, fit.evidence)
    page = replace(finemap_page.text(plan, options, tables, figures), sections=sections)
    return Result(maps, tables, figures, page)


def effects_table(effects: list[Effect], fit: Fit) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """And the voxels of each effect's credible region."""
    grid, steps, rows, regions = fit.plan.study.grid, fit.cells[0].steps, [], []
    for number, effect in enumerate(effects, 1):
        centres = apply_affine(fit.cells[2], effect.centres)
        volume = float(np.median(effect.cells) * steps.prod())
        regions.append(region := credible_region(centres, volume, grid))
        typical = centres[np.linalg.norm(centres[:, None] - centres, axis=2).sum(axis=0).argmin()]
        near = centres[np.linalg.norm(centres - typical, axis=1) < APART_MM].mean(axis=0)
        sizes = np.quantile(effect.sizes, [0.5, 0.025, 0.975])
        extent = len(region) * grid.voxel_mm3, _places(centres)
        rows.append((number, effect.presence, *sizes, *near.round(1), volume, *extent))
    table = pd.DataFrame(rows, columns=EFFECTS)
    name_points(table, "centre", fit.plan.atlases)
    return table, regions


def _places(centres: np.ndarray) -> str:
    """Where the draws gather, if in several places that each have a tenth of them."""
    near, places = np.linalg.norm(centres[:, None] - centres, axis=2), []
    left = np.ones(len(centres), bool)
    while (counts := ((near < APART_MM / 1.5) & left).sum(axis=1) * left).max() > len(left) / 10:
        best = counts.argmax()
        places.append(centres[best])
        left &= near[best] > APART_MM
    return "; ".join("({:.0f}, {:.0f}, {:.0f})".format(*x) for x in places if len(places) > 1)
