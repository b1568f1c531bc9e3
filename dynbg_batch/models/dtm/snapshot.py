"""The parameters of some locations' mixtures, without their statistics."""

import numpy as np

from dynbg_batch.models.data import Snapshot
from dynbg_batch.models.dtm.state import Mixtures, by_location


def snapshot(mixtures: Mixtures, locations: np.ndarray) -> Snapshot:
    """`locations` is the snapshot's grid of `group * 16 + lane`."""
    parts = by_location(mixtures, locations)
    arrays = {
        "weight": ((), parts.weight[..., 0, 0]),
        "mean": (("patch",), parts.mean[..., 0, :]),
        "basis": (("state", "patch"), parts.basis[..., : mixtures.sizes.states, :]),
        "transition": (("state", "state_in"), parts.transition),
        "state_noise": (("state", "state_in"), parts.state_noise),
        "initial_mean": (("state",), parts.initial_mean[..., 0, :]),
        "initial_covariance": (("state", "state_in"), parts.initial_covariance),
        "noise": ((), parts.noise[..., 0, 0]),
    }
    grid = "row", "column", "component"
    return {f"dtm_{name}": ((*grid, *axes), array.copy()) for name, (axes, array) in arrays.items()}
