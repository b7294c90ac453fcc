"""What an `iclm` run says about itself."""

import nibabel as nib
import numpy as np
import pandas as pd

from lesionkit.inference.networks.components import STARTS, Components
from lesionkit.methods.common import wording
from lesionkit.methods.common.figures import where_sheets
from lesionkit.methods.common.study import Study
from lesionkit.methods.networks.placing import Networks, hub_caution
from lesionkit.page import Glass, Item, Layer, Page, Plot, Sections, Sheet, Slices, Viewer

Tables = dict[str, pd.DataFrame]
LESION_LIKE = 0.5  # correlation with the overlap map
UNSTABLE = 0.5  # split-half Dice


def split_half_dice(tables: Tables, chosen: int) -> float:
    """With a reference, each half picks its network by that, as component 0."""
    if (halves := tables.get("split_halves")) is None:
        return np.nan
    return halves.dice[halves.component == (chosen + 1) * halves.component.min()].mean()


def text(study: Study, networks: Networks, tables: Tables, chosen: int, known: list[str]) -> Page:
    table, options = tables["components"], networks.options
    row, name = table.iloc[chosen], f"Component {chosen + 1}"
    finding = f"The networks of {len(study.sample):,} lesions hold {len(table)} components. "
    if known:
        finding += f"{name} is most like {known[0]} (Dice {row[f'dice_{known[0]}']:.2f})."
    else:
        finding += f"{name} {'follows the score best' if study.worse else 'is the largest'}."
    how = "as given" if options.given("n_components") else "from the knee of the explained variance"
    methods = [
        *study.sample.sentences(),
        *networks.sentences(),
        "Each patient's map was set to zero inside their lesion, and standardised. The maps were "
        f"reduced by PCA to {len(table)} dimensions, {how}, and unmixed by Infomax ICA. Of "
        f"{STARTS} starts (seed {options.seed}), the most consistent by cross-ISI was kept (Ren et "
        "al., 2022). Components were z-scored, turned to a positive skew, and cut at z = 1.",
    ]
    if study.worse:
        side = "with" if row.t > 0 else "against"
        verb = (
            f"went {side}" if row.p_corrected <= options.alpha else "did not go significantly with"
        )
        finding += (
            f" Damage to it {verb} {study.worse} (r = {row.r:.2f}, corrected p = "
            f"{row.p_corrected:.2g})."
        )
        methods += [
            "A patient's damage score was the highest z of the cut component inside their lesion. "
            f"It was related to {study.worse} in a linear model, "
            f"{options.sides}, and corrected across components by "
            "the maximum statistic (Nichols & Holmes, 2002).",
            *wording.model_sentences(study, study.shuffles()),
            wording.shuffle_sentence(study, study.shuffles()),
            "Differences between partial correlations were tested by the jackknife.",
        ]
    cautions = [*hub_caution(name, row.degree_r), *wording.study_cautions(study)]
    if row.overlap_r >= LESION_LIKE:
        cautions.append(
            f"{name} correlates {row.overlap_r:.2f} with the overlap of the lesions. Setting each "
            "lesion to zero leaves such an imprint, so it may be their shape and no network."
        )
    if np.isfinite(stable := split_half_dice(tables, chosen)):
        finding += f" Its split-half Dice is {stable:.2f}."
        methods.append(f"We repeated the ICA in {tables['split_halves'].split.max()} split halves.")
        cautions += ["This network differs much between halves of the cohort."] * int(
            stable < UNSTABLE
        )
    cautions.append(
        "Components come from the connectome and from where the lesions lie, not from the scores. "
        "That one is found, and found again in each half, does not tie it to the symptom."
    )
    return Page("Independent lesion networks", finding, cautions=cautions, methods=methods)


def sections(
    study: Study,
    found: Components,
    chosen: int,
    maps: dict[str, nib.Nifti1Image],
    tables: Tables,
) -> Sections:
    def sheet(name: str, caption: str) -> list[Item]:
        if name not in tables:
            return []
        table = tables[name]
        own = table[table.component == chosen + 1] if "component" in table else table
        return [Sheet(f"{caption} ({name}.tsv).", own)]

    layer, number = Layer(maps["thresholded"], "z"), chosen + 1
    main: list[Item] = [
        Slices(f"Component {number}, at |z| > 1.", layer),
        Glass("The same, seen through the brain.", layer),
        Viewer([layer]),
        *where_sheets(tables),
    ]
    tests: list[Item] = []
    if study.worse:
        damage = tables["damage_scores"][f"component_{number}"].to_numpy()
        score = study.sample.columns[str(study.options.score)]
        labels = f"damage score of component {number}", str(score.name)
        tests = [Plot("Each patient.", damage, score.to_numpy(), labels, "points")]
    tests += sheet("rivals", "Damage to other maps against the deficit; empty if no lesion hits")
    tests += sheet("specificity", "This component's correlation less that of each other map")
    orders = np.arange(1, min(len(found.explained), 60) + 1)
    curve = orders, 100 * found.explained[: len(orders)]
    every: list[Item] = [
        Sheet(
            "Positive r and t: damage goes with the deficit (components.tsv).", tables["components"]
        ),
        Plot(f"The PCA, cut at {len(found.maps)}.", *curve, ("order", "% of variance"), "line"),
    ]
    for place, values in enumerate(found.maps, 1):
        image = study.grid.image(study.voxels, values * (np.abs(values) > 1))
        every += [Slices(f"Component {place}.", Layer(image, "z"))] * (place != number)
    return {
        f"Component {number}": main,
        "Damage and deficit": tests,
        "Checks": [
            *sheet("cuts", "At other cuts"),
            *sheet("split_halves", "Dice between the two halves' closest matches to it"),
            *sheet("groups", "Dice with the closest match in each group"),
        ],
        "All components": every,
    }
