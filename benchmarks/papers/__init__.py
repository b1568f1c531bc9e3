"""The papers' experiments, and the baselines that they compare with."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, which would count as NumPy's CPU time
