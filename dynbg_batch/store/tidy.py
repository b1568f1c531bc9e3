"""Removes the editions and checkpoints that a stretch no longer needs."""

from datetime import UTC, datetime, timedelta

from dynbg_batch.store.records import Stretch, checkpoint_folder
from dynbg_batch.store.root import Store

GRACE = timedelta(hours=1)
"""How long replaced results stay, for readers who opened them before."""


def has_litter(stretch: Stretch, closed: bool) -> bool:
    """`closed` says that the camera has a later day, so that no more footage is expected for this one."""
    now = datetime.now(UTC)
    return any(
        (closed and edition.checkpoint and not edition.queue) or (edition.retired and now - edition.retired > GRACE)
        for edition in stretch.editions.values()
    )


def commit_tidily(store: Store, stretch: Stretch, closed: bool = False) -> None:
    """Commit the record, and only then remove what it has ceased to mention."""
    now, latest = datetime.now(UTC), stretch.latest
    if closed and latest and not latest.queue:
        latest.checkpoint = None
    in_use = {video.edition for video in stretch.videos.values()}
    for edition in stretch.editions.values():
        if edition is not latest:
            edition.queue, edition.checkpoint = [], None
            if edition.number not in in_use:
                edition.retired = edition.retired or now
    expired = [e.number for e in stretch.editions.values() if e.retired and (not e.rows or now - e.retired > GRACE)]
    for number in expired:
        del stretch.editions[number]
    store.commit(stretch)

    for number in expired:
        store.remove(stretch.group(number))
    folder = f"checkpoints/{stretch.key}"
    if latest and latest.checkpoint:
        for name in store.place.children(folder):
            if f"{folder}/{name}" != checkpoint_folder(stretch.key, latest.number, latest.rows):
                store.remove(f"{folder}/{name}")
    else:
        store.remove(folder)
