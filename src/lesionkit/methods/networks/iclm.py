"""Independent component-based lesion mapping."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from lesionkit.data.atlas import Atlas, load_atlases
from lesionkit.data.cohort import Cohort
from lesionkit.data.sample import choose_sample
from lesionkit.data.stack import Stack
from lesionkit.errors import InputError, Problems
from lesionkit.inference.agreement import dice, pearson
from lesionkit.inference.networks.components import decompose
from lesionkit.methods.common.command import command
from lesionkit.methods.common.naming import name_map
from lesionkit.methods.common.plan import check_resolution
from lesionkit.methods.common.study import Study, plan_study
from lesionkit.methods.networks import iclm_page
from lesionkit.methods.networks.network_damage import (
    against_rivals,
    against_score,
    damage_scores,
    without_volume,
)
from lesionkit.methods.networks.placing import Networks, Placed
from lesionkit.methods.networks.references import Reference, read_reference
from lesionkit.options.networks import Iclm
from lesionkit.parallel import in_processes, on_one_core
from lesionkit.progress import log
from lesionkit.result import Result

CUT, CUTS = 1.0, (0.5, 1.0, 1.5)
LNM, LNM_SHARE = "LNM map", 0.7
FEWEST_PATIENTS = 5


@dataclass(frozen=True)
class Setup:
    placed: Placed
    study: Study
    atlases: list[Atlas]
    references: list[Reference]
    groups: pd.Series  # of each patient; missing for those in none


def prepare(cohort: Cohort, options: Iclm) -> Setup:
    problems, atlases, references = Problems(), [], []
    placed, groups = Placed.of(cohort, options, problems), pd.Series(dtype=object)
    with problems.collect():
        atlases = load_atlases(options.atlas, options, placed.store.grid)
    with problems.collect():
        if options.groups:
            known = choose_sample(cohort, groups=[options.groups])
            groups = known.columns[options.groups].set_axis(known.ids)
    study = placed.fitted(plan_study(placed.cohort, options, problems, by_voxel=False))
    for given in options.references:
        with problems.collect():
            references.append(read_reference(given, options, atlases, study.grid, study.voxels))
    if len({LNM, *(own.name for own in references)}) <= len(references):
        problems.append("Two references have the same name. Rename one of the files.")
    if len(study.sample) < (least := max(FEWEST_PATIENTS, options.n_components or 0)):
        problems.append(f"There are {len(study.sample)} patients. These components take {least}.")
    problems.raise_any()
    if options.score is not None:
        check_resolution(study.shuffles(), 1, "fwe", options.alpha)
    return Setup(placed, study, atlases, references, groups.reindex(study.sample.ids))


@command(Iclm)
def iclm(cohort: Cohort, options: Iclm) -> Result:
    """The independent networks that the lesions hit, as the 4D map `components`."""
    setup = prepare(cohort, options)
    study, store, references = setup.study, setup.placed.store, setup.references
    study.sample.announce()
    networks, grid, voxels = Networks(store, study.sample, options), study.grid, study.voxels
    kept = np.isin(store.brain, voxels)
    lesioned = [(np.cumsum(kept) - 1)[own[kept[own]]] for own in networks.lesioned]
    rows = _standardised(networks.connectivity.mean[:, kept], lesioned)
    fit = partial(decompose, order=options.n_components, seed=options.seed, quiet=False)
    found = on_one_core(fit, rows)
    shared = networks.connected[0][kept] >= LNM_SHARE - 1e-9
    rivals = [*references, Reference(LNM, shared.astype(float), None)]
    tables = _scored(found.maps, references, rivals, lesioned, study)
    table = tables["components"]
    table.insert(1, "percent_of_variance", 100 * found.shares)
    table["degree_r"] = networks.like_degree(found.maps, voxels)
    overlap = networks.shares.sum(axis=0)[kept]
    table["overlap_r"] = pearson(found.maps, overlap[None])[:, 0]
    strength = table.get("t", table.percent_of_variance)
    strength = strength.abs() if options.two_sided else strength
    chosen = int((table[f"dice_{references[0].name}"] if references else strength).argmax())
    tables |= _checks(rows, found.maps, setup, options)
    if "split_halves" in tables:
        by_component = tables["split_halves"].groupby("component").dice.mean()
        table["split_half_dice"] = table.component.map(by_component)

    best = found.maps[chosen]
    shown = np.abs(best) > CUT
    maps = {
        "components": Stack(grid, voxels, found.maps).image("z score"),
        "stat": grid.image(voxels, best, "z score"),
        "thresholded": grid.image(voxels[shown], best[shown], "z score"),
    } | study.coverage()
    tables |= name_map(grid, voxels[best > CUT], best[best > CUT], voxels, setup.atlases, options)
    tables["patients"] = study.sample.patients
    names = [own.name for own in references]
    text = iclm_page.text(study, networks, tables, chosen, names)
    figures = {
        "statistic": "z",
        "n_patients": len(rows),
        "n_people": len(store.people),
        "n_voxels": len(voxels),
        "n_components": len(table),
        "component": chosen + 1,
        "cross_isi": found.cross_isi,
        "degree_r": table.degree_r[chosen],
        "split_half_dice": iclm_page.split_half_dice(tables, chosen),
    }
    sections = partial(iclm_page.sections, study, found, chosen, maps, tables)
    return Result(maps, tables, figures, replace(text, sections=sections))


def _standardised(rows: np.ndarray, lesioned: list[np.ndarray]) -> np.ndarray:
    for row, own in zip(rows, lesioned, strict=True):
        row[own] = 0
        if not row.any():
            raise InputError("A lesion covers all the voxels analysed. Widen --mask.")
        row[:] = (row - row.mean()) / row.std()
    return np.ascontiguousarray(rows)


def _scored(
    maps: np.ndarray,
    references: list[Reference],
    rivals: list[Reference],
    lesioned: list[np.ndarray],
    study: Study,
) -> dict[str, pd.DataFrame]:
    """Each component's agreement with the references and, by its damage scores, the deficit."""
    numbers, parts, damage = np.arange(1, len(maps) + 1), [], {}
    for cut in CUTS:
        scores = np.transpose([damage_scores(own, cut, lesioned) for own in maps])
        damage[cut] = pd.DataFrame(scores, columns=[f"component_{x}" for x in numbers])
        part = pd.DataFrame({"cut": cut, "component": numbers})
        for own in references:
            part[f"dice_{own.name}"] = dice(maps > cut, own.inside[None])[:, 0]
            part[f"r_{own.name}"] = pearson(maps * (maps > cut), own.values[None])[:, 0]
        parts.append(part.join(against_score(damage[cut], study)) if study.worse else part)
    others = pd.DataFrame(
        {own.name: damage_scores(own.values, own.cut, lesioned) for own in rivals}
    )
    both = without_volume(damage[CUT].join(others.add_prefix("map_")), study)
    tables = {
        "components": parts[CUTS.index(CUT)].drop(columns="cut"),
        "cuts": pd.concat(parts, ignore_index=True),
        "damage_scores": pd.DataFrame({"id": study.sample.ids}).join(both),
    }
    if study.worse:
        tests = against_score(others, study).drop(columns="p_corrected")
        tests[others.nunique().to_numpy() == 1] = np.nan
        tables["rivals"] = pd.DataFrame({"rival": list(others)}).join(tests)
        tables["specificity"] = against_rivals(damage[CUT], others, study)
    return tables


