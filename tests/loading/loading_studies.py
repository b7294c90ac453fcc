"""A small synthetic study, and the many ways in which people save one."""

import gzip
import itertools
from dataclasses import dataclass

import nibabel as nib
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlwt
from nibabel.affines import apply_affine, from_matvec

from lesionkit import InputError, load_cohort
from lesionkit.data.sample import choose_sample

SHAPE = (21, 18, 15)
AFFINE = from_matvec(np.eye(3) * 2, [-20, -30, 4])
COLUMNS = ["score", "age", "sex"]


def blob(rng, shape=SHAPE):
    centre = rng.uniform(0.35, 0.65, 3) * shape
    offsets = (np.indices(shape).T - centre) / rng.uniform(2.5, 5, 3)
    return ((offsets**2).sum(axis=-1).T + rng.uniform(0, 0.3, shape) < 1).astype(np.uint8)


@dataclass
class Study:
    lesions: dict
    table: pd.DataFrame

    @classmethod
    def of(cls, count=6, seed=0, ids=None):
        rng = np.random.default_rng(seed)
        ids = ids or [f"P{number}" for number in range(1, count + 1)]
        table = {
            "id": ids,
            "score": rng.normal(0, 5, len(ids)).round(2),
            "age": rng.integers(30, 90, len(ids)),
            "sex": np.resize(["f", "m"], len(ids)),
        }
        return cls({name: blob(rng) for name in ids}, pd.DataFrame(table))

    @property
    def images(self):
        return {name: image_of(data) for name, data in self.lesions.items()}

    @property
    def rows(self):
        cells = self.table.astype(object).where(self.table.notna(), "")
        return [list(self.table.columns), *cells.to_numpy().tolist()]

    def save(self, folder, name="{}.nii.gz"):
        for key, image in self.images.items():
            save(image, folder / name.format(key))
        return folder

    def assert_loaded(self, cohort):
        """Every patient is there, with their own lesion and their own values."""
        sample = choose_sample(cohort, COLUMNS)
        expected = self.table.dropna()
        ids = sample.patients.id[sample.patients.included].str.casefold()
        assert ids.tolist() == expected.id.str.casefold().tolist()
        assert sample.lesions.binary
        for name, mask in zip(expected.id, sample.lesions.masks, strict=True):
            assert places(mask) == places_in(self.lesions[name]), name
        for column in COLUMNS:
            assert sample.columns[column].tolist() == expected[column].tolist()


def image_of(data, affine=AFFINE):
    return nib.Nifti1Image(data, affine, dtype=data.dtype)


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".voi":
        path.write_bytes(gzip.compress(image.to_bytes()))
    else:
        nib.save(image, path)
    return path


def patch_header(path, **fields):
    """Change the header of an unzipped file, without nibabel mending it."""
    content = path.read_bytes()
    header = nib.Nifti1Header(content[:348], check=False)
    for name, value in fields.items():
        header[name] = value
    path.write_bytes(header.binaryblock + content[348:])


def places(mask):
    return set(map(tuple, mask.grid.world(mask.voxels()[0]).round(2).tolist()))


def places_in(data, affine=AFFINE):
    return set(map(tuple, apply_affine(affine, np.argwhere(data)).round(2).tolist()))


def dense(mask):
    return mask.at(np.arange(mask.grid.size)).reshape(mask.grid.shape, order="F")


def member(cohort, name):
    (patient,) = (patient for patient in cohort.members if patient.id == name)
    return patient


def left_out(cohort):
    return {patient.id: patient.reason for patient in cohort.members if patient.reason}


def refusal(*arguments, **options):
    with pytest.raises(InputError) as caught:
        load_cohort(*arguments, **options)
    return str(caught.value)


def assert_says(message, *parts):
    assert [part for part in map(str, parts) if part not in message] == [], message


# Each of these returns the same lesion, stored in another way.


def coded(dtype, lesion=1, background=0):
    def change(image, rng):
        data = np.where(image.get_fdata() > 0, lesion, background).astype(dtype)
        header = nib.Nifti1Header(endianness=">" if data.dtype.byteorder == ">" else "<")
        return nib.Nifti1Image(data, image.affine, header, dtype=data.dtype)

    return change


def scaled(dtype):
    def change(image, rng):
        return nib.Nifti1Image(image.get_fdata(), image.affine, dtype=dtype)

    return change


def turned(image, rng):
    return image.as_reoriented(np.column_stack([rng.permutation(3), rng.choice([-1, 1], 3)]))


def cropped(image, rng):
    found = np.argwhere(image.get_fdata())
    return image.slicer[tuple(map(slice, found.min(axis=0), found.max(axis=0) + 1, strict=True))]


