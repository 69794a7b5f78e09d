"""Add what the user knows of the cameras to a dataset: their deployments, and their clocks."""

from dataclasses import replace

from keyout.errors import KeyoutError, listing
from keyout.inputs.cameras import Cameras, read_offset, read_zone
from keyout.inputs.dataset import Dataset
from keyout.inputs.deployments import deployments_of, read_deployments, read_offsets
from keyout.options import RecordOptions


def _read_cameras(options: RecordOptions, order: str | None) -> Cameras:
    """`order` says whether dates are written day first."""
    cameras = Cameras(zone=read_zone(options.timezone) if options.timezone else None)
    if table := options.offset_table:
        cameras = replace(cameras, offsets=read_offsets(table))
    elif options.clock_offset:
        cameras = replace(cameras, offset=read_offset(options.clock_offset, "--clock-offset"))
    listed = read_deployments(options.deployments, order) if options.deployments else {}
    zoned = {
        name: replace(own, start=cameras.in_zone(own.start), end=cameras.in_zone(own.end))
        for name, own in listed.items()
    }
    spelling = {name.casefold(): name for name in listed}
    offsets = {spelling.get(name.casefold(), name): own for name, own in cameras.offsets.items()}
    return replace(cameras, deployments=zoned, offsets=offsets)


def with_cameras(dataset: Dataset, options: RecordOptions) -> Dataset:
    """Refuses tables that don't fit the photos, as every time or rate would quietly be wrong."""
    cameras = _read_cameras(options, dataset.dates)
    dataset = replace(dataset, cameras=cameras)
    if not cameras.names:
        return dataset
    found = dict.fromkeys(deployments_of(dataset))
    if options.deployments and (strange := [n for n in found if n not in cameras.deployments]):
        raise KeyoutError(
            f"{options.deployments} has no row for the photos of {listing(strange)}. It has "
            f"{listing(cameras.deployments)}. Name each as its folder or its column is named."
        )
    if unused := [name for name in cameras.offsets if name not in found]:
        note = f"{options.clock_offset} has offsets for {listing(unused)}, which have no photos."
        if len(unused) == len(cameras.offsets):
            raise KeyoutError(f"{note} The photos are of {listing(found)}: use those names.")
        return replace(dataset, omissions=(*dataset.omissions, note))
    return dataset