def _checks(
    rows: np.ndarray, maps: np.ndarray, setup: Setup, options: Iclm
) -> dict[str, pd.DataFrame]:
    """Repeat it all in split halves and in groups."""
    rng, half = np.random.default_rng(options.seed), len(rows) // 2
    splits = options.splits * (half >= FEWEST_PATIENTS)
    subsets = [*np.split(rng.permutation(len(rows))[: 2 * half], 2) for _ in range(splits)]
    groups = setup.groups.groupby(setup.groups).indices
    if small := [name for name, own in groups.items() if len(own) < FEWEST_PATIENTS]:
        log.warning("Groups too small for components of their own: %d.", len(small))
    groups = {name: own for name, own in groups.items() if name not in small}
    subsets += groups.values()
    again = partial(_matched, rows, maps, setup.references[:1], options)
    matched = list(in_processes(again, subsets, options.n_jobs, "Halves and groups"))
    names = [*range(1, len(maps) + 1), *[0] * bool(setup.references)]
    halves = [
        (split + 1, name, value)
        for split in range(splits)
        for name, value in zip(names, np.diag(dice(*matched[2 * split :][:2])), strict=True)
    ]
    grouped = [
        (group, len(groups[group]), number, value)
        for group, own in zip(groups, matched[2 * splits :], strict=True)
        for number, value in enumerate(np.diag(dice(maps > CUT, own)), 1)
    ]
    tables = {
        "split_halves": pd.DataFrame(halves, columns=["split", "component", "dice"]),
        "groups": pd.DataFrame(grouped, columns=["group", "n_patients", "component", "dice"]),
    }
    return {name: table for name, table in tables.items() if len(table)}


def _matched(
    rows: np.ndarray, maps: np.ndarray, references: list[Reference], options: Iclm, who: np.ndarray
) -> np.ndarray:
    """From some patients: the network that is most like each of `maps`, then each reference."""
    own = decompose(rows[who], options.n_components, options.seed).maps
    best = [dice(known.inside[None], own > CUT).argmax() for known in references]
    return own[[*pearson(maps, own).argmax(axis=1), *best]] > CUT
