"""Lesion–behaviour mapping. Each name loads on first use, so `--help` is quick."""

lazy from lesionkit.cli.rerun import rerun
lazy from lesionkit.data.cohort import Cohort, load_cohort
lazy from lesionkit.errors import InputError
lazy from lesionkit.inference.prediction.estimators import LesionClassifier, LesionRegressor
lazy from lesionkit.methods.check import check
lazy from lesionkit.methods.clinic.cancellation import scores_cancellation
lazy from lesionkit.methods.clinic.normalize import normalize
lazy from lesionkit.methods.clinic.wab import scores_wab
lazy from lesionkit.methods.compare import compare
lazy from lesionkit.methods.damage import damage
lazy from lesionkit.methods.discriminate import discriminate
lazy from lesionkit.methods.finemap import finemap
lazy from lesionkit.methods.label import label
lazy from lesionkit.methods.networks.connectome import connectome
lazy from lesionkit.methods.networks.iclm import iclm
lazy from lesionkit.methods.networks.lnm import lnm
lazy from lesionkit.methods.paper import paper
lazy from lesionkit.methods.power import power
lazy from lesionkit.methods.prediction.apply import lesion_matrix, predict_apply
lazy from lesionkit.methods.prediction.fit import predict_fit
lazy from lesionkit.methods.svm import svm
lazy from lesionkit.methods.svr import svr
lazy from lesionkit.methods.vlsm import vlsm
lazy from lesionkit.result import Result, load_result
lazy from lesionkit.simulation.bias import simulate_bias
lazy from lesionkit.simulation.demo import demo
lazy from lesionkit.simulation.null import simulate_null
lazy from lesionkit.simulation.recovery import simulate_recovery
lazy from lesionkit.simulation.sample_size import simulate_sample_size
lazy from lesionkit.version import __version__

__all__ = [
    "Cohort",
    "InputError",
    "LesionClassifier",
    "LesionRegressor",
    "Result",
    "__version__",
    "check",
    "compare",
    "connectome",
    "damage",
    "demo",
    "discriminate",
    "finemap",
    "iclm",
    "label",
    "lesion_matrix",
    "lnm",
    "load_cohort",
    "load_result",
    "normalize",
    "paper",
    "power",
    "predict_apply",
    "predict_fit",
    "rerun",
    "scores_cancellation",
    "scores_wab",
    "simulate_bias",
    "simulate_null",
    "simulate_recovery",
    "simulate_sample_size",
    "svm",
    "svr",
    "vlsm",
]
