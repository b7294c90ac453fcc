"""What `lnm` and `iclm` share: a cohort on the store's grid, and its lesions' networks."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from lesionkit.data import limits
from lesionkit.data.cohort import Cohort
from lesionkit.data.places import inside_of
from lesionkit.data.rest.store import Store
from lesionkit.data.roster import Patient
from lesionkit.data.sample import Sample
from lesionkit.data.transforms import resample
from lesionkit.errors import InputError, Problems
from lesionkit.inference.agreement import pearson
from lesionkit.inference.networks.connectivity import Connectivity, connectivity
from lesionkit.inference.tails import t_threshold
from lesionkit.methods.common.study import Study
from lesionkit.options.base import flag_of
from lesionkit.options.networks import Network
from lesionkit.parallel import in_threads

OUTSIDE = "lesion lies outside the connectome"
CORRECTED_P = 1e-6
HUB_LIKE = 0.5  # correlation with the degree map
FOR_SCORES = (
    *("deficit", "covariates", "volume_control", "shuffle", "blocks", "two_sided", "n_perm"),
    *("alpha", "correction", "v", "cluster_p", "cluster_stat", "covariate_regions", "cutoff"),
)


@dataclass(frozen=True)
class Placed:
    """`cohort` holds, for each lesion, the share of each of the store's voxels that it fills."""

    store: Store
    native: Cohort
    cohort: Cohort

    @classmethod
    def of(cls, native: Cohort, options: Network, problems: Problems) -> Placed:
        known = options.__dataclass_fields__
        idle = [flag_of(known[x]) for x in FOR_SCORES if x in known and options.given(x)]
        if idle and options.score is None:
            problems.append(f"Without --score, {' and '.join(idle)} would have no effect. Add it.")
        with Problems([*native.problems, *problems]).fatal():
            store = Store.open(options.connectome)
        if (count := native.patients.included.sum()) * len(store.brain) > limits.CONNECTIONS:
            raise InputError(
                f"{count:,} patients at {len(store.brain):,} voxels pass the limit of "
                f"{limits.CONNECTIONS:,} values. Build the connectome with a larger --resample."
            )
        key = store.grid, store.brain.tobytes()
        moved = native.remember("placed", key, lambda: _moved(native, store, options.n_jobs))
        # Cohorts that differ only in their table share what they remember.
        members = [
            replace(x, row=y.row) for x, y in zip(moved.members, native.members, strict=True)
        ]
        return cls(store, native, replace(moved, members=members, table=native.table))

    def restored(self, sample: Sample) -> Sample:
        """With the volumes and the description of the lesions as they were drawn."""
        patients = sample.patients.assign(volume_mm3=self.native.patients.volume_mm3)
        return replace(sample, cohort=self.native, patients=patients)

    def fitted(self, study: Study) -> Study:
        sample, grid = self.restored(study.sample), self.store.grid
        volumes = sample.patients.volume_mm3[sample.patients.included].to_numpy() / grid.voxel_mm3
        voxels = self.store.brain
        if study.options.mask is not None:
            voxels = np.intersect1d(voxels, inside_of(study.options.mask, grid))
        if len(voxels) < 2:
            raise InputError("--mask holds too little of the connectome's brain. Check it.")
        design = replace(study.design, volumes=volumes)
        return replace(study, sample=sample, design=design, voxels=voxels)


def _moved(native: Cohort, store: Store, n_jobs: int | None) -> Cohort:
    brain = np.zeros(store.grid.size, bool)
    brain[store.brain] = True

    def move(patient: Patient) -> Patient:
        if patient.mask is None or patient.reason:
            return replace(patient, mask=None)
        whole = resample(patient.mask, store.grid, binary=False)
        mask = whole.on(store.grid)
        voxels, shares = mask.voxels()
        inside = shares[brain[voxels]].sum()
        if inside == 0:
            return replace(patient, mask=None, reason=OUTSIDE)
        notes = ["lesion lies largely outside the connectome"] * bool(inside < whole.load / 2)
        return replace(patient, mask=mask, notes=patient.notes + notes)

    members = list(in_threads(move, native.members, n_jobs, "Resampling"))
    return replace(native, grid=store.grid, members=members, _memory={})


@dataclass(frozen=True)
class Networks:
    """Arrays are over the store's brain."""

    store: Store
    sample: Sample
    options: Network

    @cached_property
    def shares(self) -> sparse.csr_array:
        places = np.full(self.store.grid.size, -1)
        places[self.store.brain] = np.arange(len(self.store.brain))
        parts = [(places[v], s) for v, s in (mask.voxels() for mask in self.sample.lesions.masks)]
        parts = [(own[own >= 0], shares[own >= 0]) for own, shares in parts]
        columns, values = map(np.concatenate, zip(*parts, strict=True))
        ends = np.cumsum([0, *(len(own) for own, _ in parts)])
        return sparse.csr_array((values, columns, ends), (len(parts), len(self.store.brain)))

    @cached_property
    def lesioned(self) -> list[np.ndarray]:
        """The voxels that each lesion fills at least by half, or else its fullest."""
        cuts = self.shares.indptr[1:-1]
        parts = zip(
            *(np.split(x, cuts) for x in (self.shares.indices, self.shares.data)), strict=True
        )
        return [voxels[shares >= min(0.5, shares.max())] for voxels, shares in parts]

    @cached_property
    def connectivity(self) -> Connectivity:
        key = self.store.people, self.sample.lesions
        return self.sample.cohort.remember(
            "connectivity", key, lambda: connectivity(self.store, self.shares, self.options.n_jobs)
        )

    @property
    def t_cut(self) -> float:
        p = CORRECTED_P / len(self.store.brain) / 2
        return self.options.t_threshold or t_threshold(p, len(self.store.people) - 1)

    @cached_property
    def connected(self) -> tuple[np.ndarray, np.ndarray]:
        """The share of patients connected positively, and negatively."""
        t = self.connectivity.t
        return (t > self.t_cut).mean(axis=0), (t < -self.t_cut).mean(axis=0)

    def like_degree(self, maps: np.ndarray, voxels: np.ndarray) -> np.ndarray:
        degree = self.store.degree[np.searchsorted(self.store.brain, voxels)]
        return pearson(maps, degree[None])[:, 0]

    def sentences(self) -> list[str]:
        return [
            self.store.methods,
            "In each of these people, the mean series inside each lesion, with voxels weighted by "
            "the share that it filled, was correlated with every voxel. Connectivity was the mean "
            "Fisher z over people.",
        ]


def hub_caution(name: str, r: float) -> list[str]:
    return [
        f"{name} correlates {r:.2f} with the connectome's degree map. Lesion networks tend to "
        "resemble these hubs whatever the symptom, so this is weak evidence of a specific one."
    ] * bool(abs(r) >= HUB_LIKE)
