"""Files that are written for the user: whole or not at all, and never over anything unasked."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dynbg_batch.analysis.catalog import Catalog
from dynbg_batch.video.files import is_url, on_disk


def check_free(paths: Iterable[Path], overwrite: bool, catalog: Catalog) -> None:
    taken = [path for path in paths if path.exists()]
    if folders := [path for path in taken if path.is_dir()]:
        raise ValueError(f"{folders[0]} is a folder: name a file")
    if taken and not overwrite:
        others = f", as do {len(taken) - 1:,} more of the files" if len(taken) > 1 else ""
        raise ValueError(f"{taken[0]} exists{others}: give --overwrite to replace, or choose another place")
    if taken:
        # Even when asked. A source is a file, or the folder of some numbered images.
        targets = {place for path in taken for place in (path.resolve(), path.resolve().parent)}
        names = {place.name for place in targets} | {name for path in taken for name in path.absolute().parts[-2:]}
        paths_known = catalog.videos["path"]
        for source in paths_known[paths_known.str.replace(r".*[/\\]", "", regex=True).isin(names)]:
            if not is_url(source) and on_disk(source).resolve() in targets:
                raise ValueError(f"{source} is a source of this store, and is never overwritten")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A hidden file to write, which then takes the name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
