"""The Zarr metadata of an edition's group, which lets xarray read it without this package."""

from dynbg_batch.store.arrays import group_metadata
from dynbg_batch.store.records import Edition, Stretch
from dynbg_batch.store.root import to_json
from dynbg_batch.store.schema import FORMAT, attributes

_SOURCE = ("id", "path", "start", "start_basis", "rate", "rate_assumed", "first", "frames", "status")


def describe(stretch: Stretch, edition: Edition) -> dict[str, bytes]:
    """The objects that give the group the lengths in the record, and its provenance."""
    sources = [
        {name: getattr(video, name) for name in _SOURCE}
        for video in stretch.videos.values()
        if video.edition == edition.number
    ]
    provenance = {
        "dynbg_batch_format": FORMAT,
        "dynbg_batch_version": edition.version,
        "created": edition.created,
        "camera": stretch.camera,
        "settings": edition.recipe,
        "source_shape": edition.source_shape,
        "regions": edition.regions,
        "videos": sorted(sources, key=lambda source: source["first"]),
    }
    group = stretch.group(edition.number)
    members = {name: array.metadata(attributes(name)) for name, array in edition.arrays.items()}
    objects = {f"{group}/{name}/zarr.json": to_json(metadata) for name, metadata in members.items()}
    return objects | {f"{group}/zarr.json": to_json(group_metadata(provenance, members))}
