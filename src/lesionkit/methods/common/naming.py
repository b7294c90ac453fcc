"""Tables that say where a map lies: its clusters, and its overlap with atlases."""

from collections.abc import Sequence

import cc3d
import numpy as np
import pandas as pd

from lesionkit.data.atlas import Atlas
from lesionkit.data.grid import Grid
from lesionkit.errors import joined
from lesionkit.options.analyses import Naming

PEAK = ["peak_x", "peak_y", "peak_z"]
CENTRE = ["centre_x", "centre_y", "centre_z"]
OVERLAP = ["volume_mm3", "percent_of_region", "percent_of_tested", "mean", "sd", "peak"]


def name_map(
    grid: Grid,
    voxels: np.ndarray,
    values: np.ndarray,
    tested: np.ndarray | None,
    atlases: Sequence[Atlas],
    options: Naming,
) -> dict[str, pd.DataFrame]:
    """The tables `clusters` and `regions` of a map that is `values` at `voxels`."""
    points, values = grid.world(voxels), values.astype(np.float32).astype(float)
    clusters = _clusters(grid, voxels, points, values, options.connectivity)
    name_points(clusters, "peak", atlases)
    rows = []
    for atlas in atlases:
        in_tested = np.full(len(atlas.names), np.nan)
        if tested is not None:
            kinds = np.bincount(atlas.kinds[tested], minlength=atlas.members.shape[0])
            in_tested = kinds @ atlas.members
        parts = sorted(enumerate(atlas.split(voxels)), key=lambda part: -len(part[1]))
        for region, own in parts:
            if len(own) and len(own) * grid.voxel_mm3 >= options.min_region:
                peak = own[peak_of(points[own], values[own])]
                shares = 100 * len(own) / np.array([atlas.sizes[region], in_tested[region]])
                spread = values[own].std(ddof=1) if len(own) > 1 else np.nan
                figures = len(own) * grid.voxel_mm3, *shares, values[own].mean(), spread
                rows.append(
                    (atlas.name, atlas.names[region], *figures, values[peak], *points[peak])
                )
    regions = pd.DataFrame(rows, columns=["atlas", "region", *OVERLAP, *PEAK])
    return {"clusters": clusters, "regions": regions}


def name_points(table: pd.DataFrame, point: str, atlases: Sequence[Atlas]) -> None:
    """Adds the region that each "peak" or "centre" lies in, or else near."""
    points = table[[f"{point}_{axis}" for axis in "xyz"]].to_numpy(float)
    for atlas in atlases:
        own = atlas.original or atlas  # so that no name depends on the map's grid
        table[f"{point}_in_{atlas.name}"] = pd.Series(own.names_at(points), dtype=str)
        table[f"{point}_near_{atlas.name}"] = pd.Series(own.names_near(points), dtype=str)


def for_print(table: pd.DataFrame, point: str) -> pd.DataFrame:
    """One column for each atlas, so that the table fits the page."""
    near = table.filter(regex=f"^{point}_near_")
    inside = {name.replace("_near_", "_in_", 1): near[name] for name in near}
    merged = {name: table[name] + words for name, words in inside.items()}
    return table.drop(columns=near.columns).assign(**merged)


def place_of(row: pd.Series, point: str) -> str:
    """Words for the "peak" or the "centre" in a row of a table."""
    mm = ", ".join(f"{round(row[f'{point}_{axis}'], 1) + 0:g}" for axis in "xyz")
    names = [f" in {name}" for name in row.filter(like=f"{point}_in_") if name]
    names += [f", {words}" for words in row.filter(like=f"{point}_near_") if words]
    return f"at ({mm}){''.join(names[:1])}"


def atlas_sentences(atlases: Sequence[Atlas]) -> list[str]:
    return [f"Places were named by the atlas {joined(list(map(str, atlases)))}."] * bool(atlases)


def _clusters(
    grid: Grid, voxels: np.ndarray, points: np.ndarray, values: np.ndarray, connectivity: int
) -> pd.DataFrame:
    """Largest first. Each sign forms its own."""
    rows = []
    if len(voxels):
        indices = grid.indices(voxels)
        where = tuple((indices - indices.min(axis=0)).T)
        signs = np.zeros(np.ptp(indices, axis=0) + 1, np.uint8)
        signs[where] = 1 + (values < 0)
        labels = cc3d.connected_components(signs, connectivity=connectivity)[where]
        order = np.argsort(labels, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            peak = own[peak_of(points[own], values[own])]
            centre = points[own].mean(axis=0).round(6)
            rows.append((len(own), len(own) * grid.voxel_mm3, values[peak], *points[peak], *centre))
    rows.sort(key=lambda row: (-row[0], -abs(row[2]), row[3:]))
    table = pd.DataFrame(rows, columns=["n_voxels", "volume_mm3", "peak", *PEAK, *CENTRE])
    table.insert(0, "cluster", np.arange(1, len(table) + 1))
    return table


def peak_of(points: np.ndarray, values: np.ndarray) -> int:
    """Lesion maps are full of plateaus: take the top one's most central voxel."""
    top = np.flatnonzero(np.abs(values) == np.abs(values).max())
    if len(top) == 1:
        return int(top[0])
    distances = np.linalg.norm(points[top] - points[top].mean(axis=0), axis=1).round(6)
    return int(top[np.lexsort([*points[top].T, distances])[0]])
