"""What `svr` and `svm` share."""

from collections.abc import Callable

import numpy as np

from lesionkit.engine.gram import gram
from lesionkit.inference.design import residuals
from lesionkit.inference.machines.machine import Machine
from lesionkit.inference.machines.space import Space
from lesionkit.inference.validation import correlations, training_sets
from lesionkit.methods.common.plan import Plan
from lesionkit.methods.common.study import Study

FEWEST_PATIENTS, MOST_PATIENTS = 15, 10_000
MODEL_SHUFFLES = 299
SLIGHT = 0.01  # a gain in r or AUC
NO_GAIN = "Lesion volume alone predicts the score about as well as the model, or better."
UNIT_LENGTH = "For the test, the dual weights of every fit were scaled to unit length."


def check_size(study: Study) -> Study:
    study.sample.check_size(FEWEST_PATIENTS, MOST_PATIENTS, "Unlike vlsm, a model of all voxels")
    return study


def space_of(study: Study) -> Space:
    lesions, cohort = study.sample.lesions, study.sample.cohort
    overlaps = cohort.remember("gram", lesions, lambda: gram(lesions, None, study.options.n_jobs))
    return Space(overlaps, study.design)


def univariate_correlation(machine: Machine) -> float:
    """How closely beta follows Xᵀy, which involves no model."""
    design, features = machine.design, machine.features
    plain = machine.space.weights(residuals(design.score[:, None], design.score_basis))
    return float(correlations(machine.raw[features.index], features.sums(plain)[features.index, 0]))


def model_p(
    plan: Plan, machine: Machine, measure: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> tuple[float, str]:
    """How often shuffled scores are predicted as well, by `measure(targets, predictions)`."""
    assert plan.shuffles
    shuffles = plan.shuffles.others(MODEL_SHUFFLES)
    scores = np.column_stack([machine.design.score, *(block() for block in shuffles.blocks)])
    # Every score gets the same folds, but for a yes/no one they must keep both classes.
    strata = scores if machine.yes_no else np.zeros_like(scores)
    folds = [training_sets(own, np.random.default_rng(plan.options.seed), 1) for own in strata.T]
    predicted = machine.cross_predicted(scores, np.hstack(folds), plan.options.n_jobs)
    values = measure(machine.problem(scores)[0], predicted)
    sentence = (
        f"The whole model was tested by repeating a 5-fold cross-validation on {shuffles.count} "
        "scores that were shuffled in the same way."
    )
    return float(np.mean(values >= values[0] - 1e-9)), sentence


def verdict(plan: Plan, predicts: bool, p: float, alike: float) -> list[str]:
    """Cautions on a model that has not earned its map."""
    if not predicts:
        return [
            "The model predicts nothing: for patients that it has not seen, it does no better "
            "than a guess. Do not present its map as the place of the function."
        ]
    beyond = "lesion volume" if plan.study.within_volume else "chance"
    text = f"The model predicts no better than {beyond} explains (p = {p:.2g})."
    plain = (
        f"Beta correlates {alike:.2f} with the univariate map Xᵀy. It shares that map's "
        "displacement, and is no evidence that several places act together."
    )
    return [text] * (p > plan.options.alpha) + [plain] * (alike > 0.9)
