"""Network damage scores, and whether they go with the deficit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lesionkit.engine.loads import Loads
from lesionkit.inference.agreement import correlation_gap, pearson
from lesionkit.inference.corrections import fwe
from lesionkit.inference.design import basis_of, residuals
from lesionkit.inference.evidence import Evidence
from lesionkit.inference.tests.linear import Linear
from lesionkit.methods.common.study import Study
from lesionkit.options.analyses import Mapping


def damage_scores(
    values: np.ndarray, cut: float | None, lesioned: Sequence[np.ndarray]
) -> np.ndarray:
    """The highest value above `cut` in each lesion, or 0. Without a cut, the voxels hit."""
    if cut is None:
        return np.array([np.count_nonzero(values[own] > 0) for own in lesioned], float)
    peaks = np.array([values[own].max(initial=0) for own in lesioned], float)
    return peaks * (peaks > cut)


def without_volume(damage: pd.DataFrame, study: Study) -> pd.DataFrame:
    if study.options.volume_control == "none":
        return damage
    left = residuals(damage.to_numpy(), basis_of(study.design.volumes)).round(9) + 0
    return pd.DataFrame(left, columns=damage.columns)


def against_score(damage: pd.DataFrame, study: Study) -> pd.DataFrame:
    """For each column: r with the deficit, and its test, corrected across the columns."""
    options, design = study.options, study.design
    test = Linear(Loads.of_matrix(damage.to_numpy()), design)
    sides = Mapping(two_sided=options.two_sided, alpha=options.alpha, n_jobs=options.n_jobs)
    evidence = Evidence(test, study.shuffles(), False, study.sample.lesions, study.voxels, sides)
    return pd.DataFrame(
        {
            "r": pearson(without_volume(damage, study).to_numpy().T, design.score[None])[:, 0],
            "t": test.raw,
            "p": np.exp(evidence.log_p),
            "p_corrected": np.where(evidence.right_sign, np.exp(fwe(evidence).log_p), 1),
        }
    )


def against_rivals(own: pd.DataFrame, rivals: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Does a component follow the deficit more closely than a rival map does?"""
    design = study.design
    score = residuals(design.score, design.score_basis)
    own, rivals = (
        pd.DataFrame(residuals(x.to_numpy(), design.lesion_basis), columns=x.columns)
        for x in (own, rivals.loc[:, rivals.nunique() > 1])
    )
    rows = [
        (number, rival, *correlation_gap(score, own[name].to_numpy(), rivals[rival].to_numpy()))
        for rival in rivals
        for number, name in enumerate(own, 1)
    ]
    table = pd.DataFrame(rows, columns=["component", "rival", "partial_r_difference", "p"])
    return table.assign(p_corrected=(table.p * own.shape[1]).clip(upper=1))
