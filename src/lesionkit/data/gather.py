"""Changes the masks as the options ask, and brings all onto one grid."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

from lesionkit.data import oddities, transforms
from lesionkit.data.coding import on_one_scale
from lesionkit.data.grid import Grid
from lesionkit.data.images import as_source, read_layout
from lesionkit.data.mask import Mask
from lesionkit.data.roster import Patient
from lesionkit.errors import InputError, Problems, counted, listing
from lesionkit.options.analyses import Loading
from lesionkit.parallel import in_threads

LATTICES = 20  # compared at most; masks that were never normalised each have their own


class Gathering:
    """Updates `mask`, `reason` and `notes` of each patient, and says what it did."""

    def __init__(self, patients: list[Patient], options: Loading, problems: Problems) -> None:
        self.patients, self.options, self.problems = patients, options, problems
        self.methods: list[str] = []
        self._leave_out_empty()
        self.grid = self._commonest()
        # Masks that are cut to their lesions leave no room around them.
        self.cropped = len({mask.grid for _, mask in self._masks()}) > max(
            len(self._masks()) / 2, 1
        )
        oddities.note_rare_headers(self._masks(), self.grid)
        if options.continuous:
            self._scale()
        if options.threshold is not None:
            self.methods.append(f"Mask values of at least {options.threshold:g} counted as lesion.")
        if options.fill_slices:
            self._fill()
        if options.mirror:
            self._mirror()
        if options.resample is not None:
            self._resample(options.resample)
        self._refuse_other_lattices()
        self._leave_out_empty()
        self._place()
        oddities.note_outside_brain(self._masks(), self.grid)
        oddities.note_twins(self._masks())
        if options.smooth:
            self._each(partial(transforms.smooth, fwhm=options.smooth), "Smoothing")
            self.methods.append(f"Lesions were smoothed by {options.smooth:g} mm FWHM.")

    def _masks(self) -> oddities.Masked:
        return [(p, p.mask) for p in self.patients if p.mask and not p.mask.empty]

    def _leave_out_empty(self) -> None:
        for patient in self.patients:
            if patient.mask and patient.mask.empty:
                patient.reason = patient.reason or "empty mask"
        if not self._masks():
            why = listing((f"{patient.id}: {patient.reason}" for patient in self.patients), 5)
            nobody = f"No patient is left with a lesion ({why}). Check the masks and the options."
            raise InputError(*self.problems or [nobody])

    def _commonest(self) -> Grid:
        used = [mask for patient, mask in self._masks() if not patient.reason]
        counts = Counter(mask.grid for mask in used or [mask for _, mask in self._masks()])
        # Cropped masks each have a grid of their own, so first find the commonest lattice.
        lattices: Counter[Grid] = Counter()
        for grid, count in counts.most_common():
            lattices[next(filter(grid.shares_lattice, islice(lattices, LATTICES)), grid)] += count
        return lattices.most_common(1)[0][0]

    def _each(self, change: Callable[[Mask], Mask], label: str) -> list[Patient]:
        """Change all masks, and return the patients for whom that did something."""
        masks, changed = self._masks(), []
        results = in_threads(change, [mask for _, mask in masks], self.options.n_jobs, label)
        for (patient, mask), result in zip(masks, results, strict=True):
            patient.mask = result
            changed += [patient] * (result is not mask)
        return changed

    def _scale(self) -> None:
        masks = self._masks()
        scaled, top = on_one_scale({patient.id: mask for patient, mask in masks})
        for patient, _ in masks:
            patient.mask = scaled[patient.id]
        divided = f", after dividing by their largest value, {top:g}" if top != 1 else ""
        self.methods.append(f"Mask values were analysed as lesion load{divided}.")

    def _fill(self) -> None:
        filled = self._each(transforms.fill_slices, "Filling slices")
        for patient in filled:
            patient.notes.append("slices filled")
        self.methods.append(
            f"In {counted(len(filled), 'mask')} drawn on separate slices, the gaps were filled by "
            "shape-based interpolation."
        )

    def _mirror(self) -> None:
        side = self.options.mirror

        def to_side(mask: Mask) -> Mask:
            left, right = transforms.side_loads(mask)
            return (
                transforms.flip(mask)
                if (right - left) * (1 if side == "left" else -1) > 0
                else mask
            )

        flipped = self._each(to_side, "Mirroring")
        for patient in flipped:
            patient.notes.append("mirrored")
        self.methods.append(
            f"Lesions that lay mostly in the other hemisphere were mirrored onto the {side} about "
            "x = 0 mm (Mah et al., 2014)."
        )

    def _resample(self, target: str | float | Path) -> None:
        try:
            mm = float(str(target).removesuffix("mm"))
        except ValueError:
            self.grid = read_layout(as_source(target)).grid
        else:
            if not 0.1 <= mm <= 20:
                raise InputError(f"--resample is {target}. Give 0.1 to 20 mm, or an image.")
            self.grid = transforms.isotropic(self.grid, mm)
        self.grid.check_size(f"--resample {target}")
        grid, binary = self.grid, not self.options.continuous
        self._each(partial(transforms.resample, grid=grid, binary=binary), "Resampling")
        rule = "; a voxel counted as lesioned where the lesion filled most of it" if binary else ""
        self.methods.append(f"Masks were resampled to {grid.voxel_size} voxels{rule}.")

    def _refuse_other_lattices(self) -> None:
        for patient, mask in self._masks():
            if not mask.grid.shares_lattice(self.grid):
                label = patient.found.label if patient.found else patient.id
                mirrored = ", once mirrored," if "mirrored" in patient.notes else ""
                problem = (
                    f"{label} lies{mirrored} on another grid ({mask.grid}) than most masks "
                    f"({self.grid}). If it is in the same space, add --resample MM."
                )
                patient.lose_mask("mask on another grid", [problem], self.problems)

    def _place(self) -> None:
        others = [(p, mask) for p, mask in self._masks() if mask.grid != self.grid]
        boxes = in_threads(lambda item: item[1].box()[1], others, self.options.n_jobs, "Aligning")
        self.grid = self.grid.around([self.grid, *boxes])
        if self.options.smooth and self.cropped:
            margins = transforms.smoothing_margins(self.grid, self.options.smooth)
            self.grid = self.grid.padded(margins)
        self.grid.check_size(f"To hold {listing(p.id for p, _ in others)}, the map")
        if any(mask.grid != self.grid for _, mask in self._masks()):
            self._each(lambda mask: mask.on(self.grid), "Aligning")
