"""Mapping a yes/no deficit by a linear support vector classifier."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from lesionkit.data.cohort import Cohort
from lesionkit.errors import InputError, Problems
from lesionkit.inference import validation
from lesionkit.inference.machines.machine import Classifier
from lesionkit.inference.machines.tuning import POWERS_OF_TWO, classifier_search, hit_rates
from lesionkit.methods.common import machines
from lesionkit.methods.common.command import command
from lesionkit.methods.common.mapping import run_mapping
from lesionkit.methods.common.plan import Plan, plan_mapping, yes_no
from lesionkit.methods.common.study import Study
from lesionkit.methods.common.wording import p_words
from lesionkit.options.analyses import Svm
from lesionkit.page import Item, Layer, Page, Plot, Sheet, Slices
from lesionkit.result import Result


def prepare(cohort: Cohort, options: Svm) -> Plan:
    problems = Problems()
    if options.volume_control == "score":
        problems.append("A yes/no deficit takes no regression. Drop --volume-control score.")
    plan = plan_mapping(cohort, options, problems, adapt=_two_classes, regress=False)
    if options.top and options.top > len(plan.study.voxels):
        raise InputError(f"--top is more than the {len(plan.study.voxels):,} voxels tested.")
    return plan


def _two_classes(study: Study) -> Study:
    study = yes_no(machines.check_size(study))
    design = study.design
    if (rarer := int(min(design.score.sum(), (1 - design.score).sum()))) < validation.FOLDS:
        raise InputError(
            f"One class has only {rarer} patients. Cross-validation takes {validation.FOLDS} in "
            "each. Use vlsm --test liebermeister."
        )
    control = "lesions" if design.volume_control == "both" else design.volume_control
    return replace(study, design=replace(design, volume_control=control))


def build_test(study: Study, options: Svm) -> Classifier:
    return _chosen(study, options)[0]


def _chosen(study: Study, options: Svm) -> tuple[Classifier, pd.DataFrame, np.ndarray]:
    """The machine, the search for its C, and held-out decisions."""
    space = machines.space_of(study)
    build = partial(Classifier, study.features, space, space.kernel(None))
    costs = np.array([options.cost]) if options.cost else POWERS_OF_TWO
    search, decisions = classifier_search(build, costs, options.seed, options.n_jobs)
    return build(search.cost[search.chosen].item()), search, decisions


@command(Svm)
def svm(cohort: Cohort, options: Svm) -> Result:
    """Map a yes/no deficit by one model of all voxels, and validate that model."""
    plan = prepare(cohort, options)
    plan.study.sample.announce()
    plan = plan.testable()
    study, (machine, search, decisions) = plan.study, _chosen(plan.study, options)
    account = run_mapping(plan, machine)

    validating, impaired = time.perf_counter(), study.design.score
    p, sentence = machines.model_p(plan, machine, lambda y, x: validation.auc(y > 0, x))
    rivals = {"all voxels": decisions, "lesion volume alone": study.design.volumes}
    areas = validation.auc(impaired[:, None], np.column_stack(list(rivals.values())))
    sensitivity, specificity = hit_rates(impaired, decisions)
    table = pd.DataFrame({"model": list(rivals), "auc": areas})
    table.loc[0, ["sensitivity", "specificity"]] = sensitivity, specificity
    spent, alike = time.perf_counter() - validating, machines.univariate_correlation(machine)

    shown: list[Item] = [Sheet("Accuracy for held-out patients (validation.tsv).", table)]
    maps, how = account.maps, ""
    if not options.cost:
        how = (
            ", the smallest with the best balanced accuracy in 5 × 5-fold cross-validation among "
            "the powers of two from 2⁻²⁰ to 2²⁰"
        )
        curve = np.log2(search.cost.to_numpy()), search.balanced_accuracy.to_numpy()
        shown.append(Plot("The search for C.", *curve, ("log₂ C", "balanced accuracy"), "line"))
    if options.top:
        beta = machine.raw[study.features.index]
        top = np.argsort(-account.evidence.sided(beta), kind="stable")[: options.top]
        maps = maps | {"top": study.grid.image(study.voxels[top], beta[top], "estimate")}
        caption = f"The {options.top:,} voxels of largest weight. This is no test of them."
        shown.append(Slices(caption, Layer(maps["top"], "beta")))
    methods = [
        f"Both classes had the same total cost, with C = {machine.cost:.3g}{how}.",
        f"The weights, beta, correlated {alike:.2f} with the univariate map Xᵀy.",
        machines.UNIT_LENGTH,
        "Sensitivity, specificity and AUC came from 5-fold cross-validation"
        + ("." if options.cost else ", with C chosen anew in each training set."),
        sentence,
    ]
    finding = (
        f"For held-out patients, the sensitivity is {sensitivity:.2f}, the specificity "
        f"{specificity:.2f} and the AUC {areas[0]:.2f} "
        f"({p_words(p, machines.MODEL_SHUFFLES)}; lesion volume alone: {areas[1]:.2f})."
    )
    cautions = machines.verdict(plan, areas[0] > 0.5, p, alike)
    cautions += [machines.NO_GAIN] * bool(0.5 < areas[0] < areas[1] + machines.SLIGHT)
    more = Page("SVM map", finding, {"The model": shown}, cautions, methods)
    figures = {"sensitivity": sensitivity, "specificity": specificity, "auc": areas[0]}
    figures |= {"cost": machine.cost, "model_p": p, "univariate_r": alike}
    tables = account.tables | {"validation": table, "tuning": search}
    account = replace(account, maps=maps, tables=tables)
    return account.result(more, seconds={"validation": spent}, **figures)
