"""The commands. Each is one public function, with the inputs and options that it takes."""

from dataclasses import dataclass
from typing import Literal

from lesionkit.options import analyses, clinic, networks, simulations
from lesionkit.options.base import Options


@dataclass(frozen=True)
class Input:
    name: str
    help: str
    count: Literal["one", "optional", "many"] = "one"


MASKS = "Lesion masks: a folder, a pattern in quotes, a 4D file, or a column of the table."
COHORT = [
    Input("masks", MASKS),
    Input("table", "Table of scores, with one row a patient.", "optional"),
]
MODEL = [Input("model", "The folder that “predict fit” wrote."), *COHORT]
MAP = [Input("map", "A map, or the folder of a result.")]
MAPS = [Input("maps", "Two or more maps, or folders of results.", "many")]
SCANS = [Input("scans", "A folder of 4D scans in MNI space, or fMRIPrep's output.", "many")]
PATIENT = [
    Input("scan", "A scan; or a table with the columns id, scan and lesion."),
    Input("lesion", "The lesion that was drawn on that scan.", "optional"),
]
TABLE = [Input("table", "The table of test results.")]
RESULTS = [Input("results", "Folders of results, in the order of the paper.", "many")]
RESULT = [Input("result", "The folder of a result.")]


@dataclass(frozen=True)
class Command:
    name: str
    options: type[Options]
    inputs: list[Input]
    help: str

    @property
    def function(self) -> str:
        """Its name in `lesionkit`."""
        return self.name.replace(" ", "_").replace("-", "_")

    @property
    def folder(self) -> str:
        return "lesionkit-" + self.name.replace(" ", "-")

    @property
    def reads_cohort(self) -> bool:
        return self.inputs[-2:] == COHORT

    @property
    def saves_itself(self) -> bool:
        """Whether its function takes `out`, and writes as it goes."""
        return self.inputs in (SCANS, PATIENT, RESULT)


GROUPS = {
    "predict": "How will a new patient score?",
    "simulate": "How far can a method be trusted on my lesions?",
    "scores": "Score bedside tests.",
}

COMMANDS = [
    Command("demo", analyses.Demo, [], "See what this does, on a synthetic cohort."),
    Command("check", analyses.Check, COHORT, "Are my files sound, and what do they cover?"),
    Command("vlsm", analyses.Vlsm, COHORT, "Which voxels or regions go with the deficit?"),
    Command("svr", analyses.Svr, COHORT, "The same, by one model of all voxels."),
    Command("svm", analyses.Svm, COHORT, "The same, for a yes/no deficit."),
    Command("finemap", analyses.Finemap, COHORT, "Which of those voxels cause it?"),
    Command("predict fit", analyses.PredictFit, COHORT, "Fit a predictor, and measure it."),
    Command("predict apply", Options, MODEL, "Predict the scores of new patients."),
    Command("power", analyses.Power, COHORT, "Where can this cohort detect an effect?"),
    Command("discriminate", analyses.Discriminate, COHORT, "Can it tell two places apart?"),
    Command("damage", analyses.Atlases, COHORT, "How much of each region did each patient lose?"),
    Command("label", analyses.Label, MAP, "Name the clusters and regions of a map."),
    Command("compare", analyses.Cut, MAPS, "How well do results or maps agree?"),
    Command("paper", analyses.Paper, RESULTS, "Gather a methods section and journal figures."),
    Command("connectome", networks.Connectome, SCANS, "Store healthy people's resting scans."),
    Command("lnm", networks.Lnm, COHORT, "Which network are the lesions connected with?"),
    Command("iclm", networks.Iclm, COHORT, "Which separate networks do they hit?"),
    Command("simulate bias", simulations.Bias, COHORT, "How far is each voxel's map displaced?"),
    Command("simulate recovery", simulations.Recovery, COHORT, "Is a planted cause found?"),
    Command("simulate null", simulations.Null, COHORT, "How often is a map false?"),
    Command("simulate sample-size", simulations.SampleSize, COHORT, "Do two samples agree?"),
    Command("normalize", clinic.Normalize, PATIENT, "Bring lesions from scans into MNI space."),
    Command("scores cancellation", clinic.Cancellation, TABLE, "The Centre of Cancellation."),
    Command("scores wab", clinic.Wab, TABLE, "The Aphasia Quotient."),
    Command("rerun", analyses.Rerun, RESULT, "Repeat a result from its recorded settings."),
]
