"""Clusters and atlas names for any map."""

from lesionkit.data.atlas import load_atlases
from lesionkit.errors import counted
from lesionkit.methods.common.command import command
from lesionkit.methods.common.figures import where_sheets
from lesionkit.methods.common.naming import atlas_sentences, name_map
from lesionkit.methods.common.subjects import Given, read_subject
from lesionkit.options.analyses import Label
from lesionkit.page import Glass, Item, Layer, Page, Sections, Slices, Viewer
from lesionkit.result import Result


@command(Label)
def label(map: Given, options: Label) -> Result:
    """The tables `clusters` and `regions` of a map, or of a result's significant voxels."""
    subject = read_subject(map, options.threshold)
    grid, (voxels, values) = subject.found.grid, subject.found.voxels()
    atlases = load_atlases(options.atlas, options, grid)
    tested = subject.tested.voxels()[0] if subject.tested else None
    tables = name_map(grid, voxels, values, tested, atlases, options)
    finding = (
        f"The map covers {len(voxels) * grid.voxel_mm3:,.0f} mm³ in "
        f"{counted(len(tables['clusters']), 'cluster')}"
    )
    if not atlases:
        finding += ". Add --atlas to name them."
    elif len(regions := tables["regions"]):
        most = regions[regions.atlas == regions.atlas[0]].region[0]
        finding += f". Its largest part in {regions.atlas[0]} lies in {most}."
    else:
        finding += f", with less than {options.min_region:g} mm³ in any region."

    def sections() -> Sections:
        layer = Layer(grid.image(voxels, values), "value")
        shown: list[Item] = [
            Slices("The voxels that were named.", layer),
            Glass("The same, seen through the brain.", layer),
            Viewer([layer]),
        ]
        return {"The map": shown, "Where it lies": where_sheets(tables)}

    methods = [f"Voxels were joined into clusters by {options.connectivity}-connectivity."]
    page = Page(
        "Clusters and regions of a map", finding, sections, (), methods + atlas_sentences(atlases)
    )
    return Result({}, tables, {"n_voxels": len(voxels)}, page)
