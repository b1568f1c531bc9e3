"""The fork server imports this, and with it all that a worker needs."""

import gc

gc.disable()  # nothing that an import makes is garbage, and looking for it takes a fifth of the time

from dynbg_batch.models import detector  # noqa: E402, F401
from dynbg_batch.pipeline import cluster  # noqa: E402, F401
from dynbg_batch.video.decode import Converter  # noqa: E402

Converter.compile()  # numba sets itself up when it loads its first kernel
gc.freeze()  # or each fork's collector would touch, and so copy, all of these pages
gc.enable()