def padded(image, rng):
    margins = rng.integers(0, 4, (3, 2))
    affine = image.affine @ from_matvec(np.eye(3), -margins[:, 0])
    return image_of(np.pad(np.asarray(image.dataobj), margins), affine)


def noisy(image, rng):
    noise = np.vstack([rng.uniform(-2e-5, 2e-5, (3, 4)), np.zeros(4)])
    return image_of(np.asarray(image.dataobj), image.affine + noise)


def with_trailing_axis(image, rng):
    return type(image)(np.asarray(image.dataobj)[..., None], image.affine, image.header)


def qform_only(image, rng):
    image.set_qform(image.affine, 1)
    image.set_sform(image.affine, 0)
    return image


def with_extension(image, rng):
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"drawn twice" * 50))
    return image


def unchanged(image, rng):
    return image


GEOMETRIES = {change.__name__: change for change in (turned, cropped, padded, noisy)}
HEADERS = {c.__name__: c for c in (unchanged, with_trailing_axis, qform_only, with_extension)}
CODINGS = {name: coded(name) for name in ("u1", "i1", "i2", "u2", "i4", "i8", "f4", "f8")} | {
    "big-endian int": coded(">i2"),
    "big-endian float": coded(">f4"),
    "0/255": coded("u1", 255),
    "0/0.5": coded("f4", 0.5),
    "NaN background": coded("f4", 1, np.nan),
    "scaled bytes": scaled("u1"),
    "scaled shorts": scaled("i2"),
}
FORMATS = [
    *itertools.product([nib.Nifti1Image, nib.Nifti2Image], [".nii", ".nii.gz"]),
    *itertools.product([nib.Nifti1Pair, nib.Nifti2Pair], [".hdr", ".hdr.gz"]),
    (nib.Nifti1Image, ".voi"),
    (nib.Nifti1Image, ".NII"),
]


def write_table(rows, path, delimiter=",", point=".", encoding="utf-8", newline="\n", sheets=None):
    """`sheets` are put before the one that holds the rows."""
    book = {**(sheets or {}), "Patients": rows}
    if path.suffix in (".xlsx", ".ods"):
        with pd.ExcelWriter(path, "odf" if path.suffix == ".ods" else "openpyxl") as writer:
            for name, cells in book.items():
                pd.DataFrame(itertools.zip_longest(*cells)).T.to_excel(
                    writer, sheet_name=name, header=False, index=False
                )
    elif path.suffix == ".xls":
        workbook = xlwt.Workbook()
        for name, cells in book.items():
            sheet = workbook.add_sheet(name)
            for number, row in enumerate(cells):
                for place, cell in enumerate(row):
                    sheet.write(number, place, cell)
        workbook.save(path)
    elif path.suffix == ".sav":
        frame = pd.DataFrame(rows[1:], columns=rows[0]).replace("", np.nan).infer_objects()
        pyreadstat.write_sav(frame, path)
    else:
        lines = (
            delimiter.join(str(c).replace(".", point) if type(c) is float else str(c) for c in row)
            for row in rows
        )
        path.write_bytes("".join(line + newline for line in lines).encode(encoding))
    return path


TABLE_FORMATS = {
    "csv": (".csv", {}),
    "tsv": (".tsv", {"delimiter": "\t"}),
    "Windows": (".CSV", {"encoding": "utf-8-sig", "newline": "\r\n"}),
    "old Mac": (".csv", {"newline": "\r"}),
    "German": (".csv", {"delimiter": ";", "point": ",", "encoding": "cp1252"}),
    "Excel's Unicode text": (".txt", {"delimiter": "\t", "encoding": "utf-16", "newline": "\r\n"}),
    "val": (".val", {"delimiter": "\t", "newline": "\r\n"}),
    "xlsx": (".xlsx", {}),
    "xls": (".xls", {}),
    "ods": (".ods", {}),
    "sav": (".sav", {}),
}


def _above(rows, *lines):
    return [*(line + [""] * (len(rows[0]) - len(line)) for line in lines), *rows]


def _texts(rows, change):
    return [[change(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]


# In an order in which any of them can follow the others.
UNTIDINESS = {
    "capitals": lambda rows: _texts(rows, str.upper),
    "stray spaces": lambda rows: _texts(rows, lambda cell: f" {cell}  "),
    "n/a": lambda rows: _texts(rows, lambda cell: cell if cell.strip() else "n/a"),
    "columns reversed": lambda rows: [row[::-1] for row in rows],
    "row numbers": lambda rows: [[number or "", *row] for number, row in enumerate(rows)],
    "empty columns": lambda rows: [["", *row[:2], "", *row[2:], ""] for row in rows],
    "empty rows": lambda rows: [*rows[:3], *_above(rows[3:], [], []), [""] * len(rows[0])],
    "title": lambda rows: _above(rows, ["Schlaganfälle 2019"], ["Stand:", "März"], []),
}
