"""Real-valued features: a matrix product, tile by tile."""

from collections.abc import Iterable

import numpy as np

from lesionkit.data.lesions import Lesions
from lesionkit.engine.features import TILE, Features, Tiles, aligned, rescale

BRICK = (16, 8, 8)


class Loads(Features):
    """Each tile keeps only the patients with damage in it."""

    def __init__(
        self, blocks: Iterable[tuple[np.ndarray, np.ndarray]], index: np.ndarray, n_patients: int
    ) -> None:
        self.blocks = list(blocks)  # (patients, their loads as patients × features)
        self.index = index
        self.n_patients = n_patients

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> Loads:
        """From patients × features."""
        n_patients, n_features = matrix.shape
        everyone = np.arange(n_patients)
        blocks = ((everyone, matrix[:, at : at + TILE]) for at in range(0, n_features, TILE))
        return cls(blocks, np.arange(n_features), n_patients)

    @classmethod
    def of_voxels(cls, lesions: Lesions, voxels: np.ndarray) -> Loads:
        # A compact brick of voxels is touched by fewer patients than a long row.
        order = np.lexsort((lesions.grid.indices(voxels) // BRICK).T)
        index = np.argsort(order).astype(np.int32)
        features = np.full(lesions.grid.size, -1, np.int32)
        features[voxels] = index
        n_tiles = -(-len(voxels) // TILE)
        touching: list[dict[int, np.ndarray]] = [{} for _ in range(n_tiles)]
        for patient, mask in enumerate(lesions.masks):
            where, values = mask.voxels()
            row = np.zeros(n_tiles * TILE + 1, np.float32)
            row[features[where]] = values
            tiles = row[:-1].reshape(n_tiles, TILE)
            for tile in np.flatnonzero(tiles.any(axis=1)).tolist():
                touching[tile][patient] = tiles[tile].copy()
        blocks = []
        for tile, rows in enumerate(touching):
            loads = np.stack(list(rows.values()))[:, : len(voxels) - tile * TILE]
            blocks.append((np.array(list(rows)), loads))
            rows.clear()
        return cls(blocks, index, len(lesions))

    def tiles(self, weights: np.ndarray, scales: np.ndarray | None = None) -> Tiles:
        weights, zeros = weights.astype(np.float32), np.zeros(TILE, np.float32)
        tile = aligned((TILE, weights.shape[1]), np.float32)
        for number, (patients, loads) in enumerate(self.blocks):
            rows = tile[: loads.shape[1]]
            np.matmul(loads.T, weights[patients], out=rows, dtype=np.float32)
            if scales is not None:
                rescale(rows, zeros, scales[number * TILE :])
            yield number * TILE, rows

    def sums(self, weights: np.ndarray) -> np.ndarray:
        return np.vstack([loads.T @ weights[patients] for patients, loads in self.blocks])

    def squares(self, weights: np.ndarray) -> np.ndarray:
        return np.vstack(
            [np.square(loads.T, dtype=float) @ weights[who] for who, loads in self.blocks]
        )
