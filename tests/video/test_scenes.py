from dataclasses import replace

import numpy as np

from dynbg_batch.video.scenes import harbour


def test_the_truth_is_where_the_boats_change_the_picture():
    scene = harbour(100, (135, 240))
    truth = scene.truth(50)
    change = np.abs(scene.picture(50).astype(int) - replace(scene, boats=()).picture(50)).max(axis=2)
    assert truth.sum() > 1000
    assert (change[truth] > 0).mean() > 0.99
    assert (change[~truth] > 0).sum() < 0.25 * truth.sum()  # soft edges
    assert not scene.truths()[[0, -1]].any()


def test_water_moves_and_the_shore_does_not():
    scene = harbour(100, (135, 240))
    change = np.abs(scene.picture(0).astype(int) - scene.picture(8))
    assert change[:35].mean() < 2.5
    assert change[70:].mean() > 15
