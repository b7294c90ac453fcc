"""Each patient's damage to each region of an atlas."""

import numpy as np
import pandas as pd

from lesionkit.data.atlas import load_atlases
from lesionkit.data.cohort import Cohort
from lesionkit.data.sample import choose_sample
from lesionkit.errors import Problems, counted, joined
from lesionkit.methods.common.command import command
from lesionkit.methods.common.figures import overlap_layer
from lesionkit.options.analyses import Atlases
from lesionkit.page import Page, Sections, Sheet, Slices
from lesionkit.result import Result


@command(Atlases)
def damage(cohort: Cohort, options: Atlases) -> Result:
    """The fraction lesioned of each region, as the table `damage`."""
    problems = Problems(cohort.problems)
    if not options.atlas:
        problems.append("Name the regions with --atlas.")
    with problems.collect():
        atlases = load_atlases(options.atlas, options, cohort.grid)
    problems.raise_any()
    sample = choose_sample(cohort)
    sample.announce()
    names = [
        f"{atlas.name}:{name}" if len(atlases) > 1 or name == "id" else name
        for atlas in atlases
        for name in atlas.names
    ]
    loads = np.hstack([atlas.damage(sample.lesions, options.n_jobs) for atlas in atlases])
    ids = pd.DataFrame({"id": sample.ids})
    tables = {"damage": ids.join(pd.DataFrame(loads, columns=names)), "patients": sample.patients}
    maps = {"overlap": cohort.grid.image(*sample.lesions.overlap)}
    hit = (loads > 0).sum(axis=0)
    finding = (
        f"The lesions of {counted(len(sample), 'patient')} reach {np.count_nonzero(hit):,} of "
        f"{counted(len(names), 'region')}. damage.tsv holds the fraction that each has lost."
    )
    method = (
        f"For each region of the atlas {joined(list(map(str, atlases)))}, we took the fraction of "
        "its voxels that was lesioned."
    )
    common = pd.DataFrame(
        {"region": names, "patients": hit, "mean_percent_lesioned": 100 * loads.mean(axis=0)}
    ).sort_values("patients", ascending=False, kind="stable")
    overlap = Slices("Lesion overlap.", overlap_layer(maps["overlap"]))
    sections: Sections = {"Damage": [overlap, Sheet("The regions most often damaged.", common)]}
    page = Page("Damage by region", finding, sections, (), [*sample.sentences(), method])
    return Result(maps, tables, {"n_patients": len(sample), "n_regions": len(names)}, page)
